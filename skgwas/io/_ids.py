"""Which columns of a table name its samples."""

import pandas as pd

from skgwas.genotypes import is_among
from skgwas.io._table import ID_NAMES, is_value, name_key


def plink_ids(family: pd.Series, individual: pd.Series, samples: pd.Index | None = None) -> pd.Index:
    """The IIDs, or FID_IID if an IID occurs in two families or if `samples` are named that way."""
    individuals = pd.Index(individual, dtype="str", name="sample")
    if samples is None and individuals.is_unique:
        return individuals
    joined = pd.Index(family.astype("str") + "_" + individual.astype("str"), name="sample")
    if individuals.nunique() < joined.nunique():
        return joined
    by_family = samples is not None and is_among(joined, samples).sum() > is_among(individuals, samples).sum()
    return joined if by_family else individuals


def has_row_numbers(names: list[str], first: list[str], second: list[str]) -> bool:
    """Whether the first column is only the row numbers that R and pandas write."""
    if len(names) < 3 or names[0] or not all(cell.isdigit() for cell in first):
        return False
    labels = len(set(second)) == len(second) and not all(map(is_value, second))
    return labels or name_key(names[1]) in (*ID_NAMES, "fid", "rs", "snp", "marker")
