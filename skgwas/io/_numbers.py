"""Columns of numbers as people and spreadsheets write them."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

_SPACING = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(?!\d))")
_STYLES = {
    mark: re.compile(rf"[-+]?(?=.*\d)(\d*|[1-9]\d{{0,2}}(\{other}\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def _tidy(cell: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", cell).replace("\u2212", "-"))


def _marks(cells: list[str]) -> set[str]:
    """The decimal marks that some cell leaves no doubt about."""
    fits = ([mark for mark, style in _STYLES.items() if style.fullmatch(_tidy(cell))] for cell in cells)
    return {marks[0] for marks in fits if len(marks) == 1}


def _floats(cells: np.ndarray) -> np.ndarray | None:
    try:
        return cells.astype(np.float64)
    except ValueError:
        return None


def _with_points(column: pd.Series, marks: set[str], path: Path) -> pd.Series:
    """The column with each number as Python writes it. `marks` are the decimal marks known to be in use."""
    percentages = column.dropna().str.endswith("%").all()

    def convert(line: int, cell: str) -> str:
        text = _tidy(cell.rstrip("% \xa0") if percentages else cell)
        fits = {mark for mark, style in _STYLES.items() if style.fullmatch(text)}
        if not fits or ("." not in text and "," not in text):
            return text if fits else cell
        if len(fits) == 2 and len(fits := marks or fits) == 2:
            if "," in text or marks:
                raise ValueError(
                    f"{path}, line {line}: {cell!r} in {column.name!r} may have a decimal mark or a thousands "
                    "separator. Save the numbers with decimal points and without thousands separators."
                )
            return text
        return text.replace(",", "") if "." in fits else text.replace(".", "").replace(",", ".")

    cells = [convert(line, cell) if isinstance(cell, str) else np.nan for line, cell in column.items()]
    return pd.Series(cells, column.index, dtype=object)


def typed_columns(cells: pd.DataFrame, separator: str, path: Path) -> pd.DataFrame:
    """Floats for each column of numbers, and text for the others. `cells` has NaN where values are missing."""
    numbers = {name: _floats(column.to_numpy()) for name, column in cells.items()}
    own = {name: _marks(cells[name].dropna().unique()) for name in cells if numbers[name] is None}
    if any("," in marks for marks in own.values()) or separator == ";":
        # Among decimal commas, 1.250 may be more than a thousand.
        own |= {name: _marks(cells[name].dropna().unique()) for name in cells if name not in own}
    elif own:
        own[None] = _marks([cell for name in cells if name not in own for cell in cells[name].dropna()[:200]])
    shared = set().union(*own.values())
    columns = {}
    for name, column in cells.items():
        if name in own:
            marks = own[name] or shared
            if not marks and separator == ";" and column.str.contains(",", na=False).any():
                marks = {","}
            elif not own[name] and numbers[name] is not None and "," in shared:
                marks = {",", "."}
            column = _with_points(column, marks, path)
            numbers[name] = _floats(column.to_numpy())
            if numbers[name] is None and not own[name]:
                column = cells[name]
        columns[name] = column.astype("str") if numbers[name] is None else numbers[name]
    return pd.DataFrame(columns, cells.index)
