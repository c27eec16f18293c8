"""Reading genotypes, whatever their format."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from skgwas.genotypes import Genotypes, examples, memory_budget, note_origin
from skgwas.io._bed import BedSource
from skgwas.io._patterns import expand_paths
from skgwas.io._positions import UNITS
from skgwas.io._table import is_value, missing_codes
from skgwas.io._text import FilePath, open_bytes

if TYPE_CHECKING:
    from skgwas.io._wide import Layout

# The suffixes of each set of files. A bare prefix names the first set whose first file exists.
_FILE_SETS = {
    "bed": r"bed|bim|fam",
    "pgen": r"pgen|psam|pvar(\.zst|\.gz)?",
    "ped": r"ped(\.gz)?|map",
    "tped": r"tped(\.gz)?|tfam",
    "012": r"012(\.indv|\.pos)?",
}
_SAMPLED_CALLS = 1000


@dataclass(frozen=True)
class _Options:
    missing: list[str]
    calls: list[str] | None
    markers_in: str | None
    unit: str | None
    has_map: bool
    progress: Callable[[int], None] | None
    room: float = field(default_factory=memory_budget)  # the bytes that a file's calls may take, if it can be streamed

    def read(self, layout: "Layout") -> Genotypes:
        """What the user says of a table comes first, then what its format says, and then what its calls show."""
        from skgwas.io._calls import CURE, NO_CALL, NO_NUMBER, declared, recognise
        from skgwas.io._letters import read_letters
        from skgwas.io._numeric import read_numbers

        layout = replace(layout, missing=(*layout.missing, *self.missing), unit=self.unit or layout.unit)
        alphabet = layout.alphabet if self.calls is None else declared(self.calls)
        if alphabet is None:
            absent, rows = NO_CALL.union(layout.missing), [row.cells[layout.n_leading :] for row in layout.table.sample]
            cells = [cell for row in rows for cell in row[:: len(row) // _SAMPLED_CALLS + 1] if cell not in absent]
            distinct = set(cells) - NO_NUMBER
            n_words = sum(not is_value(cell) for cell in distinct)
            n_numbers = len(distinct - {"0", "00"}) - n_words  # among letters, zeros are missing calls
            if n_words <= n_numbers and (distinct or "alleles" not in layout.fields):
                return read_numbers(layout, self.progress)
            if (alphabet := recognise(cells, bool({"alleles", "other_allele"} & layout.fields.keys()))) is None:
                found = examples(sorted(set(cells)), 8)
                raise ValueError(f"{layout.table.path} has calls whose meaning is not clear: {found}. {CURE}")
        shares = dict.fromkeys(layout.missing, np.nan)
        shares = shares | dict(alphabet.shares) if self.calls else dict(alphabet.shares) | shares
        return read_letters(layout, replace(alphabet, shares=shares), self.progress)


def _file_set(path: Path) -> tuple[str | None, Path]:
    """The kind of set that `path` names by its prefix or by one of its files, and the prefix."""
    for kind, suffixes in _FILE_SETS.items():
        if match := re.fullmatch(rf"(.*)\.({suffixes})", str(path), re.DOTALL):
            prefix = Path(match[1])
            only_pgen = Path(f"{prefix}.pgen").exists() and not Path(f"{prefix}.bed").exists()
            return "pgen" if only_pgen and path.suffix in (".bim", ".fam") else kind, prefix
    kinds = (kind for kind in [*_FILE_SETS, "bim"] if not path.is_file() and Path(f"{path}.{kind}").exists())
    return next(kinds, None), path


def _read_set(kind: str, prefix: Path, options: _Options) -> Genotypes:
    if kind in ("bed", "bim"):
        return Genotypes(BedSource(prefix))
    if kind == "pgen":
        from skgwas.io._pgen import read_pgen

        return read_pgen(prefix, options.progress, options.room)
    from skgwas.io._headerless import ped_layout, tped_layout, vcftools_layout

    if kind == "ped":
        return options.read(ped_layout(prefix, options.unit))
    return options.read(tped_layout(prefix) if kind == "tped" else vcftools_layout(prefix))


def _read(path: Path, options: _Options) -> Genotypes:
    kind, prefix = _file_set(path)
    if kind is not None:
        return _read_set(kind, prefix, options)
    with open_bytes(path) as stream:
        head = stream.read(64)
    if head[16:20] == b"bgen" or path.suffix == ".bgen":
        from skgwas.io._bgen import read_bgen

        return read_bgen(path, options.progress, options.room)
    is_binary = head.startswith(b"BCF\2")
    if (
        is_binary
        or re.search(rb"##fileformat=VCF|#CHROM.*\tINFO\tFORMAT", head)
        or re.search(r"\.vcf(\.gz)?$", path.name)
    ):
        from skgwas.io._vcf import read_vcf

        return read_vcf(path, not is_binary, options.missing, options.progress)
    if path.suffix in (".yaml", ".yml", ".json"):
        from skgwas.io._crosses import read_qtl2

        return read_qtl2(path, options.read, not options.has_map)
    from skgwas.io._layouts import find_layout

    return options.read(find_layout(path, options.markers_in))


def _read_all(paths: list[Path], options: _Options) -> Genotypes:
    """Each set of files is read once, whichever of its files are named."""
    sets: dict[tuple, Path] = {}
    for path in paths:
        kind, prefix = _file_set(path)
        if kind is None:
            os.stat(path)  # before any of the others is read
        sets.setdefault((kind, prefix.resolve()), path)
    if not sets:
        raise ValueError("The list of genotype files is empty.")
    if len(sets) == 1:
        return _read(paths[0], options)
    from skgwas.io._several import join_files

    options = replace(options, room=options.room / len(sets))
    return join_files({path: _read(path, options) for path in sets.values()})


def read_genotypes(
    path: FilePath | Iterable[FilePath],
    marker_map: FilePath | None = None,
    missing: str | float | Iterable[str | float] = (),
    progress: Callable[[int], None] | None = None,
    *,
    calls: str | Iterable[str | int] | None = None,
    markers_in: Literal["rows", "columns"] | None = None,
    position_unit: Literal["bp", "kb", "Mb", "cM"] | None = None,
) -> Genotypes:
    r"""Read PLINK's files, VCF, BCF, BGEN, HapMap, a cross, or a table of numbers or letters. Text may be gzipped.

    A .bed file is memory-mapped. The others are held at two bits for each call, or two bytes for each dosage, but
    large .pgen and BGEN files stay on disk, and are decoded in blocks at each use.
    A site with several alternative alleles gets a column for each.

    Parameters
    ----------
    path : str, Path or list of them
        A set of files is named by its prefix or by any of them, and R/qtl2's by its control file. A list, or a
        pattern such as "chr*.bed" or "chr{1..22}.bgen", names files with the same samples and other markers in each.
        They are joined in the order of their chromosomes.
    marker_map : str or Path, optional
        A table of marker names, chromosomes and positions, or PLINK's .map file.
    missing : str, number or list of them, optional
        Further codes for a missing call in a table. "none" says that every value is a count or, in a VCF file,
        that ./. is the reference.
    progress : callable, optional
        Called now and then with the number of markers, or of lines, read so far.
    calls : list of str, optional
        A table's calls from no copy to every copy, such as ["Col", "Het", "Ler"] or "1,2,3".
    markers_in : {"rows", "columns"}, optional
        Where a table has its markers. By default they are its rows if its first columns have names such as
        "marker" or "chrom".
    position_unit : {"bp", "kb", "Mb", "cM"}, optional
        The unit of the positions in a table or a map, if their heading does not name it.

    Returns
    -------
    Genotypes
        They count A1 of a .bim file, ALT of VCF and .pgen, and the second allele of HapMap and BGEN.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skgwas import read_genotypes
    >>> _ = Path("calls.csv").write_text("marker,chrom,pos,B73,Mo17,W22\nm1,1,100,AA,AG,GG\nm2,1,900,CC,CC,TT\n")
    >>> X = read_genotypes("calls.csv")
    >>> X.samples.tolist(), X.markers["position"].tolist()
    (['B73', 'Mo17', 'W22'], [100, 900])
    """
    if markers_in not in (None, "rows", "columns"):
        raise ValueError(f"markers_in must be 'rows' or 'columns', not {markers_in!r}.")
    if position_unit not in (None, *UNITS):
        raise ValueError(f"position_unit must be one of {examples(list(UNITS), 4)}, not {position_unit!r}.")
    spellings = calls.split(",") if isinstance(calls, str) else calls
    listed = None if spellings is None else [str(call).strip() for call in spellings]
    options = _Options(missing_codes(missing), listed, markers_in, position_unit, bool(marker_map), progress)
    X = _read_all(expand_paths(path), options)
    if marker_map is not None:
        from skgwas.io._maps import read_map, with_map

        X = with_map(X, read_map(Path(marker_map).expanduser(), position_unit), str(marker_map))
    return note_origin(X)
