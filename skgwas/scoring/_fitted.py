"""From a fitted estimator to its description. This is the only module here that knows the estimators' classes."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR, NuSVR
from sklearn.utils.validation import check_is_fitted

from skgwas._text_type import TEXT
from skgwas.covariance import KernelEffects, LevelEffects, MarkerEffects, Predictor, SampleEffects
from skgwas.genotypes import DenseMatrix, Genotypes, PackedMatrix, ToGenotypes
from skgwas.mixed_model import BackgroundModel, BackgroundPredictor, KinshipWhitener, MarkerSelector
from skgwas.prediction import EnsembleGWAS
from skgwas.regions import PCLogistic, PLSLogistic
from skgwas.scoring._description import Description, Markers, TableColumns, Trait
from skgwas.scoring._effects import (
    Additive,
    BySample,
    Curve,
    Effect,
    Homozygosity,
    Kernel,
    Levels,
    MarkerEffect,
    Slope,
)

_SPARE_MARKERS = 2000
_N_PROBES = 4


def _refusal(what: str) -> ValueError:
    return ValueError(
        f"{what} cannot be saved as data. save_model takes the predictors of skgwas, after ToGenotypes, its selectors "
        "and KinshipWhitener. An outside linear model can go inside one, as in MixedModelRegressor(Lasso()). For any "
        "other, use pickle, which only this version of skgwas will open."
    )


def _steps(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [step for _, inner in model.steps for step in _steps(inner)]
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    return [] if model in (None, "passthrough") else [model]


def _linear(
    kind: Callable[..., Effect], columns: np.ndarray, effects: np.ndarray, centres: np.ndarray
) -> Iterator[Effect]:
    if len(used := np.flatnonzero(effects)):
        yield kind(effects[used, None].astype(np.float64), columns[used], centres[used])


def _gaussian_kernel(predictor: KernelEffects, columns: np.ndarray) -> Kernel:
    """Centring the kernel on both sides amounts to centring the vector, and an offset."""
    kernel, training = predictor.kernel, predictor.kernel.training
    effects = (predictor.vector - predictor.vector.mean())[:, None] / kernel.divisor
    if isinstance(training, PackedMatrix):
        genotypes, lowest = training.packed[training.columns], training.lowest
    else:
        genotypes, lowest = training.values(np.arange(len(columns))), 0
    gamma = 0.5 / kernel.linear_divisor
    return Kernel(effects, columns, training.statistics.mean, genotypes, -kernel.means @ effects, gamma, lowest)


def _random_effects(predictor: Predictor, columns: np.ndarray) -> Iterator[Effect]:
    match predictor:
        case MarkerEffects("dominance", effects, centres):
            yield from _linear(partial(Homozygosity, dominance=True), columns, effects[0], centres[0])
        case MarkerEffects(_, effects, centres):  # identity by state has both parts
            for kind, own_effects, own_centres in zip((Additive, Homozygosity), effects, centres, strict=False):
                yield from _linear(kind, columns, own_effects, own_centres)
        case KernelEffects():
            yield _gaussian_kernel(predictor, columns)
        case SampleEffects(values):
            yield BySample(values.to_numpy()[:, None], values.index.astype(TEXT).tolist())
        case LevelEffects(values):
            yield Levels(values.to_numpy()[:, None], str(values.name), values.index.tolist(), random=True)
        case _:
            raise _refusal(f"A random effect of the type {type(predictor).__name__}")


def _covariate_effects(coder: Any, coef: pd.Series) -> Iterator[Effect]:
    """Each covariate's effect at each of its levels, less that at its average."""
    for name, levels in coder.levels.items():
        if levels is None:
            yield Slope(np.array([[coef.get(name, 0.0)]]), name, float(coder.means.get(name, 0.0)))
            continue
        labels = [f"{name}[{level}]" if isinstance(level, str) else f"{name}[{level:.15g}]" for level in levels]
        effects = coef.reindex(labels, fill_value=0.0).to_numpy()[:, None]
        effects = effects - coder.means.reindex(labels, fill_value=0.0).to_numpy() @ effects
        yield Curve(effects, name, levels) if isinstance(levels, np.ndarray) else Levels(effects, name, levels)


