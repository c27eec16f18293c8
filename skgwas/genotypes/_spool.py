"""Sparing a fit, which makes dozens of passes over a streamed file, from decoding it each time."""

import shutil
import tempfile
import threading
from collections.abc import Callable

import numpy as np

from skgwas.genotypes._budget import temporary_bytes
from skgwas.genotypes._builder import FINE_SCALE, MatrixBuilder, dosage_codes
from skgwas.genotypes._dosages import DosageMatrix
from skgwas.genotypes._matrix import MarkerMatrix

_PASSES_OF_A_SCAN = 5


class Spool:
    """Gives any markers of a file, whose diploid dosages `decode` returns as rows.

    After more passes than a scan makes, they are kept in a temporary file, if that takes under half of the free disk.
    """

    def __init__(self, decode: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int]) -> None:
        self._decode, self._shape, self._lock = decode, shape, threading.Lock()
        self._n_read, self._is_kept = 0, np.zeros(shape[1], bool)
        self._codes: np.ndarray | None = None

    def __reduce__(self) -> tuple:
        return type(self), (self._decode, self._shape)

    def __call__(self, columns: np.ndarray) -> MarkerMatrix:
        n_samples, n_markers = self._shape
        with self._lock:
            before, self._n_read = self._n_read, self._n_read + len(columns)
            is_due = before <= _PASSES_OF_A_SCAN * n_markers < self._n_read
            if is_due and 4 * n_samples * n_markers < shutil.disk_usage(tempfile.gettempdir()).free:
                self._codes = temporary_bytes(n_markers, 2 * n_samples).view(np.int16)
        if self._codes is None:
            (builder := MatrixBuilder(n_samples)).add(self._decode(columns))
            return builder.finish()
        if len(new := columns[~self._is_kept[columns]]):
            self._codes[new] = dosage_codes(self._decode(new), FINE_SCALE)
            self._is_kept[new] = True
        return DosageMatrix(self._codes, FINE_SCALE, (0, 2), columns)
