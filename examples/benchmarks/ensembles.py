"""The elastic-net and mutual-information screens and permutation importance, against scikit-learn.

Each runs on the first 1,282 samples and 70,000 markers of panel M.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from harness import Bench, Row, Timing, main
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import mutual_info_regression
from sklearn.inspection import permutation_importance
from sklearn.linear_model import ElasticNet
from sklearn.svm import SVR

from skgwas import Genotypes, LassoScreen, MutualInfoScreen, RidgeScreen
from skgwas.prediction import permutation_importances

N_SAMPLES, N_MARKERS, N_KEPT = 1282, 70_000, 5000
TRAIT_SD = 35  # about that of LDL in mg/dL, for which the published penalty keeps thousands of markers
SAMPLED_FOR_INFORMATION, SAMPLED_FOR_IMPORTANCE, N_REPEATS = 700, 2, 5


def _load(bench: Bench) -> tuple[Genotypes, np.ndarray]:
    """A fresh view each time, so that nothing is cached."""
    X, y = bench.load("M")
    y = y.to_numpy()[:N_SAMPLES]
    return X[:N_SAMPLES, :N_MARKERS], TRAIT_SD * (y - y.mean()) / y.std()


def _time_fit(bench: Bench, screen: LassoScreen | MutualInfoScreen) -> Timing:
    X, y = _load(bench)
    views = [X[np.arange(N_SAMPLES)[::-1]] for _ in range(bench.repeats)]
    return bench.time_call(lambda: screen.fit(views.pop(), y[::-1]))


def _elastic_net(bench: Bench, Z: np.ndarray, y: np.ndarray, scales: np.ndarray, screen: LassoScreen) -> Row:
    ours, alpha, l1_ratio = _time_fit(bench, screen), screen.alpha, screen.l1_ratio
    peer = ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=False, copy_X=False)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = bench.time_call(lambda: peer.fit(Z, y), 1)

    def objective(b: np.ndarray) -> float:
        return np.mean((y - Z @ b) ** 2) / 2 + alpha * (l1_ratio * np.abs(b).sum() + (1 - l1_ratio) * b @ b / 2)

    excess = objective(peer.coef_) / objective(screen.coef_ * scales) - 1
    assert excess > -1e-9
    job = f"elastic net, alpha {alpha}, l1_ratio {l1_ratio}, {np.count_nonzero(screen.coef_):,} non-zero"
    return Row(job, ours, {f"`ElasticNet` ({peer.n_iter_} sweeps, objective {excess:.2g} above ours)": theirs})


def elastic_net(bench: Bench) -> Iterator[Row]:
    """The peer gets a standardised array for free, and stops at its own default tolerance or limit."""
    X, y = _load(bench)
    Z = np.asarray(X)
    scales = Z.std(axis=0)
    Z -= Z.mean(axis=0)
    Z /= np.where(scales > 0, scales, 1)
    for alpha, l1_ratio in ((0.0033, 0.5), (0.5, 0.5)):
        yield _elastic_net(bench, Z, y, scales, LassoScreen(alpha, l1_ratio, max_markers=N_KEPT))


def mutual_information(bench: Bench) -> Iterator[Row]:
    X, y = _load(bench)
    sample = np.asarray(X[:, :: N_MARKERS // SAMPLED_FOR_INFORMATION])
    theirs = bench.time_call(lambda: mutual_info_regression(sample, y, discrete_features=True, random_state=0), 1)
    name = f"`mutual_info_regression` (scaled from {sample.shape[1]} markers, as if on {bench.threads} cores)"
    scaled = Timing(theirs.seconds * N_MARKERS / sample.shape[1] / bench.threads)
    yield Row("`MutualInfoScreen`", _time_fit(bench, MutualInfoScreen()), {name: scaled})


def _importance(bench: Bench, model: SVR, X: np.ndarray, y: np.ndarray) -> Row:
    ours = bench.time_call(lambda: permutation_importances(model, X, y))

    def score(_: SVR, sampled: np.ndarray, y: np.ndarray) -> float:
        return model.score(np.hstack([sampled, X[:, SAMPLED_FOR_IMPORTANCE:]]), y)

    sample = X[:, :SAMPLED_FOR_IMPORTANCE]
    theirs = bench.time_call(lambda: permutation_importance(model, sample, y, scoring=score, n_repeats=N_REPEATS), 1)
    # It also scores the unshuffled markers, once.
    seconds = theirs.seconds * (N_KEPT * N_REPEATS + 1) / (SAMPLED_FOR_IMPORTANCE * N_REPEATS + 1) / bench.threads
    name = f"`permutation_importance` (scaled from {SAMPLED_FOR_IMPORTANCE} markers, as if on {bench.threads} cores)"
    return Row(f"importance of {N_KEPT:,} markers, {model.kernel} SVR", ours, {name: Timing(seconds)})


def importance(bench: Bench) -> Iterator[Row]:
    X, y = _load(bench)
    n_training, y = N_SAMPLES * 4 // 5, y / TRAIT_SD
    kept = np.asarray(RidgeScreen(max_markers=N_KEPT).fit(X[:n_training], y[:n_training]).transform(X))
    for kernel in ("rbf", "linear"):
        model = SVR(kernel=kernel).fit(kept[:n_training], y[:n_training])
        yield _importance(bench, model, kept[n_training:], y[n_training:])


JOBS = (elastic_net, mutual_information, importance)

if __name__ == "__main__":
    main(__doc__, *JOBS)
