"""A kinship that is never formed: each product with it is two passes over the genotypes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skgwas._kernels import blocks
from skgwas.covariance._estimation import kinship_features, marker_scales
from skgwas.covariance._likelihood import random_signs
from skgwas.covariance._matrices import Matrix, Spectrum
from skgwas.genotypes import MarkerMatrix, map_marker_blocks

LANES = 16  # vectors that share a pass
_DEPTH = 4
_MOST_SKETCHED, _SKETCH_VALUES = 1024, 2**26
_known: WeakKeyDictionary[MarkerMatrix, dict[tuple, Any]] = WeakKeyDictionary()  # for the next trait


def _weights(feature: MarkerMatrix, method: str) -> np.ndarray:
    scales = marker_scales(feature, method)
    return np.ones(feature.shape[1]) if scales is None else scales**2


def _times(markers: MarkerMatrix, method: str, divisor: float, vectors: np.ndarray) -> np.ndarray:
    total = np.zeros(vectors.shape)
    for feature in kinship_features(markers, method):
        effects = feature.transposed_dot(vectors) * (_weights(markers, method) / divisor)[:, None]
        total += feature.dot(effects.astype(np.float32))
    return total


@dataclass(frozen=True, eq=False)
class Products(Matrix):
    """The cross-product of `markers`, coded as the kinship `method` has them, over `divisor`."""

    markers: MarkerMatrix
    method: str
    divisor: float

    @classmethod
    def of(cls, markers: MarkerMatrix, method: str) -> "Products":
        squares = [feature.statistics.sum_of_squares for feature in kinship_features(markers, method)]
        if not (total := float(np.sum(squares, axis=0) @ _weights(markers, method))):
            raise ValueError("No marker varies among these samples, so their kinship is undefined.")
        return cls(markers, method, total / markers.shape[0])

    def matmat(self, rows: np.ndarray) -> np.ndarray:
        table = np.atleast_2d(rows)
        sizes = np.abs(table).max(axis=1, initial=1e-300)  # any units then stay within single precision's range
        vectors = np.divide(table.T, sizes, out=np.empty(table.T.shape, np.float32), casting="same_kind")
        total = reduce(iadd, map_marker_blocks(self.markers, _times, self.method, self.divisor, vectors))
        return np.multiply(total.T, sizes[:, None], order="C").reshape(rows.shape)

    def dense(self) -> np.ndarray:
        raise ValueError("This step needs the whole kinship, which solver='iterative' never forms.")

    def _ritz_pairs(self, width: int) -> Spectrum:
        size = self.markers.shape[0]
        width = min(width, size // _DEPTH)
        basis, small = np.zeros((_DEPTH * width, size), np.float32), np.zeros((_DEPTH * width,) * 2)
        block = random_signs(width, size)
        for stop in range(width, len(basis) + 1, width):
            for _ in range(2):
                block -= (block.astype(np.float32) @ basis[:stop].T) @ basis[:stop]
                block = np.linalg.qr(block.T)[0].T
            basis[stop - width : stop], block = block, self.matmat(block)
            small[stop - width : stop, :stop] = block.astype(np.float32) @ basis[:stop].T
        values, vectors = np.linalg.eigh(small)
        return Spectrum(values[-width:], (basis.T @ vectors[:, -width:].astype(np.float32)).astype(np.float64))

    def leading(self, count: int) -> Spectrum:
        """From a block Krylov space, which finds well those that stand clear of the rest."""
        return self._once(self._ritz_pairs, LANES * -(-count // LANES)).leading(count)

    def _once(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        known, key = _known.setdefault(self.markers, {}), (self.method, compute.__name__, *arguments)
        if key not in known:
            known[key] = compute(*arguments)
        return known[key]

    @property
    def sketch(self) -> np.ndarray:
        """Rows whose cross-product is Nystrom's approximation. With long LD a few hundred hold most of the kinship."""
        return self._once(self._sketch)

    def _sketch(self) -> np.ndarray:
        size, n_markers = self.markers.shape
        count = LANES * max(min(_MOST_SKETCHED, _SKETCH_VALUES // size, size // 6, n_markers // 8) // LANES, 1)
        probes = np.random.default_rng(0).standard_normal((count, size), np.float32)
        products = np.concatenate([self.matmat(probes[cut]) for cut in blocks(count, 2 * LANES)], dtype=np.float32)
        values, vectors = np.linalg.eigh((products @ probes.T).astype(np.float64))
        kept = values > 1e-5 * values[-1]
        return (vectors[:, kept] / np.sqrt(values[kept])).T.astype(np.float32) @ products
