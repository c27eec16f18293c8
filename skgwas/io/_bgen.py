"""BGEN files, of version 1.1 to 1.3."""

import struct
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from skgwas.genotypes import Genotypes
from skgwas.io._collector import Collector, Progress
from skgwas.io._ids import plink_ids
from skgwas.io._indexed import IndexedFile
from skgwas.io._stream_limits import MOST_ALLELES, MOST_LINES, MOST_SAMPLES, limited, require_at_most, require_room
from skgwas.io._text import first_bytes, read_lines

_LONGEST_ALLELE = 2**24


def _sample_file_ids(path: Path, n_samples: int, own: list[str]) -> pd.Index:
    """The IDs in a .sample file, which may rename the BGEN file's `own` samples but not reorder them."""
    names, _, *rows = [line.split() for line in limited(path, read_lines(path)) if line.strip()] + [[], []]
    rows = [row for row in rows if row]
    if len(rows) != n_samples or any(len(row) != len(names) for row in rows):
        raise ValueError(f"{path} must have two header lines, and a full line for each of {n_samples:,} samples.")
    second = 1 if names[1:2] == ["ID_2"] else 0
    known = set(own)
    for row, name in zip(rows, own, strict=False):
        spellings = (row[second], f"{row[0]}_{row[second]}")
        if name not in (*spellings, row[0]) and not known.isdisjoint(spellings):
            raise ValueError(
                f"{path} has {row[second]!r} where the BGEN file has {name!r}, and that has {row[second]!r} elsewhere. "
                "Put the .sample file in the BGEN file's order, or move it away to use the BGEN file's own IDs."
            )
    return plink_ids(pd.Series([row[0] for row in rows]), pd.Series([row[second] for row in rows]))


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except struct.error:
        raise ValueError(f"{path} is truncated or damaged.") from None
    except (ValueError, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as BGEN: {error}") from None


def _number(file: BinaryIO, size: int) -> int:
    return struct.unpack("<H" if size == 2 else "<I", file.read(size))[0]


def _text(file: BinaryIO, size: int = 2) -> str:
    if (length := _number(file, size)) > _LONGEST_ALLELE:
        raise struct.error
    return file.read(length).decode()


def _integers(data: np.ndarray, n_bits: int, count: int) -> np.ndarray:
    if not 1 <= n_bits <= 32 or 8 * len(data) < n_bits * count:
        raise struct.error
    if n_bits in (8, 16, 32):
        return np.frombuffer(data, f"<u{n_bits // 8}", count)
    return np.unpackbits(data, count=n_bits * count, bitorder="little").reshape(count, n_bits) @ 2.0 ** np.arange(
        n_bits
    )


def _write_dosages(data: np.ndarray, allele: int, out: np.ndarray) -> None:
    """From a variant's probabilities in the second layout. Haploid calls count as homozygous."""
    n_samples, n_alleles, lowest, highest = struct.unpack_from("<IHBB", data.data)
    phased, n_bits = struct.unpack_from("BB", data.data, 8 + len(out))
    flags = data[8 : 8 + len(out)]
    if highest > 2:
        raise ValueError("it has polyploid calls, which are supported in VCF files only")
    if n_samples != len(out) or not allele < n_alleles <= MOST_ALLELES or (ploidy := flags & 63).max() > 2:
        raise struct.error
    # The last probability of a haplotype or a genotype is not stored: it is what the others leave.
    single, pairs = np.arange(n_alleles) == allele, (np.array(np.tril_indices(n_alleles)) == allele).sum(axis=0)
    haploid = 1.0 * single[:-1] - single[-1]
    slopes = [haploid[:0], 2 * haploid, np.tile(haploid, 2) if phased else pairs[:-1] - pairs[-1]]
    counts, scale = np.array([len(each) for each in slopes]), 2.0**n_bits - 1
    if lowest == highest > 0:
        stored = _integers(data[10 + n_samples :], n_bits, n_samples * counts[highest]).reshape(n_samples, -1)
        np.matmul(stored.astype(np.float32), (slopes[highest] / scale).astype(np.float32), out=out)
    else:
        stops = np.cumsum(counts[ploidy])
        stored = _integers(data[10 + n_samples :], n_bits, stops[-1])
        for copies, own in enumerate(slopes):
            samples = ploidy == copies
            out[samples] = stored[stops[samples, None] + np.arange(-len(own), 0)] @ own / scale if copies else np.nan
    out += 2 * single[-1]
    if flags.max() > 127:
        out[flags > 127] = np.nan


class _BgenFile(IndexedFile):
    """`places` has where each variant's probabilities start and stop."""

    def __init__(self, path: Path, n_samples: int, widths: np.ndarray, places: np.ndarray, flags: int) -> None:
        super().__init__(path, n_samples, widths)
        self._places, self._compression, self._is_old = places, flags & 3, (flags >> 2) & 15 == 1

    def _unpacked(self, file: BinaryIO, site: int) -> np.ndarray:
        start, stop = self._places[site].tolist()
        file.seek(start)
        size = _number(file, 4) if self._compression and not self._is_old else 6 * self.n_samples
        data = file.read(max(stop - file.tell(), 0))
        if self._compression == 1:
            data = zlib.decompressobj().decompress(data, size + 1)
        elif self._compression:
            try:
                data = pa.decompress(data, size, "zstd", asbytes=True)
            except OSError as error:
                raise ValueError(error) from None
        if self._compression and len(data) != size:
            raise struct.error
        return np.frombuffer(data, np.uint8)

    def _decode(self, sites: list[int], alleles: list[int], out: np.ndarray) -> None:
        with _opened(self.path) as file:
            for site, allele, row in zip(sites, alleles, out, strict=True):
                data = self._unpacked(file, site)
                if self._is_old:
                    none, one, two = _integers(data, 16, 3 * len(row)).reshape(-1, 3).T / 2**15
                    row[:] = np.where(none + one + two > 0, one + 2 * two, np.nan)
                else:
                    _write_dosages(data, allele, row)
        out.clip(0, 2, out=out).round(4, out=out)


def read_bgen(path: Path, progress: Progress | None, room: float) -> Genotypes:
    """Count every allele but the first. Samples are named by PREFIX.sample if it exists, or else by the file."""
    offset, header_size, n_variants, n_samples = np.frombuffer(first_bytes(path, 16).ljust(16), "<u4").tolist()
    size = path.stat().st_size
    if not 20 <= header_size <= offset <= size or 16 * n_variants > size or n_samples > 1000 * size:
        raise ValueError(f"{path} is truncated, or is not a BGEN file.")
    require_at_most(n_samples, MOST_SAMPLES, path, "samples")
    require_at_most(n_variants, MOST_LINES, path, "variants")
    require_room(path, 0, n_variants)
    with _opened(path) as file:
        file.seek(header_size)
        flags = _number(file, 4)
        compression, layout, has_ids = flags & 3, (flags >> 2) & 15, flags >> 31
        if layout not in (1, 2) or compression > layout:
            raise ValueError(f"its layout {layout} with compression {compression} is not that of versions 1.1 to 1.3")
        file.seek(header_size + 12)
        own = [_text(file) for _ in range(n_samples * has_ids)]
    if not (sample_file := path.with_suffix(".sample")).is_file() and not has_ids:
        raise FileNotFoundError(f"{path} does not name its samples, and {sample_file} does not exist.")
    collector = Collector(path, _sample_file_ids(sample_file, n_samples, own) if sample_file.is_file() else own, None)
    widths, places, stop = array("H"), array("q"), offset + 4
    with _opened(path) as file:
        for number in range(1, n_variants + 1):
            file.seek(stop + 4 * (layout == 1))
            variant, name, chromosome, position = _text(file), _text(file), _text(file), str(_number(file, 4))
            first, *others = [_text(file, 4) for _ in range(2 if layout == 1 else _number(file, 2))]
            length = _number(file, 4) if compression or layout == 2 else 6 * n_samples
            if (stop := file.tell() + length) > size:
                raise ValueError(f"it is truncated, and has {number - 1:,} of its {n_variants:,} variants")
            name = name if name not in ("", ".") else variant or f"{chromosome}:{position}"
            collector.describe([(number, name, chromosome, position, allele, first, np.nan) for allele in others])
            widths.append(len(others))
            places.extend((stop - length, stop))
    indexed = _BgenFile(path, n_samples, np.asarray(widths), np.asarray(places).reshape(-1, 2), flags)
    return collector.finish(matrix=indexed.matrix(room, progress))
