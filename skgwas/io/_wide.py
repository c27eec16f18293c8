"""The layout of a table of genotypes, and its lines in batches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skgwas.io._chromosomes import CHROMOSOME_NAMES
from skgwas.io._collector import line_batches
from skgwas.io._ids import has_row_numbers
from skgwas.io._rows import Row, split_lines
from skgwas.io._table import MISSING, Table, find_column, name_key

_FIELDS = {
    "marker": ("rs", "rsid", "snp", "snps", "snpid", "marker", "markers", "markerid", "snpname", "markername", "locus"),
    "chromosome": CHROMOSOME_NAMES,
    "position": ("pos", "position", "bp", "posbp", "positionbp", "physicalposition"),
    "effect_allele": ("genotypeforcode1", "counted", "effectallele", "alt"),
    "other_allele": ("ref", "otherallele"),
    "alleles": ("alleles", "allele"),
}
_UNUSED = {"strand", "assembly", "center", "protlsid", "assaylsid", "panel", "panellsid", "qccode", "cm"}
_KNOWN = _UNUSED.union(*_FIELDS.values())


def marker_fields(names: list[str]) -> dict[str, int]:
    """Where the columns that describe a marker stand among `names`."""
    fields = {field: at for field, aliases in _FIELDS.items() if (at := find_column(names, aliases)) is not None}
    if (alt := find_column(names, ("alt",))) not in (None, fields.get("effect_allele")):
        fields["other_allele"] = alt or 0  # PLINK's .traw has COUNTED and ALT
    return fields


@dataclass(frozen=True)
class Layout:
    """The first `n_leading` cells of a line describe it. `fields` is empty if each line is a sample."""

    table: Table
    n_leading: int
    fields: dict[str, int]

    @classmethod
    def of(cls, table: Table) -> "Layout":
        names, rows = table.header.cells, [row.cells for row in table.sample if len(row.cells) > 1]
        first = int(has_row_numbers(names, [row[0] for row in rows], [row[1] for row in rows]))
        keys = [name_key(name) for name in names[:16]]
        if keys[:2] == ["fid", "iid"]:
            return cls(table, 6 if keys[2:6] == ["pat", "mat", "sex", "phenotype"] else 2, {})
        size = first + 1
        while size < len(keys) and keys[size] in _KNOWN:
            size += 1
        if keys[first + 1 : first + 2] == ["alleles"] and "qccode" in keys:
            size = keys.index("qccode") + 1  # HapMap, whatever its other columns are called
        fields = marker_fields(names[:size])
        if names[0].startswith("<") or not fields:
            return cls(table, first + 1, {})
        return cls(table, size, {"marker": first} | fields)

    @property
    def labels(self) -> list[str]:
        """The names above the calls."""
        labels = self.table.header.cells[self.n_leading :]
        if "" in labels:
            place = f"{self.table.path}, line {self.table.header.line}"
            raise ValueError(f"{place}: column {self.n_leading + labels.index('') + 1} has no name.")
        return labels

    def tidy(self, number: int, line: str) -> Row | None:
        """A line that is not plain, cut with care. None if it holds no data."""
        row = next(split_lines(self.table.path, [line], self.table.separator, number), None)
        return row and self.table.fit(row, pad=False)

    def batches(self) -> Iterator[tuple[list[tuple[int, str]], list[list[str]], list[str]]]:
        """Numbered lines, each one's leading cells, and the rest of its text if those are plain."""
        size, separator = self.n_leading, self.table.separator
        for batch in line_batches(self.table.lines, self.table.first_line):
            leading, rests = [], []
            for _, line in batch:
                *cells, rest = line.split(separator, size)
                cells = list(map(str.strip, cells))
                if quoted := '"' in line:
                    cells = [
                        cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in cells
                    ]
                plain = len(cells) == size and all(cells) and cells[0][:2] != "# "
                plain = plain and not (quoted and '"' in "".join(cells))
                leading.append(cells)
                rests.append(rest if plain else "")
            yield batch, leading, rests

    def describe(
        self, line: int, cells: list[str], number: int, effect: str | None = None, other: str | None = None
    ) -> tuple:
        """The collector's row for the marker in column `number`."""
        given = {field: cells[at] for field, at in self.fields.items() if cells[at] not in MISSING}
        position = given.get("position", "0" if "position" in self.fields else str(number))
        alleles = effect or given.get("effect_allele"), other or given.get("other_allele")
        return line, cells[self.fields["marker"]], given.get("chromosome", "0"), position, *alleles, np.nan
