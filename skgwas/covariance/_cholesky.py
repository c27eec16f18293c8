"""The solver for any number of random effects, which factorises V anew for each set of ratios."""

from functools import cached_property
from typing import Self

import numpy as np

from skgwas._kernels import blocks
from skgwas._stats import cholesky
from skgwas.covariance._base import Covariance
from skgwas.covariance._matrices import Dense, Levels, Matrix, Spectrum


def _rows_of(part: Matrix, rows: slice) -> np.ndarray:
    assert isinstance(part, Dense | Levels)
    return part.values[rows] if isinstance(part, Dense) else np.equal.outer(part.codes[rows], part.codes)


class CholeskyCovariance(Covariance):
    name = "cholesky"

    @classmethod
    def of(cls, parts: tuple[Matrix, ...], ratios: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> Self:
        parts = tuple(Dense(part.dense()) if isinstance(part, Spectrum) else part for part in parts)
        return cls(parts, ratios, weights, scales)

    @cached_property
    def _root(self) -> np.ndarray:
        """A lower triangular R such that R'R is the inverse, the scales apart."""
        total = np.diag(1 / self.weights)
        for rows in blocks(len(total), 256):
            for ratio, part in zip(self.ratios, self.parts, strict=True):
                total[rows] += ratio * _rows_of(part, rows)
        return cholesky(total, invert=True)

    @property
    def _strips(self) -> list[slice]:
        """Products strip by strip skip most of the triangle's zeros."""
        return blocks(len(self.weights), max(len(self.weights) // 8, 192))

    def _root_product(self) -> np.ndarray:
        """R'R"""
        root, total = self._root, np.empty(self._root.shape)
        for cut in self._strips:
            total[cut, : cut.stop] = root[cut.start :, cut].T @ root[cut.start :, : cut.stop]
            total[: cut.start, cut] = total[cut, : cut.start].T
        return total

    def solve(self, entered: np.ndarray) -> np.ndarray:
        return self.whiten_transposed(self.whiten(entered))

    def _part_traces(self) -> list[float]:
        if len(self.parts) == 1 and self.ratios[0] > 1e-6:  # the diagonal then gives it, without the whole inverse
            return [np.sum(1 - self.inverse_diagonal() * self.scales**2 / self.weights) / self.ratios[0]]
        inverse, cuts = self._root_product(), blocks(len(self.weights), 256)
        return [sum(np.vdot(inverse[rows], _rows_of(part, rows)) for rows in cuts) for part in self.parts]

    def whiten(self, entered: np.ndarray) -> np.ndarray:
        return np.concatenate([entered[..., : cut.stop] @ self._root[cut, : cut.stop].T for cut in self._strips], -1)

    def whiten_transposed(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([rows[..., cut.start :] @ self._root[cut.start :, cut] for cut in self._strips], -1)

    def log_determinant(self) -> float:
        return float(2 * np.log(self.scales / self._root.diagonal()).sum())

    def inverse_diagonal(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self._root, self._root) / self.scales**2

    def _inverse(self) -> np.ndarray:
        total = self._root_product()
        total /= self.scales
        total /= self.scales[:, None]
        return total
