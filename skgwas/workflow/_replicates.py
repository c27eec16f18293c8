"""Several rows for one sample."""

import logging

import pandas as pd

from skgwas import mixed_model
from skgwas.genotypes import examples, is_among
from skgwas.io import SampleTable
from skgwas.workflow._inputs import Inputs
from skgwas.workflow._options import require_columns

logger = logging.getLogger(__name__)


def factor_names(inputs: Inputs, phenotypes: SampleTable) -> list[str]:
    if inputs.replicates != "adjust":
        if inputs.factor:
            raise ValueError("--factor goes with --replicates adjust. To adjust single records, use --covariate.")
        return []
    require_columns(inputs.factor, phenotypes.columns, "factor", phenotypes.name)
    marked = [name for name, role in phenotypes.roles.items() if role == "factor"]
    if not inputs.factor and not marked:
        raise ValueError("--replicates adjust needs --factor NAME: the column of sites, years or blocks.")
    return list(dict.fromkeys(inputs.factor)) or marked


def one_row_each(
    table: pd.DataFrame, samples: pd.Index, path: str, replicates: str | None, factors: list[str]
) -> pd.DataFrame:
    """Reduce replicated records, if that was asked for or if nothing is averaged by it."""
    if table.index.is_unique and not factors:
        return table
    counts = table.drop(columns=factors).groupby(level=0, sort=False).count().max(axis=1)
    repeated = counts.index[(counts > 1) & is_among(counts.index, samples)]
    if len(repeated) and replicates is None:
        raise ValueError(
            f"Sample IDs repeat in {path}: {examples(repeated)} ({len(repeated):,} in all). Pass --replicates mean "
            "to average their rows, or --replicates adjust --factor NAME to fit the site or year first. "
            "run and predict can also keep the environments apart, with --environment NAME."
        )
    means = mixed_model.line_means(table, factors)
    if replicates is not None:
        how = f"adjusted for {', '.join(factors)}" if factors else "averaged"
        logger.info("%s: %d rows are reduced to %d samples, %s", path, len(table), len(means), how)
    return means
