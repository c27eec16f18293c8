"""The score test, of markers one at a time and of groups of features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import Any

import numpy as np

from skgwas._kernels import blocks, kernels
from skgwas._stats import COLLINEAR, log_f_tail, log_t_tail, normal_deviate, row_products
from skgwas.genotypes import MarkerMatrix, map_marker_blocks
from skgwas.mixed_model._families import BernoulliTail, ResidualTail
from skgwas.mixed_model._null_model import NullModel
from skgwas.mixed_model._projection import Features

_CORRECTED_BELOW = 1e-3
_ROUNDING = 1e-4  # of a matrix's variances, which have single precision


@dataclass(frozen=True)
class MarkerTests:
    """One entry per marker, NaN where it could not be tested. `log_p_wald` is from the t or normal tail alone.

    `more` holds the tables' further columns, where a marker has several effects.
    """

    beta: np.ndarray
    standard_error: np.ndarray
    log_p: np.ndarray
    log_p_wald: np.ndarray
    more: dict[str, np.ndarray] = field(default_factory=dict)

    def _arrays(self) -> list[np.ndarray]:
        return [self.beta, self.standard_error, self.log_p, self.log_p_wald, *self.more.values()]

    def _like(self, arrays: Any) -> "MarkerTests":
        beta, error, log_p, log_p_wald, *more = arrays
        return MarkerTests(beta, error, log_p, log_p_wald, dict(zip(self.more, more, strict=True)))

    def __getitem__(self, positions: Any) -> "MarkerTests":
        return self._like(values[positions] for values in self._arrays())

    def spread(self, positions: np.ndarray, size: int) -> "MarkerTests":
        """These tests at `positions` among `size` markers, the others being untested."""
        table = np.full((len(arrays := self._arrays()), size), np.nan)
        table[:, positions] = arrays
        return self._like(table)

    @classmethod
    def concatenate(cls, parts: list["MarkerTests"]) -> "MarkerTests":
        return parts[0]._like(np.hstack([part._arrays() for part in parts])) if parts else cls(*np.zeros((4, 0)))

    def ranking(self, size: int) -> np.ndarray:
        """The positions of the `size` smallest p-values, best first. Ties go to the earlier marker."""
        worst = np.partition(self.log_p, size)[size] if size < len(self.log_p) else np.inf  # NaN sorts last
        tested = np.flatnonzero(self.log_p <= np.fmin(worst, np.inf))
        return tested[np.argsort(self.log_p[tested], kind="stable")][:size]


@dataclass(frozen=True)
class Scores:
    """Each feature's z'Py and z'Pz, with y'Py and its degrees of freedom, which are infinite if y's scale is known.

    The true variances are `inflation` times these.
    """

    values: np.ndarray
    variances: np.ndarray
    total: float | np.ndarray
    dof: float
    inflation: float = 1.0

    def tests(self) -> MarkerTests:
        variances = np.where(self.variances > 0, self.variances, np.nan)
        beta, noise = self.values / variances, 1.0
        if np.isfinite(self.dof):
            noise = np.maximum(self.total - beta * self.values, 1e-15 * self.total) / (self.dof - 1)
        standard_error = np.sqrt(self.inflation * noise / variances)
        log_p = log_t_tail(beta / standard_error, self.dof - 1)
        return MarkerTests(beta, standard_error, log_p, log_p)

    def shares(self) -> np.ndarray:
        """Of y'Py, that each feature explains."""
        return np.divide(self.values**2, self.variances * self.total, out=0 * self.values, where=self.variances > 0)

    def log_likelihoods(self) -> np.ndarray:
        """Of the models with each feature, up to a constant."""
        if np.isinf(self.dof):
            return self.shares() * self.total / (2 * self.inflation)
        return -self.dof / (2 * self.inflation) * np.log(np.maximum(1 - self.shares(), 1e-15))


def _dof(null: NullModel) -> float:
    return null.projection.dof if null.family.has_noise_variance else np.inf


def scores(null: NullModel, markers: MarkerMatrix | Features) -> Scores:
    if isinstance(markers, Features):
        values, variances = markers.entered @ null.dual, null.projection.variances(markers)
    else:
        product = methodcaller("transposed_dot", null.covariance.leave(null.dual))
        values = np.concatenate(list(map_marker_blocks(markers, product)))
        variances = null.projection.marker_variances(markers, values / np.sqrt(null.noise_variance))
    return Scores(values, variances, null.sum_of_squares, _dof(null), null.inflation)


