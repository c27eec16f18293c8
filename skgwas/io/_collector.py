"""What the streaming genotype readers share."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import numpy as np
import pandas as pd

from skgwas._kernels import kernels
from skgwas._text_type import TEXT
from skgwas.genotypes import (
    MARKER_COLUMNS,
    Genotypes,
    MarkerMatrix,
    MatrixBuilder,
    is_streamed,
    make_source,
    require_unique,
)
from skgwas.io._positions import with_positions
from skgwas.io._stream_limits import MOST_SAMPLES, limited, require_at_most, require_room

Item = TypeVar("Item")
Progress = Callable[[int], None]

_BATCH_CHARACTERS = 2**21
_PENDING_MARKERS = 2**15


def require(module: str, cure: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(f"Reading {path} needs the package {module}. {cure}") from None


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def line_batches(path: Path, lines: Iterator[str], first_line: int) -> Iterator[list[tuple[int, str]]]:
    """Numbered lines that are not blank, a few megabytes at a time."""
    batch, size = [], 0
    for number, line in enumerate(limited(path, lines), first_line):
        if line and not line.isspace():
            batch.append((number, line))
            size += len(line) + 200
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def as_buffer(lines: list[str]) -> tuple[bytes, np.ndarray]:
    """Lines as the text kernels take them, and where each starts."""
    encoded = [(line if line[-1:] == "\n" else line + "\n").encode() for line in lines]
    return b"".join(encoded), np.cumsum([0, *map(len, encoded)], dtype=np.intp)


def bed_codes(copies: np.ndarray) -> np.ndarray:
    """The two bits that a .bed file has for 0, 1 or 2 copies, or for NaN."""
    return np.select([copies == 0, copies == 1, copies == 2], [3, 2, 0], 1).astype(np.uint8)


def add_codes(builder: MatrixBuilder, codes: np.ndarray, rows: list[int], tables: np.ndarray) -> None:
    """Add a marker for each of `rows` of `codes`. Its row of `tables` has the `bed_codes` of each code."""
    packed = np.empty((len(rows), -(-codes.shape[1] // 4)), np.uint8)
    kernels.pack_codes(codes, np.array(rows, np.intp), tables, packed)
    builder.add_packed(packed)


def checked_samples(path: Path, samples: Iterable[str]) -> pd.Index:
    ids = pd.Index(samples, dtype=TEXT, name="sample")
    if ids.empty:
        raise ValueError(f"{path} holds no genotypes: it has no samples.")
    require_at_most(len(ids), MOST_SAMPLES, path, "samples")
    require_unique(ids := ids.str.normalize("NFC"), str(path))
    return ids


class Collector:
    """Gathers the calls and the descriptions of markers as a file is read."""

    def __init__(self, path: Path, samples: Iterable[str], progress: Progress | None) -> None:
        self.path, self.samples = path, checked_samples(path, samples)
        self.builder = MatrixBuilder(len(self.samples))
        self._progress = progress
        self._pending: list[tuple] = []
        self._tables: list[pd.DataFrame] = []

    def describe(self, markers: Iterable[tuple]) -> None:
        """Add rows of: place in the file, the five standard columns (as text) and imputation quality."""
        self._pending += markers
        require_room(self.path, self.builder.n_bytes, self.builder.n_markers)
        if len(self._pending) >= _PENDING_MARKERS:
            self._flush()
        if self._progress is not None:
            self._progress(self.builder.n_markers)

    def _flush(self) -> None:
        if not self._pending:
            return
        places, *columns, quality = zip(*self._pending, strict=True)
        table = pd.DataFrame(dict(zip(MARKER_COLUMNS, columns, strict=True)), np.array(places), dtype=TEXT)
        self._tables.append(table.assign(imputation_quality=np.array(quality, np.float64)))
        self._pending = []

    def finish(
        self,
        dosage_range: tuple[int, int] = (0, 2),
        pedigree: pd.DataFrame | None = None,
        unit: str | None = "bp",
        matrix: MarkerMatrix | None = None,
    ) -> Genotypes:
        """`matrix` is for a reader that has not added its calls to the builder."""
        self._flush()
        if not self._tables:
            raise ValueError(f"{self.path} holds no genotypes: it has no markers.")
        markers = with_positions(pd.concat(self._tables), self.path, unit)
        if markers["imputation_quality"].isna().all():
            del markers["imputation_quality"]
        source = make_source(matrix or self.builder.finish(dosage_range), self.samples, markers, pedigree)
        source.pickles_as_path = is_streamed(source.matrix)
        return Genotypes(source)
