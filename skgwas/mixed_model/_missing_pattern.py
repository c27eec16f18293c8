"""Structure that hides in which calls are missing.

Where whole families lack a marker, its imputed calls make the kinship miss those families, and a few bad calls
in one of them then look like a locus.
"""

import numpy as np

from skgwas._stats import eigh
from skgwas.genotypes import MarkerMatrix

_LEAST_MISSING, _MOST_MARKERS = 5, 400
_LEAST_SAMPLES_LOST = 1.0  # a group's size times the share of the genome that it lacks


def missing_components(matrix: MarkerMatrix, most: int) -> np.ndarray:
    """As rows, the components of the missing calls that stand clear of chance. Most panels have none."""
    (n_samples, n_markers), statistics = matrix.shape, matrix.statistics
    n_missing = np.minimum(n_samples - statistics.n_called, statistics.n_called)
    gappy = np.flatnonzero(n_missing >= _LEAST_MISSING)
    if len(gappy) < 3 or n_missing[gappy].sum() < _LEAST_SAMPLES_LOST * n_markers:
        return np.zeros((0, n_samples))
    # Markers of every call rate, whatever the order of the columns.
    gappy = gappy[np.lexsort((statistics.sum_of_squares[gappy].astype(np.float32), n_missing[gappy]))]
    chosen = gappy[np.linspace(0, len(gappy) - 1, min(len(gappy), _MOST_MARKERS)).astype(np.intp)]
    parts = [np.isnan(matrix.values(chosen[at])) for at in matrix.column_blocks(len(chosen))]
    pattern = np.concatenate(parts, dtype=np.float32)
    pattern -= pattern.mean(axis=1, keepdims=True)
    gram = (pattern @ pattern.T).astype(np.float64)
    # Were the calls lost at random, no eigenvalue would be much above this.
    chance = (np.sqrt(gram.diagonal().max()) + np.sqrt(gram.trace() / n_samples)) ** 2
    least = max(1.3 * chance, _LEAST_SAMPLES_LOST * n_markers * len(chosen) / len(gappy))
    values, vectors = eigh(gram)
    return vectors[:, values > least].T[::-1][:most] @ pattern
