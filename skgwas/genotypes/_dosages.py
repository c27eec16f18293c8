"""Storage for dosages at two bytes each."""

from functools import cached_property
from typing import Self

import numpy as np

from skgwas._kernels import kernels, run_parallel
from skgwas.genotypes._budget import allocate_packed
from skgwas.genotypes._joined import as_one
from skgwas.genotypes._matrix import ColumnStatistics, MarkerMatrix
from skgwas.genotypes._packed import PackedMatrix, pack

NO_DOSAGE = -(2**15)


class DosageMatrix(MarkerMatrix):
    """The markers `columns` of `codes`, which has one row of 16-bit integers per marker.

    A dosage is its code divided by `scale`, so decimals from a text file are held exactly.
    """

    def __init__(
        self, codes: np.ndarray, scale: int, dosage_range: tuple[int, int], columns: np.ndarray | None = None
    ) -> None:
        self.codes, self.scale, self._range = codes, scale, dosage_range
        self.columns = np.arange(len(codes)) if columns is None else columns
        self.shape = (codes.shape[1], len(self.columns))

    def __reduce__(self) -> tuple:
        return type(self), (self.codes[self.columns], self.scale, self._range)

    @property
    def dosage_range(self) -> tuple[int, int]:
        return self._range

    def values(self, columns: np.ndarray) -> np.ndarray:
        codes = self.codes[self.columns[columns]]
        values = codes / self.scale
        values[codes == NO_DOSAGE] = np.nan
        return values

    @cached_property
    def statistics(self) -> ColumnStatistics:
        table = np.empty((3, self.shape[1]))

        def describe(columns: np.ndarray) -> None:
            """Sums of the codes are exact, so a marker that does not vary gets exactly 0."""
            codes, called = self.codes[self.columns[columns]], np.empty((len(columns), self.shape[0]))
            kernels.centre_dense(codes.T, np.arange(len(columns)), np.zeros(len(columns)), 1, called)
            n_called, total = self.shape[0] - np.count_nonzero(codes == NO_DOSAGE, axis=1), called.sum(axis=1)
            mean = total / np.maximum(n_called, 1)
            squares = np.maximum(np.einsum("ij,ij->i", called, called) - mean * total, 0)
            table[:, columns] = mean / self.scale, squares / self.scale**2, n_called

        run_parallel(describe, self.column_blocks())
        return ColumnStatistics(table[0], table[1], table[2].astype(np.int64))

    def centred(self, columns: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        out = np.empty((len(columns), self.shape[0]))
        kernels.centre_dense(self.codes.T, self.columns[columns], self._centres(centres)[columns], self.scale, out)
        return out

    def _view(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Self:
        stored = self.columns if columns is None else self.columns[columns]
        if rows is None:
            return type(self)(self.codes, self.scale, self._range, stored)
        subset = np.empty((len(stored), len(rows)), np.int16)
        for block in self.column_blocks(len(stored)):
            subset[block] = self.codes[stored[block]].take(rows, axis=1)
        return type(self)(subset, self.scale, self._range)

    def homozygosity(self) -> "DosageMatrix":
        codes, middle = self.codes[self.columns], sum(self._range) * self.scale // 2
        for block in self.column_blocks():
            codes[block] = np.where(codes[block] == NO_DOSAGE, NO_DOSAGE, np.abs(codes[block] - middle))
        return DosageMatrix(codes, self.scale, (0, self._range[1] - self._range[0]))


def hard_calls(matrix: MarkerMatrix, purpose: str, threshold: float = 0.1) -> PackedMatrix:
    """Diploid calls. A dosage further than `threshold` from a whole number becomes missing.

    Haploid calls become homozygotes. `purpose` names what needs them, for the error.
    """
    if isinstance(matrix := as_one(matrix), PackedMatrix):
        return matrix
    low, high = matrix.dosage_range or (0, 0)
    if not 0 < high - low <= 2:
        found = f"have ploidy {high - low}" if high > low else "are not allele counts"
        raise ValueError(f"{purpose} needs diploid genotypes, but these {found}.")
    packed = allocate_packed(matrix.shape[1], -(-matrix.shape[0] // 4))

    def call(columns: np.ndarray) -> None:
        dosages = (matrix.values(columns) - low) * (2 / (high - low))
        calls = np.rint(dosages)
        calls[np.abs(dosages - calls) > threshold + 1e-9] = np.nan
        block = pack(calls.T)
        assert block is not None
        packed[columns] = block.packed

    run_parallel(call, matrix.column_blocks())
    return PackedMatrix(packed, matrix.shape[0])
