"""Tables of traits and covariates."""

import csv
from os import PathLike
from pathlib import Path

import pandas as pd

_MISSING = ["", "NA", "NaN", "nan", "."]


def read_phenotypes(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a delimited table with a header, whose first column holds the sample IDs.

    IDs stay text. An empty cell, NA, NaN or a full stop is a missing value.
    """
    path = Path(path).expanduser()
    try:
        with path.open(encoding="utf-8-sig") as file:
            header = file.readline()
        separator = next((mark for mark in "\t;," if mark in header), r"\s+")
        cells = pd.read_csv(path, sep=separator, header=None, dtype=str, keep_default_na=False)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    cells = cells.apply(lambda column: column.str.strip())
    table = cells.iloc[1:, 1:].set_axis(cells.iloc[0, 1:].to_list(), axis=1)
    table = table.set_axis(pd.Index(cells.iloc[1:, 0], name="sample"))
    return table.mask(table.isin(_MISSING)).apply(_numbers_if_possible)


def _numbers_if_possible(column: pd.Series) -> pd.Series:
    try:
        return column.astype(float)
    except ValueError:
        return column
