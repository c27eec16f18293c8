"""Genes and other intervals, from GFF3, GTF, BED or a table."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from skgwas.io._chromosomes import CHROMOSOME_NAMES
from skgwas.io._rows import is_spreadsheet
from skgwas.io._table import MISSING, find_column, read_table, whole_numbers
from skgwas.io._text import FilePath, read_lines

_NAMES = {
    "gene": ("geneid", "genestableid", "ensemblgeneid", "gene", "id", "locus", "locusid", "region", "interval", "set"),
    "chromosome": (*CHROMOSOME_NAMES, "chromosomename", "scaffold"),
    "start": ("start", "genestart", "genestartbp", "startposition", "startbp", "chromstart", "begin", "from"),
    "end": ("end", "geneend", "geneendbp", "endposition", "endbp", "chromend", "stop", "to"),
    "strand": ("strand",),
    "name": ("symbol", "genesymbol", "genename", "externalgenename", "name"),
}
_ATTRIBUTE = re.compile(r'([^\s=;]+)(?:=([^;]*)| +"([^"]*)"| +([^;]*))')
_NOT_GENES = {"chromosome", "region", "contig", "scaffold", "supercontig", "biological_region"}


def _records(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_lines(path), 1):
        if line.startswith("##FASTA"):
            return
        if line.strip() and not line.startswith(("#", "track ", "browser ")):
            yield number, line.strip().split("\t") if "\t" in line else line.split(maxsplit=8)


def _from_features(path: Path) -> pd.DataFrame:
    """The gene features of a GFF3 or GTF file or, if it has none, the span of each gene's parts."""
    genes: dict[int, tuple] = {}
    parts: dict[int, tuple] = {}
    for line, cells in _records(path):
        if len(cells) < 9:
            raise ValueError(f"{path}, line {line}: a GFF3 or GTF line has 9 columns, but this one has {len(cells)}.")
        is_gene = cells[2].lower().endswith("gene")
        if not is_gene and (genes or cells[2] in _NOT_GENES):
            continue
        tags = {key: unquote("".join(values).strip()) for key, *values in _ATTRIBUTE.findall(cells[8])}
        keys = ("gene_id", "ID", "Name") if is_gene else ("gene_id", "Parent", "ID", "Name")
        gene = next((tags[key] for key in keys if tags.get(key)), f"{cells[0]}:{cells[3]}-{cells[4]}")
        gene = gene.removeprefix("gene:")
        name = next((tags[key] for key in ("gene_name", "symbol", "Name", "gene") if tags.get(key, gene) != gene), "")
        row = (gene, cells[0], cells[3], cells[4], cells[6], name)
        if is_gene:
            genes[line] = row
        elif "gene_id" in tags or "Parent" not in tags:
            parts[line] = row
    table = _typed(pd.DataFrame(list((genes or parts).values()), list(genes or parts), list(_NAMES)), path)
    if genes:
        return table
    spans = {"start": "min", "end": "max", "strand": "first", "name": "first"}
    return table.groupby(["gene", "chromosome"], sort=False, as_index=False).agg(spans)


def _from_bed(path: Path) -> pd.DataFrame:
    rows = {line: [*cells, *[""] * 5][:6] for line, cells in _records(path)}
    table = pd.DataFrame(list(rows.values()), list(rows), ["chromosome", "start", "end", "gene", "score", "strand"])
    return _typed(table.assign(name=""), path, first_base=0)


def _from_table(path: Path) -> pd.DataFrame:
    table = read_table(path)
    found = {name: find_column(list(table), aliases) for name, aliases in _NAMES.items()}
    if absent := [name for name in ("chromosome", "start", "end") if found[name] is None]:
        raise ValueError(
            f"{path} is not GFF3, GTF or BED, and as a table it has no column named {' or '.join(absent)}. "
            f"Its columns are: {', '.join(table.columns[:10])}."
        )
    if found["gene"] is None:
        found["gene"] = found["name"] if 0 in found.values() else 0
    columns = {name: "" if at is None else table.iloc[:, at] for name, at in found.items()}
    from_zero = find_column(list(table), ("chromstart",)) == found["start"]  # BED's own name for the column
    return _typed(pd.DataFrame(columns), path, first_base=0 if from_zero else 1)


def _typed(table: pd.DataFrame, path: Path, first_base: int = 1) -> pd.DataFrame:
    if table.empty:
        raise ValueError(f"{path} holds no genes.")
    start, end = (whole_numbers(table[name], path, name) for name in ("start", "end"))
    start, end = np.minimum(start, end) + 1 - first_base, np.maximum(start, end)
    text = table[["gene", "chromosome", "strand", "name"]].astype("str")
    spans = text["chromosome"] + ":" + start.astype(str) + "-" + end.astype(str)
    return text.assign(
        gene=text["gene"].mask(text["gene"].isin(["", "."]), spans),
        start=start,
        end=end,
        strand=text["strand"].map({"+": "+", "-": "-", "1": "+", "+1": "+", "-1": "-"}).fillna(".").astype("str"),
        name=text["name"].mask(text["name"].isin(MISSING)),
    )


def read_genes(path: FilePath) -> pd.DataFrame:
    """Read genes or other intervals from GFF3, GTF, BED or a table, gzipped or not.

    Parameters
    ----------
    path : str or Path
        The format is told from the content. A table needs columns for the chromosome, start and end.

    Returns
    -------
    DataFrame
        The columns are gene, chromosome (text), start and end (1-based, inclusive), strand ("+", "-"
        or ".") and name (the symbol, or missing). An interval with no name is called chromosome:start-end.
    """
    path = Path(path).expanduser()
    first = [] if is_spreadsheet(path) else next((cells for _, cells in islice(_records(path), 1)), [])
    digits = [cell.isdigit() for cell in first]
    if len(first) >= 9 and digits[2:5] == [False, True, True]:
        table = _from_features(path)
    elif digits[1:3] == [True, True] and (".bed" in path.suffixes or not next(read_lines(path)).startswith("#")):
        table = _from_bed(path)
    else:
        table = _from_table(path)
    return table[list(_NAMES)].reset_index(drop=True)
