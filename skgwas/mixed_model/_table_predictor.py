"""Predicting every column of a table: for new samples, and for those that were measured in its other columns."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from skgwas._stats import independent_rows
from skgwas.genotypes import Genotypes, familiar, require_same_samples
from skgwas.mixed_model._effects import Codings
from skgwas.mixed_model._individuals import counted_samples
from skgwas.mixed_model._predictor import BackgroundPredictor
from skgwas.mixed_model._table_fit import Table, TableFit


def training_table(X: Any, genotypes: Genotypes, y: Any, weights: Any) -> tuple[Genotypes, Table]:
    """The samples that have a value and add evidence. `X` is the `genotypes` as the user gave them."""
    if genotypes.attachment is not None:
        raise ValueError(
            "A model of several columns fits its own background. Leave KinshipWhitener out of the pipeline."
        )
    require_same_samples(X, y := familiar(y))
    table = Table.of(genotypes, y, familiar(weights))
    table.standardised()  # which names a column that is empty
    if not (measured := np.count_nonzero(table.weights, axis=0) > 0).all():
        genotypes, table = genotypes[measured], table[measured]
    kept = counted_samples(genotypes, np.unique(table.values, axis=1, return_inverse=True)[1].ravel())
    return (genotypes, table) if kept is None else (genotypes[kept], table[kept])


def table_score(X: Any, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
    """The mean of the columns' R2, over the cells that have a value."""
    require_same_samples(X, y := familiar(y))
    weights = np.ones(len(predicted)) if sample_weight is None else np.asarray(sample_weight)
    observed, predicted = (np.asarray(each, np.float64).reshape(len(weights), -1).T for each in (y, predicted))
    columns = zip(observed, predicted, ~np.isnan(observed), strict=True)
    return float(np.mean([r2_score(a[at], b[at], sample_weight=weights[at]) for a, b, at in columns if at.sum() > 1]))


def _from_other_columns(residuals: np.ndarray, present: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Each cell's expected residual, given those of its sample's other cells. The tables' rows are samples here."""
    both = present[:, :, None] & present[:, None]
    precisions = np.linalg.inv(np.where(both, covariance, np.eye(len(covariance))))
    solved = np.einsum("ijk,ik->ij", precisions, residuals)
    return np.where(present, residuals - solved / precisions.diagonal(0, 1, 2), solved @ covariance)


class TablePredictor:
    """The BLUP under `fit`, in which the markers `loci` are fixed effects.

    A sample with a training sample's calls, and its ID if both have one, also gets what the residuals of its other
    columns say about each: the part of its genetic value that the kinship misses.
    """

    def __init__(self, fit: TableFit, X: Genotypes, codings: Codings | None = None, loci: Any = ()) -> None:
        solver, background, loci = fit.solver, fit.background, np.asarray(loci, np.intp)
        duals, present = solver.duals(fit.components), solver.weights > 0
        vectors = fit.components[:-1] @ duals
        noise = fit.components[-1] @ (solver.deviations * duals)
        random = sum(kinship.matrix.matmat(own) for kinship, own in zip(background.kinships, vectors, strict=True))
        rest = solver.values - random - solver.deviations * noise

        coded = np.zeros((0, len(X))) if codings is None else codings.rows(loci).reshape(-1, len(X))
        fixed, self._columns = np.vstack([background.fixed, coded]), []
        for column, (at, unit) in enumerate(zip(present, fit.units, strict=True)):
            effects, kept = np.zeros(len(fixed)), independent_rows(fixed * at)
            effects[kept] = unit * np.linalg.lstsq(fixed[np.ix_(kept, at)].T, rest[column, at])[0]
            effects[0] += fit.means[column]
            own, marker_effects = np.split(effects, [len(background.fixed)])
            predictor = BackgroundPredictor.of_estimates(background, X, own, unit * vectors[:, column])
            predictor.genetic += [] if codings is None else codings.predictors(loci, marker_effects)
            self._columns.append(predictor)

        # A missing cell's residual is taken to be as large as its sample's others.
        typical = solver.deviations.sum(axis=0) / present.sum(axis=0)
        expected = _from_other_columns((noise * present).T, present.T, fit.components[-1])
        self._own = expected * np.where(present, solver.deviations, typical).T * fit.units
        self._signature, self._samples = X.matrix.signature, X.samples if X.has_sample_ids else None

    def _training_rows(self, X: Genotypes) -> np.ndarray:
        """Each sample's row among the training samples, or -1."""
        ours, theirs = pd.Index(self._signature), pd.Index(X.matrix.signature)
        if self._samples is not None and X.has_sample_ids:
            ours, theirs = self._samples, X.samples
        single = np.flatnonzero(~ours.duplicated(keep=False))
        rows = np.append(single, -1)[ours[single].get_indexer(theirs)]
        return np.where(np.isclose(self._signature[rows], X.matrix.signature, 1e-13, 1e-3), rows, -1)

    def predict(self, X: Genotypes) -> np.ndarray:
        rows = self._training_rows(X)
        return np.column_stack([each.predict(X, X) for each in self._columns]) + self._own[rows] * (rows >= 0)[:, None]

    def breeding_value(self, X: Genotypes) -> np.ndarray:
        return np.column_stack([np.zeros(len(X)) + each.genetic_part(X, inherited=True) for each in self._columns])