def _inverse(gram: np.ndarray) -> np.ndarray:
    lengths = np.outer(*[np.sqrt(gram.diagonal())] * 2)
    return np.linalg.pinv(gram / lengths, hermitian=True) / lengths


class ScoresBeside:
    """The scores of a matrix's markers in place of one of a few `loci`, at the null model's variances."""

    def __init__(self, null: NullModel, matrix: MarkerMatrix, loci: Features) -> None:
        duals = np.vstack([null.projection.duals(loci.entered), null.dual])
        self._null, self._matrix, self._duals = null, matrix, null.covariance.leave(duals).T
        products = loci.entered @ duals.T
        self._inverse, self._scores = _inverse(products[:, :-1]), products[:, -1]

    def products(self, columns: np.ndarray) -> np.ndarray:
        """Under P, of each marker with each locus and last with the trait."""
        return self._matrix.take(columns=columns).transposed_dot(self._duals)

    def __call__(self, columns: np.ndarray, products: np.ndarray, locus: int) -> Scores:
        inverse = self._inverse - np.outer(own := self._inverse[locus], own / own[locus])  # that of the other loci
        alone, whole = self._null.marker_variances(self._matrix)[columns], self._null.sum_of_squares
        slopes = products[:, :-1] @ inverse
        variances = alone - row_products(slopes, products[:, :-1])
        return Scores(
            products[:, -1] - slopes @ self._scores,
            np.where(variances > _ROUNDING * alone, variances, 0),
            max(whole - self._scores @ inverse @ self._scores, 1e-15 * whole),
            max(_dof(self._null) - len(own) + 1, 1),
            self._null.inflation,
        )


