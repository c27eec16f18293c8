"""The score tests of a marker that has several effects: additive and dominant ones, or one in each context.

A context is an environment, a trait, or a level of a covariate. A marker's features are each of its codings in each
context, in that order.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, Self

import numpy as np
from scipy import special

from skgwas._kernels import blocks, run_parallel
from skgwas._stats import independent_rows, log_f_tail, normal_deviate, row_products
from skgwas.covariance import MarkerEffects
from skgwas.genotypes import MarkerMatrix
from skgwas.mixed_model._null_model import NullModel
from skgwas.mixed_model._projection import Features, Projection
from skgwas.mixed_model._score_test import MarkerTests

GeneAction = Literal["additive", "genotypic"]
_REDUNDANT, _EXPLAINED = 1e-5, 1e-9  # what is left of a feature after the marker's earlier ones, or the fixed effects
_FEW_SAMPLES = 1000
_TYPICAL_ODDS = 2  # the share of the error rate that goes to the typical locus, over that for all other kinds
_LABELS = ("beta", "standard_error"), ("dominance", "dominance_standard_error")


@dataclass(frozen=True, eq=False)
class Codings:
    """Centred `matrices` times `factors`. The second, if any, is 1 at the middle dosage and 0 at the homozygotes."""

    matrices: tuple[MarkerMatrix, ...]
    factors: np.ndarray

    @classmethod
    def of(cls, matrix: MarkerMatrix, gene_action: str) -> Self:
        if gene_action == "additive":
            return cls((matrix,), np.ones(1))
        if matrix.dosage_range is None:
            raise ValueError("Dominance needs genotypes that count alleles, but these are other numbers.")
        return cls((matrix, matrix.homozygosity()), np.array([1, -2 / np.ptp(matrix.dosage_range)]))

    def rows(self, columns: np.ndarray) -> np.ndarray:
        """Markers by codings by samples."""
        return np.stack([matrix.centred(columns) for matrix in self.matrices], axis=1) * self.factors[:, None]

    def predictors(self, columns: np.ndarray, effects: np.ndarray) -> list[MarkerEffects]:
        """For each coding, what the markers `columns` add to new samples. `effects` are by marker, and then coding."""
        whole = np.zeros((self.matrices[0].shape[1], len(self.matrices)))
        whole[columns] = effects.reshape(-1, len(self.matrices)) * self.factors
        parts = zip(("vanraden", "dominance"), whole.T, self.matrices, strict=False)
        return [MarkerEffects(method, [own], [matrix.statistics.mean]) for method, own, matrix in parts]


@dataclass(frozen=True, eq=False)
class Contexts:
    """`rows` multiply a marker in each measurement, which is of the sample that `samples` numbers.

    An effect times `units` is in the trait's own. An effect that is the same everywhere is a multiple of `common`,
    which starts with 1, and `typical` is the pattern that a locus is likeliest to have.
    """

    names: list[str]
    rows: np.ndarray
    samples: np.ndarray
    units: np.ndarray
    common: np.ndarray
    typical: np.ndarray

    @classmethod
    def single(cls, n_samples: int) -> Self:
        return cls([], np.ones((1, n_samples)), np.arange(n_samples), *np.ones((3, 1)))

    def features(self, coded: np.ndarray) -> np.ndarray:
        """From `Codings.rows`, each marker's features in turn."""
        return (coded[:, :, None, self.samples] * self.rows).reshape(-1, len(self.samples))

    def combined(self, coded: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The sum of each marker's features times their `effects`."""
        by_coding = effects.reshape(*coded.shape[:2], len(self.rows)) @ self.rows
        return np.sum(coded[:, :, self.samples] * by_coding, axis=1)


@dataclass(frozen=True)
class EffectFit:
    """Each marker's effects within some span of its features, their variances, and the fall in y'Py."""

    effects: np.ndarray
    variances: np.ndarray
    explained: np.ndarray
    df: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, information: np.ndarray, sizes: np.ndarray) -> Self:
        """A feature that adds nothing to those before it gets an effect of 0 with a variance of NaN."""
        inverse, kept = inverses(information, sizes)
        effects = np.einsum("ijk,ik->ij", inverse, values)
        variances = np.where(kept, inverse.diagonal(0, 1, 2), np.nan)
        return cls(effects, variances, row_products(effects, values), kept.sum(axis=1))


