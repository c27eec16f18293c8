"""Settling, once for each trait, the null model under which its markers and regions are tested.

The trait may be skewed, tied, mistyped or unevenly noisy. A major locus makes a sound trait look so too, and is
therefore in the model while the scale, the variances and the tail are chosen.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skgwas._stats import independent_rows, looks_normal, misfit_to_normal
from skgwas.genotypes import Genotypes, MarkerMatrix
from skgwas.mixed_model._background import Background, Formula
from skgwas.mixed_model._families import Bernoulli, Normal
from skgwas.mixed_model._missing_pattern import missing_components
from skgwas.mixed_model._null_model import (
    NORMALITY_LEVEL,
    NullModel,
    Treatment,
    attached_null,
    genome_of,
    is_two_valued,
    require_default_formula,
)
from skgwas.mixed_model._population_means import population_rows
from skgwas.mixed_model._score_test import score_test, scores
from skgwas.mixed_model._trait_scale import clipped, ranked
from skgwas.mixed_model._uneven_noise import noise_scales, with_uneven_noise

_MOST_MAJOR_LOCI, _CONTENDERS, _CONTENDER_VALUES = 3, 40, 2**20
_MAJOR_LEVEL, _MAJOR_SHARE = 0.05, 0.15  # of the variance that is left


def _misfit(null: NullModel) -> float:
    return misfit_to_normal(null.free_errors)


def _major_loci(null: NullModel, own: NullModel, matrix: MarkerMatrix) -> np.ndarray:
    """As rows, the few strongest markers if they are significant genome-wide and large, there or on the `own` values.

    It costs one pass, not a scan.
    """
    squares = matrix.statistics.sum_of_squares
    fixed = np.linalg.qr(null.projection.fixed.rows.T)[0]
    # The second vector finds a locus that follows the structure, whose score under the kinship is small.
    vectors = np.column_stack([null.covariance.leave(null.dual), null.y - fixed @ (null.y @ fixed), fixed[:, 1:]])
    products = np.square(matrix.transposed_dot(vectors))
    left = squares - products[:, 2:].sum(axis=1)
    strengths = (products[:, :2].T / np.where(left > 1e-6 * squares, left, np.inf)).astype(np.float32)
    count = min(max(_CONTENDER_VALUES // len(fixed), 4), _CONTENDERS, len(squares))
    least = np.partition(strengths, -count, axis=1)[:, [-count]]
    columns = np.flatnonzero(((strengths >= least) & (strengths > 0)).any(axis=0))[: 10 * count]
    contenders = null.projection.features(matrix.centred(columns))
    chosen: list[int] = []
    while len(chosen) < min(_MOST_MAJOR_LOCI, null.projection.dof - 10):
        if (given := null.given(contenders[chosen])).is_explained:
            break
        log_p = np.nan_to_num(score_test(given, contenders).log_p)
        if not log_p.min(initial=0) < np.log(_MAJOR_LEVEL / max(int(np.count_nonzero(squares)), 1000)):
            break
        best = [int(log_p.argmin())]
        models = (given, own.given(contenders[chosen]))
        if max(scores(model, contenders[best]).shares()[0] for model in models) < _MAJOR_SHARE:
            break
        chosen += best
    return contenders.rows[chosen]


def _given(null: NullModel, loci: np.ndarray) -> NullModel:
    return replace(null.given(null.projection.features(loci)), tail_from=None)


def _settled(
    null: NullModel, matrix: MarkerMatrix, may_rank: bool, treatment: Treatment, for_tests: bool = True
) -> NullModel:
    """`null` is that of a quantitative trait's own values, and `treatment` what it has had so far.

    Unless it is `for_tests`, only its scale is settled.
    """
    normal, y, fixed = looks_normal(null.free_errors, NORMALITY_LEVEL), null.y, null.projection.fixed.rows
    if normal and (not for_tests or noise_scales(null) is None):
        return replace(null, treatment=treatment)
    on_ranks = [null.refitted(values) for values in ranked(y, fixed)] if may_rank and not normal else []
    loci = _major_loci(min([null, *on_ranks], key=_misfit), null, matrix)
    if (tested := _given(null, loci)).is_explained:
        return replace(null, treatment=treatment, tail_from=tested)

    robust = clipped(y, np.vstack([fixed, loci]))
    treatment = replace(treatment, outliers=tuple(np.flatnonzero(robust != y).tolist()))
    if treatment.outliers and may_rank:
        tested = _given(null := null.refitted(robust), loci)
    if not looks_normal(tested.free_errors, NORMALITY_LEVEL):
        for candidate in on_ranks:
            if _misfit(given := _given(candidate, loci)) < _misfit(tested):
                null, tested, treatment = candidate, given, replace(treatment, ranked=True)
    del on_ranks

    if for_tests and (scales := noise_scales(tested)) is not None:
        treatment = replace(treatment, even=null)
        tested = with_uneven_noise(tested, scales)
        null = null.refitted(null.y, tested.covariance)
    return replace(null, treatment=treatment, tail_from=replace(tested, treatment=treatment))


def null_for_tests(X: Genotypes, y: np.ndarray, formula: Formula | None = None, auto_rank: bool = True) -> NullModel:
    """The null model for tests of `y`, under the background that `X` carries or else under `formula`.

    A two-valued trait's greater value marks the cases. Without `auto_rank` the values stay as they are.
    """
    require_default_formula(X, formula)
    attached = attached_null(X)
    if attached is not None and attached.treatment is not None and np.array_equal(attached.response, y):
        return attached
    if attached is not None:
        return treated_null(X, y, attached.background, auto_rank, attached)
    return treated_null(X, y, Background.fit(X, y, (formula or Formula()).feasible(X), is_two_valued(y)), auto_rank)


def treated_null(
    X: Genotypes,
    y: np.ndarray,
    background: Background,
    auto_rank: bool,
    attached: NullModel | None = None,
    groups: Any = (),
) -> NullModel:
    """`attached` is a model under that `background` which may spare a fit, and `groups` are further fixed effects."""
    genome, logistic = genome_of(X), is_two_valued(y)
    hidden = missing_components(genome.matrix, (len(y) - len(background.fixed)) // 10)
    n_missing, hidden = len(hidden), np.vstack([hidden, *groups])
    kept = independent_rows(np.vstack([background.fixed, hidden]))[len(background.fixed) :]
    hidden = hidden[kept]
    if logistic:
        null = NullModel.of(background, (y == y.max()).astype(np.float64), Bernoulli(), hidden)
    elif attached is not None and attached.treatment is None and np.array_equal(attached.y, y) and not len(hidden):
        null = attached
    else:
        null = NullModel.of(background, y, Normal(), hidden)
    if not logistic:
        null.require_variation()
    pooled = null
    if len(components := population_rows(null, genome)):
        fixed = null.projection.fixed.beside(null.projection.features(components))
        null = replace(null, fit=null.family.fit(null.y, null.covariance, fixed))
    treatment = Treatment(missing_components=int(kept[:n_missing].sum()), population_components=len(components))
    null = replace(null, treatment=treatment) if logistic else _settled(null, genome.matrix, auto_rank, treatment)
    if not len(components):
        return null
    pooled = pooled if logistic else _settled(pooled, genome.matrix, auto_rank, Treatment(), for_tests=False)
    return replace(null, treatment=replace(null.treatment or treatment, pooled=pooled))


def plain_null(null: NullModel, y: np.ndarray) -> NullModel:
    """The linear model of the trait's own values `y`, with none of the treatment that `null` had."""
    assert null.treatment is not None
    untouched = null.family.has_noise_variance and not null.treatment.changed_the_model
    plain = null if untouched else NullModel.of(null.background, y, Normal())
    return replace(plain, treatment=Treatment(), tail_from=None, has_tail=False)
