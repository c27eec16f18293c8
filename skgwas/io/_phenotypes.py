"""Tables of traits and covariates."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from skgwas.genotypes import examples, is_among
from skgwas.io._bed import read_fam
from skgwas.io._ids import has_row_numbers, plink_ids
from skgwas.io._numbers import typed_columns
from skgwas.io._table import ID_NAMES, MISSING, Table, find_column, is_value, missing_codes, name_key, open_table
from skgwas.io._text import FilePath

logger = logging.getLogger(__name__)

# Each code that may stand for a missing value, and the least other value beside which it is suspect.
_SUSPECT_CODES = {-9: 0, -99: 0, -999: -100, -9999: -1000}
_PEDIGREE = ("sid", "pat", "mat")


def _has_header(table: Table) -> bool:
    first, *others = table.header.cells
    if first.startswith(("<", "#")) or name_key(first) in ("", "fid", *ID_NAMES) or not others:
        return True
    if not any(map(is_value, others)) or all(re.fullmatch(r"(19|20)\d\d", cell) for cell in others):
        return True
    # In a row of data, words stand only above other words.
    below = [[row.cells[k] for row in table.sample if k < len(row.cells)] for k in range(1, len(others) + 1)]
    return any(not is_value(cell) and all(map(is_value, cells)) for cell, cells in zip(others, below, strict=True))


def _name_columns(cells: pd.DataFrame, samples: pd.Index | None) -> pd.DataFrame:
    """Name the columns of a table with no header: PLINK's two IDs or a single one, and then the traits."""
    first, second = cells.iloc[:, 0], cells.iloc[:, 1]
    if samples is not None:
        found = is_among(plink_ids(first, second, samples), samples).sum()
        paired = found >= max(is_among(pd.Index(first, dtype="str"), samples).sum(), 1)
    else:
        paired = first.equals(second) or (second.is_unique and not (first.is_unique and second.map(is_value).all()))
    ids = ["FID", "IID"] if paired and cells.shape[1] > 2 else ["ID"]
    return cells.set_axis(ids + [f"trait{k + 1}" for k in range(cells.shape[1] - len(ids))], axis=1)


def _labelled_cells(table: Table, samples: pd.Index | None) -> pd.DataFrame:
    if not _has_header(table):
        logger.info("%s has no header, so its traits are called trait1, trait2 and so on", table.path)
        return _name_columns(table.frame(with_header=True), samples)
    cells, names = table.frame(), table.header.cells
    if len(names) > 2 and has_row_numbers(names, cells.iloc[:, 0].tolist(), cells.iloc[:, 1].tolist()):
        cells, names = cells.iloc[:, 1:], names[1:]
    elif (
        len(names) > 2
        and not names[0]
        and table.separator == ","
        and name_key(names[1]) in ID_NAMES
        and not cells.iloc[:, 0].equals(cells.iloc[:, 1])
    ):
        raise ValueError(f"{table.path}: the rows have one cell more than the header. Are commas decimal marks too?")
    used = [k for k, name in enumerate(names) if name or k == 0 or cells.iloc[:, k].any()]
    labels = pd.Index([names[k] or f"column{k + 1}" for k in used])
    if labels.has_duplicates:
        raise ValueError(f"{table.path}: more than one column is named {examples(labels[labels.duplicated()])}.")
    return cells.iloc[:, used].set_axis(labels, axis=1)


def _id_column(cells: pd.DataFrame, samples: pd.Index | None, is_long: bool) -> str:
    """The column of IDs that matches the most `samples`. Counts and scores can look like numeric IDs, so a
    column of numbers has to come first or be named as IDs."""
    first, names = cells.columns[0], list(cells)
    named = [name for name in names if name_key(name) in ID_NAMES]
    text = [name for name in names[:20] if not all(map(is_value, cells[name].iloc[:50]))]
    if samples is None:
        return next((name for name in named if is_long or (name in text and first not in text)), first)
    named += [name for name in names if re.search(r"(ID|[\W_][Ii]d)$", name)]
    candidates = dict.fromkeys([*named, first, *text])
    shared = {name: is_among(pd.Index(cells[name].unique(), dtype="str"), samples).sum() for name in candidates}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else first


