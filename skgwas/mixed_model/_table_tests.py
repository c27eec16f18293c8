"""The null model of a table of traits or environments, and the tests of markers under it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skgwas._stats import EmpiricalTail, independent_rows, looks_normal
from skgwas.genotypes import Genotypes, examples
from skgwas.mixed_model._background import Background, Formula
from skgwas.mixed_model._effects import Codings, Contexts, EffectFit, EffectModel, EffectTests
from skgwas.mixed_model._families import Normal, ResidualTail
from skgwas.mixed_model._missing_pattern import missing_components
from skgwas.mixed_model._null_model import NORMALITY_LEVEL, NullModel
from skgwas.mixed_model._table_fit import Table, TableFit
from skgwas.mixed_model._table_scores import BalancedScores, ColumnScores, as_tables, exact_scores
from skgwas.mixed_model._table_solvers import BalancedSolver, IterativeSolver

_MOST_FACTORED, _MOST_REFITTED = 6000, 3000  # cells
_REDUNDANT, _MANY_SAMPLES = 3e-5, 1000
_NORMAL_MOMENTS = np.array([-1.0, 0, 0, 0, 0, 1])  # with no skew and no excess kurtosis
_EVIDENCE, _LEAST_SPREADS, _LIMIT = (
    2.5,
    (0.25, 0.1),
    4.0,
)  # of uneven noise: a z, the logs' deviation, and the largest factor


def _noise_factors(fit: TableFit, null: NullModel, least_spread: float) -> np.ndarray | None:
    """Each sample's relative noise, as its relatives and covariates predict it. None if it looks even."""
    sizes = np.sqrt(np.minimum(fit.solver.surprises(fit.components), 10))
    if not np.ptp(sizes) or (smoother := null.refitted(sizes)).is_explained:
        return None
    predicted = sizes - smoother.standardised_errors * smoother.error_sizes  # from the other samples alone
    factors = np.square(predicted.clip(0) / sizes.mean()).clip(1 / _LIMIT, _LIMIT)
    is_clear = (
        np.log(factors).std() > least_spread and np.corrcoef(sizes, predicted)[0, 1] * np.sqrt(len(sizes)) > _EVIDENCE
    )
    return factors if is_clear else None


class _SampleTail(ResidualTail):
    """Each score has errors of its own, whose distribution is costly to tabulate. Many normal ones need no table."""

    @cached_property
    def _draws(self) -> EmpiricalTail:
        errors = self.errors[self.sizes > 0]
        is_normal = len(errors) >= _MANY_SAMPLES and looks_normal(errors, NORMALITY_LEVEL)
        return EmpiricalTail(_NORMAL_MOMENTS if is_normal else errors)


