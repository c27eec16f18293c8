"""Storage for hard calls at two bits each, in the layout of a PLINK .bed file."""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from itertools import islice, product
from operator import iadd
from typing import Self

import numpy as np

from skgwas._kernels import blocks, kernels, run_parallel
from skgwas.genotypes._budget import allocate_packed, memory_budget
from skgwas.genotypes._matrix import ColumnStatistics, MarkerMatrix, Result, as_real

_PACKABLE = (np.int8, np.int64, np.float32, np.float64)
_CODES = (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3
_BYTE_VALUES = np.array([2, np.nan, 1, 0])[_CODES]
_BYTE_HOMOZYGOSITY = (np.array([2, 1, 3, 2])[_CODES] << np.arange(0, 8, 2)).sum(axis=1).astype(np.uint8)
_PRODUCT_MARKERS, _PRODUCT_WORDS, _LEAST_TASKS = 2048, 256, 4
_MOST_RECODED_SAMPLES = 4096  # beyond this, recoding in the processor's cache is as quick as reading from memory
_KEPT_BYTES = 150e6
_LEAST_FOR_TABLES = 1000
_PLANE_MARKERS = 8192
_BLAS_FROM_MISSING_SHARE = 0.15


def pack(values: np.ndarray) -> "PackedMatrix | None":
    """Pack samples-by-markers `values` if they are all 0/1/2 or all -1/0/1, NaN apart."""
    n_samples, n_markers = values.shape
    packed = np.empty((n_markers, -(-n_samples // 4)), dtype=np.uint8)

    def pack_block(lowest: int, cut: slice) -> bool:
        if values.flags.c_contiguous and values.dtype in _PACKABLE:
            return kernels.pack_samples(values, cut.start, lowest, packed[cut])
        dtype = values.dtype if values.dtype in _PACKABLE else np.float64
        return kernels.pack_markers(np.ascontiguousarray(values[:, cut].T, dtype), lowest, packed[cut])

    cuts = blocks(n_markers, max(2**22 // max(n_samples, 1), 64))
    # The first value, or else the first block, settles most inputs that are not hard calls.
    for lowest in (0, -1) if values.size and not float(values[0, 0]) // 1 < values[0, 0] else ():
        if pack_block(lowest, cuts[0]) and all(run_parallel(partial(pack_block, lowest), cuts[1:])):
            return PackedMatrix(packed, n_samples, lowest=lowest)
    return None


class PackedMatrix(MarkerMatrix):
    """The markers `columns` of `packed`, which has one row of bytes per marker.

    `lowest` is the value of a call with no copy: 0, or -1 for -1/0/1 codes.
    """

    def __init__(self, packed: np.ndarray, n_samples: int, columns: np.ndarray | None = None, lowest: int = 0) -> None:
        self.packed, self.lowest = packed, lowest
        self.columns = np.arange(len(packed)) if columns is None else columns
        self.shape = (n_samples, len(self.columns))

    def __reduce__(self) -> tuple:
        return type(self), (self.packed[self.columns], self.shape[0], None, self.lowest)

    @property
    def dosage_range(self) -> tuple[int, int]:
        return self.lowest, self.lowest + 2

    def values(self, columns: np.ndarray) -> np.ndarray:
        decoded = (_BYTE_VALUES + self.lowest).take(self.packed[self.columns[columns]], axis=0)
        return decoded.reshape(len(columns), 4 * self.packed.shape[1])[:, : self.shape[0]]

    def _view(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Self:
        stored = self.columns if columns is None else self.columns[columns]
        if rows is None:
            return type(self)(self.packed, self.shape[0], stored, self.lowest)
        subset = allocate_packed(len(stored), -(-len(rows) // 4))
        run_parallel(
            lambda cut: kernels.take_samples(self.packed, stored[cut], rows, subset[cut]),
            blocks(len(stored), 8192),
        )
        return type(self)(subset, len(rows), lowest=self.lowest)

    def owned(self) -> Self:
        if getattr(self.packed.base, "mode", None) != "r":  # only users' files are mapped for reading alone
            return self
        packed = allocate_packed(self.shape[1], self.packed.shape[1])
        for columns in self.column_blocks():
            packed[columns] = self.packed[self.columns[columns]]
        return type(self)(packed, self.shape[0], lowest=self.lowest)

    @cached_property
    def counts(self) -> np.ndarray:
        """For each marker, the samples with 0, 1 and 2 copies and with no call."""
        counts = np.empty((self.shape[1], 4), dtype=np.int32)
        run_parallel(
            lambda cut: kernels.count_calls(self.packed, self.columns[cut], self.shape[0], counts[cut]),
            blocks(self.shape[1], 2**15),
        )
        return counts

    @cached_property
    def statistics(self) -> ColumnStatistics:
        out = ColumnStatistics(
            np.empty(self.shape[1]), np.empty(self.shape[1]), np.empty(self.shape[1], dtype=np.int64)
        )

        def describe(cut: slice) -> None:
            counts = np.empty((cut.stop - cut.start, 4), dtype=np.int32)
            kernels.count_calls(self.packed, self.columns[cut], self.shape[0], counts)
            _, ones, twos, missing = counts.T.astype(np.int64, order="C")
            out.n_called[cut] = n_called = self.shape[0] - missing
            copies, divisor = ones + 2 * twos, np.maximum(n_called, 1)
            out.mean[cut] = (copies + self.lowest * n_called) / divisor
            out.sum_of_squares[cut] = ((copies + 2 * twos) * n_called - copies**2) / divisor

        run_parallel(describe, blocks(self.shape[1], 2**14))
        return out

    def centred(self, columns: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        out = np.empty((len(columns), self.shape[0]))
        kernels.decode_centred(self.packed, self.columns[columns], self._centres(centres)[columns] - self.lowest, out)
        return out

    def _sum_of(self, stored: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        def add(cut: slice) -> np.ndarray:
            kernels.add_markers(self.packed, stored[cut], centres[cut], weights[cut], out := np.zeros(self.shape[0]))
            return out

        return sum(run_parallel(add, blocks(len(stored), 2**15)), np.zeros(self.shape[0]))

    def dot(self, weights: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        table, n_samples = as_real(weights).reshape(self.shape[1], -1), self.shape[0]
        used, lanes = np.flatnonzero(table.any(axis=1)), 64 // table.itemsize
        columns, centres = self.columns[used], self._centres(centres)[used] - self.lowest
        if table.shape[1] == 1 and n_samples < _LEAST_FOR_TABLES:
            return self._sum_of(columns, centres, table[used, 0].astype(np.float64)).reshape(
                n_samples, *np.shape(weights)[1:]
            )
        complete = "statistics" in vars(self) and bool((self.statistics.n_called[used] == n_samples).all())
        n_words, out = -(-n_samples // 32), np.empty((n_samples, table.shape[1]), table.dtype)
        runs = blocks(n_words, -(-n_words // (2 * -(-n_words // _PRODUCT_WORDS) if n_words > 128 else 1)))
        # With few samples, threads share the markers.
        cuts = blocks(len(used), max(-(-len(used) * len(runs) // _LEAST_TASKS), _PRODUCT_MARKERS))

        def multiply(panel: np.ndarray, task: tuple[slice, slice]) -> np.ndarray:
            run, cut = task
            sums = kernels.aligned_zeros((32 * (run.stop - run.start), lanes), table.dtype)
            kernels.multiply(
                self.packed, columns[cut], n_samples, centres[cut], complete, panel[cut], 32 * run.start, sums
            )
            return sums

        for strip in blocks(table.shape[1], lanes):
            panel, width = np.zeros((len(used), lanes), table.dtype), strip.stop - strip.start
            panel[:, :width] = table[used, strip]
            sums = iter(run_parallel(partial(multiply, panel), product(runs, cuts)))
            for run in runs:
                rows = out[32 * run.start : 32 * run.stop, strip]
                rows[:] = reduce(iadd, islice(sums, len(cuts)))[: len(rows), :width] if cuts else 0
        return out.reshape(n_samples, *np.shape(weights)[1:])

    def _missing_calls(self, n_called: np.ndarray, cut: slice) -> tuple[np.ndarray, np.ndarray]:
        """Where each marker's samples start in the second array, which lists those with no call."""
        starts = np.zeros(cut.stop - cut.start + 1, dtype=np.intp)
        np.cumsum(self.shape[0] - n_called[cut], out=starts[1:])
        samples = np.empty(starts[-1], dtype=np.int32)
        if len(samples):
            kernels.list_missing(self.packed, self.columns[cut], self.shape[0], samples)
        return starts, samples

    @cached_property
    def _recoded(self) -> dict[int, tuple] | None:
        """Blocks as the kernel wants them, if they fit. Solvers make many passes, and recoding is a third of one."""
        n_bytes = 4.25 * self.shape[0] * self.shape[1] - 4 * self.statistics.n_called.sum()
        return {} if n_bytes <= min(_KEPT_BYTES, memory_budget()) else None

    def _look_up(
        self,
        vectors: np.ndarray,
        centres: np.ndarray,
        use: Callable[[slice, np.ndarray], Result],
        squared: bool = False,
        norms: bool = False,
    ) -> list[Result]:
        """`use(markers, their products)` for each block of markers, while it is in the processor's cache.

        `centres` are those of the allele counts, or of their squares.
        """
        n_samples, n_markers = self.shape
        dtype, lanes = (np.float32, 16) if norms or vectors.dtype == np.float32 else (np.float64, 8)
        strips = blocks(vectors.shape[1], lanes)
        panels = kernels.aligned_zeros((len(strips), n_samples + -n_samples % 32, lanes), dtype)
        for panel, strip in zip(panels, strips, strict=True):
            panel[:n_samples, : strip.stop - strip.start] = vectors[:, strip]
        totals, n_called = np.ones(panels.shape[1], dtype) @ panels, self.statistics.n_called
        recoded = self._recoded
        # Many samples are recoded as the kernel goes, unless many panels would repeat that.
        keeps = recoded is not None and n_samples <= _MOST_RECODED_SAMPLES
        recodes = len(strips) > 2 and n_samples <= 4 * _MOST_RECODED_SAMPLES

        def multiply(cut: slice) -> Result:
            markers = self.packed, self.columns[cut], n_samples
            if recoded is None or (block := recoded.get(cut.start)) is None:
                block = (kernels.recode_patterns(*markers) if keeps else None, *self._missing_calls(n_called, cut))
                if recoded is not None:
                    recoded[cut.start] = block
            if recodes and not keeps:
                block = (kernels.recode_patterns(*markers), *block[1:])
            out = np.empty((cut.stop - cut.start, 1 if norms else vectors.shape[1]))
            kernels.multiply_transposed(*markers, *block, centres[cut], panels, totals, squared, norms, out)
            return use(cut, out)

        size = _PRODUCT_MARKERS * (1 if n_samples > 512 else 3)
        n_blocks = 2 * -(-n_markers // (2 * size)) if n_markers > (1024 if n_samples < 4096 else 512) else 1
        return run_parallel(multiply, blocks(n_markers, -(-n_markers // n_blocks)))

    def transposed_dot(self, vectors: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        table = vectors.reshape(self.shape[0], -1)
        out = np.empty((self.shape[1], table.shape[1]))
        self._look_up(table, self._centres(centres) - self.lowest, out.__setitem__)
        return out.reshape(self.shape[1], *vectors.shape[1:])

    def _large_product_blocks(self, vectors: np.ndarray, use: Callable[[slice, np.ndarray], Result]) -> list[Result]:
        return self._look_up(vectors, self.statistics.mean - self.lowest, use)

    def transformed_norms(self, lower: np.ndarray) -> np.ndarray:
        out = np.empty((self.shape[1], 1))
        self._look_up(lower, self.statistics.mean - self.lowest, out.__setitem__, norms=True)
        return out[:, 0]

    def weighted_squares(self, weights: np.ndarray) -> np.ndarray:
        out, means = np.empty((self.shape[1], 1)), self.statistics.mean - self.lowest
        self._look_up(weights[:, None], means**2, out.__setitem__, squared=True)
        return np.where(self.statistics.sum_of_squares > 0, out[:, 0] - 2 * means * self.transposed_dot(weights), 0)

    def gram(self, scales: np.ndarray | None = None) -> np.ndarray:
        missing_share = 1 - self.statistics.n_called.mean() / self.shape[0]
        if scales is not None or missing_share > _BLAS_FROM_MISSING_SHARE:
            return super().gram(scales)
        half = self.pair_products()
        if missing_share > 0:
            self._add_imputed_products(half)
        # Imputed markers are centred by their means over the samples, so centring commutes with the product.
        means = half.mean(axis=0) + half.mean(axis=1)
        means -= means.mean() / 2

        def symmetrise(rows: slice) -> None:
            for columns in blocks(rows.stop, 128):
                tile = half[rows, columns] + half[columns, rows].T - (means[rows, None] + means[columns])
                half[rows, columns], half[columns, rows] = tile, tile.T

        run_parallel(symmetrise, blocks(len(half), 128)[::-1])
        return half

    def marker_planes(self, columns: np.ndarray) -> np.ndarray:
        """For each marker, three rows of a bit per sample: homozygous, with no copy, and called."""
        planes = kernels.aligned_zeros((len(columns), 3, 8 * -(-self.shape[0] // 512)), np.uint64)
        kernels.fill_marker_planes(self.packed, self.columns[columns], self.shape[0], planes)
        return planes

    def marker_gram(self, columns: np.ndarray) -> np.ndarray:
        n_samples, size, statistics = self.shape[0], len(columns), self.statistics[columns]
        if not size:
            return np.zeros((0, 0))
        planes = self.marker_planes(np.pad(columns, (0, -size % 8), "edge"))
        planes = planes.reshape(-1, 8, *planes.shape[1:]).transpose(0, 3, 2, 1)  # markers in the place of samples
        n_words, cuts, half = planes.shape[1], blocks(size, 256)[::-1], np.zeros((size, size))
        codes = kernels.aligned_zeros((len(planes), n_words, 2, 8), np.uint64)
        codes[:] = planes[:, :, :2]
        run_parallel(lambda cut: kernels.add_pair_products(codes, n_words, cut.start, cut.stop, half), cuts)
        means = statistics.mean - self.lowest - 1
        if (statistics.n_called == n_samples).all():
            return half + half.T - n_samples * np.outer(means, means)
        called, counts = kernels.aligned_zeros(codes.shape, np.uint64), np.zeros((2, size, size), np.int32)
        called[:, :, 0], both = planes[:, :, 2], np.zeros((size, size))
        run_parallel(lambda cut: kernels.add_pair_products(called, n_words, cut.start, cut.stop, both), cuts)
        run_parallel(lambda cut: kernels.add_crossed_counts(codes, called, n_words, cut.start, cut.stop, counts), cuts)
        half += both * np.outer(means, means) - (counts[0] - 2.0 * counts[1]) * means
        return half + half.T

    def cross_gram(self, new: MarkerMatrix, scales: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        n_old, n_new = self.shape[0], new.shape[0]
        if scales is not None or not isinstance(new, PackedMatrix) or new.lowest != self.lowest or n_new > 8 * n_old:
            return super().cross_gram(new, scales)
        # Where both are complete, one kinship of all the samples holds the products, whatever it is centred on.
        complete = (self.statistics.n_called == n_old) & (new.statistics.n_called == n_new)
        if complete.mean() < 0.2:
            return super().cross_gram(new)
        first_new, columns = 4 * self.packed.shape[1], np.flatnonzero(complete)
        both = allocate_packed(len(columns), self.packed.shape[1] + new.packed.shape[1])
        for at in self.column_blocks(len(columns)):
            both[at] = np.hstack([part.packed[part.columns[columns[at]]] for part in (self, new)])
        half = PackedMatrix(both, first_new + n_new).pair_products()
        means = half[:n_old, :n_old].mean(axis=0) + half[:n_old, :n_old].mean(axis=1)
        new_means = half[first_new:, :n_old].mean(axis=1) - means.mean() / 2
        between = half[first_new:, :n_old] - new_means[:, None] - (means - means.mean() / 2)
        own = 2 * (half.diagonal()[first_new:] - new_means)
        rest = np.flatnonzero(~complete)
        others = MarkerMatrix.cross_gram(self.take(columns=rest), new.take(columns=rest))
        return between + others[0], own + others[1]

    def pair_products(self, also: Callable[[np.ndarray, int], None] | None = None) -> np.ndarray:
        """A triangle that, with its transpose, sums the products of (copies - 1) over the called markers.

        `also(planes, n_words)` can count more from the samples' bit planes of each block of markers.
        """
        n_samples = self.shape[0]
        out = np.zeros((n_samples, n_samples))
        planes = kernels.aligned_zeros((-(-n_samples // 32) * 4, _PLANE_MARKERS // 64 + 1, 2, 8), np.uint64)

        def fill(columns: np.ndarray, part: slice) -> None:
            kernels.fill_planes(self.packed, columns[part], n_samples, part.start // 64, planes)

        def count(n_words: int, rows: slice) -> None:
            kernels.add_pair_products(planes, n_words, rows.start, rows.stop, out)

        for cut in blocks(self.shape[1], _PLANE_MARKERS):
            columns = self.columns[cut]
            run_parallel(partial(fill, columns), blocks(len(columns), 2048))
            n_words = -(-len(columns) // 64)
            run_parallel(partial(count, n_words), blocks(n_samples, 96)[::-1])
            if also is not None:
                also(planes, n_words)
        return out

    def _add_imputed_products(self, half: np.ndarray) -> None:
        n_samples, statistics = self.shape[0], self.statistics

        def add(markers: list[tuple], strip: slice) -> None:
            products = kernels.aligned_zeros((n_samples, 32), np.float64)
            for block in markers:
                kernels.add_imputed_products(self.packed, *block, strip.start, products)
            half[strip] += products[:, : strip.stop - strip.start].T

        def describe(cut: slice) -> tuple:
            by_sample = kernels.group_by_sample(*self._missing_calls(statistics.n_called, cut), n_samples)
            return self.columns[cut], statistics.mean[cut] - self.lowest, *by_sample

        cuts = blocks(self.shape[1], _PLANE_MARKERS)
        for batch in blocks(len(cuts), 8):
            run_parallel(partial(add, run_parallel(describe, cuts[batch])), blocks(n_samples, 32))

    def homozygosity(self) -> "PackedMatrix":
        recoded = allocate_packed(self.shape[1], self.packed.shape[1])
        for columns in self.column_blocks():
            recoded[columns] = _BYTE_HOMOZYGOSITY[self.packed[self.columns[columns]]]
        return PackedMatrix(recoded, self.shape[0])
