"""Which columns are a study's covariates, and their values."""

import logging
from collections.abc import Collection

import numpy as np
import pandas as pd

from skgwas.genotypes import examples, is_among
from skgwas.io import SampleTable
from skgwas.workflow._inputs import Inputs
from skgwas.workflow._options import require_columns
from skgwas.workflow._replicates import one_row_each

logger = logging.getLogger(__name__)
_MOST_LEVELS_PER_SAMPLE = 0.9
_FEW_LEVELS = 20

Sources = dict[str, SampleTable]  # each covariate's table


def find_covariates(inputs: Inputs, phenotypes: SampleTable, table: SampleTable | None) -> Sources:
    """`table` is that of --covariates, all of whose columns are used unless --covariate picks some."""
    named = list(dict.fromkeys([*inputs.covariate, *inputs.levelled]))
    if both := [name for name in named if name in inputs.trait]:
        raise ValueError(f"{both[0]!r} cannot be both a trait and a covariate.")
    # Said of a --factor, --categorical adds nothing.
    named = [name for name in named if name in inputs.covariate or name not in inputs.factor]
    if table is None:
        require_columns(named, phenotypes.columns, "covariate", phenotypes.name)
        return dict.fromkeys(named, phenotypes)
    columns = table.columns.union(phenotypes.columns, sort=False)
    require_columns(named, columns, "covariate", f"{table.name} or {phenotypes.name}")
    sources = {name: table if name in table.cells else phenotypes for name in named}
    if any(name in table.cells for name in inputs.covariate):
        return sources
    others = (*inputs.trait, *inputs.factor, inputs.weights)
    if spared := [name for name in table.cells if name in others or table.roles.get(name) == "row number"]:
        logger.info("%s: %s are not used as covariates", table.name, examples(spared, 8))
    return {name: table for name in table.cells if name not in spared} | sources


def require_real_levels(covariate: pd.Series, is_word: np.ndarray, place: str) -> None:
    """Dummy coding would hide a stray word among numbers, or one level typed in two ways."""
    levels = covariate.dropna().drop_duplicates()
    words = covariate[is_word].drop_duplicates()
    numbers = levels[~levels.isin(words)]
    measured = 5 * len(words) < len(levels) or numbers.str.contains("[.,]").any() or not words.str.match(r"\w").all()
    if len(numbers) and measured:
        raise ValueError(
            f"{place} has numbers, but {words.iloc[0]!r} for sample {words.index[0]!r}. If that stands for a missing "
            "value, name it with --missing. If the numbers are labels, pass --categorical."
        )
    # Short codes that differ in case, such as Aa and AA, are meant to.
    spellings = words[words.str.len() > 3].str.normalize("NFKC").str.lower().str.rstrip(".")
    if len(twice := spellings[spellings.duplicated()]):
        alike = words[words.str.len() > 3][(spellings == twice.iloc[0]).to_numpy()]
        raise ValueError(f"{place} has the levels {examples(alike)}. Spell them alike, or tell them apart by more.")


def _values(table: SampleTable, name: str, used: np.ndarray, is_categorical: bool) -> pd.Series:
    place = f"The covariate {name!r} in {table.name}"
    if not is_categorical:
        values, is_word = table.numbers(name, used)
        if not is_word.any():
            return pd.Series(values, table.ids)[used]
    labels = pd.Series(table.labels(name), table.ids)[used]
    if not is_categorical:
        require_real_levels(labels, is_word[used], place)
    if labels.nunique() > _MOST_LEVELS_PER_SAMPLE * labels.dropna().index.nunique():
        raise ValueError(
            f"{place} is text that differs for nearly every sample: {examples(labels.dropna().unique())}. "
            "Name the columns to use with --covariate."
        )
    return labels


def _ready_to_average(name: str, values: pd.Series) -> dict[str, pd.Series]:
    """The mean of sites 1 and 3 is not site 2. The shares of each level are right for a label and a quantity alike."""
    if values.index.is_unique or values.dtype != np.float64:
        return {name: values}
    levels = np.unique(values.dropna())
    is_few = 2 < len(levels) <= min(_FEW_LEVELS, values.index.nunique() / 10) and not (levels % 1).any()
    if not is_few or values.groupby(level=0).nunique().max() < 2:
        return {name: values}
    logger.info("%r differs between a sample's rows, so the share of each of its values is a covariate", name)
    return {f"{name}[{level:.0f}]": (values == level).astype(float).mask(values.isna()) for level in levels[1:]}


def load_covariates(
    inputs: Inputs, sources: Sources, samples: pd.Index, categorical: Collection[str]
) -> pd.DataFrame | None:
    """One row for each of `samples` that has any. No other sample's cells are looked at."""
    parts = []
    for table in {id(table): table for table in sources.values()}.values():
        used, columns = is_among(table.ids, samples), dict[str, pd.Series]()
        for name in (name for name in sources if sources[name] is table):
            is_categorical = name in categorical or table.roles.get(name) == "factor"
            columns |= _ready_to_average(name, _values(table, name, used, is_categorical))
        records = pd.DataFrame({name: column.array for name, column in columns.items()}, table.ids[used])
        if inputs.replicates is None and records.index.has_duplicates:  # a value may be repeated on each of its rows
            records = records[~records.reset_index(drop=True).assign(**{"": records.index}).duplicated().to_numpy()]
        parts.append(reduced := one_row_each(records, samples, table.name, inputs.replicates, []))
        if lost := [name for name in records if name not in reduced]:
            raise ValueError(
                f"The covariate {lost[0]!r} differs between a sample's rows. Use --replicates adjust --factor."
            )
    return pd.concat(parts, axis=1) if parts else None
