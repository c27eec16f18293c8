"""A trait's model without the markers under test. It is all that a test or a solver sees."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from skgwas._stats import looks_normal
from skgwas.covariance import Covariance, make_covariance, resolve_solver
from skgwas.genotypes import Genotypes, MarkerMatrix
from skgwas.mixed_model._background import Background, Formula
from skgwas.mixed_model._families import Bernoulli, BernoulliTail, Family, Fit, Normal, ResidualTail, Tail
from skgwas.mixed_model._projection import Features, Projection
from skgwas.mixed_model._reml import deviance

NORMALITY_LEVEL = 0.02
_MOST_CHROMOSOMES = 100  # each costs a kinship and its decomposition


@dataclass(frozen=True, eq=False)
class Treatment:
    """What was done to a trait for its tests to hold their level.

    `outliers` are row numbers. `even` is the model before any sample got a noise variance of its own, and
    `pooled` that without the populations' means too, whose variance is part of the heritability.
    """

    ranked: bool = False
    outliers: tuple[int, ...] = ()
    missing_components: int = 0
    population_components: int = 0
    even: "NullModel | None" = None
    pooled: "NullModel | None" = None

    @property
    def changed_the_model(self) -> bool:
        return bool(self.ranked or self.outliers or self.missing_components or self.population_components or self.even)


@dataclass(frozen=True, eq=False)
class Polygenic:
    """What stands in for a cohort's kinship: the markers' `effects`, and the `scores` that they give the samples.

    `rows` says which score leaves out each chromosome, and the last has them all. The rest is from REML under the
    kinship: the `noise` variance, and the polygenic variance's `ratio` to it with its `interval`.
    """

    effects: np.ndarray
    scores: np.ndarray
    rows: dict[str, int]
    noise: float
    ratio: float
    interval: tuple[float, float]


@dataclass(frozen=True, eq=False)
class NullModel:
    """`y` is the trait on the scale of its analysis. `treatment` is None unless it was settled for tests.

    `tail_from` is the model whose residuals give the scores' tails, if that is another one. Without
    `has_tail` they are those of the t distribution, as in the published methods. A cohort's has a `polygenic`
    score in place of a kinship, and its scores' variances are too small by the factor `inflation`.
    """

    background: Background
    family: Family
    y: np.ndarray
    fit: Fit
    treatment: Treatment | None = None
    tail_from: "NullModel | None" = None
    has_tail: bool = True
    polygenic: Polygenic | None = None
    inflation: float = 1.0

    @classmethod
    def of(cls, background: Background, y: np.ndarray, family: Family, more_fixed: np.ndarray | None = None) -> Self:
        background.require_weights_allowed(isinstance(family, Bernoulli))
        solver = resolve_solver(background.formula.solver, len(background.kinships), isinstance(family, Bernoulli))
        covariance = make_covariance(solver, tuple(each.matrix for each in background.kinships), background.weights)
        fixed = background.fixed if more_fixed is None else np.vstack([background.fixed, more_fixed])
        return cls(background, family, y, family.fit(y, covariance, Features.of(fixed, covariance)))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def projection(self) -> Projection:
        return self.fit.projection

    @property
    def covariance(self) -> Covariance:
        return self.projection.covariance

    @property
    def solver(self) -> str:
        return self.covariance.name if self.polygenic is None else "iterative"

    @property
    def response(self) -> np.ndarray:
        """What a linear model of the markers is fitted to: the trait, or a logistic model's working response."""
        return self.y if self.fit.log_odds is None else self.fit.working.rows

    @cached_property
    def scans(self) -> WeakKeyDictionary[MarkerMatrix, Any]:
        """The tests of each matrix that has been scanned, for a screen to share."""
        return WeakKeyDictionary()

    def project(self, rows: np.ndarray) -> np.ndarray:
        """P times each row."""
        return self.projection.project(rows)

    def marker_variances(self, matrix: MarkerMatrix) -> np.ndarray:
        """z'Pz for each marker."""
        return self.projection.marker_variances(matrix)

    @cached_property
    def dual(self) -> np.ndarray:
        """P times the response, in the solver's coordinates."""
        return self.projection.duals(self.fit.working.entered)

    @cached_property
    def sum_of_squares(self) -> float:
        return float(self.projection.residuals(self.fit.working.entered) @ self.dual)

    @property
    def noise_variance(self) -> float:
        return self.sum_of_squares / self.projection.dof if self.family.has_noise_variance else 1.0

    @property
    def is_explained(self) -> bool:
        """Whether the fixed effects leave nothing of the trait."""
        return self.projection.explains(self.fit.working)

    def require_variation(self) -> None:
        if np.ptp(self.y) == 0:
            raise ValueError(f"The trait is constant: all {len(self.y):,} samples have the value {self.y[0]:g}.")
        if self.is_explained:
            raise ValueError("The covariates explain the trait completely. Is the trait itself among them?")

    def fixed_log_odds(self) -> np.ndarray:
        """The fixed effects of a logistic model that has no random ones."""
        assert self.fit.log_odds is not None
        return np.linalg.lstsq(self.projection.fixed.rows.T, self.fit.log_odds)[0]

    def deviance(self) -> float:
        return deviance(self.projection, self.fit.working)

    @cached_property
    def error_sizes(self) -> np.ndarray:
        """The deviation of each sample's error when the others predict it, the residual variance being 1.

        It is 0 for a sample that the fixed effects fit exactly.
        """
        precisions = self.projection.diagonal
        return np.divide(1, np.sqrt(precisions), out=np.zeros_like(precisions), where=precisions > 0)

    @cached_property
    def standardised_errors(self) -> np.ndarray:
        """Those errors over their sizes."""
        return self.covariance.leave(self.dual) * self.error_sizes

    @property
    def free_errors(self) -> np.ndarray:
        return self.standardised_errors[self.error_sizes > 0]

    @cached_property
    def tail(self) -> Tail | None:
        """None if the t distribution will do."""
        if self.fit.log_odds is not None:
            return BernoulliTail(self.fit.log_odds, not self.covariance.parts)
        if self.tail_from is not None:
            return self.tail_from.tail
        # Where components stand in for populations' means, admixed samples are fitted worse than the rest.
        uneven = self.treatment is not None and bool(self.treatment.even or self.treatment.population_components)
        if not self.has_tail or (not uneven and looks_normal(self.free_errors, NORMALITY_LEVEL)):
            return None
        return ResidualTail(self.standardised_errors, self.error_sizes, uneven)

    def given(self, markers: Features, ratios: np.ndarray | None = None) -> Self:
        """With `markers` as further fixed effects. The variance `ratios` are estimated again, unless given."""
        if not len(markers):
            return self
        fit = self.family.refit(self.y, self.fit, self.projection.fixed.beside(markers), ratios)
        return replace(self, fit=fit, tail_from=self.tail_from or self)

    def refitted(self, y: np.ndarray, covariance: Covariance | None = None) -> Self:
        """The model of another trait, or under another `covariance` whose ratios are then estimated."""
        fixed = self.projection.fixed
        fixed = fixed if covariance is None else Features.of(fixed.rows, covariance)
        return type(self)(self.background, self.family, y, self.family.fit(y, covariance or self.covariance, fixed))

    def blocks(self, genome: Genotypes) -> Iterator[tuple[np.ndarray, Self]]:
        """Each chromosome's column numbers, and the model whose random effects leave that chromosome out."""
        codes, names = pd.factorize(genome.markers["chromosome"])
        if not 2 <= len(names) <= _MOST_CHROMOSOMES:
            raise ValueError(f"Leaving a chromosome out needs 2 to {_MOST_CHROMOSOMES} of them, not {len(names):,}.")
        ours = self.covariance
        for code in range(len(names)):
            columns = np.flatnonzero(codes == code)
            parts = tuple(kinship.without(genome.matrix, columns).matrix for kinship in self.background.kinships)
            covariance = make_covariance(ours.name, parts, ours.weights, ours.ratios).scaled(ours.scales)
            yield columns, replace(self.refitted(self.y, covariance), tail_from=self.tail_from)


def is_two_valued(y: np.ndarray) -> bool:
    others = y[y != y[0]]
    return len(others) > 0 and bool((others == others[0]).all())


def fit_null(X: Genotypes, y: np.ndarray, formula: Formula | None = None, family: Family | None = None) -> NullModel:
    """The model of `y` as it is, under the covariates and weights that `X` carries. The default family is normal."""
    background = Background.fit(X, y, formula or Formula(), isinstance(family, Bernoulli))
    return NullModel.of(background, y, family or Normal())


def attached_null(X: Genotypes) -> NullModel | None:
    if X.attachment is None:
        return None
    X.attachment.null.background.require_training_rows(X.attachment.genome)
    return X.attachment.null


def genome_of(X: Genotypes) -> Genotypes:
    """All the markers of `X`'s samples, as the background saw them."""
    return X if X.attachment is None else X.attachment.genome


def require_default_formula(X: Genotypes, formula: Formula | None) -> None:
    if X.attachment is not None and formula not in (None, Formula.of()):
        raise ValueError(
            "X already carries a background. Set kinship, random, n_pcs and solver on its KinshipWhitener."
        )
