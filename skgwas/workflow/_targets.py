"""The samples that `skgwas predict` predicts, and their covariates."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

import skgwas
from skgwas.covariance import Factor
from skgwas.genotypes import Genotypes, is_among
from skgwas.workflow._analysis import TraitJob
from skgwas.workflow._messages import note
from skgwas.workflow._study import Study

_NO_LEVEL = ""  # an empty cell is a missing value, so no training sample has this level


def covariates_model(model: Any, job: TraitJob) -> Any:
    """The same kind of model without markers, or None if nothing else predicts."""
    if job.X.covariates is None:
        return None
    factors = list(map(Factor, job.random))
    if is_classifier(model):
        return skgwas.MixedModelClassifier(random=factors, large_effects=False)
    return skgwas.MixedModelRegressor(random=factors)


def _with_covariates(X: Genotypes, known: pd.DataFrame | None, job: TraitJob) -> Genotypes:
    """`X` with its covariates. Where they are not known, a fixed one is typical and a random one has no effect."""
    if known is None or job.X.covariates is None:
        return X
    table = known[is_among(known.index, X.samples) & ~known.index.duplicated()].reindex(X.samples)
    fixed = job.X.covariates.drop(columns=list(job.random))
    if n_incomplete := table[fixed.columns].isna().any(axis=1).sum():
        note(f"{n_incomplete:,} samples lack a covariate, and are predicted at its mean or commonest level")
    typical = {
        name: column.mean() if pd.api.types.is_numeric_dtype(column) else column.mode().iloc[0]
        for name, column in fixed.items()
    }
    return X.with_covariates(table.fillna(typical | dict.fromkeys(job.random, _NO_LEVEL)))


def targets(study: Study, job: TraitJob, needs_kinship: bool) -> Iterator[tuple[str, Genotypes]]:
    """The study's own samples and any new ones, each with the name of their source."""
    for source, genotypes in (("genotypes", study.genotypes), ("new", study.new)):
        if genotypes is not None and job.kinship is not None and needs_kinship:
            genotypes = genotypes[is_among(genotypes.samples, job.kinship.index)]
        if genotypes is not None and len(genotypes):
            yield source, _with_covariates(genotypes[:, job.panel.kept], study.covariates, job)
