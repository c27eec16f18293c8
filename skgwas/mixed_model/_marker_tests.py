"""The single-marker test: the regression of the whitened trait on one whitened marker."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skgwas.mixed_model._design import Design
from skgwas.mixed_model._relatedness import Spectrum
from skgwas.mixed_model._tails import correct_tail, log_t_tail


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

    def ranking(self, size: int) -> np.ndarray:
        """The positions of the `size` smallest p-values, best first. Ties go to the earlier marker."""
        worst = np.partition(self.log_p, size)[size] if size < len(self.log_p) else np.inf  # NaN sorts last
        tested = np.flatnonzero(self.log_p <= np.fmin(worst, np.inf))
        return tested[np.argsort(self.log_p[tested], kind="stable")][:size]


def regress_each(
    products: np.ndarray,
    sums_of_squares: np.ndarray,
    null_residuals: np.ndarray,
    dof: int,
    whitened_rows: Callable[[np.ndarray], np.ndarray],
    spectrum: Spectrum | None,
) -> MarkerTests:
    """Test markers from their products with the whitened `null_residuals`, which have `dof` left."""
    squares = np.where(sums_of_squares > 0, sums_of_squares, np.nan)
    beta, total = products / squares, null_residuals @ null_residuals
    standard_error = np.sqrt(np.maximum(total - beta * products, 1e-15 * total) / ((dof - 1) * squares))
    log_p_wald = log_t_tail(beta / standard_error, dof - 1)
    return MarkerTests(
        beta, standard_error, correct_tail(log_p_wald, null_residuals, whitened_rows, spectrum), log_p_wald
    )


def require_variation(design: Design, y: np.ndarray) -> None:
    if np.ptp(y) == 0:
        raise ValueError(f"The trait is constant: all {len(y):,} samples have the value {y[0]:g}.")
    if design.whitening.explains(design.whitening.rotate(y - y.mean())):
        raise ValueError("The covariates explain the trait completely. Is the trait itself among them?")


def scan_design(design: Design, y: np.ndarray) -> MarkerTests:
    """Test every marker against the trait `y`. The last scan is kept, for a screen to share."""
    if not np.array_equal(design.cache.get("scanned_trait", ()), y):
        require_variation(design, y)
        residuals = design.whiten_trait(y)
        products = design.transposed_dot(residuals)
        tests = regress_each(
            products, design.sum_of_squares, residuals, design.dof, design.rows, design.whitening.spectrum
        )
        design.cache.update(scanned_trait=y.copy(), scan=tests)
    return design.cache["scan"]
