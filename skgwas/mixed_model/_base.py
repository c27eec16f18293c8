"""The bases that let regressors and selectors work under whatever background `X` carries."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skgwas.genotypes import (
    Genotypes,
    GenotypesEstimator,
    GenotypesTransformer,
    LabelledClassifierMixin,
    LabelledRegressorMixin,
)
from skgwas.mixed_model._background import Formula
from skgwas.mixed_model._case_labels import encode_cases, encode_trait
from skgwas.mixed_model._covariates import describe_levels
from skgwas.mixed_model._design import Design, Estimate, design_of
from skgwas.mixed_model._individuals import once_each
from skgwas.mixed_model._null_model import NullModel, genome_of
from skgwas.mixed_model._prediction_errors import PredictionErrors
from skgwas.mixed_model._predictor import BackgroundPredictor
from skgwas.mixed_model._score_predictor import ScoreErrors, score_predictor
from skgwas.mixed_model._variance_components import Variances, heritability, heritability_interval, variance_components


def warn_of_early_stop(estimator: Any, stacklevel: int = 3) -> None:
    message = f"{type(estimator).__name__} did not converge in {estimator.max_iter} steps. Raise max_iter."
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


class MixedModelMixin:
    """For estimators with the parameters `kinship`, `random`, `n_pcs` and `solver`."""

    kinship: Any
    random: Any
    n_pcs: int
    solver: Any
    heritability_: float
    heritability_interval_: tuple[float, float]
    variance_components_: pd.DataFrame
    solver_: str
    covariate_coding_: dict[str, str]
    ranked_: bool
    outliers_: pd.Index

    def _formula(self, X: Genotypes) -> Formula:
        return Formula.of(self.kinship, self.random, self.n_pcs, self.solver)

    def _describe(self, null: NullModel, X: Genotypes, variances: Variances | None = None) -> None:
        variances = variances or Variances.of(null)
        self.heritability_ = heritability(null, variances)
        self.heritability_interval_ = heritability_interval(null, variances)
        self.variance_components_, self.solver_ = variance_components(null, variances), null.solver
        self.covariate_coding_ = describe_levels(null.background.coder.levels)
        if null.treatment is not None:
            self.ranked_, self.outliers_ = null.treatment.ranked, X.samples[list(null.treatment.outliers)]


class CaseControlMixin(LabelledClassifierMixin, GenotypesEstimator):
    """A classifier of two labels. Subclasses give `decision_function`."""

    classes_: np.ndarray
    case_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _case_control_data(self, X: Any, y: Any) -> tuple[Genotypes, np.ndarray]:
        X, y = self._training_data(X, y, numeric=False)
        if (n_values := len(pd.unique(y))) > 2:
            check_classification_targets(y)
            raise ValueError(f"Only binary classification is supported, but the trait has {n_values:,} values.")
        return X, y

    def _fit_classes(self, labels: np.ndarray) -> np.ndarray:
        """1 for the later label in sorted order, and 0 for the other."""
        self.classes_ = np.unique(labels)
        cases, self.case_ = encode_cases(labels, self.classes_[-1])
        return cases

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`."""
        return special.expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """The more probable label."""
        is_case = self.decision_function(X) > 0
        return self.classes_[is_case.astype(np.intp)]