def _split_ids(
    cells: pd.DataFrame, path: Path, samples: pd.Index | None, id_column: str | None, is_long: bool
) -> tuple[pd.Index, pd.DataFrame]:
    keys = {name_key(name): name for name in cells}
    if id_column is None and "fid" in keys and "iid" in keys:
        family, individual = keys["fid"], keys["iid"]
        return plink_ids(cells[family], cells[individual], samples), cells.drop(columns=[family, individual])
    if id_column is not None and id_column not in cells:
        raise ValueError(f"There is no column {id_column!r} in {path}. The columns are {examples(cells.columns, 8)}.")
    chosen = id_column or _id_column(cells, samples, is_long)
    if chosen != cells.columns[0] and id_column is None:
        logger.info("%s: the sample IDs are taken from the column %r", path, chosen)
    return pd.Index(cells[chosen], dtype="str", name="sample"), cells.drop(columns=chosen)


def _column_roles(table: Table, names: pd.Index, is_plink: bool) -> dict[str, str]:
    """The columns that the file itself marks as "factor" or "covariate"."""
    above = [[cell.lower() for cell in row.cells] for row in table.preamble]
    if any(row[0] in ("<covariate>", "<popstr>", "<structure>") for row in above):
        return dict.fromkeys(names, "covariate")
    kinds = next((row for row in above if row[0] == "taxa"), [])
    roles = {name: kind for name, kind in zip(table.header.cells, kinds, strict=False) if name in names}
    if is_plink:
        roles |= {name: "covariate" for name in names if name_key(name) == "sex"}
    return {name: kind for name, kind in roles.items() if kind in ("factor", "covariate")}


def _is_status(column: pd.Series) -> bool:
    """Whether PLINK would read 1 as a control, 2 as a case and 0 as unknown."""
    return bool((column == 2).any() and column.dropna().isin([0, 1, 2]).all())


def _apply_codes(table: pd.DataFrame, codes: list[float], check: bool, is_plink: bool, path: Path) -> pd.DataFrame:
    for name in table.select_dtypes("float"):
        values = table[name].to_numpy()
        coded = np.isin(values, codes)
        if is_plink and 0 in codes and not _is_status(table[name].mask(coded)):
            coded &= values != 0
        if coded.any():
            logger.info("%s: %d values of %r are codes for missing", path, coded.sum(), name)
            table[name] = values = np.where(coded, np.nan, values)
        for code, least in _SUSPECT_CODES.items() if check and (values <= -9).any() else ():
            if (values == code).any() and not (values[~np.isin(values, list(_SUSPECT_CODES))] < least).any():
                raise ValueError(
                    f"{path}, line {table.index[values == code][0]}: {code} in {name!r} may be a value or a code for "
                    f"missing. Pass --missing {code} or --missing none (in Python, missing='{code}' or 'none')."
                )
    return table


def _widen(table: pd.DataFrame, traits: np.ndarray, value: str) -> pd.DataFrame:
    """One column for each trait of a table with one row for each measurement. Replicates keep their own rows."""
    long = pd.DataFrame({"sample": table.index, "trait": traits, "value": table[value].to_numpy()})
    long["record"] = long.groupby(["sample", "trait"]).cumcount()
    wide = long.pivot(index=["sample", "record"], columns="trait", values="value")
    return wide[long["trait"].unique()].droplevel("record").rename_axis(columns=None)


def _read_fam_phenotype(path: Path, codes: list[str], samples: pd.Index | None) -> pd.DataFrame:
    fam = read_fam(path)
    cells = fam[["phenotype", "sex"]].astype(object)
    table = typed_columns(cells.mask(cells.isin(MISSING.union(codes))), "\t", path)
    numbers = [float(code) for code in codes if is_value(code) and code not in MISSING]
    table = table.mask(table.isin(numbers if "none" in codes else [*numbers, -9]))
    for name, column in table.items():
        if name == "sex" or _is_status(column):
            table[name] = column.replace(0, np.nan)
    table.attrs["roles"] = {"sex": "covariate"}
    return table.set_axis(plink_ids(fam["family"], fam["individual"], samples))


