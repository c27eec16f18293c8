"""Giving each sample a variance of its own, where the trait is noisier in some populations or groups than in others."""

from collections.abc import Iterator

import numpy as np

from skgwas._stats import independent_rows
from skgwas.mixed_model._null_model import NullModel

_MOST_COMPONENTS = 40
_EVIDENCE_TO_START, _EVIDENCE_TO_JOIN = 3.5, 1.5  # twice the log-likelihood ratio of a set of predictors
_LEAST_SPREAD, _LOG_LIMIT = 0.1, 1.5  # of the log variances
_PRIORS = np.geomspace(0.1, 3000, 40)


def _predictors(null: NullModel) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of rows that may predict the log variance, each with its rows' relative prior variances."""
    n_samples, covariates = len(null.y), null.projection.fixed.rows[1 : len(null.background.fixed)]
    for part in null.covariance.parts:
        leading = part.leading(min(n_samples // 10, _MOST_COMPONENTS))
        yield leading.vectors.T, leading.values / leading.values.max(initial=0)
    predicted = null.y - null.standardised_errors * null.error_sizes  # from the other samples alone
    own = [
        np.log(null.covariance.weights)[None],
        *([predicted[None]] if null.covariance.parts or len(covariates) else []),
    ]
    for rows in [*(covariates[:, None] if len(covariates) <= 3 else [covariates]), *own]:
        yield rows, np.ones(len(rows))


def noise_scales(null: NullModel) -> np.ndarray | None:
    """Each sample's relative deviation, from a ridge fit of the squared errors. None if they look even."""
    free = null.error_sizes > 0
    squares = null.free_errors**2 / np.mean(null.free_errors**2)
    squares = np.minimum(squares, 2 * np.log(len(squares)) + 4)  # one wild sample says little about its group
    squares /= squares.mean()
    dispersion, sets, best = max(squares.var(), 2.0), [], 0.0
    for rows, shares in _predictors(null):
        rows = rows - rows[:, free].mean(axis=1, keepdims=True)
        keep = independent_rows(rows[:, free]) & (np.ptp(rows[:, free], axis=1) > 0)
        if keep.any():
            rows = np.linalg.solve(np.linalg.qr(rows[keep][:, free].T).R.T, rows[keep])  # orthonormal
            z_squared, priors = (
                np.square(rows[:, free] @ (squares - 1)) / dispersion,
                np.vstack([np.outer(_PRIORS, shares[keep] ** power) for power in (0.5, 1, 2)]),
            )
            evidence = np.sum(z_squared * priors / (1 + priors) - np.log1p(priors), axis=1)
            best = max(best, evidence.max())
            if evidence.max() > _EVIDENCE_TO_JOIN:
                sets.append(rows * np.sqrt(priors[evidence.argmax()])[:, None])
    if best < _EVIDENCE_TO_START:
        return None
    design = np.vstack([np.full(len(free), 10.0), *sets])
    known = design[:, free]
    curvature, coef = known @ known.T + np.eye(len(design)), np.zeros(len(design))
    for _ in range(50):  # Fisher scoring for a gamma model with a log link
        step = np.linalg.solve(curvature, known @ (squares * np.exp(-coef @ known) - 1) - coef)
        coef += step / max(longest := np.abs(step @ known).max(), 1)
        if longest < 1e-4:
            break
    logs = coef @ design
    logs = (logs - logs[free].mean()).clip(-_LOG_LIMIT, _LOG_LIMIT)
    return np.exp(logs / 2) if logs[free].std() > _LEAST_SPREAD else None


def with_uneven_noise(null: NullModel, scales: np.ndarray) -> NullModel:
    """The likelier of two models: `scales` multiply each sample's whole deviation, or they are its noise's doing.

    A polygenic term that was wrongly scaled would no longer cover the markers, which would then look like loci.
    """
    covariance, whole = null.covariance, null.refitted(null.y, null.covariance.scaled(scales))
    if not covariance.parts:
        return whole
    free, totals = null.error_sizes > 0, scales**2 / np.mean(scales**2)
    noise_share = np.mean(1 / covariance.weights[free] / null.error_sizes[free] ** 2).clip(0.3, 1)
    noises = np.maximum((totals - 1) / noise_share + 1, totals / 2)
    return min(whole, null.refitted(null.y, covariance.reweighted(covariance.weights / noises)), key=NullModel.deviance)