class BackgroundModel(GenotypesEstimator):
    """Its linear predictor is the centred markers times `coef_`, plus what `_predictor` adds.

    It has an `intercept_` only if that adds nothing genetic, so that `coef_` never passes for the whole when it is not.
    """

    coef_: np.ndarray
    intercept_: Any
    covariate_coef_: pd.Series

    def _fit_predictor(
        self, X: Genotypes, y: np.ndarray, coef: np.ndarray, null: NullModel, with_polygenic: bool = False
    ) -> None:
        residual = y - X.matrix.dot(coef)
        predictor = BackgroundPredictor(null.background, null.covariance, genome_of(X), residual)
        self._set_predictor(X, coef, predictor, with_polygenic)

    def _set_predictor(
        self, X: Genotypes, coef: np.ndarray, predictor: BackgroundPredictor, with_polygenic: bool = False
    ) -> None:
        """`with_polygenic` moves the BLUP into `coef_`, if it is linear in these markers."""
        if with_polygenic and X.attachment is None and (effects := predictor.marker_effects()) is not None:
            coef, predictor.genetic = coef + effects, []
        self.coef_, self._means, self._predictor = coef, X.matrix.statistics.mean, predictor
        self._background_is_own, self.covariate_coef_ = X.attachment is None, predictor.covariate_effects
        self.__dict__.pop("intercept_", None)
        if not predictor.genetic:
            self.intercept_ = predictor.intercept - float(self._means @ coef)

    def _marker_part(self, X: Genotypes) -> np.ndarray:
        return X.matrix.dot(np.ravel(self.coef_), self._means)

    def _genome(self, X: Genotypes) -> Genotypes | None:
        if self._background_is_own:
            return X
        return None if X.attachment is None else X.attachment.genome

    def _linear_part(self, X: Genotypes) -> np.ndarray:
        return self._marker_part(X) + self._predictor.predict(X, self._genome(X))

    def _inherited_part(self, X: Genotypes) -> np.ndarray:
        return self._marker_part(X) + self._predictor.genetic_part(self._genome(X), inherited=True)

    def breeding_value(self, X: Any) -> np.ndarray:
        """What the markers add to the prediction, about the mean of the training samples. It needs no covariates."""
        return self._inherited_part(self._new_genotypes(X))


class BackgroundRegressor(LabelledRegressorMixin, BackgroundModel):
    """Predicts with marker effects, plus the covariates and the BLUP that go with them."""

    def predict(self, X: Any) -> np.ndarray:
        """Predict the trait. Markers are matched by name and allele when both sides have them."""
        return self._linear_part(self._new_genotypes(X))


class MixedPredictor(BackgroundModel):
    """A model that can give standard errors, for as long as it holds its training genotypes in `_errors`."""

    _errors: PredictionErrors | ScoreErrors | None = None

    def _fit_score(self, X: Genotypes, y: np.ndarray, null: NullModel) -> None:
        """Predict with the polygenic score of a cohort's `null` model."""
        coef, predictor, self._errors = score_predictor(X, y, null)
        self._set_predictor(X, coef, predictor, with_polygenic=True)

    def _prediction_errors(self) -> PredictionErrors | ScoreErrors:
        if self._errors is None:
            raise ValueError(
                f"Standard errors need the training genotypes, which this {type(self).__name__} no longer holds: "
                "saved models and the pickles of a GWAS leave them out. Fit it again."
            )
        return self._errors

    def _error_variances(self, X: Genotypes, inherited: bool) -> tuple[np.ndarray, np.ndarray]:
        return self._prediction_errors().variances(X, self._genome(X) or X, inherited)

    def _reliability(self, X: Any) -> np.ndarray:
        errors, genetic = self._error_variances(self._new_genotypes(X), inherited=True)
        return np.divide(genetic - errors, genetic, out=np.zeros_like(genetic), where=genetic > 0).clip(0, 1)

    def breeding_value(self, X: Any, return_std: bool = False) -> Any:
        """The inherited part of the prediction, about the mean of the training samples. It needs no covariates.

        It leaves out the intercept, the covariates, and `Factor` and `Dominance` terms. Principal components are
        functions of the markers, and stay in. That of a logistic model is in log odds.

        Parameters
        ----------
        X : Genotypes, DataFrame or array of shape (n_samples, n_markers)
        return_std : bool, default=False
            Whether to return the standard errors too: the roots of the prediction error variances.

        Returns
        -------
        ndarray of shape (n_samples,), or a pair of them
        """
        X = self._new_genotypes(X)
        values = self._inherited_part(X)
        return (values, np.sqrt(self._error_variances(X, inherited=True)[0])) if return_std else values


