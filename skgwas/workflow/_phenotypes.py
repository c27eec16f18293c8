"""Which columns are a study's traits, and their values."""

import logging
import re

import numpy as np
import pandas as pd

from skgwas import mixed_model
from skgwas._text_type import TEXT
from skgwas.genotypes import STATUS_WORDS, examples, is_among
from skgwas.io import SampleTable
from skgwas.workflow._inputs import Inputs
from skgwas.workflow._options import require_columns
from skgwas.workflow._replicates import one_row_each

logger = logging.getLogger(__name__)
_WITH_UNIT = re.compile(r"-?\d+([.,]\d+ ?| )[^\W\d_][\w/]*")


def _not_a_number(sample: str, cell: object) -> ValueError:
    return ValueError(
        f"Sample {sample!r} has the value {str(cell)!r}, which is not a number. "
        "If it stands for a missing value, name it with --missing."
    )


def numeric_trait(trait: pd.Series) -> pd.Series:
    """A trait of a study as numbers. One with two words for its values becomes 0 and 1."""
    if pd.api.types.is_numeric_dtype(trait):
        return trait
    words = trait.astype(TEXT).str.lower()
    if len(levels := words.dropna().unique()) != 2:
        raise _not_a_number(*next(iter(trait.dropna().items())))
    control, case = levels[mixed_model.encode_cases(levels)[0].argsort()]
    logger.info("%r: %r counts as 1 and %r as 0", trait.name, case, control)
    return words.map({control: 0.0, case: 1.0})


def _is_trait(table: SampleTable, name: str, used: np.ndarray) -> bool:
    """A column of numbers with a stray word is one, so that its error is shown. So is one with units, or a status."""
    if table.has_numbers(name, used):
        return True
    words = {cell.lower() for cell in set(table.cells[name][used]) if isinstance(cell, str)}
    is_status = len(words) <= 4 and any(words.issuperset(pair) for pair in STATUS_WORDS)
    return is_status or sum(bool(_WITH_UNIT.fullmatch(word)) for word in words) > max(len(words) / 2, 10)


def trait_names(inputs: Inputs, table: SampleTable, others: list[str], samples: pd.Index) -> list[str]:
    """Those asked for, or else all that `samples` have, apart from the `others`."""
    if inputs.trait:
        require_columns(inputs.trait, table.columns, "trait", table.name)
        return list(dict.fromkeys(inputs.trait))
    names, used = [name for name in table.cells if name not in others], is_among(table.ids, samples)
    if marked := [name for name in names if name in table.roles]:
        logger.info("Covariates, factors and row numbers are used only if they are named: %s.", examples(marked, 8))
    names = [name for name in names if name not in table.roles]
    if text := [name for name in names if not _is_trait(table, name, used)]:
        logger.info("Columns without numbers are not analysed: %s.", examples(text, 8))
    if len(text) == len(names):
        cure = " that is not a covariate. Name the traits with --trait" if others else ""
        raise ValueError(f"{table.name} has no numeric column to analyse{cure}.")
    return [name for name in names if name not in text]


def _values(table: SampleTable, name: str, used: np.ndarray, averaged: bool) -> np.ndarray | pd.Series:
    values, is_word = table.numbers(name, used)
    if is_word.any() and not table.has_numbers(name, used):
        labels = pd.Series(table.labels(name), table.ids, name=name).where(used)
        words = labels.str.lower()
        if words.nunique() > 2:
            is_word = (words == words.value_counts().index[-1]).to_numpy()
        else:
            return numeric_trait(labels).to_numpy() if averaged else labels.array
    if len(bad := np.flatnonzero(is_word | (np.isinf(values) & used))):
        raise _not_a_number(table.ids[bad[0]], table.cells[name][bad[0]])
    if table.zero_may_be_missing(values[used]):
        raise ValueError(
            f"{name!r} in {table.name} holds 0, 1 and 2. Pass --missing 0 if these are PLINK's codes for unknown, "
            "control and case, or --missing none --missing -9 if they are scores."
        )
    return np.where(np.isinf(values), np.nan, values)


def load_records(
    table: SampleTable, names: list[str], factors: list[str], used: np.ndarray
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Every row's traits and factors, and the reason for each trait that cannot be read, so that it alone fails."""
    columns, faults = {}, {}
    levels = pd.DataFrame({name: table.labels(name) for name in factors}, table.ids)
    for name in names:
        try:
            columns[name] = _values(table, name, used, bool(factors) or table.ids[used].has_duplicates)
            if factors:
                table.require_no_code(name, columns[name], levels.notna().all(axis=1).to_numpy())
        except ValueError as error:
            columns[name], faults[name] = np.full(len(used), np.nan), str(error)
    if len(faults) == len(names):
        raise ValueError(f"{names[0]}: {faults[names[0]]}")
    return pd.DataFrame(columns | {name: levels[name].array for name in factors}, table.ids), faults


def load_traits(
    inputs: Inputs, table: SampleTable, names: list[str], factors: list[str], usable: pd.Index
) -> tuple[pd.DataFrame, dict[str, str]]:
    """One row for each sample, and the faults of `load_records`."""
    records, faults = load_records(table, names, factors, used := is_among(table.ids, usable))
    # Lines without genotypes, such as checks, help to tell the sites' effects. A row of units or of means has no site.
    records = records[used | records[factors].notna().all(axis=1).to_numpy()]
    if not factors and not table.ids[used].has_duplicates:
        return records[~records.index.duplicated()], faults
    return one_row_each(records, usable, table.name, inputs.replicates, factors)[names], faults