def _background_effects(predictor: BackgroundPredictor, genome: np.ndarray) -> Iterator[Effect]:
    for random in (*predictor.genetic, *predictor.others):
        yield from _random_effects(random, genome)
    yield from _covariate_effects(predictor.coder, predictor.covariate_effects)


def _learner_effects(model: Any, columns: np.ndarray) -> tuple[float, list[Effect]]:
    """The intercept and the effects of the learner of `EnsembleGWAS`."""
    if model.learner is None:
        return 0.0, []
    learner = getattr(model.learner, "best_estimator_", model.learner)
    columns, centres = columns[model.columns], model.means[model.columns]
    if isinstance(learner, SVR | NuSVR) and learner.kernel == "rbf":
        gamma = {"scale": 1 / (len(columns) * (model.variance or 1)), "auto": 1 / len(columns)}.get(learner.gamma)
        genotypes, effects = (learner.support_vectors_ + centres).T, model.scale * learner.dual_coef_.T
        offsets = model.scale * learner.intercept_  # part of the breeding value, which it centres
        if not len(effects):
            return float(offsets[0]), []
        return 0.0, [Kernel(effects, columns, centres, genotypes, offsets, float(gamma or learner.gamma))]
    if len(coef := np.ravel(getattr(learner, "coef_", ()))) != len(columns):
        raise _refusal(f"EnsembleGWAS with the learner {type(learner).__name__}, which is neither linear nor an SVR,")
    intercept = float(np.ravel(learner.predict(np.zeros((1, len(columns)))))[0])
    return model.scale * intercept, list(_linear(Additive, columns, model.scale * coef, centres))


def _predictor_effects(model: Any, columns: np.ndarray, genome: np.ndarray) -> tuple[Trait, list[Effect]]:
    """`columns` are the markers that reach `model`, and `genome` those that reached a whitener before it."""
    if isinstance(model, PLSLogistic | PCLogistic):
        effects = [*_linear(Additive, columns, model.coef_[0], model._means)]
        effects += _covariate_effects(model._coder, model.covariate_coef_)
        return Trait(None, float(model._mean), "logit", model.classes_.tolist()), effects
    if isinstance(model, EnsembleGWAS):
        intercept, effects = _learner_effects(model._model, columns)
        return Trait(None, model._predictor.mean + intercept), [
            *effects,
            *_background_effects(model._predictor, columns),
        ]
    if hasattr(model, "genetic_correlations_"):
        raise ValueError(
            "A model of several traits or environments cannot be saved as data. Save a model of each column, or use "
            "pickle, which only this version of skgwas will open."
        )
    if not isinstance(model, BackgroundModel):
        raise _refusal(type(model).__name__)
    effects = []
    if hasattr(model, "coef_"):
        effects += _linear(Additive, columns, np.ravel(model.coef_), model._means)
    elif (fit := model._fit).estimate is None:  # an outside model that does not show its effects
        effects += _linear(Additive, columns, fit.revealed().spread(fit.columns, len(columns)).coef, model._means)
    effects += _background_effects(model._predictor, columns if model._background_is_own else genome)
    if is_classifier(model):
        return Trait(None, model._predictor.mean, "logit", model.classes_.tolist()), effects
    if (two_values := getattr(model, "_two_values", None)) is None:
        return Trait(None, model._predictor.mean), effects
    return Trait(None, model._predictor.mean, "logit", [float(value) for value in two_values]), effects


