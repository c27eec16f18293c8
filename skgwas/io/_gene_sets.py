"""Which genes have which terms, from GAF, GMT or a table."""

import logging
import re
from pathlib import Path

import pandas as pd

from skgwas.io._rows import is_spreadsheet
from skgwas.io._table import MISSING, find_column, read_table
from skgwas.io._text import FilePath, read_lines

logger = logging.getLogger(__name__)

_NAMES = {
    "gene": ("geneid", "genestableid", "ensemblgeneid", "gene", "genes", "locus", "symbol", "genesymbol", "genename"),
    "term": ("goid", "gotermaccession", "termid", "term", "go", "goterm", "geneset", "set", "pathway", "category"),
    "name": ("gotermname", "termname", "name", "description"),
}
_ACCESSION = r"[A-Za-z]+:\d+"
_GAF_COLUMNS = 15


def _from_gaf(path: Path) -> pd.DataFrame:
    rows, negated = [], 0
    for number, line in enumerate(read_lines(path), 1):
        if line.strip() and not line.startswith("!"):
            cells = line.split("\t")
            if len(cells) < _GAF_COLUMNS:
                raise ValueError(f"{path}, line {number}: GAF has at least 15 columns, but here are {len(cells)}.")
            if "NOT" in cells[3].split("|"):
                negated += 1
            else:
                rows.append((cells[1], cells[4], f"{cells[2]}|{cells[10]}"))
    if negated:
        logger.info("%s: %d annotations qualified by NOT are left out", path, negated)
    return pd.DataFrame(rows, columns=["gene", "term", "aliases"], dtype="str")


def _from_gmt(path: Path) -> pd.DataFrame:
    sets = ([cell.strip() for cell in line.split("\t")] for line in read_lines(path))
    rows = [(gene, cells[0]) for cells in sets for gene in cells[2:]]
    return pd.DataFrame(rows, columns=["gene", "term"], dtype="str")


def _from_table(path: Path) -> pd.DataFrame:
    cells = read_table(path, header=False)
    if cells.shape[1] < 2:
        raise ValueError(f"{path} is not GAF or GMT, and as a table it needs a column of genes and one of terms.")
    found = {name: find_column(list(cells.iloc[0]), aliases) for name, aliases in _NAMES.items()}
    if any(at is not None for at in found.values()):
        cells = cells.iloc[1:]
    accessions = (at for at in cells if cells[at].head(1000).str.match(_ACCESSION).mean() > 0.5 and at != found["gene"])
    term = found["term"] if found["term"] is not None else next(accessions, 0 if found["gene"] == 1 else 1)
    gene = found["gene"] if found["gene"] is not None else int(term == 0)
    table = pd.DataFrame({"gene": cells[gene], "term": cells[term]})
    if found["name"] not in (None, gene, term):
        table["name"] = cells[found["name"]]
    several = table["term"].str.fullmatch(f"({_ACCESSION}[,;| ]+)+({_ACCESSION})?")
    if several.any():
        lists = table[several].assign(term=table["term"][several].str.findall(_ACCESSION)).explode("term")
        table = pd.concat([table[~several], lists.astype({"term": "str"})])
    return table


def read_gene_sets(path: FilePath) -> pd.DataFrame:
    """Read gene sets from a GAF file, a .gmt file or a table of genes and terms, gzipped or not.

    A table needs no header, and a cell may list several accessions, such as "GO:0009908,GO:0010228".

    Returns
    -------
    DataFrame
        One row per `gene` and `term`. GAF adds `aliases`, the gene's other names joined by "|", and a
        table may add the term's `name`.
    """
    path = Path(path).expanduser()
    first = "" if is_spreadsheet(path) else next(read_lines(path), "")
    if ".gmt" in map(str.lower, path.suffixes):
        table = _from_gmt(path)
    elif first.startswith("!") or re.match(rf"([^\t]*\t){{4}}{_ACCESSION}(\t[^\t]*){{10}}", first):
        table = _from_gaf(path)
    else:
        table = _from_table(path)
    table = table[~table["gene"].isin(MISSING) & ~table["term"].isin(MISSING | {"-"})]
    if table.empty:
        raise ValueError(f"{path} gives no gene a term.")
    return table.drop_duplicates(["gene", "term"], ignore_index=True)
