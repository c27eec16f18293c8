"""Any linear model under the mixed model; on its own, GBLUP."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from skgwas.genotypes import Genotypes
from skgwas.mixed_model._background import Background, attach_background
from skgwas.mixed_model._base import BackgroundRegressor
from skgwas.mixed_model._compose import LinearFit, fit_linear_model
from skgwas.mixed_model._design import Estimate, design_of, genome_of
from skgwas.mixed_model._relatedness import MarkerScore


class MixedModelRegressor(BackgroundRegressor):
    """Fit a linear model on whitened data, and add the covariates and the polygenic BLUP to it.

    Parameters
    ----------
    estimator : regressor or Pipeline, default=None
        Any model whose predictions are linear in `X`. None gives GBLUP. Steps from outside skgwas
        get dense arrays, so put a screen before them when the markers are many.
    kinship : {"vanraden", "standardized", "ibs", "gaussian"} or DataFrame, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.

    Attributes
    ----------
    estimator_ : regressor, Pipeline or None
        The fitted clone.
    heritability_ : float
        The REML estimate without marker effects. NaN if there were too few markers for a kinship.
    heritability_interval_ : tuple of float
        Its 95% profile-likelihood interval.
    coef_ : ndarray of shape (n_markers,)
        The estimator's effects. Absent if it is an outside model that does not show them.
    marker_effects_ : ndarray of shape (n_markers,)
        `coef_` plus each marker's part in the polygenic BLUP. Absent for the "ibs", "gaussian" and supplied
        kinships, which are not linear in the markers.
    covariate_coef_ : Series
        The GLS effects of the covariates.
    """

    def __init__(self, estimator: Any = None, kinship: str | pd.DataFrame = "vanraden", n_pcs: int = 0) -> None:
        self.estimator = estimator
        self.kinship = kinship
        self.n_pcs = n_pcs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and the trait `y`."""
        given, y = self._training_data(X, y)
        if self.estimator is None and given.attachment is None:  # ridge regression needs no minimum of markers
            X = given.with_background(Background.fit(given, y, self.kinship, self.n_pcs))
        else:
            X = attach_background(given, y, self.kinship, self.n_pcs)
        background = design_of(X).background
        self.heritability_, self.heritability_interval_ = background.heritability, background.heritability_interval(y)
        self.estimator_ = None if self.estimator is None else clone(self.estimator)
        self._fit = LinearFit(np.zeros(0, dtype=np.intp), Estimate(np.zeros(0)))
        if self.estimator_ is not None:
            self._fit = fit_linear_model(self.estimator_, X, y)

        for name in ("coef_", "intercept_", "marker_effects_"):
            self.__dict__.pop(name, None)
        if self._fit.estimate is None:
            self._means = X.matrix.statistics.mean
            self._fit_background_part(X, y - self._marker_part(X), background)
        else:
            coef = self._fit.estimate.spread(self._fit.columns, X.shape[1]).coef
            self._fit_predictor(X, y, coef, background)
            polygenic = self._predictor.polygenic
            if isinstance(polygenic, MarkerScore) and polygenic.method != "ibs" and given.attachment is None:
                self.marker_effects_ = coef + polygenic.effects[0]
        self._background_is_own = given.attachment is None
        self._training = (background, genome_of(X).matrix) if self.estimator is None else None
        return self

    def reliability(self, X: Any) -> np.ndarray:
        """For GBLUP, each sample's expected squared correlation between predicted and true genetic value.

        This is 1 - (prediction error variance) / (genetic variance of the sample). To give it, a GBLUP
        model keeps its training genotypes.
        """
        X = self._new_genotypes(X)
        if self._training is None:
            raise ValueError("Reliabilities are those of GBLUP. Use MixedModelRegressor() without an estimator.")
        background, training = self._training
        assert background.kinship is not None
        between, own = background.kinship.extend(training, genome_of(X))
        whitening = background.whitening
        explained = whitening.ratio * np.square(whitening.reduce(whitening.rotate(between))).sum(axis=1)
        return np.divide(explained, own, out=np.zeros_like(own), where=own > 0).clip(0, 1)

    def _marker_part(self, X: Genotypes) -> np.ndarray:
        if self._fit.estimate is None:
            return self._fit.contribution(X.matrix.centred(self._fit.columns, self._means).T)
        return super()._marker_part(X)
