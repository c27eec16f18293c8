"""What a trait's folder says about the null model of its tests."""

import pandas as pd

from skgwas.genotypes import examples
from skgwas.io import write_table
from skgwas.mixed_model import Treatment
from skgwas.workflow._analysis import TraitJob
from skgwas.workflow._messages import note

NULL_FILES = ("variance_components.tsv", "outliers.tsv")


def write_null_model(job: TraitJob, variances: pd.DataFrame, treatment: Treatment) -> str:
    """Write its tables, and return a line that names any outliers. The report leaves their names out."""
    write_table(variances.reset_index(), job.folder / NULL_FILES[0])
    if treatment.missing_components:
        note(f"{job.name}: {treatment.missing_components} components of the missing calls are fitted as covariates")
    if treatment.population_components:
        note(f"{job.name} differs between populations by more than the kinship explains, so their means are fitted")
    if treatment.even is not None:
        note(f"{job.name} is noisier in some samples than in others, and its tests allow for that")
    return write_outliers(job, job.y.iloc[list(treatment.outliers)].to_frame("value"))


def write_outliers(job: TraitJob, outliers: pd.DataFrame) -> str:
    """`outliers` are indexed by sample."""
    if outliers.empty:
        return ""
    job.facts["Outliers"] = str(len(outliers))
    write_table(outliers.rename_axis("sample").reset_index(), job.folder / NULL_FILES[1])
    named = examples(outliers.index.unique(), 10)
    return f"\nOutlying values, worth checking for typing errors: {named} ({NULL_FILES[1]})"
