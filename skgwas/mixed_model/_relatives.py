"""By how much close relatives still inflate a cohort's tests, without finding out who they are.

The product of two markers on different chromosomes has no effect of its own, however polygenic the trait. Between two
samples it correlates by the square of their relationship, where a marker does by the relationship itself. For siblings,
parents and children, who give nearly all of the inflation, its excess is therefore half of a marker's.
"""

import numpy as np

from skgwas.covariance import LANES, random_signs
from skgwas.genotypes import Genotypes
from skgwas.mixed_model._structure import common_markers
from skgwas.mixed_model._sweeps import ResidualMarkers

_ROUNDS, _MOST_PARTNERS = 4, 50_000


def inflation_by_relatives(X: Genotypes, markers: ResidualMarkers, residuals: np.ndarray) -> float:
    """The variance of a null marker's product with `residuals`, over that for unrelated samples."""
    partners = np.flatnonzero(markers.scales)
    partners, chromosomes = partners[:: -(-len(partners) // _MOST_PARTNERS)], X.places[0]
    signs, totals = random_signs(_ROUNDS, len(X)).astype(np.float32), np.zeros(2)
    for probes, flips in zip(common_markers(X, _ROUNDS * LANES // 2).reshape(-1, _ROUNDS).T, signs, strict=True):
        vectors = markers.apart(X.matrix.centred(probes).T) * (residuals / residuals.std()).astype(np.float32)[:, None]
        # Random signs keep every sample's own part, and cancel that of the pairs.
        vectors = markers.apart(np.hstack([vectors, vectors * flips[:, None]]))
        products = markers.products(partners, vectors, np.zeros((markers.basis.shape[1], LANES)))
        unlinked = np.tile(chromosomes[partners, None] != chromosomes[probes], 2)
        totals += (np.square(products) * unlinked).sum(axis=0).reshape(2, -1).sum(axis=1)
    return max(float(2 * totals[0] / totals[1] - 1), 1.0)
