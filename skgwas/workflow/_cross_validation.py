"""How well a model predicts samples that it has not seen, beyond what their covariates do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

from skgwas.genotypes import Genotypes
from skgwas.prediction import make_splits
from skgwas.workflow._analysis import TraitJob
from skgwas.workflow._messages import note


def expected_values(model: Any, X: Genotypes) -> np.ndarray:
    """On the trait's own scale, which for a classifier lies between its two values."""
    return model.predict_proba(X) @ model.classes_ if is_classifier(model) else model.predict(X)


def _group_numbers(groups: pd.Series, y: pd.Series) -> np.ndarray:
    numbers = pd.factorize(groups.reindex(y.index))[0]
    if numbers.max() < 1:
        raise ValueError(
            f"--groups needs two groups or more, but these samples have {numbers.max() + 1} of {groups.name!r}."
        )
    if n_alone := np.sum(numbers < 0):
        note(f"{n_alone:,} samples have no {groups.name!r}, and each is a group of its own")
    return np.where(numbers < 0, len(y) + np.arange(len(y)), numbers)


def _agreement(observed: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """R2 and the correlation."""
    if not np.ptp(observed):
        return np.nan, np.nan
    return r2_score(observed, predicted), np.corrcoef(observed, predicted)[0, 1] if np.ptp(predicted) else np.nan


def _auc(is_case: np.ndarray, scores: np.ndarray) -> float:
    return roc_auc_score(is_case, scores) if 0 < is_case.sum() < len(is_case) else np.nan


@dataclass(frozen=True)
class HeldOut:
    """Each sample's fold, from 1, and what the model of the other folds gives for it.

    `baseline` is the prediction from the covariates alone, or None if there are none.
    """

    observed: np.ndarray
    folds: np.ndarray
    predicted: np.ndarray
    breeding_values: np.ndarray
    baseline: np.ndarray | None

    def net(self) -> tuple[np.ndarray, np.ndarray]:
        """The observed and the predicted values, less what the covariates alone predict."""
        baseline = 0.0 if self.baseline is None else self.baseline
        return self.observed - baseline, self.predicted - baseline

    def _figures(self, rows: np.ndarray, is_two_valued: bool) -> dict[str, float]:
        observed, predicted = self.observed[rows], self.predicted[rows]
        r2, correlation = _agreement(*(values[rows] for values in self.net()))
        figures = {"r2": r2, "correlation": correlation, "mae": mean_absolute_error(observed, predicted)}
        is_case = observed == self.observed.max()
        if is_two_valued:
            figures["auc"] = _auc(is_case, predicted if self.baseline is None else self.breeding_values[rows])
        if self.baseline is not None:
            figures["total_r2"], figures["total_correlation"] = _agreement(observed, predicted)
            figures["covariates_r2"] = _agreement(observed, self.baseline[rows])[0]
            if is_two_valued:
                figures["total_auc"], figures["covariates_auc"] = (
                    _auc(is_case, predicted),
                    _auc(is_case, self.baseline[rows]),
                )
        return figures

    def accuracy(self) -> pd.DataFrame:
        """Pooled, and then by fold."""
        parts = {"all": self.folds > 0} | {str(fold): self.folds == fold for fold in np.unique(self.folds)}
        is_two_valued = len(np.unique(self.observed)) == 2
        return pd.DataFrame(
            {"fold": fold, "n_samples": rows.sum()} | self._figures(rows, is_two_valued) for fold, rows in parts.items()
        )


def sample_splits(job: TraitJob, n_folds: int, groups: pd.Series | None) -> list[tuple[np.ndarray, np.ndarray]]:
    if n_folds > len(y := job.y):
        raise ValueError(f"{len(y)} samples are too few for {n_folds} folds.")
    return make_splits(n_folds, job.X, y.to_numpy(), None if groups is None else _group_numbers(groups, y), 0)


def cross_validate(model: Any, baseline: Any, job: TraitJob, n_folds: int, groups: pd.Series | None) -> HeldOut:
    """`baseline` is the model of the covariates alone, or None. Both are fitted anew for each fold."""
    X, y, splits = job.X, job.y, sample_splits(job, n_folds, groups)
    folds, (predicted, breeding_values, from_covariates) = np.zeros(len(y), int), np.zeros((3, len(y)))
    for number, (training, test) in enumerate(splits, 1):
        job.on_stage(f"fold {number} of {len(splits)}")
        known, trait, new = X[training], y.iloc[training], X[test]
        if trait.nunique() < 2:
            raise ValueError(f"The trait is constant outside fold {number}, so no model of the others can predict it.")
        fitted = clone(model).fit(known, trait)
        folds[test], predicted[test] = number, expected_values(fitted, new)
        if baseline is not None:
            from_covariates[test] = expected_values(clone(baseline).fit(known, trait), new)
            if y.nunique() == 2:
                breeding_values[test] = fitted.breeding_value(new)
    return HeldOut(y.to_numpy(), folds, predicted, breeding_values, None if baseline is None else from_covariates)
