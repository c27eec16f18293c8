"""Reading genotypes, whatever their format."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from skgwas.genotypes import Genotypes, examples, is_among
from skgwas.io._bed import BedSource
from skgwas.io._table import MISSING, is_value, missing_codes, open_table, read_table, whole_numbers
from skgwas.io._text import FilePath, open_bytes

_SET_SUFFIX = re.compile(r"\.(bed|bim|fam|pgen|psam|pvar(\.zst|\.gz)?)$")


def _read_table(path: Path, missing: list[str], progress: Callable[[int], None] | None) -> Genotypes:
    from skgwas.io._hapmap import read_letters
    from skgwas.io._numeric import read_numbers
    from skgwas.io._wide import Layout

    layout = Layout.of(open_table(path))
    if not layout.labels or not layout.table.sample:
        raise ValueError(
            f"{path} holds no genotypes. The formats are PLINK, VCF, BCF, BGEN, HapMap and numeric tables."
        )
    rows = [row.cells[layout.n_leading :][:200] for row in layout.table.sample]
    calls = [cell for row in rows for cell in row if cell not in MISSING and cell not in missing]
    if layout.fields and 2 * sum(map(is_value, calls)) < len(calls):
        return read_letters(layout, progress)
    return read_numbers(layout, missing, progress)


def _read(path: Path, missing: list[str], progress: Callable[[int], None] | None) -> Genotypes:
    prefix = Path(_SET_SUFFIX.sub("", str(path)))
    if prefix != path or (not path.is_file() and any(Path(f"{path}.{end}").exists() for end in ("bed", "bim", "pgen"))):
        only_pgen = Path(f"{prefix}.pgen").exists() and not Path(f"{prefix}.bed").exists() and path.suffix != ".bed"
        if not only_pgen and not str(path).removeprefix(str(prefix)).startswith(".p"):
            return Genotypes(BedSource(prefix))
        from skgwas.io._pgen import read_pgen

        return read_pgen(prefix, progress)
    with open_bytes(path) as stream:
        head = stream.read(40)
    if head[16:20] == b"bgen" or path.suffix == ".bgen":
        from skgwas.io._bgen import read_bgen

        return read_bgen(path, progress)
    is_binary = head.startswith(b"BCF\2")
    if (
        is_binary
        or b"##fileformat=VCF" in head
        or ".vcf" in path.suffixes[-2:-1] * (path.suffix == ".gz") + [path.suffix]
    ):
        from skgwas.io._vcf import read_vcf

        return read_vcf(path, not is_binary, progress)
    return _read_table(path, missing, progress)


def _with_map(X: Genotypes, path: Path) -> Genotypes:
    from skgwas.io._wide import marker_fields

    table = read_table(path)
    fields = {"marker": 0} | marker_fields(list(table))
    if not {"chromosome", "position"} <= fields.keys():
        raise ValueError(
            f"{path} needs columns named marker, chromosome and position, not {examples(table.columns, 6)}."
        )
    names, wanted = pd.Index(table.iloc[:, fields["marker"]]), pd.Index(X.markers["marker"])
    if not names.equals(wanted):
        if names.has_duplicates:
            raise ValueError(f"Marker names repeat in {path}: {examples(names[names.duplicated()])}.")
        if len(absent := wanted[~is_among(wanted, names)]):
            raise ValueError(
                f"{len(absent):,} markers are not in {path}: {examples(absent)}. It has {examples(names)}."
            )
        table = table.take(names.get_indexer(wanted))
    columns = {field: table.iloc[:, at].array for field, at in fields.items() if field in X.markers}
    columns["position"] = whole_numbers(table.iloc[:, fields["position"]], path, "position")
    return Genotypes(X, markers=X.markers.assign(**columns))


def read_genotypes(
    path: FilePath,
    marker_map: FilePath | None = None,
    missing: str | float | Iterable[str | float] = (),
    progress: Callable[[int], None] | None = None,
) -> Genotypes:
    """Read PLINK 1 or 2 files, VCF, BCF, BGEN, HapMap or a numeric table. Text may be gzipped.

    A .bed file is memory-mapped. The others are streamed into two bits for each call, or two bytes
    for each dosage. A site with several alternative alleles gets a column for each.

    Parameters
    ----------
    path : str or Path
        A PLINK file set is named by its prefix or by any of its three files.
    marker_map : str or Path, optional
        A table of marker names, chromosomes and positions, for numeric tables that have none.
    missing : str, number or list of them, optional
        Further codes for a missing call in a numeric table. "none" says that every value is a count.
    progress : callable, optional
        Called now and then with the number of markers, or of lines, read so far.

    Returns
    -------
    Genotypes
        They count A1 of a .bim file, ALT of VCF and .pgen, and the second allele of HapMap and BGEN.
    """
    X = _read(Path(path).expanduser(), missing_codes(missing), progress)
    return X if marker_map is None else _with_map(X, Path(marker_map).expanduser())
