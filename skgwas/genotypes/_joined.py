"""The markers of several matrices side by side, as one file for each chromosome gives them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skgwas._kernels import blocks
from skgwas.genotypes._budget import allocate_packed
from skgwas.genotypes._matrix import ColumnStatistics, MarkerMatrix, Result
from skgwas.genotypes._packed import _KEPT_BYTES, PackedMatrix

_COPIED_CALLS = 2**28


class JoinedMatrix(MarkerMatrix):
    """Each product is left to the `parts`, which have the same samples and coding.

    `owners` has the part of each column, and takes each part's markers in their order. By default the parts follow
    each other. A view of one part's markers is that part's own view.
    """

    def __init__(self, parts: Sequence[MarkerMatrix], owners: np.ndarray | None = None) -> None:
        self.parts, sizes = tuple(parts), [part.shape[1] for part in parts]
        self._owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes) if owners is None else owners
        self._places = np.split(np.argsort(self._owners, kind="stable"), np.cumsum(sizes)[:-1])
        self._within = np.empty(sum(sizes), np.intp)
        for at in self._places:
            self._within[at] = np.arange(len(at))
        self.shape = (parts[0].shape[0], sum(sizes))
        for part in self.parts if self.shape[0] * self.shape[1] / 4 > _KEPT_BYTES else ():
            vars(part)["_recoded"] = None  # the limit on that cache is for them all together

    @property
    def dosage_range(self) -> tuple[int, int] | None:
        return self.parts[0].dosage_range

    @property
    def is_packed(self) -> bool:
        return all(isinstance(part, PackedMatrix) for part in self.parts)

    def _split(self, columns: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """The parts that have any of `columns`: their number, where among `columns`, and which of their own."""
        owners = self._owners[columns]
        for number in np.flatnonzero(np.bincount(owners)).tolist():
            yield number, (at := np.flatnonzero(owners == number)), self._within[columns][at]

    def _by_marker(self, work: Callable[[MarkerMatrix, np.ndarray], np.ndarray]) -> np.ndarray:
        """The rows of `work(part, its columns here)` in the order of the columns."""
        out = None
        for part, at in zip(self.parts, self._places, strict=True):
            rows = work(part, at)
            out = np.empty((self.shape[1], *rows.shape[1:]), rows.dtype) if out is None else out
            out[at] = rows
        assert out is not None
        return out

    def values(self, columns: np.ndarray) -> np.ndarray:
        out = np.empty((len(columns), self.shape[0]))
        for number, at, own in self._split(columns):
            out[at] = self.parts[number].values(own)
        return out

    def centred(self, columns: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        out = np.empty((len(columns), self.shape[0]))
        for number, at, own in self._split(columns):
            part = self.parts[number]
            if centres is None:
                rows = part.centred(own)
            else:
                rows = part.take(columns=own).centred(np.arange(len(own)), centres[columns][at])
            if len(at) == len(columns):
                return rows
            out[at] = rows
        return out

    def _view(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Any:
        if columns is None:
            return self._copied(rows) if self.is_packed else self._with([part.take(rows) for part in self.parts])
        parts: list[MarkerMatrix] = []
        owners = np.empty(len(columns), np.int32)
        for number, at, own in self._split(columns):
            owners[at] = len(parts)
            parts.append(self.parts[number].take(columns=own))
        view = (
            JoinedMatrix(parts, owners) if len(parts) > 1 else parts[0] if parts else self.parts[0].take(None, columns)
        )
        return view.take(rows)

    def _with(self, parts: list[MarkerMatrix]) -> "JoinedMatrix":
        return JoinedMatrix(parts, self._owners)

    def _copied(self, rows: np.ndarray | None = None) -> PackedMatrix:
        """What needs a copy anyway gets a single one, so that the budget of memory holds for all the parts together."""
        n_samples = self.shape[0] if rows is None else len(rows)
        packed = allocate_packed(self.shape[1], -(-n_samples // 4))
        for part, at in zip(self.parts, self._places, strict=True):
            for cut in blocks(len(at), _COPIED_CALLS // max(n_samples, 1)):
                block = part.take(rows, np.arange(cut.start, cut.stop))
                assert isinstance(block, PackedMatrix)
                packed[at[cut]], lowest = block.packed[block.columns], block.lowest
        return PackedMatrix(packed, n_samples, lowest=lowest)

    def owned(self) -> Any:
        return self._copied() if self.is_packed else self._with([part.owned() for part in self.parts])

    def homozygosity(self) -> MarkerMatrix:
        return self._copied().homozygosity() if self.is_packed else self._with([p.homozygosity() for p in self.parts])

    @cached_property
    def statistics(self) -> ColumnStatistics:
        return ColumnStatistics(
            self._by_marker(lambda part, _: part.statistics.mean),
            self._by_marker(lambda part, _: part.statistics.sum_of_squares),
            self._by_marker(lambda part, _: part.statistics.n_called),
        )

    def dot(self, weights: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        weights, pairs = np.asarray(weights), zip(self.parts, self._places, strict=True)
        return sum(part.dot(weights[at], _at(centres, at)) for part, at in pairs)  # type: ignore[return-value]

    def transposed_dot(self, vectors: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        return self._by_marker(lambda part, at: part.transposed_dot(vectors, _at(centres, at)))

    def _large_product_blocks(self, vectors: np.ndarray, use: Callable[[slice, np.ndarray], Result]) -> list[Result]:
        if (np.diff(self._owners) < 0).any():
            return super()._large_product_blocks(vectors, use)
        results: list[Result] = []
        for part, at in zip(self.parts, self._places, strict=True):

            def shifted(cut: slice, products: np.ndarray, first: int = int(at[0])) -> Result:
                return use(slice(first + cut.start, first + cut.stop), products)

            results += part._large_product_blocks(vectors, shifted)
        return results

    def transformed_norms(self, lower: np.ndarray) -> np.ndarray:
        return self._by_marker(lambda part, _: part.transformed_norms(lower))

    def weighted_squares(self, weights: np.ndarray) -> np.ndarray:
        return self._by_marker(lambda part, _: part.weighted_squares(weights))

    def gram(self, scales: np.ndarray | None = None) -> np.ndarray:
        if scales is not None or not self.is_packed:
            return super().gram(scales)
        # A copy of the calls costs less than a square of the samples for each part.
        cuts = blocks(self.shape[1], 4 * _COPIED_CALLS // self.shape[0])
        grams = (as_one(self.take(columns=np.arange(cut.start, cut.stop))).gram() for cut in cuts)
        total = next(grams)
        for gram in grams:
            total += gram
        return total

    def marker_gram(self, columns: np.ndarray) -> np.ndarray:
        if not self.is_packed:
            return super().marker_gram(columns)
        return as_one(self.take(columns=columns)).marker_gram(np.arange(len(columns)))

    def cross_gram(self, new: MarkerMatrix, scales: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return self._copied().cross_gram(as_one(new), scales) if self.is_packed else super().cross_gram(new, scales)


def _at(centres: np.ndarray | None, columns: np.ndarray) -> np.ndarray | None:
    return None if centres is None else centres[columns]


def as_one(matrix: MarkerMatrix) -> MarkerMatrix:
    """A `PackedMatrix` with a copy of the calls if `matrix` joins several, and otherwise `matrix` itself."""
    return matrix.owned() if isinstance(matrix, JoinedMatrix) and matrix.is_packed else matrix
