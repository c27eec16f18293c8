"""What a folder says about the columns of a table that was analysed as one."""

from functools import partial
from typing import Any

import pandas as pd

from skgwas import plot
from skgwas.io import write_table
from skgwas.workflow._analysis import TraitJob

COVARIANCE_FILES = (
    "variance_components.tsv",
    "genetic_correlations.tsv",
    "residual_correlations.tsv",
    "correlations.png",
)
EFFECT_FILES = ("effects.tsv", "effects.png")
TRIAL_TABLES = {"effects.tsv": 200, "genetic_correlations.tsv": 50}


def write_covariances(job: TraitJob, kind: str, fitted: dict[str, Any]) -> None:
    """`fitted` has an estimator's attributes."""
    shares, genetic = fitted["heritability_"], fitted["genetic_correlations_"]
    tables = fitted["variance_components_"].T.assign(heritability=shares), genetic, fitted["residual_correlations_"]
    for table, file in zip(tables, COVARIANCE_FILES, strict=False):
        write_table(table.reset_index(names=kind, allow_duplicates=True), job.folder / file)
    job.facts[f"{kind.capitalize()}s"] = str(len(shares))
    job.facts["Heritability"] = "" if shares.isna().all() else f"{shares.min():.2f} to {shares.max():.2f}"
    if job.plots and shares.notna().all():
        draw = partial(plot.correlation_heatmap, genetic, "Genetic correlations")
        plot.save_figure(job.folder / COVARIANCE_FILES[-1], draw, (5.4, 4.6))


def write_effects(job: TraitJob, kind: str, loci: pd.DataFrame) -> None:
    """A row for each locus in each column."""
    names = [name.removeprefix("beta_") for name in loci if name.startswith("beta_")]
    fields = ["beta", "standard_error", "dominance", "dominance_standard_error"]
    fields = fields if f"dominance_{names[0]}" in loci else fields[:2]
    rows = [
        (locus["marker"], locus["effect_allele"], name, *(locus[f"{field}_{name}"] for field in fields))
        for _, locus in loci.iterrows()
        for name in names
    ]
    write_table(pd.DataFrame(rows, columns=["marker", "effect_allele", kind, *fields]), job.folder / EFFECT_FILES[0])
    if job.plots and len(loci):
        plot.save_figure(job.folder / EFFECT_FILES[1], partial(plot.effects_by_column, loci, job.name), (7.5, 4.2))
