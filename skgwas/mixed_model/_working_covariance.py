"""The covariance of a logistic mixed model's working response, which changes at every step of its fit."""

from functools import cached_property

import numpy as np

from skgwas._kernels import product
from skgwas.mixed_model._decompositions import cholesky
from skgwas.mixed_model._relatedness import Spectrum

_MOST_FACTORED = 500  # beyond this, products with the kinship cost less than a factorisation for each step
_PROBES, _TOLERANCE = 32, 1e-5


def kinship_matrix(spectrum: Spectrum) -> np.ndarray:
    """The kinship again, in single precision where it is only multiplied by."""
    size = len(spectrum.values)
    half = np.multiply(spectrum.vectors, np.sqrt(spectrum.values), dtype="f4" if size > _MOST_FACTORED else "f8")
    return product(half, half.T)


def times_kinship(rows: np.ndarray, kinship: np.ndarray) -> np.ndarray:
    return product(rows.astype(kinship.dtype, copy=False), kinship)


def trace_probes(size: int) -> np.ndarray:
    """Rows whose quadratic forms in a matrix sum to its trace: exactly for few samples, and on average for many."""
    if size <= _MOST_FACTORED:
        return np.eye(size)
    return np.random.default_rng(0).choice([-1, 1], (_PROBES, size)) / np.sqrt(_PROBES)


class WorkingCovariance:
    """diag(1 / weights) + variance * kinship. Vectors over the samples are rows."""

    def __init__(self, weights: np.ndarray, variance: float, kinship: np.ndarray) -> None:
        self._weights, self._variance, self._kinship = weights, variance, kinship

    @cached_property
    def root(self) -> np.ndarray:
        """A lower triangular R such that R'R is the inverse."""
        total = np.multiply(self._kinship, self._variance, dtype=np.float64)
        total[np.diag_indices_from(total)] += 1 / self._weights
        return cholesky(total, invert=True)

    def solve(self, rows: np.ndarray) -> np.ndarray:
        """Each row times the inverse."""
        if len(self._weights) <= _MOST_FACTORED:
            return rows @ self.root.T @ self.root
        return self._conjugate_gradients(rows)

    def _conjugate_gradients(self, rows: np.ndarray) -> np.ndarray:
        """On I + variance * W^1/2 K W^1/2, which has only as many large eigenvalues as there are populations."""
        roots = np.sqrt(self._weights)
        solution, residuals = np.zeros_like(rows), rows * roots
        directions, squares = residuals.copy(), np.square(residuals).sum(axis=1, keepdims=True)
        squares += (floor := np.finfo(np.float64).tiny)
        enough = _TOLERANCE**2 * squares + floor
        for _ in range(len(roots)):
            if (squares <= enough).all():
                break
            products = directions + self._variance * roots * times_kinship(directions * roots, self._kinship)
            steps = squares / (np.einsum("ij,ij->i", directions, products)[:, None] + floor)
            solution += steps * directions
            residuals -= steps * products
            previous, squares = squares, np.einsum("ij,ij->i", residuals, residuals)[:, None] + floor
            directions *= squares / previous
            directions += residuals
        return solution * roots
