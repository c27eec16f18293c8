"""The markers among which a posterior places a trait's loci, each standing for those that it nearly copies."""

from dataclasses import dataclass

import numpy as np

from skgwas._stats import row_products
from skgwas.feature_selection import clump_members
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import Features, MarkerTests, NullModel

_MOST, _LEAST, _WORK = 600, 250, 1e9  # the last over the squared number of samples
_SOLVED = 128  # where each costs a solution by conjugate gradients
_CLEAR_Z_SQUARED, _MOST_CLEAR = 20.0, 1000  # so strong that they come on top of that many
_PILOT_Z_SQUARED, _MOST_PILOT_LOCI = 12.0, 500
_FEW_LOCI, _MORE_PER_LOCUS = 10, 8  # a trait with many clear loci has more weak ones still
_NEAR_COPY_R2, _LARGEST_POOL = 0.95, 100_000


@dataclass(frozen=True)
class Shortlist:
    """`weights` count the markers that each of `columns` stands for. `loci` are a forward selection's."""

    columns: np.ndarray
    features: Features
    weights: np.ndarray
    loci: Features


def without_near_copies(
    X: Genotypes, ranked: np.ndarray, z_squared: np.ndarray, window_kb: float
) -> tuple[np.ndarray, np.ndarray]:
    """The markers of `ranked` that are no near copies of better ones, and their clumps' likelihoods over their own."""
    members = clump_members(X, ranked, np.arange(len(ranked)), window_kb, _NEAR_COPY_R2)
    leads = np.unique(members)
    return ranked[leads], np.bincount(members, np.exp((z_squared - z_squared[members]) / 2))[leads]


def _best_clumps(X: Genotypes, z_squared: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """On a dense map of a cross the best few hundred markers would all lie in one peak."""
    z_squared = np.nan_to_num(z_squared).astype(np.float32)  # copies then tie
    size = 2 * count
    while True:
        least = np.partition(z_squared, -size)[-size] if size < len(z_squared) else 0
        pool = np.flatnonzero((z_squared >= least) & (z_squared > 0))
        pool = pool[np.argsort(-z_squared[pool], kind="stable")]
        leads, weights = without_near_copies(X, pool, z_squared[pool], np.inf)
        wanted = count + min(int(np.sum(z_squared[leads] > _CLEAR_Z_SQUARED)), _MOST_CLEAR)
        if len(leads) >= wanted or size >= min(len(z_squared), _LARGEST_POOL):
            return leads[:wanted], weights[:wanted]
        size *= 4


def _forward_selection(null: NullModel, markers: Features) -> tuple[np.ndarray, float, list[int]]:
    """P times what the strong `markers` leave of the response, that rest's noise variance, and their positions."""
    residuals, dual = null.projection.residuals(markers.entered), null.dual.copy()
    duals = null.covariance.solve(residuals)
    variances = whole = row_products(residuals, duals)
    chosen = chosen_duals = np.zeros((0, len(dual)))
    total, noise, positions = null.sum_of_squares, null.noise_variance, []
    while len(chosen) < min(_MOST_PILOT_LOCI, null.projection.dof // 4):
        scores = residuals @ dual
        gains = np.divide(scores**2, variances, out=np.zeros_like(scores), where=variances > 1e-3 * whole)
        if not gains[best := int(gains.argmax())] > _PILOT_Z_SQUARED * noise:
            break
        positions.append(best)
        loadings, length = chosen_duals @ residuals[best], np.sqrt(variances[best])
        chosen = np.vstack([chosen, (residuals[best] - loadings @ chosen) / length])
        chosen_duals = np.vstack([chosen_duals, (duals[best] - loadings @ chosen_duals) / length])
        dual -= scores[best] / length * chosen_duals[-1]
        variances, total = variances - np.square(residuals @ chosen_duals[-1]), total - gains[best]
        if null.family.has_noise_variance:
            noise = max(total, 1e-9 * null.sum_of_squares) / (null.projection.dof - len(chosen))
    return null.covariance.leave(dual), noise, positions


def shortlist(X: Genotypes, null: NullModel, tests: MarkerTests, proposed: np.ndarray) -> Shortlist:
    """The scan's best markers, the best of a method's `proposed` ones, and the best given the strong loci."""
    matrix, count = X.matrix, int(np.clip(_WORK / len(X) ** 2, _LEAST, _MOST))
    count = count if null.covariance.is_exact else _SOLVED
    first, weights = _best_clumps(X, np.square(tests.beta / tests.standard_error), count // 2)
    proposed = np.setdiff1d(proposed[tests[proposed].ranking(count // 4)], first)
    first, weights = np.append(first, proposed), np.append(weights, np.ones(len(proposed)))
    features = null.projection.features(matrix.centred(first))

    rest, noise, loci = _forward_selection(null, features)
    variances = null.marker_variances(matrix)
    z_squared = matrix.transposed_dot(rest) ** 2 / np.where(variances > 0, variances * noise, np.inf)
    second, more_weights = _best_clumps(X, z_squared, count // 2 + _MORE_PER_LOCUS * max(len(loci) - _FEW_LOCI, 0))
    new = ~np.isin(second, first)
    features = features.beside(null.projection.features(matrix.centred(second[new])))
    return Shortlist(np.append(first, second[new]), features, np.append(weights, more_weights[new]), features[loci])
