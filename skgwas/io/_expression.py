"""Tables of expression by gene and tissue."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from skgwas.genotypes import examples
from skgwas.io._table import MISSING, open_table
from skgwas.io._text import FilePath

logger = logging.getLogger(__name__)


def read_expression(path: FilePath) -> pd.DataFrame:
    """Read a table with genes in its first column and one column of numbers for each tissue.

    Returns
    -------
    DataFrame of floats, indexed by gene. Columns without numbers, such as descriptions, are left out.
    """
    path = Path(path).expanduser()
    table = open_table(path)
    cells = table.frame()
    genes, cells = pd.Index(cells.iloc[:, 0], dtype="str", name="gene"), cells.iloc[:, 1:]
    if cells.columns.has_duplicates:
        raise ValueError(
            f"{path}: more than one column is named {examples(cells.columns[cells.columns.duplicated()])}."
        )
    values = cells.mask(cells.isin(MISSING))
    text = {}
    for name, column in values.items():
        numbers = pd.to_numeric(column, errors="coerce")
        bad = column[column.notna() & ~np.isfinite(numbers)]
        if 2 * len(bad) >= column.count():
            text[name] = bad
        elif len(bad):
            raise ValueError(f"{path}, line {bad.index[0]}: {bad.iloc[0]!r} in {name!r} is not a number.")
    if len(text) == values.shape[1]:
        raise ValueError(f"{path} needs a column of genes and then a column of numbers for each tissue.")
    if text:
        logger.info("%s: columns without numbers are left out: %s", path, examples(list(text), 8))
    return values.drop(columns=list(text)).astype(np.float64).set_axis(genes)
