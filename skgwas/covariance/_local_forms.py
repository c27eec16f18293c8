"""How much of each marker a kinship leaves, judged from the marker's neighbours.

The part of a marker that the polygenic term absorbs is mostly that which it shares with the markers around it. The rest
of the genome acts much as noise does, which changes only the ratio of the variances and the overall size.
"""

import numpy as np

from skgwas._kernels import blocks, run_parallel
from skgwas.genotypes import MarkerMatrix

_WINDOW, _MARGIN = 640, 128
_SHARES_OF_RATIO = np.append(0, np.geomspace(1 / 16, 8, 15))


def local_forms(matrix: MarkerMatrix, ratio: float) -> np.ndarray:
    """z'(I + kK)^-1 z / z'z for the kinship K of a window, with a row for each of several k about `ratio`."""
    (n_samples, n_markers), squares = matrix.shape, matrix.statistics.sum_of_squares
    factors = _SHARES_OF_RATIO * ratio * n_samples / squares.sum()

    def forms(cut: slice) -> np.ndarray:
        first = max(cut.start - _MARGIN, 0)
        values, vectors = np.linalg.eigh(matrix.marker_gram(np.arange(first, min(cut.stop + _MARGIN, n_markers))))
        values = values.clip(0)
        return (values / (np.outer(factors, values) + 1)) @ np.square(vectors[cut.start - first : cut.stop - first]).T

    return np.hstack(run_parallel(forms, blocks(n_markers, _WINDOW))) / np.where(squares > 0, squares, np.inf)