def _markers(first: Any, effects: list[Effect]) -> Markers:
    """Those with effects, and some others: a few markers alone could not show that a file is on the other strand."""
    n_columns, table = first.n_features_in_, first.markers_
    kept = np.zeros(n_columns, bool)
    kept[:: -(-n_columns // _SPARE_MARKERS)] = True
    for effect in effects:
        if isinstance(effect, MarkerEffect):
            kept[effect.markers] = True
    columns = np.flatnonzero(kept).astype(np.int64)
    table = None if table is None else table.iloc[columns].reset_index(drop=True)
    frequencies = None if first._frequencies is None else first._frequencies[columns]
    return Markers(int(n_columns), columns, table, first._coding and tuple(map(int, first._coding)), frequencies)


def _probes(first: Any, description: Description) -> Genotypes:
    """Made-up samples with all that the model needs."""
    generator, (low, high) = np.random.default_rng(0), first._coding or (0, 2)
    values = generator.integers(low, high + 1, (_N_PROBES, first.n_features_in_), np.int8).astype(np.float32)
    values[0, ::3] = np.nan
    covariates, samples = {}, None
    for effect in description.effects:
        match effect:
            case Slope():
                covariates[effect.column] = effect.centre + generator.normal(size=_N_PROBES)
            case Curve():
                covariates[effect.column] = generator.choice(effect.knots, _N_PROBES)
            case Levels():
                covariates[effect.column] = generator.choice(effect.levels, _N_PROBES)
            case BySample():
                samples = np.resize([s for s in effect.samples if samples is None or s in samples], _N_PROBES)
    X = Genotypes(values if high - low == 2 else DenseMatrix(values, (low, high)), samples, first.markers_)
    return X.with_covariates(pd.DataFrame(covariates)) if covariates else X


def _require_same_predictions(steps: list[Any], description: Description) -> None:
    """A subclass, or a learner that only looks linear, may predict in a way that the description misses."""
    X = transformed = _probes(steps[0], description)
    with warnings.catch_warnings(action="ignore"):
        for step in steps[:-1]:
            transformed = step.transform(transformed)
        theirs = (
            steps[-1].predict_proba(transformed)[:, 1] if description.is_classifier else steps[-1].predict(transformed)
        )
    linear = description.predict(X[:, description.markers.columns], X.covariates)[1][:, 0]
    ours = (
        description.traits[0].probability(linear)
        if description.is_classifier
        else description.traits[0].expected(linear)
    )
    if not np.allclose(ours, theirs, rtol=1e-10, atol=1e-4 * np.ptp(theirs)):
        raise _refusal(f"The way in which this {description.estimator} predicts")


def _table_columns(step: ToGenotypes) -> TableColumns:
    given: tuple[Any, ...] = (step.covariates, step.weights, step.samples)
    labels: Any = ([] if own is None else [own] if np.isscalar(own) else list(own) for own in given)
    return TableColumns(*([label if isinstance(label, str) else int(label) for label in own] for own in labels))


def describe(model: Any) -> Description:
    """Of a fitted predictor, a pipeline that ends in one, or a search over either."""
    check_is_fitted(model)
    steps = _steps(model)
    table = _table_columns(steps.pop(0)) if len(steps) > 1 and isinstance(steps[0], ToGenotypes) else None
    *selectors, last = steps
    for step in selectors:
        if not isinstance(step, MarkerSelector | KinshipWhitener):
            raise _refusal(f"The step {type(step).__name__}")
    columns = genome = np.arange(getattr(steps[0], "n_features_in_", 0))
    for step in selectors:
        if isinstance(step, KinshipWhitener):
            genome = columns
        else:
            columns = columns[step.get_support()]
    trait, effects = _predictor_effects(last, columns, genome)
    markers = _markers(steps[0], effects)
    effects = [
        replace(e, markers=np.searchsorted(markers.columns, e.markers).astype(np.int64))
        if isinstance(e, MarkerEffect)
        else e
        for e in effects
    ]
    description = Description(type(last).__name__, is_classifier(last), [trait], markers, effects, table)
    _require_same_predictions(steps, description)
    return description
