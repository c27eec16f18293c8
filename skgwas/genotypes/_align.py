"""Joining genotypes, a trait and covariates by sample ID."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes._genotypes import Genotypes, as_genotypes
from skgwas.genotypes._labels import is_among, require_shared_samples, require_unique

logger = logging.getLogger(__name__)


def _reindexed(table: pd.DataFrame, samples: pd.Index, what: str) -> pd.DataFrame:
    """The complete rows of `table` that have genotypes, in the genotypes' order."""
    table = table.set_axis(table.index.astype(str))
    require_shared_samples(samples, table.index, what)
    table = table[is_among(table.index, samples)].dropna()
    require_unique(table.index, what, "If they are replicates, reduce them with line_means first.")
    return table.loc[samples[is_among(samples, table.index)]]


def align(
    genotypes: Any, trait: pd.Series | pd.DataFrame, covariates: pd.DataFrame | pd.Series | None = None
) -> tuple[Genotypes, pd.Series]:
    """Join by sample ID, and drop the samples that lack the trait or a covariate.

    Parameters
    ----------
    genotypes : Genotypes or DataFrame of shape (n_samples, n_markers)
    trait : Series indexed by sample ID
    covariates : DataFrame or Series indexed by sample ID, optional

    Returns
    -------
    X : Genotypes
        The shared samples in the genotypes' order, carrying the covariates.
    y : Series
    """
    X = as_genotypes(genotypes)
    if not X.has_sample_ids:
        raise ValueError("align joins by ID, but the genotypes have none. Use Genotypes(values, samples=ids).")
    if isinstance(trait, pd.DataFrame) and trait.shape[1] == 1:
        trait = trait.iloc[:, 0]
    if not isinstance(trait, pd.Series):
        raise TypeError("The trait must be one Series indexed by sample ID, such as phenotypes['height'].")
    if isinstance(trait.index, pd.RangeIndex):
        raise ValueError("The trait is indexed by row number, not by sample ID. Use set_index on its table.")
    require_unique(X.samples, "the genotypes")

    y = _reindexed(trait.to_frame(), X.samples, "the phenotypes").iloc[:, 0].rename(trait.name)
    n_with_trait = len(y)
    if covariates is not None:
        covariates = _reindexed(pd.DataFrame(covariates), X.samples, "the covariates")
        y = y[is_among(y.index, covariates.index)]
    label = "the trait" if trait.name is None else repr(trait.name)
    if y.empty:
        needs = "" if covariates is None else " and every covariate"
        raise ValueError(f"No genotyped sample has a value for {label}{needs}.")
    logger.info(
        "%s: using %d samples; %d have no value, %d lack a covariate and %d have no genotypes",
        label,
        len(y),
        len(X) - n_with_trait,
        n_with_trait - len(y),
        np.sum(~is_among(trait.dropna().index.astype(str), X.samples)),
    )
    X = X[is_among(X.samples, y.index)]
    return X if covariates is None else X.with_covariates(covariates), y
