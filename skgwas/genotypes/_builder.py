"""Collecting a stream of markers in the smallest storage that holds them."""

import numpy as np

from skgwas._kernels import blocks, kernels
from skgwas.genotypes._dosages import NO_DOSAGE, DosageMatrix
from skgwas.genotypes._matrix import BLOCK_VALUES
from skgwas.genotypes._packed import PackedMatrix

LARGEST_DOSAGE = 32
FINE_SCALE, _COARSE_SCALE = 10_000, 1_000


def dosage_codes(values: np.ndarray, scale: int) -> np.ndarray:
    codes = np.rint(values * scale)
    codes[np.isnan(codes)] = NO_DOSAGE
    return codes.astype(np.int16)


class MatrixBuilder:
    """Holds two bits for each call until a value needs more, and two bytes from then on.

    Dosages keep four decimals, or three if any is above 3.2. None may be above `LARGEST_DOSAGE`.
    """

    def __init__(self, n_samples: int, lowest: int = 0) -> None:
        self.n_samples, self.n_markers, self._lowest = n_samples, 0, lowest
        self.block_markers = max(BLOCK_VALUES // n_samples, 1)
        self._scale: int | None = None
        self._buffer = bytearray()  # grows in place, so that the result is never held twice

    @property
    def n_bytes(self) -> int:
        return len(self._buffer)

    def add_packed(self, packed: np.ndarray) -> None:
        """Add hard calls in the layout of a .bed file."""
        if self._scale is not None or self._lowest:
            self.add(PackedMatrix(packed, self.n_samples).values(np.arange(len(packed))))
        else:
            self._append(packed)

    def add(self, values: np.ndarray) -> None:
        """Add markers-by-samples floats, with NaN for missing calls."""
        values = np.ascontiguousarray(values)
        if self._scale is None:
            packed = np.empty((len(values), -(-self.n_samples // 4)), np.uint8)
            if kernels.pack_markers(values, self._lowest, packed):
                return self._append(packed)
            centred = not self._lowest and kernels.pack_markers(values, -1, packed)
            if centred and not (self.n_markers and self._packed().counts[:, 2].any()):
                self._convert(-1, None)
                return self._append(packed)
        largest = np.fmax.reduce(np.abs(values), axis=None, initial=0)
        if not largest <= LARGEST_DOSAGE:
            raise ValueError(f"A dosage of {largest:g} cannot be a count of alleles.")
        scale = min(self._scale or FINE_SCALE, FINE_SCALE if largest <= 3.2 else _COARSE_SCALE)
        if scale != self._scale:
            self._convert(0, scale)
        return self._append(dosage_codes(values, scale))

    def _append(self, rows: np.ndarray) -> None:
        self._buffer += rows.tobytes()
        self.n_markers += len(rows)

    def _packed(self) -> PackedMatrix:
        packed = np.frombuffer(self._buffer, np.uint8).reshape(self.n_markers, -(-self.n_samples // 4))
        return PackedMatrix(packed, self.n_samples, lowest=self._lowest)

    def _stored(self, dosage_range: tuple[int, int] = (0, 2)) -> PackedMatrix | DosageMatrix:
        if self._scale is None:
            return self._packed()
        codes = np.frombuffer(self._buffer, np.int16).reshape(self.n_markers, self.n_samples)
        return DosageMatrix(codes, self._scale, dosage_range)

    def _convert(self, lowest: int, scale: int | None, factors: np.ndarray | None = None) -> None:
        old = self._stored()
        self._buffer, self.n_markers, self._lowest, self._scale = bytearray(), 0, lowest, scale
        for columns in old.column_blocks():
            self.add(old.values(columns) * (1 if factors is None else factors[columns, None]))

    def rescale(self, factors: np.ndarray) -> None:
        """Multiply each marker's values by its factor."""
        self._convert(0, None, factors)

    def transposed(self) -> "MatrixBuilder":
        """The same values with samples and markers exchanged, for files that have a sample on each line."""
        old, new = self._stored(), MatrixBuilder(self.n_markers, self._lowest)
        for cut in blocks(self.n_samples, 4 * -(-new.block_markers // 4)):
            part: PackedMatrix | DosageMatrix
            if isinstance(old, PackedMatrix):
                part = PackedMatrix(
                    old.packed[:, cut.start // 4 : -(-cut.stop // 4)], cut.stop - cut.start, None, old.lowest
                )
            else:
                part = DosageMatrix(old.codes[:, cut], old.scale, old.dosage_range)
            new.add(part.values(old.columns).T)
        return new

    def finish(self, dosage_range: tuple[int, int] = (0, 2)) -> PackedMatrix | DosageMatrix:
        """The matrix. `dosage_range` has the values that stand for no copy and for every copy."""
        if self._scale is None and dosage_range != (self._lowest, self._lowest + 2):
            self._convert(0, FINE_SCALE)
        return self._stored(dosage_range)