def inverses(matrices: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of many small Gram matrices, over the rows that count. `sizes` are those rows' before any projection."""
    swept, whole = matrices.astype(np.float64), matrices.diagonal(0, 1, 2)
    kept = whole > _EXPLAINED * np.where(sizes > 0, sizes, np.inf)
    for k in range(kept.shape[1]):
        kept[:, k] &= swept[:, k, k] > _REDUNDANT * whole[:, k]
        pivots = np.where(kept[:, k], swept[:, k, k], np.inf)
        scaled = swept[:, k] / pivots[:, None]
        swept -= scaled[:, :, None] * swept[:, None, k]
        swept[:, k] = swept[:, :, k] = scaled
        swept[:, k, k] = -1 / pivots
    return -swept, kept


def _two_tries(most: int, level: float = 1e-5) -> np.ndarray:
    """By 0 to `most` degrees of freedom, how much likelier one direction is to pass if the whole test may too.

    The latter does so at its own, stricter level. The result hardly changes with the level.
    """
    df, reach = np.arange(2, most + 1)[:, None], np.sqrt(special.chdtri(1, level))
    z = (np.arange(200) + 0.5) * reach / 200  # along that direction, where it fails
    others = (
        special.chdtrc(df - 1, special.chdtri(df, level / _TYPICAL_ODDS) - z**2)
        * np.exp(-(z**2) / 2)
        * np.sqrt(2 / np.pi)
    )
    return np.concatenate([[1, 1], 1 + others.mean(axis=1) * reach / level])


@dataclass(frozen=True)
class EffectTests:
    """`tests` are of any effect. `effects` are on the model's own scale, and 0 where they cannot be estimated.

    `log_p_either` is the better of that test and of one of a typical additive locus, allowing for the choice.
    """

    tests: MarkerTests
    effects: np.ndarray
    log_p_either: np.ndarray

    def __getitem__(self, positions: np.ndarray) -> "EffectTests":
        return EffectTests(self.tests[positions], self.effects[positions], self.log_p_either[positions])

    @classmethod
    def concatenate(cls, parts: list["EffectTests"]) -> "EffectTests":
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("effects", "log_p_either"))
        return cls(MarkerTests.concatenate([part.tests for part in parts]), *arrays)


