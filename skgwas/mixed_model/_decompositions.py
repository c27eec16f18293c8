"""Decompositions of large symmetric matrices, which Ctrl-C does not wait for."""

import numpy as np

from skgwas._kernels import interruptible, kernels, product

_MOST_FOR_DIVIDE_AND_CONQUER = 32_000  # its workspace is counted in 32 bits
# NumPy and SciPy each bring a BLAS, whose idle threads stall the other's for milliseconds.
_MOST_FOR_NUMPY = 1000
_LEAST_FOR_LANCZOS = 300


def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenvalues, and eigenvectors as columns. It may destroy `matrix`."""
    if len(matrix) <= _MOST_FOR_NUMPY:
        values, vectors = np.linalg.eigh(matrix.T)
        return values, np.asfortranarray(vectors)
    if len(matrix) > _MOST_FOR_DIVIDE_AND_CONQUER:
        import scipy.linalg

        return scipy.linalg.eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evr")
    matrix = np.ascontiguousarray(matrix)
    return interruptible(lambda: kernels.eigh_in_place(matrix), len(matrix) ** 3), matrix.T


def leading_eigh(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `eigh`, but only the last `count`."""
    if len(matrix) < max(_LEAST_FOR_LANCZOS, 20 * count):
        values, vectors = eigh(matrix)
        return values[-count:], vectors[:, -count:]
    from scipy.linalg.blas import dsymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    columns, start = np.asfortranarray(matrix.T), np.random.default_rng(0).standard_normal(len(matrix))
    product = LinearOperator(matrix.shape, lambda vector: dsymv(1.0, columns, vector), dtype=float)
    return eigsh(product, count, which="LA", v0=start, ncv=2 * count + 20, tol=1e-13)


def eigh_of_product(rows: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`eigh` or `leading_eigh` of rows.T @ rows, in time that grows with the number of rows if they are few."""
    size = rows.shape[1]
    if count is not None:
        values, vectors = leading_eigh(product(rows, rows.T), count)
        vectors = rows.T @ vectors
        return values, vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
    vectors, singular_values, _ = interruptible(lambda: np.linalg.svd(rows.T), len(rows) * size**2)
    return np.pad(singular_values[::-1] ** 2, (size - len(rows), 0)), np.ascontiguousarray(vectors[:, ::-1])


def cholesky(matrix: np.ndarray, invert: bool = False) -> np.ndarray:
    """The lower L such that LL' is `matrix`, or L's inverse. It reads the upper triangle, and may destroy it."""
    if len(matrix) <= _MOST_FOR_NUMPY:
        lower = np.linalg.cholesky(matrix.T)
        return np.tril(np.linalg.inv(lower)) if invert else lower
    matrix = np.ascontiguousarray(matrix)
    interruptible(lambda: kernels.cholesky_in_place(matrix, invert), len(matrix) ** 3)
    return matrix.T