@dataclass(frozen=True, eq=False)
class TableModel(EffectModel):
    """`null` is the model of the samples' means, which serves for LD. `like` has the same components.

    `even` is the fit before any sample got a noise of its own. `outliers` marks the cells that were clipped.
    """

    fit: TableFit
    even: TableFit
    outliers: np.ndarray
    like: "TableModel | None" = None

    @classmethod
    def of(cls, X: Genotypes, table: Table, formula: Formula, gene_action: str, clip: bool) -> Self:
        """The columns keep their own scales: an effect that is the same in all of them would not be on their ranks."""
        codings, means = Codings.of(X.matrix, gene_action), table.sample_means()
        background = Background.fit(X, means, formula.feasible(X))
        hidden = missing_components(X.matrix, (len(X) - len(background.fixed)) // 10)
        hidden = hidden[independent_rows(np.vstack([background.fixed, hidden]))[len(background.fixed) :]]
        null = NullModel.of(background, means, Normal(), hidden)
        robust = table.clipped(background.fixed) if clip else table
        fit = even = TableFit.of(background, robust, hidden)
        for least_spread in _LEAST_SPREADS:  # the errors are partly genetic, so one round does not go far enough
            if (factors := _noise_factors(fit, null, least_spread)) is None:
                break
            fit = fit.refitted(fit.solver.reweighted(1 / factors))

        columns, samples = np.nonzero(table.weights)
        total = fit.components.sum(axis=0)
        deviations = np.sqrt(total.diagonal())
        spreads, patterns = np.linalg.eigh(total / np.outer(deviations, deviations))
        if spreads[0] < _REDUNDANT:
            alike = examples(table.names[np.abs(patterns[:, 0]) > 0.05], 8)
            raise ValueError(f"One of these columns follows from the others, so leave it out: {alike}.")
        typical = patterns[:, -1] * deviations
        rows, common = np.eye(len(total))[:, columns], fit.units[0] / fit.units
        contexts = Contexts([str(name) for name in table.names], rows, samples, fit.units, common, typical)
        return cls(null, codings, contexts, fit, even, robust.values != table.values)

    @cached_property
    def y(self) -> np.ndarray:
        return self.fit.solver.values[self.fit.solver.weights > 0]

    @property
    def dof(self) -> float:
        return -np.subtract(*self.fit.solver.fixed.shape)

    @cached_property
    def _scores(self) -> Any:
        fit, solver, like = self.fit, self.fit.solver, None if self.like is None else self.like._scores
        if isinstance(solver, BalancedSolver):
            if len(self.codings.matrices) == 1:
                return BalancedScores(fit, solver, self.codings, self.null.projection)
            solver = IterativeSolver.like(solver)
        assert isinstance(solver, IterativeSolver)
        if len(self.y) > _MOST_FACTORED:
            return ColumnScores(fit, solver, self.codings, like)
        return exact_scores(fit, solver, self.codings, self.contexts, like)

    def given(self, columns: np.ndarray, full: EffectModel | None = None) -> Self:
        """Covariances that were fitted with a marker would inflate its tests, so those of `full` do not serve."""
        if not len(columns):
            return self
        solver = self.fit.solver.beside(np.concatenate(self.codings.rows(columns)))
        if isinstance(solver, BalancedSolver) or len(self.y) <= _MOST_REFITTED:
            return replace(self, fit=self.fit.refitted(solver))
        return replace(self, fit=replace(self.fit, solver=solver), like=self)  # which errs on the safe side

    def locus_tests(self, column: np.ndarray, full: EffectModel) -> EffectTests:
        return self.tests(column)

    def _noise(self, fit: EffectFit, beside: np.ndarray | float) -> tuple[np.ndarray, np.ndarray | float]:
        """The covariances were fitted with the marker's effect in them. This undoes that, as Pillai's test does."""
        n_codings = len(self.codings.matrices)
        total = self.dof * np.ceil(fit.df / n_codings).clip(1, n_codings)  # which is the most that it could explain
        left = np.maximum(total - fit.df, 1)
        return np.maximum(total - fit.explained, 0.05 * total) / left, left

    def _errors(self, fit: EffectFit) -> np.ndarray:
        return np.sqrt(fit.variances * np.where(fit.df == 1, self._noise(fit, 0.0)[0], 1)[:, None])

    def _tail(self, rows: np.ndarray, effects: np.ndarray, z: np.ndarray) -> np.ndarray:
        """A sample's errors go together, so a score is a sum over samples, of their errors along their weights."""
        components, deviations = self.fit.components, self.fit.solver.deviations
        weights, dual = (as_tables(self.contexts, cells) for cells in (self._scores.project(rows), self._scores.dual))
        # Times each sample's covariance, were its relatives to explain half of its genetic value.
        spread = components[:-1].sum(axis=0) / 2 @ weights + deviations * (components[-1] @ (deviations * weights))
        # Samples whose weights point in opposite ways must still have errors of one skew.
        main = np.linalg.eigh(weights @ weights.mT)[1][:, :, -1]
        sizes = np.copysign(np.sqrt(np.sum(spread * weights, axis=1).clip(0)), np.einsum("mj,mjn->mn", main, spread))
        counted = np.abs(sizes) > 1e-9 * np.abs(sizes).max(axis=1, keepdims=True)
        errors = np.sum(spread * dual, axis=1) / np.where(counted, sizes, np.inf)
        tails = (_SampleTail(own, at.astype(np.float64), True) for own, at in zip(errors, counted, strict=True))
        return np.concatenate([tail.log_p(rows[[k]], sizes[[k]], z[[k]]) for k, tail in enumerate(tails)])