class ProjectedScores:
    """The markers' scores, and their covariances, under a `projection` of the measurements `y`."""

    def __init__(self, projection: Projection, y: Features, codings: Codings, contexts: Contexts) -> None:
        self.projection, self._y, self._codings, self._contexts = projection, y, codings, contexts

    @cached_property
    def dual(self) -> np.ndarray:
        return self.projection.covariance.leave(self.projection.duals(self._y.entered))

    def project(self, rows: np.ndarray) -> np.ndarray:
        return self.projection.project(rows)

    @cached_property
    def _roots(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each context, its samples, and what takes a marker in them to its whitened feature."""
        contexts, roots = self._contexts, []
        for row in contexts.rows:
            at = np.flatnonzero(row)
            units = np.zeros((len(at), len(row)))
            units[np.arange(len(at)), at] = row[at]
            roots.append((contexts.samples[at], self.projection.whiten(units).astype(np.float32)))
        return roots

    def _block(self, columns: np.ndarray, by_roots: bool) -> tuple[np.ndarray, np.ndarray]:
        coded, contexts, projection = self._codings.rows(columns), self._contexts, self.projection
        shape = len(columns), -1, len(contexts.samples)
        values = (coded[:, :, contexts.samples] @ (contexts.rows * self.dual).T).reshape(len(columns), -1)
        if by_roots:
            rows = coded.reshape(-1, coded.shape[2]).astype(np.float32)
            left = right = np.stack([rows[:, at] @ root for at, root in self._roots], axis=1)
        else:
            left = projection.residuals(projection.covariance.enter(contexts.features(coded)))
            right = projection.covariance.solve(left)
        return values, left.reshape(shape) @ right.reshape(shape).mT

    def __call__(self, columns: np.ndarray, scanning: bool) -> tuple[np.ndarray, np.ndarray]:
        by_roots = scanning and self.projection.covariance.name != "iterative" and bool(self._roots)
        cuts = blocks(len(columns), max(2**22 // self._contexts.rows.size, 64))
        values, information = zip(*run_parallel(lambda cut: self._block(columns[cut], by_roots), cuts), strict=True)
        return np.concatenate(values), np.concatenate(information)


@dataclass(frozen=True, eq=False)
class EffectModel:
    """The tests under a trait's `null` model."""

    null: NullModel
    codings: Codings
    contexts: Contexts

    @property
    def y(self) -> np.ndarray:
        return self.null.y

    @property
    def n_effects(self) -> int:
        return len(self.codings.matrices) * len(self.contexts.rows)

    @property
    def dof(self) -> float:
        return self.null.projection.dof

    @cached_property
    def _scores(self) -> ProjectedScores:
        return ProjectedScores(self.null.projection, self.null.fit.working, self.codings, self.contexts)

    def _with_fixed(self, rows: np.ndarray, ratios: np.ndarray | None) -> Self:
        null, fixed = self.null, self.null.projection.fixed
        rows = rows[independent_rows(np.vstack([fixed.rows, rows]))[len(fixed) :]]
        fit = null.family.refit(null.y, null.fit, fixed.beside(null.projection.features(rows)), ratios)
        return replace(self, null=replace(null, fit=fit, tail_from=null.tail_from or null))

    def given(self, columns: np.ndarray, full: "EffectModel | None" = None) -> Self:
        """With these markers' features as fixed effects. The variances of a `full` model with one more may serve."""
        ratios = None if full is None else full.null.covariance.ratios
        return self._with_fixed(self.contexts.features(self.codings.rows(columns)), ratios)

    def locus_tests(self, column: np.ndarray, full: "EffectModel") -> EffectTests:
        """Of one marker. A logistic model's effects are those in `full`, which has it too."""
        found = self.tests(column)
        if self.null.family.has_noise_variance:
            return found
        fit = replace(full.null.fit, projection=Projection(full.null.covariance, self.null.projection.fixed))
        wald = replace(self, null=replace(full.null, fit=fit))._tests(column, False, 0)
        more = wald.tests.more | {name: p for name, p in found.tests.more.items() if name.startswith("p_")}
        tests = replace(wald.tests, log_p=found.tests.log_p, log_p_wald=found.tests.log_p_wald, more=more)
        return replace(found, tests=tests, effects=wald.effects)

    def _noise(self, fit: EffectFit, beside: np.ndarray | float) -> tuple[np.ndarray, np.ndarray | float]:
        """The variance that the scores' variances are multiples of, and its degrees of freedom."""
        if not self.null.family.has_noise_variance:
            return np.ones(len(fit.df)), np.inf
        left, total = np.maximum(self.dof - fit.df - np.sign(beside), 1), self.null.sum_of_squares
        return np.maximum(total - fit.explained - beside, 1e-15 * total) / left, left

    def _errors(self, fit: EffectFit) -> np.ndarray:
        return np.sqrt(fit.variances * self._noise(fit, 0.0)[0][:, None])

    def _tail(self, rows: np.ndarray, effects: np.ndarray, z: np.ndarray) -> np.ndarray | None:
        """The log p-values of the scores of `rows`, which are features times `effects`, if they are not normal."""
        return None if (tail := self.null.tail) is None else tail.log_p(rows, self._scores.project(rows), z)

    def _log_p(
        self, columns: np.ndarray, fit: EffectFit, below: float, beside: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The test of `fit`, and by how much its deviate was too large. `beside` is what other features explain."""
        (noise, left), df = self._noise(fit, beside), np.where(fit.df > 0, fit.df, np.nan)
        z, left = np.sqrt(fit.explained.clip(0) / noise), np.broadcast_to(left, noise.shape)
        log_p, excess = log_f_tail(z**2 / df, df, left), np.ones(len(z))
        small = np.flatnonzero(np.exp(log_p) < below)
        # Scores reach this far mostly along one direction, so its tail says how much too large they are.
        for cut in blocks(len(small), max(2**21 // len(self.y), 1)):
            effects = fit.effects[at := small[cut]]
            rows = self.contexts.combined(self.codings.rows(columns[at]), effects)
            if (tail := self._tail(rows, effects, z[at])) is None:
                break
            excess[at] = np.fmax(z[at] / normal_deviate(tail.clip(None, -1e-3)), 1)
            log_p[at] = log_f_tail((z[at] / excess[at]) ** 2 / df[at], df[at], left[at])
        return log_p, excess

    def _fits(self, columns: np.ndarray, scanning: bool, *spans: np.ndarray) -> list[EffectFit]:
        """Of all the features, and then within each span, whose rows go with the codings."""
        values, information = self._scores(columns, scanning)
        sizes = np.column_stack([matrix.statistics.sum_of_squares[columns] for matrix in self.codings.matrices])
        fits = [EffectFit.of(values, information, sizes.repeat(len(self.contexts.rows), axis=1))]
        for span in spans:
            fit = EffectFit.of(
                values @ span.T, span @ information @ span.T, sizes[:, : len(span)] * (span[0] @ span[0])
            )
            fits.append(replace(fit, effects=fit.effects @ span))
        return fits

    def _log_p_beyond(
        self, columns: np.ndarray, every: EffectFit, common: EffectFit, log_p_common: np.ndarray, below: float
    ) -> np.ndarray:
        """The test of what `every` feature adds to the `common` ones."""
        rest = EffectFit(
            every.effects - common.effects, every.variances, every.explained - common.explained, every.df - common.df
        )
        log_p = self._log_p(columns, rest, below, common.explained)[0]
        if below and not self.null.family.has_noise_variance:  # a large common effect changes the samples' weights
            for at in np.flatnonzero((log_p_common < np.log(1e-3)) & (log_p < np.log(0.1)))[:, None]:
                rows = self.contexts.combined(self.codings.rows(columns[at]), common.effects[at])
                given = self._with_fixed(rows, self.null.covariance.ratios)
                log_p[at] = given._log_p(columns[at], given._fits(columns[at], False)[0], below)[0]
        return log_p

    def _estimates(self, fit: EffectFit, excess: np.ndarray) -> dict[str, np.ndarray]:
        """Each feature's effect and standard error, in the trait's units and under their names in the tables."""
        units, named = np.tile(self.contexts.units, len(self.codings.matrices)), dict[str, np.ndarray]()
        errors = self._errors(fit) * excess[:, None] * units
        effects = np.where(np.isnan(errors), np.nan, fit.effects * units)
        labels = product(_LABELS, [f"_{name}" for name in self.contexts.names] or [""])
        for ((name, error_name), suffix), effect, error in zip(labels, effects.T, errors.T, strict=False):
            named |= {name + suffix: effect, error_name + suffix: error}
        return named

    def _tests(self, columns: np.ndarray, scanning: bool, below: float) -> EffectTests:
        contexts, codings = self.contexts, np.eye(len(self.codings.matrices))
        # Without contexts, the additive effect takes the common one's part.
        spans = (
            np.kron(codings if contexts.names else codings[:1], contexts.common),
            np.kron(codings[:1], contexts.typical),
        )
        every, common, typical = self._fits(columns, scanning, *spans)
        (log_p, excess), (log_p_common, common_excess) = (self._log_p(columns, fit, below) for fit in (every, common))
        log_p_typical = log_p_common if np.array_equal(*spans) else self._log_p(columns, typical, below)[0]
        either = np.minimum(
            np.fmin(log_p + np.log(_TYPICAL_ODDS), log_p_typical) + np.log(_two_tries(self.n_effects))[every.df], 0
        )
        p_values = np.exp([log_p_common, self._log_p_beyond(columns, every, common, log_p_common, below)])
        more = self._estimates(every, excess)
        if contexts.names:
            typical_test = {} if log_p_typical is log_p_common else {"p_typical": np.exp(log_p_typical)}
            more = dict(zip(("p_common", "p_interaction"), p_values, strict=True)) | typical_test | more
            error = self._errors(common)[:, 0] * common_excess * contexts.units[0]
            beta = np.where(np.isnan(error), np.nan, common.effects[:, 0] * contexts.units[0])
        else:
            more |= dict(zip(("p_additive", "p_dominance"), p_values, strict=True))
            beta, error = more.pop("beta"), more.pop("standard_error")
        tests = MarkerTests(beta, error, log_p, self._log_p(columns, every, 0)[0], more)
        return EffectTests(tests, every.effects, either)

    def tests(self, columns: np.ndarray | None = None, corrected: bool = True) -> EffectTests:
        """Of these markers, or else of all. Unless their tails are `corrected`, they serve only to rank them."""
        n_samples, n_markers = self.codings.matrices[0].shape
        at, below = np.arange(n_markers) if columns is None else columns, 1e-2 if n_samples < _FEW_SAMPLES else 1e-3
        cuts = blocks(len(at), 2**22 // self.n_effects**2)
        return EffectTests.concatenate([self._tests(at[cut], columns is None, below * corrected) for cut in cuts])

    def log_likelihoods(self, columns: np.ndarray) -> np.ndarray:
        """Of the models with each marker, up to a constant."""
        noise, left = self._noise(fit := self._fits(columns, False)[0], 0.0)
        return fit.explained / 2 if np.isinf(left).all() else -self.dof / 2 * np.log(noise * left)
