"""Finding genes by what other tables call them."""

from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes import examples


def gene_labels(genes: pd.DataFrame) -> pd.Series:
    """Each gene's name, or its ID where it has none."""
    ids = genes["gene"].astype("str")
    return genes["name"].astype("str").replace("", None).fillna(ids) if "name" in genes else ids


def _folded(labels: Any) -> pd.Index:
    return pd.Index(labels).astype("str").str.strip().str.upper()


def locate_genes(labels: Any, genes: pd.DataFrame) -> np.ndarray:
    """The row of `genes` that each label stands for, or -1.

    A label is an ID, a name that only one gene has, or an ID with a version or transcript number. Case is ignored.
    """
    codes, distinct = pd.factorize(pd.Index(labels), use_na_sentinel=False)
    wanted, ids = _folded(distinct), _folded(genes["gene"])
    by_id = pd.Series(np.arange(len(genes)), ids)[~ids.duplicated()]
    names = _folded(gene_labels(genes))
    by_name = pd.Series(np.arange(len(genes)), names)[~names.duplicated(keep=False)]
    by_stem = by_id.set_axis(by_id.index.str.replace(r"\.\d+$", "", regex=True))
    by_stem = by_stem[~by_stem.index.duplicated(keep=False)]
    stems = wanted.str.replace(r"\.\d+$", "", regex=True)
    rows = np.full(len(wanted), -1)
    for known, asked in ((by_id, wanted), (by_name, wanted), (by_stem, wanted), (by_id, stems)):
        rows = np.where(rows < 0, known.reindex(asked, fill_value=-1).to_numpy(), rows)
    return rows[codes]


def require_known_genes(rows: np.ndarray, labels: Any, genes: pd.DataFrame, what: str) -> None:
    if not (rows >= 0).any():
        raise ValueError(
            f"The genes and {what} share no gene ID or name. The genes have {examples(genes['gene'])}, "
            f"and {what} {examples(pd.Index(labels).unique())}."
        )
