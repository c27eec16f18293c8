"""What a null model says about where a trait's variance lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skgwas.mixed_model._null_model import NullModel
from skgwas.mixed_model._reml import information

_NORMAL_95 = 1.959963984540054


def _even(null: NullModel) -> NullModel:
    treatment = None if null.polygenic is not None else null.treatment
    return (treatment and (treatment.pooled or treatment.even)) or null


@dataclass(frozen=True)
class Variances:
    """Of each random effect, and last of the residual at the mean of the inverse weights, with their `covariances`."""

    values: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, null: NullModel) -> Self:
        """The covariances are from the average information."""
        if (polygenic := null.polygenic) is not None:
            values = np.array([polygenic.ratio, 1]) * polygenic.noise
            values[-1] = values[-1] if null.family.has_noise_variance else null.family.latent_variance
            error = (1 / (1 + polygenic.ratio) - 1 / (1 + polygenic.interval[1])) / _NORMAL_95
            trade = np.array([1, -1]) * error * (1 + polygenic.ratio) * polygenic.noise
            return cls(values, np.outer(trade, trade) + 2 * np.outer(values, values) / len(null.y))
        null = _even(null)
        size = len(null.covariance.ratios) + null.family.has_noise_variance
        covariances = np.zeros((len(null.covariance.ratios) + 1,) * 2)
        if size and not null.is_explained:
            curvature = information(null.projection, null.dual, null.fit.working)[1][:size, :size]
            scales = np.outer(*[np.sqrt(curvature.diagonal().clip(1e-300))] * 2)
            covariances[:size, :size] = 2 * null.noise_variance**3 * np.linalg.pinv(curvature / scales) / scales
        return cls(np.append(null.covariance.ratios, null.family.latent_variance) * null.noise_variance, covariances)


def _is_genetic(null: NullModel) -> np.ndarray:
    genetic = [True] if null.polygenic is not None else [kinship.is_genetic for kinship in null.background.kinships]
    return np.array([*genetic, False])


def variance_components(null: NullModel, variances: Variances | None = None) -> pd.DataFrame:
    """A row for each term and last for the residual, whose variance is that of a sample with a weight of 1."""
    null, variances = _even(null), variances or Variances.of(null)
    units = np.append(np.ones(len(variances.values) - 1), null.background.weight_unit)
    errors = np.sqrt(variances.covariances.diagonal().clip(0))
    errors[-1] = errors[-1] if null.family.has_noise_variance else np.nan
    formula = null.background.formula
    terms = formula.terms if null.polygenic is None else [formula.components_of]
    names = pd.Index([*(term.name for term in terms), "residual"], name="term")
    return pd.DataFrame({"variance": variances.values * units, "standard_error": errors * units}, names)


def heritability(null: NullModel, variances: Variances | None = None) -> float:
    """The genetic terms' share of all the variance, or NaN if there are none."""
    null, variances = _even(null), variances if null.polygenic is None else Variances.of(null)
    ratios = np.append(null.covariance.ratios, null.family.latent_variance)
    ratios = variances.values if variances is not None and variances.values.any() else ratios
    return float(ratios @ _is_genetic(null) / ratios.sum()) if _is_genetic(null).any() else np.nan


def heritability_interval(null: NullModel, variances: Variances) -> tuple[float, float]:
    """At 95%: by profile likelihood if the solver has a quick way to it, and otherwise from the standard errors."""
    null = _even(null)
    if np.isnan(estimate := heritability(null, variances)) or null.is_explained:
        return np.nan, np.nan
    fixed, y = null.projection.fixed.entered, null.fit.working.entered
    if null.family.has_noise_variance and (likelihood := null.covariance.likelihood(fixed, y)) is not None:
        ratios = likelihood.interval(null.covariance.ratios[0])
        return float(1 - 1 / (1 + ratios[0])), float(1 - 1 / (1 + ratios[1]))
    slopes = (_is_genetic(null) - estimate) / variances.values.sum()
    reach = _NORMAL_95 * np.sqrt(max(slopes @ variances.covariances @ slopes, 0))
    return float(max(estimate - reach, 0)), float(min(estimate + reach, 1))
