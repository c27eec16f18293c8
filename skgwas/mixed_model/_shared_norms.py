"""The whitened length of every marker, for many traits on the same samples.

A trait enters z'V^-1 z = sum_i (u_i'z)^2 / (ratio * eigenvalue_i + 1) only through weights that are
smooth in the log of the eigenvalue. Interpolating them between a few dozen nodes leaves each marker
that many numbers, from which any trait's lengths follow without another product of size n by n.
"""

import numpy as np
from numpy.polynomial import chebyshev

from skgwas._kernels import run_parallel
from skgwas.genotypes import Genotypes, MarkerMatrix
from skgwas.mixed_model._design import Design, design_of
from skgwas.mixed_model._relatedness import Spectrum

# Eight nodes for each factor of e^2 give the weights to single precision, whatever the ratio.
_NODES = chebyshev.chebpts1(8)
_NEGLIGIBLE = 1e-13
# The shared product costs about as much as four traits' own.
_LEAST_TRAITS, _LEAST_SAMPLES = 6, 500


def _interpolation(eigenvalues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes, and the matrix that takes a smooth function's values at them to its values at `eigenvalues`."""
    logs = np.log(eigenvalues.clip(_NEGLIGIBLE))
    centres, degree = 2 * np.round(logs / 2), len(_NODES) - 1
    weights = chebyshev.chebvander(logs - centres, degree) @ np.linalg.inv(chebyshev.chebvander(_NODES, degree))
    pieces = np.unique(centres)
    matrix = np.hstack([weights * (centres == piece)[:, None] for piece in pieces])
    return np.exp(pieces[:, None] + _NODES).ravel(), matrix


def _node_sums(matrix: MarkerMatrix, spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and each marker's squared components gathered onto them."""
    kept = matrix.cache.get("node sums")
    # A supplied kinship is decomposed anew for each trait, so compare by value.
    if kept is None or not (kept[0] is spectrum or np.array_equal(kept[0].vectors, spectrum.vectors)):
        nodes, weights = _interpolation(spectrum.values)
        vectors, weights = spectrum.vectors.astype(np.float32), weights.astype(np.float32)
        sums = np.empty((matrix.shape[1], len(nodes)), dtype=np.float32)

        def gather(columns: np.ndarray) -> None:
            components = matrix.centred(columns).astype(np.float32) @ vectors
            sums[columns] = np.square(components, out=components) @ weights

        run_parallel(gather, matrix.column_blocks())
        kept = matrix.cache["node sums"] = spectrum, nodes, sums
    return kept[1:]


def share_marker_norms(X: Genotypes, n_traits: int) -> None:
    """Fill in the sums of squares of `X`'s design from work kept with its matrix, if `n_traits` repay that."""
    design = design_of(X)
    matrix, whitening = design.matrix, design.whitening
    if whitening.spectrum is None or matrix.dosage_range is None or n_traits < _LEAST_TRAITS or len(X) < _LEAST_SAMPLES:
        return
    nodes, sums = _node_sums(matrix, whitening.spectrum)
    total = np.einsum("ij,j->i", sums, 1 / (whitening.ratio * nodes + 1))
    fixed = np.linalg.qr((whitening.rotated_fixed * whitening.scales).T)[0].T
    squares = total - np.square(matrix.transposed_dot(whitening.rotate_back(fixed * whitening.scales).T)).sum(axis=1)
    # Where the fixed effects explain most of a marker, the difference has lost digits.
    if len(inexact := np.flatnonzero(squares <= 0.1 * total)):
        squares[inexact] = Design(matrix.take(columns=inexact), design.background).sum_of_squares
    design.sum_of_squares = squares
