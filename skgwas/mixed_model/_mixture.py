"""A trait's polygenic score from all the markers at once, and the same without each chromosome.

Effects have a mixture of normals as their prior. Several priors are fitted side by side, each with the same total
variance, and the one that predicts best is kept. That needs no folds: a twin of each fit, whose trait is jostled, shows
how far the fit follows a sample's own value, and so what it would predict without that sample.
"""

from dataclasses import dataclass

import numpy as np

from skgwas.covariance import LANES, random_signs
from skgwas.mixed_model._sweeps import Priors, Sweeper

_SIZES, _FEWEST_LOCI = 7, 2
_JOSTLE = 0.4  # standard deviations of the noise; with less, a few markers' jumps would drown the response
_LEAST_SWEEPS, _MOST_SWEEPS, _SETTLED = 3, 20, 8e-3
_REFITS = 2  # one leaves the effects under test 3% too small
MOST_GROUPS = 2 * LANES - 1


@dataclass(frozen=True, eq=False)
class Mixture:
    """`effects` are per unit of each marker.

    `scores` has a row without each group of markers, and last one with all. No sample's score has seen its own value.
    """

    effects: np.ndarray
    scores: np.ndarray


def _priors(total: float, n_markers: int) -> Priors:
    """From all markers having effects to a few. `total` is the genetic sum of squares, in noise variances."""
    counts, sizes = np.geomspace(n_markers, _FEWEST_LOCI, _SIZES)[:, None], np.arange(_SIZES)[:, None]
    centres, widths = np.array([[0, 0, 1, 2, 2, 3, 4, 5], [0.3, 1.2, 1, 0.8, 2, 0.8, 1, 1]])
    shares = np.exp(-np.square((sizes - centres) / widths) / 2) + 0.003
    shares /= shares.sum(axis=0)
    weights, variances = shares * counts / n_markers, total * (shares[0] / n_markers + (sizes > 0) / counts)
    weights[0] = 1 - weights[1:].sum(axis=0)
    return Priors(weights, variances)


def fit_mixture(sweeper: Sweeper, y: np.ndarray, genetic: float, noise: float, groups: np.ndarray) -> Mixture:
    """For a trait with these two variances. `groups` numbers the markers' chromosomes from 0."""
    markers, n_fits, n_markers = sweeper.markers, LANES // 2, len(groups)
    trait, probe = markers.apart(np.column_stack([y / np.sqrt(noise), random_signs(1, len(y))[0]])).T
    priors = _priors(len(y) * genetic / noise, len(sweeper.order))
    residuals = trait[:, None] + np.outer(probe, np.repeat([0, _JOSTLE], n_fits).astype(np.float32))
    effects, errors = np.zeros((n_markers, LANES), np.float32), [np.inf]
    while len(errors) <= _MOST_SWEEPS:
        sweeper.sweep(priors[np.arange(LANES) % n_fits], residuals, effects, np.full(n_markers, -1))
        unfitted = (probe @ (residuals[:, n_fits:] - residuals[:, :n_fits]) / (_JOSTLE * probe @ probe)).clip(0.05, 1)
        held_out = np.einsum("ij,ij->j", residuals, residuals, dtype=np.float64)[:n_fits] / unfitted**2
        errors.append(held_out[best := int(held_out.argmin())])
        if len(errors) > _LEAST_SWEEPS and errors[-1] > (1 - _SETTLED) * errors[-2]:
            break
    residual, effects = residuals[:, best].copy(), effects[:, best].copy()

    # The others must be fitted again, or they would keep what they had learnt from the markers under test.
    sizes = np.append(np.bincount(groups[sweeper.order], minlength=groups.max() + 1), 0)
    residuals = np.zeros((len(y), len(sizes)), np.float32)
    for group in range(len(sizes) - 1):
        columns = np.flatnonzero(groups == group)
        residuals[:, group] = markers.sums(columns, effects[columns, None])[0][:, 0]
    residuals = markers.apart(residuals) + residual[:, None]
    effects = effects[:, None] * (groups[:, None] != np.arange(len(sizes)))
    for _ in range(_REFITS):
        sweeper.sweep(priors[np.full(len(sizes), best)], residuals, effects, groups)

    residuals /= -(1 - (1 - unfitted[best]) * (1 - sizes / sizes.sum()))
    residuals += trait[:, None]
    residuals *= np.sqrt(noise)
    return Mixture(effects[:, -1] * markers.scales * np.sqrt(noise), residuals.T)
