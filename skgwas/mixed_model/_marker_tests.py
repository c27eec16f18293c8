"""The single-marker test: the regression of the whitened trait on one whitened marker."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skgwas._kernels import blocks
from skgwas.mixed_model._design import Design
from skgwas.mixed_model._logistic import LogisticNull
from skgwas.mixed_model._tails import Tail, is_two_valued, log_t_tail, saddlepoint_tail
from skgwas.mixed_model._whitening import Whitening

_CORRECTED_BELOW = np.log(1e-3)


@dataclass(frozen=True)
class MarkerTests:
    """One entry per marker, NaN where it could not be tested. `log_p_wald` is the plain t test's."""

    beta: np.ndarray
    standard_error: np.ndarray
    log_p: np.ndarray
    log_p_wald: np.ndarray

    def __getitem__(self, positions: np.ndarray) -> "MarkerTests":
        return MarkerTests(*(values[positions] for values in vars(self).values()))

    def spread(self, positions: np.ndarray, size: int) -> "MarkerTests":
        """These tests at `positions` among `size` markers, the others being untested."""
        table = np.full((4, size), np.nan)
        table[:, positions] = list(vars(self).values())
        return MarkerTests(*table)

    @classmethod
    def concatenate(cls, parts: list["MarkerTests"]) -> "MarkerTests":
        return cls(*np.hstack([np.zeros((4, 0)), *(list(vars(part).values()) for part in parts)]))

    def with_tail(self, make_tail: Callable[[], Tail | None], n_samples: int) -> "MarkerTests":
        """These tests with their small p-values, where the t distribution may fail, taken from a better tail."""
        small = np.flatnonzero(self.log_p < _CORRECTED_BELOW)
        if not len(small) or (tail := make_tail()) is None:
            return self
        log_p = self.log_p.copy()
        for cut in blocks(len(small), 2**20 // n_samples):
            log_p[small[cut]] = np.fmin(tail(small[cut]), 0)
        return replace(self, log_p=log_p)

    def ranking(self, size: int) -> np.ndarray:
        """The positions of the `size` smallest p-values, best first. Ties go to the earlier marker."""
        worst = np.partition(self.log_p, size)[size] if size < len(self.log_p) else np.inf  # NaN sorts last
        tested = np.flatnonzero(self.log_p <= np.fmin(worst, np.inf))
        return tested[np.argsort(self.log_p[tested], kind="stable")][:size]


def regress_each(products: np.ndarray, sums_of_squares: np.ndarray, total: float | np.ndarray, dof: int) -> MarkerTests:
    """The t tests of markers, from their products with whitened null residuals whose squares sum to `total`."""
    squares = np.where(sums_of_squares > 0, sums_of_squares, np.nan)
    beta = products / squares
    standard_error = np.sqrt(np.maximum(total - beta * products, 1e-15 * total) / ((dof - 1) * squares))
    log_p = log_t_tail(beta / standard_error, dof - 1)
    return MarkerTests(beta, standard_error, log_p, log_p)


def require_variation(whitening: Whitening, y: np.ndarray) -> None:
    if np.ptp(y) == 0:
        raise ValueError(f"The trait is constant: all {len(y):,} samples have the value {y[0]:g}.")
    if whitening.explains(whitening.rotate(y - y.mean())):
        raise ValueError("The covariates explain the trait completely. Is the trait itself among them?")


def logistic_null(design: Design, y: np.ndarray) -> LogisticNull:
    """The logistic model of the two-valued trait `y` under the design's background. The last one is kept."""
    cases = (y != y[0]).astype(np.float64)
    if "logistic" not in design.cache or not np.array_equal(design.cache["logistic"].cases, cases):
        design.cache["logistic"] = LogisticNull.fit(cases, design.background)
    return design.cache["logistic"]


def scan_design(design: Design, y: np.ndarray) -> MarkerTests:
    """Test every marker against the trait `y`. The last scan is kept, for a screen to share."""

    def tail() -> Tail | None:
        if is_two_valued(y):
            return lambda columns: logistic_null(design, y).score_tests(design.matrix.centred(columns))
        return saddlepoint_tail(residuals, design.rows, design.whitening.spectrum)

    if not np.array_equal(design.cache.get("scanned_trait", ()), y):
        require_variation(design.whitening, y)
        residuals = design.whiten_trait(y)
        tests = regress_each(design.transposed_dot(residuals), design.sum_of_squares, residuals @ residuals, design.dof)
        design.cache.update(scanned_trait=y.copy(), scan=tests.with_tail(tail, design.n_samples))
    return design.cache["scan"]
