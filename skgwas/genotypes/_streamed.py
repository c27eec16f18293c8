"""Markers that stay in their file, and are decoded a block at a time whenever they are used."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np

from skgwas._kernels import blocks, run_parallel
from skgwas.genotypes._budget import memory_limit
from skgwas.genotypes._builder import MatrixBuilder
from skgwas.genotypes._joined import JoinedMatrix
from skgwas.genotypes._matrix import BLOCK_VALUES, ColumnStatistics, MarkerMatrix

_KEPT_BLOCKS = 32


class StreamedMatrix(MarkerMatrix):
    """The `rows` and `columns` of diploid dosages of `stored_shape`, any of whose markers `read` gives in memory.

    Each product is a pass over the file. The last 32 million values that were read are kept, so any number of
    products with a view of that size cost one pass.
    """

    dosage_range = (0, 2)

    def __init__(
        self,
        read: Callable[[np.ndarray], MarkerMatrix],
        stored_shape: tuple[int, int],
        rows: np.ndarray | None = None,
        columns: np.ndarray | None = None,
    ) -> None:
        self.read, self._stored_shape, self._rows = read, stored_shape, rows
        self._columns = np.arange(stored_shape[1]) if columns is None else columns
        self.shape = (stored_shape[0] if rows is None else len(rows), len(self._columns))

    def _view(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Self:
        rows = self._rows if rows is None else rows if self._rows is None else self._rows[rows]
        return type(self)(self.read, self._stored_shape, rows, self._columns[... if columns is None else columns])

    def column_blocks(self, size: int | None = None) -> list[np.ndarray]:
        """All the file's samples are decoded, however few are used."""
        cuts = blocks(self.shape[1] if size is None else size, max(BLOCK_VALUES // self._stored_shape[0], 8))
        return [np.arange(cut.start, cut.stop) for cut in cuts]

    def _block(self, columns: np.ndarray) -> MarkerMatrix:
        return _recent_block(self, self._columns[columns].astype(np.intp).tobytes())

    def _decoded(self, columns: np.ndarray, decode: Callable[[MarkerMatrix, np.ndarray], np.ndarray]) -> np.ndarray:
        if len(parts := self.column_blocks(len(columns))) == 1:
            return decode(self._block(columns), columns)
        out = np.empty((len(columns), self.shape[0]))
        run_parallel(lambda at: out.__setitem__(at, decode(self._block(columns[at]), columns[at])), parts)
        return out

    def values(self, columns: np.ndarray) -> np.ndarray:
        return self._decoded(columns, lambda block, own: block.values(np.arange(len(own))))

    def centred(self, columns: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        known = self.statistics.mean if centres is None and "statistics" in vars(self) else centres
        return self._decoded(
            columns, lambda block, own: block.centred(np.arange(len(own)), None if known is None else known[own])
        )

    @cached_property
    def statistics(self) -> ColumnStatistics:
        table = np.empty((3, self.shape[1]))

        def describe(columns: np.ndarray) -> None:
            table[:, columns] = list(vars(self._block(columns).statistics).values())

        run_parallel(describe, self.column_blocks())
        return ColumnStatistics(table[0], table[1], table[2].astype(np.int64))

    def owned(self) -> MarkerMatrix:  # type: ignore[override]
        builder = MatrixBuilder(self.shape[0])
        for columns in self.column_blocks():
            builder.add(self.values(columns))
            if (needed := builder.n_bytes * self.shape[1] / builder.n_markers) > 2**28 and needed > memory_limit():
                raise MemoryError(
                    f"This step holds all the dosages, which take {needed / 1e9:,.0f} GB. Use fewer markers."
                )
        return builder.finish()

    def homozygosity(self) -> MarkerMatrix:
        return type(self)(partial(_homozygosity, self.read), self._stored_shape, self._rows, self._columns)


@lru_cache(_KEPT_BLOCKS)
def _recent_block(matrix: StreamedMatrix, stored_columns: bytes) -> MarkerMatrix:
    return matrix.read(np.frombuffer(stored_columns, np.intp).copy()).take(matrix._rows)


def _homozygosity(read: Callable[[np.ndarray], MarkerMatrix], columns: np.ndarray) -> MarkerMatrix:
    return read(columns).homozygosity()


def is_streamed(matrix: MarkerMatrix) -> bool:
    """Whether any of its markers are decoded from their file at each use."""
    return (
        any(map(is_streamed, matrix.parts)) if isinstance(matrix, JoinedMatrix) else isinstance(matrix, StreamedMatrix)
    )
