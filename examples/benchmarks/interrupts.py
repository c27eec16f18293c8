"""The longest that Ctrl-C would have to wait, in each estimator's fit of 10,000 samples. Not for Windows."""

import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from harness import Bench, grid, main
from sweep import ESTIMATORS, REGION_MODELS

import skgwas

MARKERS, REGION_MARKERS = 12_000, 3000
# Each of these spends a minute in the same decomposition as ILSBL or EMBayesB.
REPEATS = ("FASTmrEMMA", "GenomicPredictor", "EMRidge", "EMBayesA", "EMBayesLasso")
PATIENCE = 60  # seconds, after which a fit is interrupted


def longest_wait(model: object, X: object, y: np.ndarray) -> list[float]:
    """A timer's signal is handled wherever Ctrl-C would be, so the longest gap between two is the longest wait."""
    moments = [time.perf_counter()]

    def handle(*_: object) -> None:
        moments.append(time.perf_counter())
        if moments[-1] - moments[0] > PATIENCE:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    with suppress(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    signal.setitimer(signal.ITIMER_REAL, 0)
    gaps = np.diff([*moments, time.perf_counter()])
    return [gaps.sum(), gaps.max()]


def waits(bench: Bench) -> Iterator[str]:
    X, y = bench.load("L")
    X, y = X[:, :MARKERS], y.to_numpy()  # the mixed models share this view's decomposition
    cases = y > np.median(y)

    def rows() -> Iterator[tuple[str, list[float]]]:
        # The last leaves a long call running when it is interrupted.
        names = sorted((name for name in ESTIMATORS if name not in REPEATS), key="EmpiricalBayesRegressor".__eq__)
        for name, trait in [("ILSBL", cases), ("RegionScan", cases), *((name, y) for name in names)]:
            trait = cases if "Logistic" in name else trait
            markers = X[:, :REGION_MARKERS] if name in REGION_MODELS else X
            yield f"`{name}`" + ", two-valued" * (trait is cases), longest_wait(getattr(skgwas, name)(), markers, trait)

    return grid(f"seconds, {len(X):,} x {MARKERS:,}", ["watched", "longest wait"], rows())


JOBS = (waits,)

if __name__ == "__main__":
    main(__doc__, *JOBS)
