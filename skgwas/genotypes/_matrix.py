"""The few operations that solvers see, written once on top of block decoding."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from skgwas._kernels import blocks, kernels, run_parallel

Result = TypeVar("Result")
BLOCK_VALUES = 2**20
_DERIVED = ("statistics", "_recoded", "signature", "origin")


def as_real(values: Any) -> np.ndarray:
    """In double precision, unless they have single."""
    values = np.asarray(values)
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)


@dataclass(frozen=True)
class ColumnStatistics:
    """Per marker. `sum_of_squares` is about the mean, and exactly 0 for a marker that does not vary."""

    mean: np.ndarray
    sum_of_squares: np.ndarray
    n_called: np.ndarray

    def __getitem__(self, columns: np.ndarray) -> "ColumnStatistics":
        return ColumnStatistics(self.mean[columns], self.sum_of_squares[columns], self.n_called[columns])


class MarkerMatrix(ABC):
    """Samples by markers, immutable.

    Products use Z: the values less each marker's centre (its mean unless given), with 0 for a
    missing call. Passing training means as centres thus imputes new samples without leakage.
    """

    shape: tuple[int, int]
    origin: Any = None  # the same matrix as `Genotypes` that pickle as a path, if it comes from a file

    @property
    @abstractmethod
    def dosage_range(self) -> tuple[int, int] | None:
        """The values that stand for no copy and for every copy, or None if these are not dosages."""

    @abstractmethod
    def values(self, columns: np.ndarray) -> np.ndarray:
        """A new float64 array with one row per marker, and NaN for missing calls."""

    @abstractmethod
    def _view(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Self: ...

    def take(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Self:
        """A subset of samples and markers. None keeps them all."""
        if rows is None and columns is None:
            return self
        subset = self._view(rows, columns)
        if rows is None and columns is not None and "statistics" in vars(self):
            vars(subset)["statistics"] = self.statistics[columns]
        return subset

    def owned(self) -> Self:
        """The same values, in storage that no change to a caller's array or file can reach."""
        return self

    def column_blocks(self, size: int | None = None) -> list[np.ndarray]:
        """Column numbers (of the first `size`) in blocks that are cheap to hold decoded."""
        cuts = blocks(self.shape[1] if size is None else size, max(BLOCK_VALUES // max(self.shape[0], 1), 8))
        return [np.arange(cut.start, cut.stop) for cut in cuts]

    @cached_property
    def statistics(self) -> ColumnStatistics:
        """Means, sums of squares and call counts. A marker with no calls has mean 0."""
        mean, squares, n_called = np.zeros((3, self.shape[1]))

        @np.errstate(invalid="ignore")  # infinity shows in the mean
        def describe(columns: np.ndarray) -> None:
            values = self.values(columns)
            varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
            missing = np.isnan(values)
            n_called[columns] = self.shape[0] - missing.sum(axis=1)
            values[missing] = 0
            mean[columns] = values.sum(axis=1) / np.maximum(n_called[columns], 1)
            values -= mean[columns, None]
            values[missing] = 0
            squares[columns] = varies * np.einsum("ij,ij->i", values, values)

        run_parallel(describe, self.column_blocks())
        return ColumnStatistics(mean, squares, n_called.astype(np.int64))

    @cached_property
    def signature(self) -> np.ndarray:
        """One number per sample that depends on all its calls, to tell whether two matrices are the same."""
        return self.read_signature()

    def read_signature(self) -> np.ndarray:
        """`signature` from the values as they are now, in case their array or file has been changed."""
        weights = np.random.default_rng(0).integers(1, 2**24, self.shape[1]).astype(np.float64)
        return self.dot(weights, centres=np.full(self.shape[1], -3.0))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def allele_frequency(self) -> np.ndarray:
        """The counted allele's frequency: NaN without calls, or if the values are not dosages."""
        low, high = self.dosage_range or (np.nan, np.nan)
        return np.where(self.statistics.n_called > 0, (self.statistics.mean - low) / (high - low), np.nan)

    def _centres(self, centres: np.ndarray | None) -> np.ndarray:
        return self.statistics.mean if centres is None else centres

    def centred(self, columns: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        """Z[:, columns].T. `centres` has an entry for every marker of the matrix."""
        values = self.values(columns)
        values -= self._centres(centres)[columns, None]
        values[np.isnan(values)] = 0
        return values

    def correlations(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Between two sets of mean-imputed markers. A marker that does not vary has 0 with all."""
        lengths = np.sqrt(np.outer(*(self.statistics.sum_of_squares[at] for at in (rows, columns))))
        if np.array_equal(rows, columns):
            products = self.marker_gram(rows)
        else:
            products = self.take(columns=rows).transposed_dot(self.centred(columns).T) if lengths.size else lengths
        return np.divide(products, lengths, out=np.zeros_like(products), where=lengths > 0)

    def dot(self, weights: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        """Z @ weights, reading only the markers whose weights are not zero. Single precision may stay so."""
        table = np.asarray(weights, dtype=np.float64).reshape(self.shape[1], -1)
        used, centres = np.flatnonzero(table.any(axis=1)), self._centres(centres)
        parts, total = self.column_blocks(len(used)), np.zeros((table.shape[1], self.shape[0]))
        for batch in blocks(len(parts), min(max(16 * BLOCK_VALUES // total.size, 2), 64)):
            total += sum(run_parallel(lambda at: table[used[at]].T @ self.centred(used[at], centres), parts[batch]))
        return total.T.reshape(self.shape[0], *np.shape(weights)[1:])

    def transposed_dot(self, vectors: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        """Z.T @ vectors. If those have single precision, the sums may have no more."""
        centres = self._centres(centres)
        return np.concatenate(run_parallel(lambda at: self.centred(at, centres) @ vectors, self.column_blocks()))

    def _large_product_blocks(self, vectors: np.ndarray, use: Callable[[slice, np.ndarray], Result]) -> list[Result]:
        return [use(slice(0, self.shape[1]), np.ascontiguousarray(self.transposed_dot(vectors)))]

    def large_products(self, vectors: np.ndarray, scales: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
        """The markers, and their rows of (Z * scales).T @ vectors, with an entry above `floor` in size."""

        def select(cut: slice, products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = kernels.rows_above(products, scales[cut], floor)
            return rows + cut.start, products[rows] * scales[cut][rows, None]

        columns, products = zip(*self._large_product_blocks(vectors, select), strict=True)
        return np.concatenate(columns), np.concatenate(products)

    def transformed_norms(self, lower: np.ndarray) -> np.ndarray:
        """The squared length of each row of Z.T @ lower, to single precision, for a triangular `lower`."""
        lengths, lower = np.sqrt(self.statistics.sum_of_squares), lower.astype(np.float32, copy=False)

        def norms(columns: np.ndarray) -> np.ndarray:
            # Markers of unit length stay within single precision's range, whatever their units.
            scales = 1 / np.where(lengths[columns] > 0, lengths[columns], np.inf)
            markers = np.empty((len(columns), len(lower)), dtype=np.float32)
            np.multiply(self.centred(columns), scales[:, None], out=markers)
            strips = blocks(len(lower), max(len(lower) // 8, 256))
            products = (markers[:, strip.start :] @ lower[strip.start :, strip] for strip in strips)
            return np.sum([np.einsum("ij,ij->i", part, part) for part in products], axis=0)

        return np.concatenate(run_parallel(norms, self.column_blocks())) * self.statistics.sum_of_squares

    def weighted_squares(self, weights: np.ndarray) -> np.ndarray:
        """weights @ Z**2"""
        return np.concatenate(run_parallel(lambda at: np.square(self.centred(at)) @ weights, self.column_blocks()))

    def gram(self, scales: np.ndarray | None = None) -> np.ndarray:
        """Z @ Z.T, after multiplying each marker by its entry in `scales`."""
        n_samples, n_markers = self.shape
        total = np.zeros((n_samples, n_samples))
        for cut in blocks(n_markers, max(BLOCK_VALUES // n_samples, 2048)):
            markers = self.centred(np.arange(cut.start, cut.stop))
            if scales is not None:
                markers *= scales[cut, None]
            total += markers.T @ markers
        return total

    def marker_gram(self, columns: np.ndarray) -> np.ndarray:
        """Z[:, columns].T @ Z[:, columns]."""
        rows = self.centred(columns)
        return rows @ rows.T

    def cross_gram(self, new: "MarkerMatrix", scales: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Z_new @ Z.T and the diagonal of Z_new @ Z_new.T, with `new` centred and imputed by these means."""
        between, own = np.zeros((new.shape[0], self.shape[0])), np.zeros(new.shape[0])
        for cut in blocks(self.shape[1], 1024):
            columns = np.arange(cut.start, cut.stop)
            theirs = new.centred(columns, self.statistics.mean)
            weighted = theirs if scales is None else theirs * scales[cut, None] ** 2
            between += weighted.T @ self.centred(columns)
            own += np.einsum("ij,ij->j", weighted, theirs)
        return between, own

    @abstractmethod
    def homozygosity(self) -> "MarkerMatrix":
        """Each dosage's distance from the middle of its range, on the dosages' own scale."""