def _with_tails(
    null: NullModel, tests: MarkerTests, features: Callable[[np.ndarray], Features], below: Any, refine: bool = False
) -> MarkerTests:
    """The small p-values from the null model's own tail, and the standard errors that go with them."""
    small = np.flatnonzero(tests.log_p < np.log(below))
    if not len(small) or (tail := null.tail) is None:
        return tests
    beta, error, log_p = tests.beta.copy(), tests.standard_error.copy(), tests.log_p.copy()
    for cut in blocks(len(small), 2**20 // len(null.y)):
        markers = features(at := small[cut])
        projected = null.covariance.leave(null.projection.duals(markers.entered))
        log_p[at] = np.fmin(tail.log_p(markers.rows, projected, normal_deviate(log_p[at])), -1e-3)
        if refine and isinstance(tail, BernoulliTail):
            beta[at] = tail.log_odds_ratios(markers.rows, projected, beta[at])
        error[at] = np.abs(beta[at]) / normal_deviate(log_p[at])
    return replace(tests, beta=beta, standard_error=error, log_p=log_p)


def score_test(
    null: NullModel,
    markers: MarkerMatrix | Features,
    corrected_below: float = _CORRECTED_BELOW,
    refine_effects: bool = True,
) -> MarkerTests:
    """Test each marker on its own. For a normal trait this is the t test of its GLS effect.

    A log odds ratio is one Newton step from 0, and with `refine_effects` more where the p-value is small.
    """

    def features(at: np.ndarray) -> Features:
        return markers[at] if isinstance(markers, Features) else null.projection.features(markers.centred(at))

    tests, below = scores(null, markers).tests(), np.array(corrected_below)
    if isinstance(markers, MarkerMatrix) and markers.dosage_range and isinstance(tail := null.tail, ResidualTail):
        largest = np.ptp(markers.dosage_range) / np.sqrt(markers.statistics.sum_of_squares.clip(1))
        below = np.where(tail.is_normal(largest, np.abs(tests.beta / tests.standard_error)), np.nan, below)
    return _with_tails(null, tests, features, below, refine_effects)


def scan(null: NullModel, matrix: MarkerMatrix) -> MarkerTests:
    """`score_test` of a whole matrix, done once for each null model."""
    if (tests := null.scans.get(matrix)) is None:
        null.require_variation()
        tests = null.scans[matrix] = score_test(null, matrix)
    return tests


def joint_test(null: NullModel, loci: Features, full: NullModel) -> MarkerTests:
    """The effects of `loci` in the model `full` that has them all, and each one's test given the others."""
    if not len(loci):
        return MarkerTests.concatenate([])
    bare = replace(
        full, fit=replace(full.fit, projection=type(full.projection)(full.covariance, null.projection.fixed))
    )
    inverse = _inverse(bare.projection.gram(loci.entered))
    own = loci.combined(inverse / inverse.diagonal()[:, None])  # what each locus adds to the others
    values, variances = own.entered @ bare.dual, 1 / inverse.diagonal()
    totals = full.sum_of_squares + values**2 / variances
    tests = Scores(values, variances, totals, _dof(full) + 1, full.inflation).tests()
    if null.family.has_noise_variance:
        return _with_tails(bare, tests, own.__getitem__, _CORRECTED_BELOW)
    # A logistic model's weights depend on its effects, so each locus is tested under a fit without it.
    every, ratios = np.arange(len(loci)), full.covariance.ratios
    alone = MarkerTests.concatenate([score_test(null.given(loci[every != k], ratios), loci[every == k]) for k in every])
    return replace(
        alone, beta=tests.beta, standard_error=np.abs(tests.beta) / normal_deviate(alone.log_p.clip(None, -1e-9))
    )


@dataclass(frozen=True)
class GroupTest:
    """`statistic` is F for a normal trait, and chi-squared for a two-valued one. `df` is 0 if nothing is left."""

    statistic: float
    df: int
    log_p: float


def _logistic_group_test(null: NullModel, unit: Features, values: np.ndarray) -> GroupTest:
    """The likelihood-ratio test, or under random effects the score test.

    With few carriers or few cases each is too large where the other is not, so p comes from the smaller.
    """
    weights, fixed, df = null.covariance.weights, null.projection.fixed.rows, len(unit)
    rows = (
        unit.rows
        - np.linalg.lstsq(fixed.T * weights[:, None] ** 0.5, unit.rows.T * weights[:, None] ** 0.5)[0].T @ fixed
    )
    deviances = [
        kernels.fit_logistic(design, np.ones(len(weights)), null.y, null.fit.log_odds)[1]
        for design in (fixed, np.vstack([fixed, rows]))
    ]
    ratio, score = max(deviances[0] - deviances[1], 0), values @ values
    if not null.covariance.parts:
        # The leading term of Bartlett's correction: by how much the ratio's mean exceeds df.
        excess = weights @ np.square(np.square(rows).sum(axis=0)) / 8
        statistic, judged = ratio, ratio if excess < 0.005 * np.sqrt(2 * df) else min(ratio, score)
    else:  # given the random effects both tests can be made, and their quotient carries over
        conditional = values @ np.linalg.solve((rows * weights) @ rows.T, values)
        statistic = judged = score * (ratio / conditional if ratio < conditional else 1)
    return GroupTest(statistic, df, log_f_tail(judged / df, df, np.inf)[0])


def _normal_group_test(null: NullModel, unit: Features, values: np.ndarray) -> GroupTest:
    df, left, explained = len(unit), null.projection.dof - len(unit), values @ values
    statistic = explained / df / (max(null.sum_of_squares - explained, 1e-15 * null.sum_of_squares) / left)
    log_p = log_f_tail(statistic, df, left)[0]
    if log_p < np.log(10 * _CORRECTED_BELOW) and null.tail is not None:
        # Scores reach this far mostly along one direction, so its tail says how much too large they are.
        best, z = unit.combined(values[None]), np.sqrt([statistic * df])
        projected = null.covariance.leave(null.projection.duals(best.entered))
        shrunk = min(normal_deviate(null.tail.log_p(best.rows, projected, z))[0], z[0])
        log_p = log_f_tail(shrunk**2 / df, df, left)[0]
    return GroupTest(statistic, df, log_p)


def group_tests(null: NullModel, features: Features, sizes: list[int]) -> list[GroupTest]:
    """Test consecutive groups of features, each as a whole. They must have been chosen without the trait."""
    residuals, tests = null.projection.residuals(features.entered), []
    duals = null.covariance.solve(residuals)  # in one product, which is where a scan's time goes
    test = _normal_group_test if null.family.has_noise_variance else _logistic_group_test
    for stop, size in zip(np.cumsum(sizes), sizes, strict=True):
        group = features[at := slice(stop - size, stop)]
        values, vectors = np.linalg.eigh(residuals[at] @ duals[at].T)
        kept = values > max(COLLINEAR * values[-1], 1e-20 * np.vdot(group.rows, group.rows))
        if 0 < kept.sum() < null.projection.dof:
            unit = group.combined((vectors[:, kept] / np.sqrt(values[kept])).T)
            tests.append(test(null, unit, unit.entered @ null.dual))
        else:
            tests.append(GroupTest(np.nan, int(kept.sum()), np.nan))
    return tests
