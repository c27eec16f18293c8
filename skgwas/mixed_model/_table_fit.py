"""The mixed model of a table with a column for each trait or environment, fitted by REML."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skgwas._stats import independent_rows
from skgwas.genotypes import Genotypes, examples
from skgwas.mixed_model._background import Background
from skgwas.mixed_model._table_solvers import TableSolver, mapped
from skgwas.mixed_model._trait_scale import clipped

_MOST_STEPS, _REMEMBERED = 200, 10
_PRIOR_SAMPLES, _LEAST_VARIANCE = 0.5, 1e-6


def _improved(solver: TableSolver, components: np.ndarray, tolerance: float) -> np.ndarray:
    """One step of Zhou's minorise-maximise algorithm, which keeps every component positive definite.

    A weak penalty on each one's log determinant keeps it from the boundary, where tests are inflated. It also settles
    what the data cannot, such as the residual covariance of two columns that share no sample.
    """
    observed, expected = solver.moments(components, tolerance)
    observed = observed + _PRIOR_SAMPLES * np.linalg.inv(components)
    root = mapped(expected, np.sqrt)
    middle = mapped(root @ components @ observed @ components @ root, lambda values: np.sqrt(values.clip(0)))
    return np.linalg.solve(root, np.linalg.solve(root, middle).mT)


def estimate_components(solver: TableSolver, start: np.ndarray) -> np.ndarray:
    """By Anderson's acceleration of those steps, on the components' logarithms."""

    def logs(components: np.ndarray) -> np.ndarray:
        return mapped(components, lambda values: np.log(values.clip(_LEAST_VARIANCE))).ravel()

    current, points, steps, size = logs(start), list[np.ndarray](), list[np.ndarray](), 0.1
    for _ in range(_MOST_STEPS):
        components = mapped(current.reshape(start.shape), np.exp)
        step = logs(_improved(solver, components, min(size / 10, 0.01))) - current
        if (size := np.sqrt(np.mean(step**2) * len(start[0]))) < solver.tolerance:
            break
        if steps and np.linalg.norm(step) > 2 * min(map(np.linalg.norm, steps)):
            points, steps = [], []
        points, steps = [*points[-_REMEMBERED:], current + step], [*steps[-_REMEMBERED:], step]
        weights = np.linalg.lstsq(np.diff(steps, axis=0).T, step, rcond=1e-6)[0]
        leap = -weights @ np.diff(points, axis=0)
        current = current + step + leap / max(np.abs(leap).max(), 1)
    else:
        warnings.warn("The columns' covariances did not converge, so the data may not tell them apart.", stacklevel=2)
    return components


@dataclass(frozen=True, eq=False)
class Table:
    """`values` and `weights` have a row for each of the user's columns, and a missing cell has the weight 0."""

    names: pd.Index
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, X: Genotypes, y: Any, weights: Any = None) -> Self:
        """From the user's `y`, whose rows are those of `X`, and the precision of each of its cells."""
        from sklearn.utils import check_array, check_consistent_length

        frame = y.to_frame() if isinstance(y, pd.Series) else y
        values = check_array(frame, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y")
        check_consistent_length(X, values)
        values = values.reshape(len(X), -1).T
        names = frame.columns if isinstance(frame, pd.DataFrame) else pd.RangeIndex(len(values))
        if names.astype(str).has_duplicates:
            raise ValueError(f"y has the column {names[names.astype(str).duplicated()][0]!r} twice.")
        present, given = ~np.isnan(values), np.ones(values.shape)
        if weights is not None:
            if isinstance(weights, pd.DataFrame) and isinstance(y, pd.DataFrame):
                weights = weights if weights.index.equals(y.index) else weights.reindex(y.index)
                weights = weights.reindex(columns=names)
            if (given := np.asarray(weights, np.float64).T).shape != values.shape:
                raise ValueError(f"weights must have the shape of y, {values.T.shape}, not {given.T.shape}.")
            if not (np.isfinite(given) & (given > 0))[present].all():
                raise ValueError("weights must have a positive number for each cell of y that has a value.")
        return cls(names, np.where(present, values, 0), np.where(present, given, 0))

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[:, rows], weights=self.weights[:, rows])

    def clipped(self, fixed: np.ndarray) -> Self:
        """With each column's outliers from its fit on the rows of `fixed` pulled in."""
        values = self.values.copy()
        for own, present in zip(values, self.weights > 0, strict=True):
            rows = fixed[:, present]
            own[present] = clipped(own[present], rows[independent_rows(rows)])
        return replace(self, values=values)

    def standardised(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values with a mean of 0 and a variance of 1 in each column, and the columns' means and deviations."""
        present = self.weights > 0
        if (few := present.sum(axis=1) < 3).any():
            raise ValueError(
                f"These columns of y have fewer than 3 values that are not NaN: {examples(self.names[few])}."
            )
        cells = np.where(present, self.values, np.nan)
        if (constant := np.nanmax(cells, axis=1) == np.nanmin(cells, axis=1)).any():
            raise ValueError(f"These columns of y are constant: {examples(self.names[constant])}.")
        means, units = np.nanmean(cells, axis=1), np.nanstd(cells, axis=1)
        return present * (self.values - means[:, None]) / units[:, None], means, units

    def sample_means(self) -> np.ndarray:
        """Of the standardised values."""
        return self.standardised()[0].sum(axis=0) / np.count_nonzero(self.weights, axis=0)


@dataclass(frozen=True, eq=False)
class TableFit:
    """The solver's values are the table's less `means`, over `units`, and `components` are on that scale too.

    `noise_units` take a residual variance to that of a cell with a weight of 1.
    """

    background: Background
    names: pd.Index
    means: np.ndarray
    units: np.ndarray
    noise_units: np.ndarray
    solver: TableSolver
    components: np.ndarray

    @classmethod
    def of(cls, background: Background, table: Table, more_fixed: np.ndarray | None = None) -> Self:
        (values, means, units), present = table.standardised(), table.weights > 0
        weights, counts = table.weights * background.weights, present.sum(axis=1)
        noise_units = counts / np.divide(1, weights, out=np.zeros_like(weights), where=present).sum(axis=1)
        fixed = background.fixed if more_fixed is None else np.vstack([background.fixed, more_fixed])
        solver = TableSolver.of(values, weights / noise_units[:, None], fixed, background.kinships)
        for name, own, at, kept in zip(table.names, values, present, solver.estimable, strict=True):
            basis = np.linalg.qr(solver.fixed[kept][:, at].T)[0]
            if np.linalg.norm(own[at] - basis @ (own[at] @ basis)) < 1e-8 or at.sum() < kept.sum() + 2:
                raise ValueError(f"The covariates leave nothing of {name!r}, which has {at.sum():,} values.")
        if len(values) + len(solver.fixed) + 1 > len(values.T):
            raise ValueError(f"{len(values.T):,} samples are too few for the covariances of {len(values):,} columns.")
        total = 0.9 * values @ values.T / np.sqrt(np.outer(counts, counts)) + 0.1 * np.eye(len(values))
        start = np.array([total] * (len(background.kinships) + 1)) / (len(background.kinships) + 1)
        noise_units = noise_units * background.weight_unit
        return cls(background, table.names, means, units, noise_units, solver, estimate_components(solver, start))

    def refitted(self, solver: TableSolver) -> Self:
        return replace(self, solver=solver, components=estimate_components(solver, self.components))

    def _labelled(self, covariances: np.ndarray) -> pd.DataFrame:
        deviations = np.sqrt(np.where(covariances.diagonal() > 0, covariances.diagonal(), np.nan))
        return pd.DataFrame(covariances / np.outer(deviations, deviations), self.names, self.names)

    def describe(self) -> dict[str, Any]:
        """An estimator's attributes."""
        genetic = self.components[[*(kinship.is_genetic for kinship in self.background.kinships), False]].sum(axis=0)
        variances = self.components.diagonal(0, 1, 2) * self.units**2
        shares = genetic.diagonal() / self.components.sum(axis=0).diagonal()
        variances[-1] *= self.noise_units
        terms = [*(term.name for term in self.background.formula.terms), "residual"]
        return {
            "genetic_correlations_": self._labelled(genetic),
            "residual_correlations_": self._labelled(self.components[-1]),
            "heritability_": pd.Series(np.where(shares > 0, shares, np.nan), self.names),
            "variance_components_": pd.DataFrame(variances, pd.Index(terms, name="term"), self.names),
            "solver_": self.solver.name if self.background.kinships else "diagonal",
        }