def read_phenotypes(
    path: FilePath,
    missing: str | float | Iterable[str | float] = (),
    id_column: str | None = None,
    samples: pd.Index | None = None,
) -> pd.DataFrame:
    """Read traits or covariates from a delimited table, an Excel workbook or a .fam file.

    An empty cell, NA, NaN or a full stop is missing, as are -9 in PLINK's files and -999 in TASSEL's.

    Parameters
    ----------
    path : str or Path
    missing : str, number or list of them, optional
        Further codes for a missing value. "none" says that -9 and -999 are real values.
    id_column : str, optional
        The column of sample IDs. The default is the first, or PLINK's FID and IID.
    samples : Index, optional
        The genotypes' IDs, which settle the choice if the table has several columns of IDs.

    Returns
    -------
    DataFrame indexed by sample ID, as text
        Columns of numbers are floats and others text. Replicated records keep their rows: see `line_means`.
        `attrs["roles"]` maps the columns that the file marks as "factor" or "covariate" to that word.
        `attrs["zero_may_be_missing"]` lists the columns of a PLINK file that hold 0, 1 and 2. PLINK takes
        their 0 for a missing case status, and so does `missing=0`, which in such a file spares other columns.
    """
    path, codes = Path(path).expanduser(), missing_codes(missing)
    if path.suffix == ".fam":
        return _read_fam_phenotype(path, codes, samples)
    source = open_table(path)
    cells = _labelled_cells(source, samples)
    names = list(cells)
    trait_at = find_column(names, ("phenotypename", "traitname", "trait", "phenotype", "variable"))
    value_at = find_column(names, ("value",))
    is_long = bool(value_at and trait_at is not None and not cells.iloc[:, trait_at].map(is_value).all())
    is_long &= not names[0].startswith("<")
    is_plink = "iid" in map(name_key, names[:2])
    ids, cells = _split_ids(cells, path, samples, id_column, is_long)
    if (ids == "").any():
        logger.warning("%s: %d rows have no sample ID, first line %d", path, sum(ids == ""), cells.index[ids == ""][0])
        ids, cells = ids[ids != ""], cells[ids != ""]
    cells = cells.drop(columns=[name for name in cells if is_plink and name_key(name) in _PEDIGREE])
    if cells.empty:
        raise ValueError(f"{path} needs a header, a column of sample IDs, another column and at least one sample.")

    check = "none" not in codes
    is_tassel = any(row.cells[0].startswith("<") for row in (*source.preamble, source.header))
    codes = [code for code in codes if code != "none"] + check * (["-9"] * is_plink + ["-999"] * is_tassel)
    roles = _column_roles(source, cells.columns, is_plink)
    absent = MISSING | {code for code in codes if not is_value(code)}
    values = cells.mask(np.frompyfunc(absent.__contains__, 1, 1)(cells.to_numpy()).astype(bool))
    table = typed_columns(values, source.separator, path)
    table = _apply_codes(table, [float(code) for code in codes if code not in absent], check, is_plink, path)
    for name in table.select_dtypes(exclude="float"):
        table[name] = table[name].mask(table[name].isin(codes))
    table = table.set_axis(ids)
    if is_long and trait_at is not None and value_at:
        if len(unused := table.columns.drop([names[trait_at], names[value_at]], errors="ignore")):
            logger.info("%s has a row for each measurement, so %s cannot be used", path, examples(unused, 8))
        return _widen(table, cells[names[trait_at]].to_numpy(), names[value_at])
    if (
        is_plink
        and check
        and (doubtful := [name for name in table if _is_status(table[name]) and (table[name] == 0).any()])
    ):
        table.attrs["zero_may_be_missing"] = doubtful
    if roles:
        table.attrs["roles"] = roles
    return table
