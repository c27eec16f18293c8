"""The forms in which the covariance of one random effect is held. Vectors over the samples are rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from skgwas._stats import leading_eigh, weighted_gram


class Matrix(ABC):
    @property
    def nbytes(self) -> int:
        """Of what grows with the square of the samples."""
        return 0

    @abstractmethod
    def matmat(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def dense(self) -> np.ndarray:
        """A new array."""

    @abstractmethod
    def leading(self, count: int) -> "Spectrum":
        """The largest `count` components that are not zero, the largest first."""


@dataclass(frozen=True, eq=False)
class Spectrum(Matrix):
    """Eigenvalues in ascending order, and eigenvectors as columns: all of them, or only the leading ones."""

    values: np.ndarray
    vectors: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes

    def matmat(self, rows: np.ndarray) -> np.ndarray:
        return (rows @ self.vectors * self.values) @ self.vectors.T

    def dense(self) -> np.ndarray:
        return weighted_gram(self.vectors, self.values)

    def leading(self, count: int) -> "Spectrum":
        kept = np.flatnonzero(self.values > 1e-9 * self.values.max(initial=0))
        kept = kept[np.argsort(self.values[kept], kind="stable")[::-1][:count]]
        return Spectrum(self.values[kept], self.vectors[:, kept])


@dataclass(frozen=True, eq=False)
class Dense(Matrix):
    values: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def matmat(self, rows: np.ndarray) -> np.ndarray:
        return rows.astype(self.values.dtype, copy=False) @ self.values

    def dense(self) -> np.ndarray:
        return self.values.astype(np.float64)

    def leading(self, count: int) -> Spectrum:
        return Spectrum(*leading_eigh(self.values, count)).leading(count)


@dataclass(frozen=True, eq=False)
class Levels(Matrix):
    """1 between samples with the same code, and 0 between others."""

    codes: np.ndarray

    def matmat(self, rows: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(lambda row: np.bincount(self.codes, row)[self.codes], -1, rows)

    def dense(self) -> np.ndarray:
        return np.equal.outer(self.codes, self.codes).astype(np.float64)

    def leading(self, count: int) -> Spectrum:
        sizes = np.bincount(self.codes)
        largest = np.argsort(-sizes, kind="stable")[:count]
        return Spectrum(sizes[largest].astype(np.float64), (self.codes[:, None] == largest) / np.sqrt(sizes[largest]))
