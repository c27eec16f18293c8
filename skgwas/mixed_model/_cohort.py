"""A cohort's null model: the populations as fixed effects, and a polygenic score that leaves each chromosome out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skgwas._stats import independent_rows
from skgwas.covariance import Products, StochasticLikelihood, make_covariance
from skgwas.genotypes import Genotypes, along_chromosomes, chromosome_keys, examples
from skgwas.mixed_model._background import Background, Formula
from skgwas.mixed_model._mixture import MOST_GROUPS, fit_mixture
from skgwas.mixed_model._null_model import NullModel, Polygenic, is_two_valued
from skgwas.mixed_model._relatives import inflation_by_relatives
from skgwas.mixed_model._structure import memberships
from skgwas.mixed_model._sweeps import ResidualMarkers, Sweeper
from skgwas.mixed_model._treatment import treated_null

_HERITABILITIES = 0.01, 0.95  # that the sweeps assume, at least and at most
_MOST_FOR_REML = 30_000


def _chromosome_names(X: Genotypes, chromosomes: list[np.ndarray]) -> pd.Index:
    return pd.Index(chromosome_keys(X.marker_rows(np.array([columns[0] for columns in chromosomes]))["chromosome"]))


def _likelihood(kinship: Any, weights: np.ndarray, fixed: np.ndarray, y: np.ndarray) -> StochasticLikelihood:
    """More samples would take more steps as well as longer ones, for a precision that nothing needs."""
    if len(y) > _MOST_FOR_REML:
        rows = np.sort(np.random.default_rng(0).choice(len(y), _MOST_FOR_REML, replace=False))
        kinship, fixed = Products.of(kinship.markers.take(rows), kinship.method), fixed[:, rows]
        weights, fixed, y = weights[rows], fixed[independent_rows(fixed)], y[rows]
    likelihood = make_covariance("iterative", (kinship,), weights).likelihood(fixed, y)
    assert isinstance(likelihood, StochasticLikelihood)
    return likelihood


def cohort_null(X: Genotypes, y: np.ndarray, formula: Formula, auto_rank: bool = True) -> NullModel:
    """The null model for tests of `y`, under a `formula` that `choose_solver` has given populations."""
    assert formula.populations is not None
    kinship = formula.terms[0].bind(X, "products")
    background = Background.fit(X, y, formula.without_genetic_terms(), is_two_valued(y))
    background = background.with_components(kinship, formula.populations)
    null = treated_null(X, y, background, auto_rank, groups=memberships(formula.populations))

    even = (null.treatment and null.treatment.even) or null
    weights, fixed, working = even.covariance.weights, even.projection.fixed.rows, even.fit.working.rows
    likelihood = _likelihood(kinship.matrix, weights, fixed, working)
    noise = likelihood.noise_variance(ratio := likelihood.best_ratio())

    # A two-valued trait is fitted as it is, and its score then enters the logistic model as any covariate would.
    slopes = np.ones(len(y)) if null.family.has_noise_variance else weights
    trait = slopes * even.projection.residuals(working)
    share = np.clip(ratio * noise * np.mean(slopes**2) / trait.var(), *_HERITABILITIES)
    chromosomes, groups = along_chromosomes(*X.places), np.empty(X.shape[1], np.intp)
    for number, columns in enumerate(chromosomes):
        groups[columns] = number % MOST_GROUPS
    markers = ResidualMarkers(X.matrix, np.linalg.qr(fixed.T)[0])
    sweeper = Sweeper(markers, np.concatenate(chromosomes))
    mixture = fit_mixture(sweeper, trait, share * trait.var(), (1 - share) * trait.var(), groups)

    whole = _given_score(null, mixture.scores[-1])
    inflation = inflation_by_relatives(X, markers, whole.covariance.leave(whole.dual))
    rows = {name: number % MOST_GROUPS for number, name in enumerate(_chromosome_names(X, chromosomes))}
    polygenic = Polygenic(mixture.effects, mixture.scores, rows, noise, ratio, likelihood.interval(ratio))
    # What the score leaves of the trait has the tail that its tests meet. Every chromosome can share it.
    tail_from = replace(whole, tail_from=None) if null.family.has_noise_variance else None
    return replace(null, polygenic=polygenic, inflation=inflation, tail_from=tail_from)


def _given_score(null: NullModel, score: np.ndarray) -> NullModel:
    return null.given(null.projection.features(score.astype(np.float64)[None] / score.std()))


def chromosome_models(null: NullModel, X: Genotypes) -> Iterator[tuple[np.ndarray, NullModel]]:
    """Each chromosome's columns in the order of their positions, and the model with the score of the other chromosomes.

    `X` may have other markers than those of the fit.
    """
    assert null.polygenic is not None
    chromosomes = along_chromosomes(*X.places)
    names, rows = _chromosome_names(X, chromosomes), null.polygenic.rows
    if not names.isin(rows).any():  # a score that kept their chromosomes would take most of their signal
        raise ValueError(
            f"The tested chromosomes ({examples(names)}) are none of the model's ({examples(list(rows))})."
        )
    for name, columns in zip(names, chromosomes, strict=True):
        yield columns, _given_score(null, null.polygenic.scores[rows.get(name, -1)])
