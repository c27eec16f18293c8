"""The solver for one random effect: in its eigenbasis V is diagonal, whatever the ratio."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from skgwas._stats import eigh, weighted_gram
from skgwas.covariance._base import Covariance
from skgwas.covariance._likelihood import SpectralLikelihood
from skgwas.covariance._matrices import Matrix, Spectrum
from skgwas.covariance._shared_norms import LEAST_SAMPLES, LEAST_TRAITS, node_sums
from skgwas.genotypes import MarkerMatrix

_LEAST_FOR_FRUGAL = 3000
_node_sums: WeakKeyDictionary[MarkerMatrix, tuple[Spectrum, np.ndarray, np.ndarray]] = WeakKeyDictionary()


def _weighted_spectrum(part: Matrix, weights: np.ndarray) -> Spectrum:
    if isinstance(part, Spectrum) and (weights == 1).all():
        return part
    matrix = part.dense()
    matrix *= np.sqrt(weights)
    matrix *= np.sqrt(weights)[:, None]
    values, vectors = eigh(matrix, frugal=len(matrix) > _LEAST_FOR_FRUGAL)  # `part` takes room too
    return Spectrum(values.clip(0), vectors)


@dataclass(frozen=True, eq=False)
class SpectralCovariance(Covariance):
    """`_spectrum` is that of the one part, with its rows and columns multiplied by the roots of the weights."""

    name = "spectral"
    _spectrum: Spectrum = field(repr=False)

    @classmethod
    def of(cls, parts: tuple[Matrix, ...], ratios: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> Self:
        return cls(parts, ratios, weights, scales, _weighted_spectrum(parts[0], weights))

    def reweighted(self, weights: np.ndarray) -> Self:
        return replace(self, weights=weights, _spectrum=_weighted_spectrum(self.parts[0], weights))

    @cached_property
    def _precisions(self) -> np.ndarray:
        return 1 / (self.ratios[0] * self._spectrum.values + 1)

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.sqrt(self.weights) / self.scales

    def enter(self, rows: np.ndarray) -> np.ndarray:
        return (rows * self._factors) @ self._spectrum.vectors

    def leave(self, entered: np.ndarray) -> np.ndarray:
        return (entered @ self._spectrum.vectors.T) * self._factors

    def solve(self, entered: np.ndarray) -> np.ndarray:
        return entered * self._precisions

    def gram(self, entered: np.ndarray) -> np.ndarray:
        scaled = entered * np.sqrt(self._precisions)
        return scaled @ scaled.T

    def apply_parts(self, entered: np.ndarray) -> list[np.ndarray]:
        return [entered * self._spectrum.values, entered]

    def _part_traces(self) -> list[float]:
        return [self._precisions @ self._spectrum.values]

    def whiten(self, entered: np.ndarray) -> np.ndarray:
        return (entered * np.sqrt(self._precisions)) @ self._spectrum.vectors.T

    def whiten_transposed(self, rows: np.ndarray) -> np.ndarray:
        return (rows @ self._spectrum.vectors) * np.sqrt(self._precisions)

    def log_determinant(self) -> float:
        return float(-np.log(self._precisions * self._factors**2).sum())

    def inverse_diagonal(self) -> np.ndarray:
        vectors = self._spectrum.vectors
        return np.einsum("ij,ij,j->i", vectors, vectors, self._precisions) * self._factors**2

    def _inverse(self) -> np.ndarray:
        precisions = self._precisions
        single = len(precisions) > 1000 and precisions.min() > 1e-3 and np.median(precisions) > 0.09
        total = weighted_gram(self._spectrum.vectors, precisions, np.float32 if single else np.float64)
        if (self._factors != 1).any():
            total *= self._factors
            total *= self._factors[:, None]
        return total

    def share_quadratic_forms(self, matrix: MarkerMatrix, n_traits: int) -> None:
        worthwhile = n_traits >= LEAST_TRAITS and len(self.weights) >= LEAST_SAMPLES and (self._factors == 1).all()
        if worthwhile and matrix.dosage_range is not None and self._shared(matrix) is None:
            _node_sums[matrix] = self._spectrum, *node_sums(matrix, self._spectrum)

    def _shared(self, matrix: MarkerMatrix) -> tuple[np.ndarray, np.ndarray] | None:
        if (kept := _node_sums.get(matrix)) is None or (self._factors != 1).any():
            return None
        # A supplied kinship is decomposed anew for each trait, so compare by value.
        same = kept[0] is self._spectrum or np.array_equal(kept[0].vectors, self._spectrum.vectors)
        return kept[1:] if same else None

    def quadratic_forms(self, matrix: MarkerMatrix) -> np.ndarray:
        if (shared := self._shared(matrix)) is None:
            return super().quadratic_forms(matrix)
        nodes, sums = shared
        return np.einsum("ij,j->i", sums, 1 / (self.ratios[0] * nodes + 1))

    def likelihood(self, fixed: np.ndarray, y: np.ndarray) -> SpectralLikelihood:
        return SpectralLikelihood(self._spectrum.values, fixed, y)
