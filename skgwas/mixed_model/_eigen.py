"""The eigendecomposition of a large symmetric matrix."""

import numpy as np
import scipy.linalg

from skgwas._kernels import interruptible, kernels

_MOST_FOR_DIVIDE_AND_CONQUER = 32_000  # its workspace is counted in 32 bits


def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenvalues, and eigenvectors as columns. It destroys `matrix`."""
    if len(matrix) > _MOST_FOR_DIVIDE_AND_CONQUER:
        return scipy.linalg.eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evr")
    matrix = np.ascontiguousarray(matrix)
    return interruptible(lambda: kernels.eigh_in_place(matrix), len(matrix) ** 3), matrix.T
