"""Solvers for a table of traits or environments, whose cells have the covariance sum(G_t x K_t) + R x diag(1 / w).

Here a table has a row for each of the user's columns, and 0 in its missing cells. `components` are the G_t, and last R.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from skgwas._stats import eigh, independent_rows
from skgwas.covariance import Covariance, Kinship, Spectrum, make_covariance
from skgwas.mixed_model._projection import Features, Projection

_SIMULATED_CELLS, _FEWEST_DRAWS, _MOST_DRAWS = 50_000, 4, 32
_NEGLIGIBLE = 0.3  # a genetic variance along an eigenvector, over the residual's, that the guide leaves out
_MOST_FOR_DOUBLE, _MOST_STEPS = 150, 1000


def mapped(matrices: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A function of symmetric matrices."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


def canonical(genetic: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance ratios of independent combinations of the columns, and those as rows. Their noise is 1."""
    whitener = np.linalg.inv(np.linalg.cholesky(residual))
    ratios, vectors = np.linalg.eigh(whitener @ genetic @ whitener.T)
    return ratios.clip(0), vectors.T @ whitener


@dataclass(frozen=True, eq=False)
class TableSolver(ABC):
    """Each column has effects of its own for the rows of `fixed`. `weights` are 0 in the missing cells."""

    name: ClassVar[str]
    tolerance: ClassVar[float]
    values: np.ndarray
    weights: np.ndarray
    fixed: np.ndarray
    kinships: tuple[Kinship, ...]

    @staticmethod
    def of(values: np.ndarray, weights: np.ndarray, fixed: np.ndarray, kinships: tuple[Kinship, ...]) -> "TableSolver":
        if len(kinships) > 1 or not weights.all() or not np.allclose(weights, weights[0], 1e-9, 0):
            return IterativeSolver(values, weights, fixed, kinships, _Terms.of(kinships, values.shape))
        parts = tuple(kinship.matrix for kinship in kinships)
        covariance = make_covariance("spectral" if parts else "diagonal", parts, weights[0])
        return BalancedSolver(values, weights, fixed[independent_rows(fixed)], kinships, covariance)

    def beside(self, rows: np.ndarray) -> Self:
        """With further fixed effects."""
        rows = np.vstack([self.fixed, rows])
        return replace(self, fixed=rows[independent_rows(rows)])

    def reweighted(self, factors: np.ndarray) -> "TableSolver":
        return self.of(self.values, self.weights * factors, self.fixed, self.kinships)

    @cached_property
    def deviations(self) -> np.ndarray:
        """Of each cell's residual, over its column's."""
        return np.divide(1, np.sqrt(self.weights), out=np.zeros_like(self.weights), where=self.weights > 0)

    @cached_property
    def estimable(self) -> np.ndarray:
        """Which of the fixed effects each column's own samples can tell apart."""
        return np.array([independent_rows(self.fixed * present) for present in self.weights > 0])

    @abstractmethod
    def duals(self, components: np.ndarray) -> np.ndarray:
        """Py, as a table."""

    @abstractmethod
    def moments(self, components: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """For each component, the columns' products of Py under its term, and what the model expects of them."""

    @abstractmethod
    def surprises(self, components: np.ndarray) -> np.ndarray:
        """Each sample's squared errors, over what the model expects of them."""


@dataclass(frozen=True, eq=False)
class BalancedSolver(TableSolver):
    """A complete table with one term at most is a set of independent traits, once its columns are combined."""

    name, tolerance = "spectral", 1e-4
    covariance: Covariance

    @cached_property
    def _features(self) -> tuple[Features, Features]:
        return Features.of(self.fixed, self.covariance), Features.of(self.values, self.covariance)

    def traits(self, components: np.ndarray) -> tuple[np.ndarray, list[Projection], np.ndarray]:
        """The combinations, each one's projection, and its Py in the solver's coordinates."""
        (fixed, y), (ratios, mix) = self._features, canonical(components[:-1].sum(axis=0), components[-1])
        models = [Projection(self.covariance.with_ratios(np.full(len(self.kinships), r)), fixed) for r in ratios]
        return mix, models, np.array([model.duals(own) for model, own in zip(models, mix @ y.entered, strict=True)])

    def duals(self, components: np.ndarray) -> np.ndarray:
        mix, _, duals = self.traits(components)
        return mix.T @ self.covariance.leave(duals)

    def moments(self, components: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        mix, models, duals = self.traits(components)
        observed = np.array(self.covariance.apply_parts(duals)) @ duals.T
        traces = np.array([model.traces() for model in models]).T
        return mix.T @ observed @ mix, (mix.T * traces[:, None]) @ mix

    def surprises(self, components: np.ndarray) -> np.ndarray:
        _, models, duals = self.traits(components)
        expected = np.sum([model.diagonal for model in models], axis=0)
        return _quotients(np.square(self.covariance.leave(duals)).sum(axis=0), expected)


def _quotients(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.divide(observed, expected, out=np.ones(len(observed)), where=expected > 1e-9 * expected.max())


@dataclass(frozen=True, eq=False)
class _Terms:
    """Each term's matrix, the first one's eigenbasis, and draws with each one's covariance and last with none."""

    matrices: list[np.ndarray]
    spectrum: Spectrum | None
    draws: np.ndarray

    @classmethod
    def of(cls, kinships: tuple[Kinship, ...], shape: tuple[int, int]) -> Self:
        dtype = np.float64 if shape[1] <= _MOST_FOR_DOUBLE else np.float32
        spectra = []
        for part in (kinship.matrix for kinship in kinships):
            spectrum = part if isinstance(part, Spectrum) else Spectrum(*eigh(part.dense()))
            spectra.append(Spectrum(spectrum.values.clip(0), spectrum.vectors.astype(dtype, copy=False)))
        n_draws = int(np.clip(_SIMULATED_CELLS // np.prod(shape), _FEWEST_DRAWS, _MOST_DRAWS))
        draws = np.random.default_rng(0).standard_normal((n_draws, len(kinships) + 1, *shape))
        # Draws that are orthogonal along each eigenvector give a complete table's expectations exactly.
        basis = spectra[0].vectors if spectra else np.eye(shape[1])
        left, _, right = np.linalg.svd(_times(draws, basis).reshape(n_draws, -1, shape[1]).T, full_matrices=False)
        draws = _times((left @ right).T.reshape(draws.shape), basis.T) * np.sqrt(max(n_draws, left.shape[1]))
        for spectrum, own in zip(spectra, draws.swapaxes(0, 1), strict=False):
            own[:] = _times(_times(own, spectrum.vectors) * np.sqrt(spectrum.values), spectrum.vectors.T)
        matrices = [kinship.matrix.dense().astype(dtype, copy=False) for kinship in kinships]
        return cls(matrices, spectra[0] if spectra else None, draws.swapaxes(0, 1))


def _times(tables: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    rows = tables.reshape(np.prod(tables.shape[:-1]), len(matrix)).astype(matrix.dtype, copy=False)
    return (rows @ matrix).reshape(*tables.shape[:-1], matrix.shape[1])


@dataclass(frozen=True, eq=False)
class IterativeSolver(TableSolver):
    """Conjugate gradients, guided by the inverse for the complete table. Expectations come from simulated tables."""

    name, tolerance = "iterative", 1e-3
    terms: _Terms
    _last: list[np.ndarray] = field(default_factory=list, repr=False)  # where the next solves start

    @classmethod
    def like(cls, other: TableSolver) -> Self:
        return cls(
            other.values, other.weights, other.fixed, other.kinships, _Terms.of(other.kinships, other.values.shape)
        )

    def reweighted(self, factors: np.ndarray) -> Self:
        return replace(self, weights=self.weights * factors)

    @cached_property
    def _bases(self) -> np.ndarray:
        bases = np.zeros((len(self.values), *self.fixed.shape))
        for basis, kept, present in zip(bases, self.estimable, self.weights > 0, strict=True):
            basis[kept] = np.linalg.qr((self.fixed[kept] * present).T)[0].T
        return bases

    def _restricted(self, tables: np.ndarray) -> np.ndarray:
        """Without the missing cells, and what the fixed effects explain of the others."""
        columns = (tables * (self.weights > 0)).swapaxes(0, 1)
        return (columns - columns @ self._bases.mT @ self._bases).swapaxes(0, 1)

    def _by_term(self, tables: np.ndarray) -> list[np.ndarray]:
        return [_times(tables, matrix) for matrix in self.terms.matrices]

    def _solve(self, components: np.ndarray, tables: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray:
        spectrum, first = self.terms.spectrum, components[0] * bool(self.kinships)
        ratios, mix = canonical(first, components.sum(axis=0) - first)

        def times(x: np.ndarray) -> np.ndarray:
            noise = self.deviations * (components[-1] @ (self.deviations * x))
            return self._restricted(sum(map(np.matmul, components, self._by_term(x)), noise))

        def guide(x: np.ndarray) -> np.ndarray:
            x = mix @ x
            if spectrum is not None:
                start = np.searchsorted(spectrum.values * ratios[-1], _NEGLIGIBLE)
                genetic, vectors = np.outer(ratios, spectrum.values[start:]), spectrum.vectors[:, start:]
                x = x - _times(_times(x, vectors) * (genetic / (genetic + 1)), vectors.T)
            return self._restricted(mix.T @ x)

        def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return np.einsum("ijk,ijk->i", left, right)[:, None, None] + 1e-300

        solution = self._restricted(start)
        residuals = self._restricted(tables) - times(solution)
        directions = guide(residuals)
        squares = products(residuals, directions)
        for _ in range(_MOST_STEPS):
            if squares.max() < tolerance**2 * np.count_nonzero(self.weights):  # which is about y'Py
                break
            moved = times(directions)
            steps = squares / products(directions, moved)
            solution, residuals = solution + steps * directions, residuals - steps * moved
            guided = guide(residuals)
            previous, squares = squares, products(residuals, guided)
            directions = guided + squares / previous * directions
        return solution

    def duals(self, components: np.ndarray) -> np.ndarray:
        start = self._last[0][:1] if self._last else 0 * self.values[None]
        return self._solve(
            components, self.values[None], start, 1e-8 if len(self.values.T) <= _MOST_FOR_DOUBLE else 1e-5
        )[0]

    def _solved_draws(self, components: np.ndarray, tolerance: float) -> np.ndarray:
        """Py, and the same for each simulated table."""
        parts = mapped(components, np.sqrt)[:, None] @ self.terms.draws
        tables = np.concatenate([self.values[None], parts[:-1].sum(axis=0) + self.deviations * parts[-1]])
        self._last[:] = [self._solve(components, tables, self._last[0] if self._last else 0 * tables, tolerance)]
        return self._last[0]

    def moments(self, components: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        duals = self._solved_draws(components, tolerance)
        noise = self.deviations * duals
        products = np.array([*(part @ duals.mT for part in self._by_term(duals)), noise @ noise.mT])
        return products[:, 0], products[:, 1:].mean(axis=1)

    def surprises(self, components: np.ndarray) -> np.ndarray:
        noise = self.deviations * self._solved_draws(components, 10 * self.tolerance)
        squares = np.sum(noise * (components[-1] @ noise), axis=1)
        return _quotients(squares[0], squares[1:].mean(axis=0))
