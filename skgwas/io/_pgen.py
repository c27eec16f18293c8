"""PLINK 2 file sets: .pgen, .pvar and .psam."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skgwas._text_type import TEXT
from skgwas.genotypes import Genotypes
from skgwas.io._bed import companion, name_pedigree, read_fam
from skgwas.io._collector import Collector, Progress, require
from skgwas.io._ids import plink_ids
from skgwas.io._indexed import IndexedFile
from skgwas.io._stream_limits import limited
from skgwas.io._text import read_lines
from skgwas.io._vcf import describe_site

_BIM_HEADER = ["#CHROM", "ID", "CM", "POS", "ALT", "REF"]
_FIELDS = ["#CHROM", "POS", "ID", "REF", "ALT", "INFO"]
_SEXES = {"1": "1", "M": "1", "2": "2", "F": "2"}


def _cells(line: str) -> list[str]:
    return line.rstrip().split("\t") if "\t" in line else line.split()


def _sites(path: Path) -> Iterator[list[tuple]]:
    """The markers of each line of a .pvar file, which without a header has the columns of a .bim file."""
    columns: list[int] = []
    for number, line in enumerate(limited(path, read_lines(path)), 1):
        if line.isspace() or (line.startswith("#") and not line.startswith("#CHROM")):
            continue
        cells = _cells(line)
        if not columns:
            names = cells if line.startswith("#") else [n for n in _BIM_HEADER if n != "CM" or len(cells) > 5]
            if absent := [name for name in _FIELDS[:-1] if name not in names]:
                raise ValueError(f"{path}, line {number}: there is no {absent[0]}.")
            columns = [names.index(name) if name in names else 0 for name in _FIELDS]
        if line.startswith("#"):
            continue
        if len(cells) <= max(columns):
            raise ValueError(f"{path}, line {number}: there are only {len(cells)} columns.")
        yield describe_site(number, *(cells[at] for at in columns))


def _read_pedigree(path: Path) -> pd.DataFrame:
    """A .psam file's columns in the order of a .fam file, which is also what one without a header has."""
    lines = (line for line in limited(path, read_lines(path)) if line.strip() and not line.startswith("##"))
    if not (header := next(lines, "")).startswith("#"):
        return read_fam(path)
    names, rows = _cells(header[1:]), [_cells(line) for line in lines]
    if "IID" not in names or not rows or any(len(row) != len(names) for row in rows):
        raise ValueError(f"{path} must have a column IID, and a line with all {len(names)} columns for each sample.")
    columns: dict[str, Any] = dict(zip(names, zip(*rows, strict=True), strict=True))
    columns["SEX"] = tuple(_SEXES.get(sex.upper(), "0") for sex in columns.get("SEX", ("0",) * len(rows)))
    known = {name: columns.pop(name, "0") for name in ("FID", "IID", "PAT", "MAT", "SEX")}
    columns.pop("SID", None)
    return name_pedigree(pd.DataFrame(known | (columns or {"": "-9"}), dtype=TEXT))


class _PgenFile(IndexedFile):
    def __init__(self, path: Path, n_samples: int, widths: np.ndarray) -> None:
        super().__init__(path, n_samples, widths)
        self._offsets = (self.starts + np.arange(len(self.starts))).astype(np.uintp) if widths.max() > 1 else None
        self._idle: list[Any] = []  # a reader serves one thread at a time, and opening one loads the file's index

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def _reader(self) -> Any:
        with suppress(IndexError):
            return self._idle.pop()
        n_sites = len(self.starts) - 1
        return _pgenlib(self.path).PgenReader(
            bytes(self.path), self.n_samples, n_sites, allele_idx_offsets=self._offsets
        )

    def _decode(self, sites: list[int], alleles: list[int], out: np.ndarray) -> None:
        try:
            reader, calls = self._reader(), np.empty(self.n_samples, np.int8)
            for site, allele, row in zip(sites, alleles, out, strict=True):
                if self.starts[site + 1] - self.starts[site] == 1:
                    reader.read_dosages(site, row)
                else:
                    reader.read(site, calls, allele)
                    row[:] = calls
        except RuntimeError as error:
            raise ValueError(f"{self.path} is damaged, or does not belong with its .pvar and .psam: {error}") from None
        self._idle.append(reader)
        out[out < 0] = np.nan


def _pgenlib(path: Path) -> Any:
    return require("pgenlib", "Install skgwas with its extra: pip install '.[pgen]'", path)


def read_pgen(prefix: Path, progress: Progress | None, room: float) -> Genotypes:
    """Count each ALT allele, with dosages where the file has them."""
    _pgenlib(pgen := companion(prefix, ".pgen"))
    pvar = companion(prefix, ".pvar", ".pvar.zst", ".pvar.gz", ".bim")
    pedigree = _read_pedigree(companion(prefix, ".psam", ".fam"))
    samples = plink_ids(pedigree["family"], pedigree["individual"])
    collector, widths = Collector(pvar, samples, None), []
    for site in _sites(pvar):
        collector.describe(site)
        widths.append(len(site))
    if not widths:
        raise ValueError(f"{pvar} lists no markers.")
    matrix = _PgenFile(pgen, len(samples), np.array(widths)).matrix(room, progress)
    return collector.finish(pedigree=pedigree, matrix=matrix)
