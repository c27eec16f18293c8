"""The logistic mixed model as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from skgwas.covariance import KinshipParameter, Solver, Terms
from skgwas.genotypes import Count, CountOrZero, Genotypes
from skgwas.mixed_model._background import Background, Formula
from skgwas.mixed_model._base import CaseControlMixin, MixedModelMixin, MixedPredictor, warn_of_early_stop
from skgwas.mixed_model._choice import choose_solver
from skgwas.mixed_model._cohort import cohort_null
from skgwas.mixed_model._individuals import once_each
from skgwas.mixed_model._null_model import attached_null, genome_of, require_default_formula
from skgwas.mixed_model._prediction_errors import PredictionErrors
from skgwas.mixed_model._predictor import BackgroundPredictor
from skgwas.mixed_model._propagation import Propagated, propagate
from skgwas.mixed_model._variance_components import Variances


def _variances(fit: Propagated) -> Variances:
    """The first genetic term's variance takes in that of the large effects."""
    null = fit.null
    values = np.append(null.covariance.ratios, null.family.latent_variance)
    genetic = [number for number, kinship in enumerate(null.background.kinships) if kinship.is_genetic]
    values[genetic[:1]] += fit.large.variance()
    return Variances(values, np.pad(fit.variance_errors, (0, 1)))


class MixedModelClassifier(CaseControlMixin, MixedModelMixin, MixedPredictor):
    """The logistic mixed model, with calibrated probabilities and nothing to tune.

    The log odds are the sum of the covariates' effects, the random effects and a few large marker effects. How much
    each matters is estimated, so the model suits polygenic diseases and those with a few major loci alike.

    Parameters
    ----------
    kinship : {"vanraden", "standardized", "ibs", "gaussian"}, DataFrame or None, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID. None fits no polygenic effect.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.
    random : list of terms, optional
        Several random effects in place of `kinship`, such as `[Additive(), Factor("clinic")]`.
    solver : {"auto", "spectral", "cholesky", "iterative"}, default="auto"
        The weights of a logistic model change as it is fitted, so "spectral" runs as "cholesky". "iterative", which
        "auto" takes for a cohort, fits a logistic regression on the polygenic score, and needs `large_effects`.
    large_effects : bool, default=True
        Whether single markers may have effects beyond their part in the kinship.
    max_iter : int, default=100
        The most steps, each of which factorises a matrix of samples by samples. About a dozen are usual.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    case_ : label
        `classes_[1]`, whose log odds are modelled, as in every scikit-learn classifier.
    coef_ : ndarray of shape (1, n_markers)
        What a copy of each effect allele adds to `decision_function`. Unless the kinship is linear in the markers,
        as "vanraden" and "standardized" are, it holds only the large effects.
    intercept_ : ndarray of shape (1,)
        Present if `coef_` and the covariates give the whole of `decision_function`.
    covariate_coef_ : Series
    inclusion_probability_ : ndarray of shape (n_markers,)
        The chance of a large effect. Of markers in strong LD, one takes it all. It is no test. NaN in a cohort.
    heritability_ : float
        The genetic share of the variance of the liability, whose noise is logistic. NaN without a genetic term.
    heritability_interval_ : tuple of float
        Its 95% interval.
    variance_components_ : DataFrame
        The `variance` and its `standard_error` for each term, and last the noise's fixed variance.
    solver_ : str
    n_iter_ : int

    Notes
    -----
    The model is logit P(case) = Wa + Zb + u, with u ~ N(0, sum of v_k K_k), and each b either zero or Laplace.
    It is fitted by expectation propagation. A prediction is then averaged over the error in u that is left when the
    other samples predict a training sample. That is done by one intercept and slope, so the log odds stay linear.

    The probabilities are those of a population with the training samples' share of cases.

    References
    ----------
    Rasmussen and Williams (2006). Gaussian Processes for Machine Learning, sections 3.6 and 5.5. MIT Press.

    Zhou, Carbonetto and Stephens (2013). Polygenic modeling with Bayesian sparse linear mixed models.
    PLoS Genetics 9: e1003264.

    Examples
    --------
    >>> from sklearn.metrics import roc_auc_score
    >>> from skgwas import MixedModelClassifier
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(400, 1000)
    >>> y = make_trait(X, n_loci=2, loci_variance=0.6, kind="binary")[0].map({0: "healthy", 1: "ill"})
    >>> model = MixedModelClassifier().fit(X[:300], y[:300])
    >>> model.classes_.tolist()
    ['healthy', 'ill']
    >>> bool(roc_auc_score(y[300:], model.predict_proba(X[300:])[:, 1]) > 0.7)
    True
    """

    inclusion_probability_: np.ndarray
    n_iter_: int

    def __init__(
        self,
        kinship: KinshipParameter = "vanraden",
        n_pcs: CountOrZero = 0,
        *,
        random: Terms = None,
        solver: Solver = "auto",
        large_effects: bool = True,
        max_iter: Count = 100,
    ) -> None:
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.random = random
        self.solver = solver
        self.large_effects = large_effects
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and any two labels `y`."""
        X, labels = self._case_control_data(X, y)
        X, cases = once_each(X, self._fit_classes(labels))
        require_default_formula(X, formula := self._formula(X))
        if self.large_effects and (chosen := choose_solver(X, formula)).populations is not None:
            self._describe(null := cohort_null(X, cases, chosen), X)
            self._fit_score(X, cases, null)
            self.n_iter_, self.inclusion_probability_ = 1, np.full(X.shape[1], np.nan)
        else:
            self._propagate(X, cases, formula)
        self.coef_ = self.coef_[None]
        if hasattr(self, "intercept_"):
            self.intercept_ = np.array([self.intercept_])
        return self

    def _propagate(self, X: Genotypes, cases: np.ndarray, formula: Formula) -> None:
        if formula.solver == "iterative":
            raise ValueError("solver='iterative' classifies only a cohort with short LD, and only with large_effects.")
        attached = attached_null(X)
        background = Background.fit(X, cases, formula, logistic=True) if attached is None else attached.background
        fit = propagate(background, cases, X.matrix, self.large_effects, self.max_iter)
        if not fit.converged:
            warn_of_early_stop(self, stacklevel=4)
        self.n_iter_, self.inclusion_probability_ = fit.n_iter, fit.large.chances()
        self._describe(fit.null, X, _variances(fit))

        (intercept, slope), genome = fit.calibration, genome_of(X)
        effects, residual = slope * fit.effects, intercept + slope * fit.null.response
        effects[0] += intercept
        predictor = BackgroundPredictor(background, fit.null.covariance, genome, residual, effects)
        self._set_predictor(X, slope * fit.large.coef(), predictor, with_polygenic=True)
        errors = PredictionErrors.of(fit.null, X, genome, np.flatnonzero(self.inclusion_probability_ > 0.5))
        self._errors = replace(errors, unit=slope**2)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `case_`. Markers are matched by name and allele when both sides have them."""
        return self._linear_part(self._new_genotypes(X))

    def reliability(self, X: Any) -> np.ndarray:
        """Without large effects, each sample's expected squared correlation of predicted and true breeding value."""
        if self.large_effects:
            raise ValueError("Reliabilities are those of GBLUP. Use MixedModelClassifier(large_effects=False).")
        return self._reliability(X)
