"""Any linear model under the mixed model; on its own, GBLUP."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags

from skgwas.covariance import KinshipParameter, Solver, Terms
from skgwas.genotypes import CountOrZero, Genotypes
from skgwas.mixed_model._background import Background
from skgwas.mixed_model._base import MixedModelMixin, MixedRegressor
from skgwas.mixed_model._choice import choose_solver
from skgwas.mixed_model._compose import LinearFit, fit_linear_model
from skgwas.mixed_model._design import Estimate
from skgwas.mixed_model._individuals import once_each
from skgwas.mixed_model._null_model import attached_null, fit_null, genome_of, require_default_formula
from skgwas.mixed_model._prediction_errors import PredictionErrors
from skgwas.mixed_model._score_predictor import ScoreErrors
from skgwas.mixed_model._table_fit import TableFit
from skgwas.mixed_model._table_predictor import TablePredictor, table_score, training_table


class MixedModelRegressor(MixedModelMixin, MixedRegressor):
    """Fit a linear model on whitened data, and add the covariates and the polygenic BLUP to it.

    If `y` has a column for each of several traits or environments, it is multi-trait GBLUP, and `predict` and
    `breeding_value` have those columns. NaN marks a cell that was not measured.

    Parameters
    ----------
    estimator : regressor or Pipeline, default=None
        Any model whose predictions are linear in `X`. None gives GBLUP. Steps from outside skgwas
        get dense arrays, so put a screen before them when the markers are many.
    kinship : {"vanraden", "standardized", "ibs", "gaussian"}, DataFrame or None, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.
    random : list of terms, optional
        Several random effects in place of `kinship`, such as `[Additive(), Factor("cage")]`.
    solver : {"auto", "spectral", "cholesky", "iterative"}, default="auto"
        "spectral" is quicker than "cholesky", which several terms or a logistic model need. "iterative" forms no
        matrix over the samples, and serves only GBLUP of one trait. "auto" takes it beyond 15,000 samples.

    Attributes
    ----------
    estimator_ : regressor, Pipeline or None
        The fitted clone.
    heritability_ : float
        The REML estimate without marker effects. NaN if there were too few markers for a kinship.
    heritability_interval_ : tuple of float
        Its 95% interval.
    variance_components_ : DataFrame
        The `variance` and its `standard_error` for each term, and last for the residual.
    solver_ : str
        The solver that ran, or "diagonal" if there is no random effect.
    coef_ : ndarray of shape (n_markers,)
        The estimator's effects or, for GBLUP, `marker_effects_`. Absent if there are none to show.
    intercept_ : float
        Present if `coef_` and the covariates give the whole prediction.
    marker_effects_ : ndarray of shape (n_markers,)
        `coef_` plus each marker's part in the polygenic BLUP. Absent unless the genetic terms are
        linear in the markers, as "vanraden" and "standardized" are.
    covariate_coef_ : Series
        The GLS effects of the covariates.
    genetic_correlations_, residual_correlations_ : DataFrame
        Between the columns of such a `y`. `heritability_` and `variance_components_` then have an entry or a column
        for each, and there are no effects to show.

    References
    ----------
    VanRaden (2008). Efficient methods to compute genomic predictions. Journal of Dairy Science 91: 4414-4423.

    Examples
    --------
    >>> from skgwas import MixedModelRegressor
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(150, 300)
    >>> y, _ = make_trait(X)
    >>> model = MixedModelRegressor().fit(X[:100], y[:100])
    >>> values, errors = model.breeding_value(X[100:], return_std=True)
    >>> values.shape, model.variance_components_.index.tolist()
    ((50,), ['additive', 'residual'])
    """

    estimator_: Any
    marker_effects_: np.ndarray
    genetic_correlations_: pd.DataFrame
    residual_correlations_: pd.DataFrame
    _table: TablePredictor | None = None

    def __init__(
        self,
        estimator: Any = None,
        kinship: KinshipParameter = "vanraden",
        n_pcs: CountOrZero = 0,
        *,
        random: Terms = None,
        solver: Solver = "auto",
    ) -> None:
        self.estimator = estimator
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.random = random
        self.solver = solver

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.estimator is None
        return tags

    def _fit_table(self, X: Any, y: Any, weights: Any) -> Self:
        if self.estimator is not None:
            raise ValueError(
                "A y with several columns is fitted by GBLUP. Use MixedModelRegressor() without an estimator."
            )
        X, table = training_table(X, self._training_genotypes(X, min_samples=3), y, weights)
        fit = TableFit.of(Background.fit(X, table.sample_means(), self._formula(X)), table)
        self.estimator_, self._table = None, TablePredictor(fit, X)
        self.__dict__.update(fit.describe())
        return self

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and the trait `y`.

        If `y` has several columns, `weights` may be a table like it with each cell's precision.
        """
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_table", "_errors")]:
            delattr(self, name)  # the two kinds of fit have different attributes
        if len(shape := getattr(y, "shape", None) or np.asarray(y).shape) == 2 and shape[1] > 1:
            return self._fit_table(X, y, weights)
        if weights is not None:
            raise ValueError("weights are for a y with several columns. For one trait, use X.with_weights.")
        X, y = once_each(*self._training_data(X, y))
        require_default_formula(X, formula := self._formula(X))
        # Ridge regression needs no minimum of markers.
        null = attached_null(X) or fit_null(
            X, y, choose_solver(X, formula, may_be_cohort=False) if self.estimator is None else formula.feasible(X)
        )
        self._describe(null, X)
        self.estimator_ = None if self.estimator is None else clone(self.estimator)
        self._fit = LinearFit(np.zeros(0, dtype=np.intp), Estimate(np.zeros(0)))
        if self.estimator_ is not None:
            self._fit = fit_linear_model(self.estimator_, X.with_null(null, genome_of(X)), y)

        is_gblup, estimate = self.estimator is None, self._fit.estimate
        coef = np.zeros(X.shape[1]) if estimate is None else estimate.spread(self._fit.columns, X.shape[1]).coef
        hidden = self._hidden_part(X, X.matrix.statistics.mean) if estimate is None else 0.0
        self._fit_predictor(X, y - hidden, coef, null, with_polygenic=is_gblup)
        if estimate is None or (is_gblup and self._predictor.genetic):
            del self.coef_
            self.__dict__.pop("intercept_", None)
        elif X.attachment is None and (effects := self._predictor.marker_effects()) is not None:
            self.marker_effects_ = coef + effects
        elif not self._predictor.genetic:
            self.marker_effects_ = self.coef_
        self._errors = PredictionErrors.of(null, X, genome_of(X), self._fit.columns) if is_gblup else None
        return self

    def _linear_part(self, X: Genotypes) -> np.ndarray:
        return super()._linear_part(X) if self._table is None else self._table.predict(X)

    def _inherited_part(self, X: Genotypes) -> np.ndarray:
        return super()._inherited_part(X) if self._table is None else self._table.breeding_value(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R2 of the predictions. For several columns, the mean of theirs over the cells that have a value."""
        if self._table is None:
            return super().score(X, y, sample_weight)
        return table_score(X, y, self.predict(X), sample_weight)

    def _prediction_errors(self) -> PredictionErrors | ScoreErrors:
        if self._table is not None:
            raise ValueError("Standard errors and reliabilities are those of one trait. Fit that column alone.")
        if self.estimator_ is not None:
            raise ValueError(
                "Standard errors and reliabilities are those of GBLUP. Use MixedModelRegressor() without an estimator."
            )
        return super()._prediction_errors()

    def reliability(self, X: Any) -> np.ndarray:
        """For GBLUP, each sample's expected squared correlation between predicted and true breeding value.

        This is 1 - (prediction error variance) / (genetic variance of the sample), and not below 0.
        """
        return self._reliability(X)

    def _hidden_part(self, X: Genotypes, means: np.ndarray) -> np.ndarray:
        return self._fit.contribution(X.matrix.centred(self._fit.columns, means).T)

    def _marker_part(self, X: Genotypes) -> np.ndarray:
        if self._fit.estimate is None:
            return self._hidden_part(X, self._means)
        return super()._marker_part(X) if hasattr(self, "coef_") else np.zeros(len(X))