class MixedRegressor(LabelledRegressorMixin, MixedPredictor):
    """A `BackgroundRegressor` whose predictions have standard deviations."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the trait. Markers are matched by name and allele when both sides have them.

        Parameters
        ----------
        X : Genotypes, DataFrame or array of shape (n_samples, n_markers)
        return_std : bool, default=False
            Whether to return each new measurement's standard deviation about its prediction too. It includes the
            residual noise, by the weights of `X` if it has any. The variance components and the loci count as known.

        Returns
        -------
        ndarray of shape (n_samples,), or a pair of them
        """
        X = self._new_genotypes(X)
        predicted = self._linear_part(X)
        if not return_std:
            return predicted
        return predicted, np.sqrt(self._error_variances(X, inherited=False)[0] + self._prediction_errors().noise(X))


class MarkerRegressor(BackgroundRegressor):
    """A linear model of the markers. Subclasses give only `_estimate`, on whitened data."""

    estimate_: Estimate

    def _estimate(self, design: Design, y: np.ndarray) -> Estimate:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and the trait `y`."""
        return self._fit_markers(X, y)

    def _fit_markers(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = once_each(*self._training_data(X, y, groups=groups))
        design = design_of(X, y)
        self.estimate_ = self._estimate(design, design.whiten_trait(y))
        if not self.estimate_.converged:
            warn_of_early_stop(self, stacklevel=4)
        for name, value in (self.estimate_.statistics | self.estimate_.attributes).items():
            setattr(self, f"{name}_", value)
        self._fit_predictor(X, y, self.estimate_.coef, design.null)
        return self


class TraitTransformer(GenotypesTransformer):
    """A transformer that needs the trait. It takes two words as 0 and 1, so that it can come before a classifier."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _trait(self, X: Any, genotypes: Genotypes, y: Any, numeric: bool = True) -> np.ndarray:
        y = super()._trait(X, genotypes, y, numeric=False)
        if not numeric:
            return y
        return y.astype(np.float64, copy=False) if y.dtype.kind in "biuf" else encode_trait(y)[0]


class MarkerSelector(GenotypesTransformer):
    """A selector that returns the kind of object it was given, and passes a background on.

    Subclasses set `support_`, a mask over the markers, in `_fit`.
    """

    support_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def get_support(self, indices: bool = False) -> np.ndarray:
        """A mask of the kept markers, or their column numbers."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def _transform(self, genotypes: Genotypes) -> Genotypes:
        return genotypes[:, self.support_]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept markers."""
        return self._input_names(input_features, self.get_support(indices=True))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Put the kept markers back in their columns, with zeros in the others."""
        values, columns = np.asarray(X), self.get_support(indices=True)
        if values.ndim != 2 or values.shape[1] != len(columns):
            raise ValueError(f"X must have the {len(columns)} kept markers as columns, not shape {values.shape}.")
        restored = np.zeros((len(values), self.n_features_in_), dtype=values.dtype)
        restored[:, columns] = values
        return restored


class Screen(MarkerSelector, TraitTransformer):
    """A selector that uses the trait. Subclasses give only `_select`, which returns column numbers.

    Any learner may follow a screen: it gets the chosen markers, raw and imputed with training means.
    """

    def _select(self, X: Genotypes, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, groups: Any = None) -> Genotypes:
        genotypes, y = self._training_data(X, y, groups=groups)
        support = np.zeros(genotypes.shape[1], dtype=bool)
        support[self._select(*once_each(genotypes, y))] = True
        self.support_, self._means = support, genotypes.matrix.statistics.mean[support]
        return genotypes

    def _transform(self, genotypes: Genotypes) -> Genotypes:
        return genotypes.screened(self.support_, self._means)
