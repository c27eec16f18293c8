"""Decompositions of large symmetric matrices, in as little memory as LAPACK allows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skgwas._kernels import blocks

COLLINEAR = 1e-10
_MOST_FOR_DIVIDE_AND_CONQUER = 32_000  # its workspace is counted in 32 bits
# NumPy and SciPy each bring a BLAS, whose idle threads stall the other's for milliseconds.
_MOST_FOR_NUMPY = 1000
_LEAST_FOR_LANCZOS = 300


def eigh(matrix: np.ndarray, frugal: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenvalues, and eigenvectors as columns. It may destroy `matrix`.

    It needs room for two more such matrices or, if `frugal`, for one and a fifth more time.
    """
    if len(matrix) <= _MOST_FOR_NUMPY:
        values, vectors = np.linalg.eigh(matrix.T)
        return values, np.asfortranarray(vectors)
    import scipy.linalg

    driver = "evr" if frugal or len(matrix) > _MOST_FOR_DIVIDE_AND_CONQUER else "evd"
    return scipy.linalg.eigh(matrix.T, overwrite_a=True, check_finite=False, driver=driver)


def leading_eigh(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `eigh`, but only the last `count`, and `matrix` is kept."""
    if len(matrix) < max(_LEAST_FOR_LANCZOS, 20 * count):
        values, vectors = eigh(matrix.copy())
        return values[-count:], vectors[:, -count:].copy()
    from scipy.linalg.blas import dsymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    columns, start = np.asfortranarray(matrix.T), np.random.default_rng(0).standard_normal(len(matrix))
    product = LinearOperator(matrix.shape, lambda vector: dsymv(1.0, columns, vector), dtype=float)
    return eigsh(product, count, which="LA", v0=start, ncv=2 * count + 20, tol=1e-13)


def eigh_of_product(rows: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`eigh` or `leading_eigh` of rows.T @ rows, in time that grows with the number of rows if they are few."""
    size = rows.shape[1]
    if count is not None:
        values, vectors = leading_eigh(rows @ rows.T, count)
        vectors = rows.T @ vectors
        return values, vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
    vectors, singular_values, _ = np.linalg.svd(rows.T)
    return np.pad(singular_values[::-1] ** 2, (size - len(rows), 0)), np.ascontiguousarray(vectors[:, ::-1])


def cholesky(matrix: np.ndarray, invert: bool = False) -> np.ndarray:
    """The lower L such that LL' is `matrix`, or L's inverse. It reads the upper triangle, and may destroy it."""
    if len(matrix) <= _MOST_FOR_NUMPY and not (invert and len(matrix) > 200):
        lower = np.linalg.cholesky(matrix.T)
        return np.tril(np.linalg.inv(lower)) if invert else lower
    import scipy.linalg

    lower = scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.get_lapack_funcs("trtri", [lower])(lower, lower=True, overwrite_c=True)[0] if invert else lower


def weighted_gram(vectors: np.ndarray, weights: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """vectors @ diag(weights) @ vectors.T, without a weighted copy of all the `vectors`."""
    vectors, weights = vectors.astype(dtype, copy=False), weights.astype(dtype)
    total = np.empty((len(vectors), len(vectors)), dtype)
    for rows in blocks(len(total), max(len(total) // 16, 256)):
        strip = (vectors[rows] * weights) @ vectors[rows.start :].T
        total[rows.start :, rows], total[rows, rows.start :] = strip.T, strip
    return total


def independent_rows(rows: np.ndarray) -> np.ndarray:
    """A mask of the rows that are not combinations of earlier ones."""
    room, keep = np.empty((min(rows.shape) + 1, rows.shape[1])), np.zeros(len(rows), dtype=bool)
    for number, row in enumerate(rows):
        basis = room[: keep.sum()]
        rest = row - (basis @ row) @ basis
        rest -= (basis @ rest) @ basis
        if rest @ rest > COLLINEAR * (row @ row):
            room[len(basis)], keep[number] = rest / np.linalg.norm(rest), True
    return keep


def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)


def minimise_ratio(deviance: Callable[[np.ndarray], np.ndarray], log_limit: float) -> float:
    """The ratio whose log gives the least `deviance`: a grid, then finer ones, end points included.

    A deviance may have several minima, and importing scipy.optimize takes longer than a small fit.
    """
    grid = np.linspace(-log_limit, log_limit, 41)
    for _ in range(4):
        best = int(deviance(grid).argmin())
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 9)
    values = deviance(grid)
    best = int(values.argmin())
    log_ratio = grid[best]
    if 0 < best < len(grid) - 1:
        before, at, after = values[best - 1 : best + 2]
        log_ratio += (grid[1] - grid[0]) * (before - after) / (2 * (before - at) + 2 * (after - at))
    return float(np.exp(log_ratio))
