"""The solver that only multiplies by the random effects' covariances."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from skgwas._kernels import blocks
from skgwas._stats import row_products
from skgwas.covariance._base import Covariance
from skgwas.covariance._likelihood import StochasticLikelihood, quadratures, random_signs
from skgwas.covariance._local_forms import local_forms
from skgwas.covariance._matrices import Dense, Matrix, Spectrum
from skgwas.covariance._products import LANES, Products
from skgwas.genotypes import MarkerMatrix

_PROBES, _TOLERANCE, _MOST_STEPS = 32, 3e-5, 2000
_VALUES_AT_ONCE = 2**21
_CALIBRATING_MARKERS = 48


@dataclass(frozen=True, eq=False)
class IterativeCovariance(Covariance):
    """Conjugate gradients, and traces from fixed random probes, whose products with the parts `_probed` keeps."""

    name, is_exact = "iterative", False
    _probed: list[np.ndarray] = field(default_factory=list, repr=False)
    _sketched: dict[int, Spectrum] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, parts: tuple[Matrix, ...], ratios: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> Self:
        parts = tuple(Dense(part.values.astype(np.float32)) if isinstance(part, Dense) else part for part in parts)
        return cls(parts, ratios, weights, scales)

    def _weighted_parts(self, ratios: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Times W^1/2 V W^1/2 - I, which has only as many large eigenvalues as there are populations and families."""
        roots, pairs = np.sqrt(self.weights), zip(ratios, self.parts, strict=True)
        return roots * sum(ratio * part.matmat(rows * roots) for ratio, part in pairs)

    def reweighted(self, weights: np.ndarray) -> Self:
        return replace(self, weights=weights, _sketched={})

    def _preconditioned(self, rows: np.ndarray) -> np.ndarray:
        """With the leading directions of the first kinship from markers brought down to the size of the rest."""
        number, part = next(((k, part) for k, part in enumerate(self.parts) if isinstance(part, Products)), (0, None))
        if part is None:
            return rows
        if number not in self._sketched:
            sketch = part.sketch * np.sqrt(self.weights, dtype=np.float32)
            values, vectors = np.linalg.eigh((sketch @ sketch.T).astype(np.float64))
            values, vectors = values[kept := values > 1e-6 * values[-1]], vectors[:, kept]  # the rest is rounding
            self._sketched[number] = Spectrum(values, sketch.T @ (vectors / np.sqrt(values)).astype(np.float32))
        sketched = self._sketched[number]
        sizes = self.ratios[number] * sketched.values + 1
        changes = (sizes[len(sizes) // 4] / sizes - 1).clip(None, 0).astype(np.float32)
        lengths = np.abs(rows).max(axis=1, keepdims=True, initial=1e-300)
        return rows + lengths * (
            ((rows / lengths).astype(np.float32) @ sketched.vectors * changes) @ sketched.vectors.T
        )

    def _solved(self, residuals: np.ndarray) -> np.ndarray:
        solution, directions, floor = np.zeros_like(residuals), np.zeros_like(residuals), np.finfo(np.float64).tiny
        enough, squares = _TOLERANCE**2 * row_products(residuals, residuals), np.ones(len(residuals))
        for _ in range(_MOST_STEPS):
            if (row_products(residuals, residuals) <= enough).all():
                return solution
            guesses = self._preconditioned(residuals)
            previous, squares = squares, row_products(residuals, guesses) + floor
            directions *= (squares / previous)[:, None]
            directions += guesses
            products = directions + self._weighted_parts(self.ratios, directions)
            steps = (squares / (row_products(directions, products) + floor))[:, None]
            solution += steps * directions
            residuals -= steps * products
        warnings.warn("The iterative solver did not converge, so its results are rough.", stacklevel=2)
        return solution

    def solve(self, entered: np.ndarray) -> np.ndarray:
        rows = np.atleast_2d(entered) * (roots := np.sqrt(self.weights))
        for cut in blocks(len(rows), LANES * max(_VALUES_AT_ONCE // len(roots) // LANES, 1)):
            rows[cut] = self._solved(rows[cut])
        return (rows * roots).reshape(entered.shape)

    def gram(self, entered: np.ndarray) -> np.ndarray:
        products = entered @ self.solve(entered).T
        return (products + products.T) / 2

    @cached_property
    def _traces(self) -> list[float]:
        probes = random_signs(_PROBES, len(self.weights))
        self._probed[:] = self._probed or [part.matmat(probes) for part in self.parts]
        solved = self.solve(probes)
        return [float(np.vdot(solved, probed)) / _PROBES for probed in self._probed]

    def _part_traces(self) -> list[float]:
        return self._traces

    def log_determinant(self) -> float:
        size, last = len(self.weights), np.inf
        for nodes, weights, _ in quadratures(partial(self._weighted_parts, self.ratios), random_signs(LANES, size)):
            if abs(last - (last := size * np.sum(weights * np.log1p(nodes)) / LANES)) < 0.2:
                break
        return float(last + np.log(self.scales**2 / self.weights).sum())

    def inverse_diagonal(self) -> np.ndarray:
        """As if the other samples left the same part of each one's random effects unknown."""
        unknown, target = 0.0, self.traces()[-1]
        for _ in range(30):  # Newton's steps, from below
            shares = 1 / (1 + unknown * self.weights)
            unknown += (shares.sum() - target) / (shares**2 @ self.weights)
        return shares * self.weights / self.scales**2

    def quadratic_forms(self, matrix: MarkerMatrix) -> np.ndarray:
        """To a few percent: the guess from each marker's neighbours that best matches some markers' exact values."""
        squares = matrix.statistics.sum_of_squares
        guesses = local_forms(matrix, self.ratios.sum()) * matrix.weighted_squares(self.weights / self.scales**2)
        varying = np.flatnonzero(squares)
        probes = varying[np.linspace(0, len(varying) - 1, _CALIBRATING_MARKERS).astype(np.intp)]
        markers = self.enter(matrix.centred(probes))
        errors = np.log(row_products(markers, self.solve(markers)) / guesses[:, probes])
        best = errors.std(axis=1).argmin()
        return guesses[best] * np.exp(np.median(errors[best]))

    def likelihood(self, fixed: np.ndarray, y: np.ndarray) -> StochasticLikelihood | None:
        if len(self.parts) > 1:
            return None
        return StochasticLikelihood(
            partial(self._weighted_parts, np.ones(1)), fixed * (roots := self.weights**0.5), y * roots
        )
