"""Restricted maximum likelihood for the variances of the random effects."""

import warnings

import numpy as np

from skgwas.covariance import LOG_RATIO_LIMIT
from skgwas.mixed_model._projection import Features, Projection

_LEAST_RATIO = np.exp(-LOG_RATIO_LIMIT)
_MOST_STEPS, _TOLERANCE, _ROUGH_TOLERANCE = 60, 1e-9, 0.01  # on the deviance


def information(projection: Projection, dual: np.ndarray, y: Features) -> tuple[np.ndarray, np.ndarray]:
    """For each random effect and last the residual, y'PKPy and twice the average information. `dual` is Py."""
    products = np.array(projection.covariance.apply_parts(dual))
    return products @ dual, products @ projection.duals(products).T


def deviance(projection: Projection, y: Features) -> float:
    """Minus twice the restricted log-likelihood at the best residual variance, up to a constant."""
    return projection.log_determinant() + projection.dof * np.log(projection.gram(y.entered[None])[0, 0])


def _newton_step(projection: Projection, y: Features) -> tuple[np.ndarray, float]:
    """The change in the variances, the residual's being 1, and by how much it should lower the deviance."""
    dual, variances = projection.duals(y.entered), np.append(projection.covariance.ratios, 1)
    squares, curvature = information(projection, dual, y)
    noise = squares @ variances / projection.dof
    slopes, curvature, least = squares / noise - projection.traces(), curvature / noise, _LEAST_RATIO * variances.max()
    step, free = np.zeros(len(slopes)), np.ones(len(slopes), dtype=bool)
    while free.any():  # a variance that would cross its bound goes to it, and the others are solved for again
        rest = slopes[free] - curvature[np.ix_(free, ~free)] @ step[~free]
        sizes = np.sqrt(curvature.diagonal()[free].clip(1e-300))
        scaled = curvature[np.ix_(free, free)] / np.outer(sizes, sizes)
        step[free] = np.linalg.lstsq(scaled, rest / sizes, rcond=1e-10)[0] / sizes
        if not (crossing := free & (variances + step < least)).any():
            break
        first = np.flatnonzero(crossing)[((least - variances)[crossing] / step[crossing]).argmin()]
        step[first], free[first] = least - variances[first], False
    return step, float(slopes @ step)


def _moved(projection: Projection, step: np.ndarray) -> Projection:
    variances = np.append(projection.covariance.ratios, 1) + step
    ratios = (variances[:-1] / variances[-1]).clip(_LEAST_RATIO, 1 / _LEAST_RATIO)
    return Projection(projection.covariance.with_ratios(ratios), projection.fixed)


def fit_ratios(projection: Projection, y: Features) -> Projection:
    """The projection at the REML estimates, found from its own ratios by average-information steps."""
    covariance = projection.covariance
    if not covariance.parts:
        return projection
    if projection.explains(y):
        return Projection(covariance.with_ratios(np.zeros(len(covariance.parts))), projection.fixed)
    if (likelihood := covariance.likelihood(projection.fixed.entered, y.entered)) is not None:
        return Projection(covariance.with_ratios(np.array([likelihood.best_ratio()])), projection.fixed)
    current = deviance(projection, y) if covariance.is_exact else np.inf
    for _ in range(_MOST_STEPS):
        step, gain = _newton_step(projection, y)
        if abs(gain) < (_TOLERANCE if covariance.is_exact else _ROUGH_TOLERANCE):
            return projection
        if not covariance.is_exact:  # its deviance is too rough to judge a step by, so no variance may fall far
            variances = np.append(projection.covariance.ratios, 1)
            projection = _moved(projection, np.maximum(step, -0.9 * variances))
            continue
        lower = (_moved(projection, length * step) for length in 0.5 ** np.arange(12))
        if (moved := next((each for each in lower if deviance(each, y) < current), None)) is None:
            return projection
        projection, current = moved, deviance(moved, y)
    warnings.warn("The variance components did not converge, so the data may not tell them apart.", stacklevel=2)
    return projection
