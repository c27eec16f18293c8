"""What `skgwas predict` does for a table of environments or traits."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skgwas.genotypes import has_calls
from skgwas.io import write_table
from skgwas.mixed_model import Table
from skgwas.workflow._analysis import Analysis, TraitJob
from skgwas.workflow._cross_validation import HeldOut, sample_splits
from skgwas.workflow._null_report import write_outliers
from skgwas.workflow._phenotypes import numeric_trait
from skgwas.workflow._study import Study
from skgwas.workflow._targets import covariates_model, targets
from skgwas.workflow._trial import Trial
from skgwas.workflow._trial_report import COVARIANCE_FILES, TRIAL_TABLES, write_covariances

_FILES = ("accuracy.tsv", "predictions.tsv", "outliers.tsv", *COVARIANCE_FILES)
_METHODS = (
    "All {kind}s were predicted together by multi-trait GBLUP, with unstructured covariances between them for the "
    "residual and for each of these terms: {terms}. It used the markers with a minor allele frequency of at least "
    "{maf:g}. Accuracy is from {folds} folds, with everything fitted inside each. For new lines, a line is held out "
    "whole. For new cells, it is held out in some {kind}s and seen in the others. It is net of what any covariates "
    "predict by themselves."
)


def _schemes(job: TraitJob, present: np.ndarray, n_folds: int, groups: pd.Series | None) -> dict[str, np.ndarray]:
    """The fold of each cell, from 1, or 0 if it is never held out."""
    lines = np.zeros(len(present), int)
    for number, (_, test) in enumerate(sample_splits(job, n_folds, groups), 1):
        lines[test] = number
    # A line's cells go to the folds in turn, in a random order, so that it is always seen somewhere.
    turns = np.where(present, np.random.default_rng(0).random(present.shape), 1).argsort(axis=1).argsort(axis=1)
    cells = (turns + np.arange(len(present))[:, None]) % n_folds + 1
    return {"new lines": lines[:, None] * present, "new cells": cells * present * (present.sum(axis=1) > 1)[:, None]}


def _held_out(model: Any, job: TraitJob, trial: Trial, scheme: str, folds: np.ndarray) -> np.ndarray:
    """Each cell's prediction from the other folds, and then that of the covariates alone."""
    (values, weights), X, baseline = trial.of(job.X.samples), job.X, covariates_model(model, job)
    predicted = np.full((2, *folds.shape), np.nan)
    for number in np.unique(folds[folds > 0]):
        job.on_stage(f"{scheme}, fold {number} of {folds.max()}")
        known = values.mask(test := folds == number)
        known = known.loc[:, known.count() > 2]  # a family may take a whole environment with it
        at, rows = values.columns.get_indexer(known.columns), np.flatnonzero(test.any(axis=1))
        own = np.full((2, len(rows), folds.shape[1]), np.nan)
        own[0][:, at] = clone(model).fit(X, known, weights).predict(X[rows])
        for column, (_, y) in zip(at, known.items(), strict=True) if baseline is not None else ():
            own[1][:, column] = clone(baseline).fit(X[y.notna().to_numpy()], y.dropna()).predict(X[rows])
        predicted[:, test] = own[:, test[rows]]
    return predicted


def _accuracy(job: TraitJob, trial: Trial, scheme: str, held_out: np.ndarray) -> Iterator[dict[str, Any]]:
    for (name, y), (predicted, baseline) in zip(
        trial.of(job.X.samples)[0].items(), held_out.transpose(2, 0, 1), strict=True
    ):
        if (at := ~np.isnan(predicted)).sum() > 2:
            alone = None if job.X.covariates is None else baseline[at]
            pooled = HeldOut(y.to_numpy()[at], np.ones(at.sum(), int), predicted[at], (predicted - baseline)[at], alone)
            yield {"validation": scheme, trial.kind: name, **pooled.accuracy().iloc[0].drop("fold")}


def _predictions(study: Study, job: TraitJob, model: Any, held_out: dict[str, np.ndarray]) -> pd.DataFrame:
    trial, tables = study.trials[job.name], []
    for source, X in targets(study, job, needs_kinship=True):
        called = np.where(has_calls(X), 1, np.nan)[:, None]  # the others would pass for average
        columns = {"observed": trial.of(X.samples)[0].to_numpy(), "predicted": model.predict(X) * called}
        for scheme, (predicted, _) in held_out.items():
            own = pd.DataFrame(predicted, job.X.samples)[: None if source == "genotypes" else 0]
            columns[f"held_out_{scheme.split()[1][:-1]}"] = own.reindex(X.samples).to_numpy()
        columns["breeding_value"] = model.breeding_value(X) * called
        cells = pd.MultiIndex.from_product([X.samples, trial.values.columns], names=["sample", trial.kind])
        table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, cells).reset_index()
        tables.append(table if study.new is None else table.assign(source=source))
    return pd.concat(tables)


def _analyse(study: Study, model: Any, n_folds: int, job: TraitJob) -> tuple[pd.DataFrame, str]:
    trial = study.trials[job.name]
    values, weights = trial.of(job.X.samples)
    fitted = clone(model).fit(job.X, values, weights)
    schemes = _schemes(job, values.notna().to_numpy(), n_folds, study.groups)
    held_out = {scheme: _held_out(model, job, trial, scheme, folds) for scheme, folds in schemes.items()}

    job.on_stage("predicting")
    accuracy = pd.DataFrame([row for scheme, own in held_out.items() for row in _accuracy(job, trial, scheme, own)])
    write_table(accuracy, job.folder / "accuracy.tsv")
    write_table(predictions := _predictions(study, job, fitted, held_out), job.folder / "predictions.tsv")
    write_covariances(job, trial.kind, vars(fitted))
    cells = Table.of(job.X, values)
    outliers = trial.cells(values.index, cells.clipped(np.ones((1, len(values)))).values != cells.values)
    table = accuracy.pivot(index=trial.kind, columns="validation", values="correlation").reindex(values.columns)
    job.facts.update({f"Correlation, {scheme}": f"{mean:.3f}" for scheme, mean in table.mean().items()})
    shown = table.rename_axis(index=None, columns=None).to_string(float_format="{:.3f}".format, na_rep="")
    shown += write_outliers(job, outliers)
    return (
        predictions,
        f"{job.name}: held-out correlations; predicted {predictions['sample'].nunique():,} samples\n{shown}",
    )


def trial_analysis(study: Study, model: Any, n_folds: int, maf: float) -> Analysis:
    kind, terms = "trait" if study.layout.joint else "environment", ", ".join(term.name for term in model.random)
    methods = _METHODS.format(kind=kind, terms=terms, maf=maf, folds=n_folds)
    tables = {"accuracy.tsv": 100, "variance_components.tsv": 50, **TRIAL_TABLES}
    return Analysis(partial(_analyse, study, model, n_folds), _FILES, maf, numeric_trait, methods, tables)
