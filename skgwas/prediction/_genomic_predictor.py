"""The default model for genomic prediction."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skgwas.association import ILSBL
from skgwas.covariance import Factor, Gaussian
from skgwas.mixed_model import (
    Formula,
    MixedRegressor,
    PredictionErrors,
    ScoreErrors,
    fit_null,
    is_two_valued,
    once_each,
)


class GenomicPredictor(MixedRegressor):
    """The markers' posterior mean effects from a GWAS, on a Gaussian-kernel background.

    Clear loci keep their effects, doubtful ones a part of theirs, and the kernel models the rest. A fitted model
    keeps its training genotypes. In a cohort that the iterative solver takes, it is the polygenic score instead.

    Parameters
    ----------
    gwas : MultiLocusGWAS, default=None
        Finds the loci, from the training samples only. None stands for `ILSBL()`.

    Attributes
    ----------
    gwas_ : MultiLocusGWAS
    coef_ : ndarray of shape (n_markers,)
        The posterior means, which are 0 for all but some hundreds of markers.

    Examples
    --------
    >>> from skgwas import GenomicPredictor
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(150, 300)
    >>> y, _ = make_trait(X)
    >>> predicted, deviations = GenomicPredictor().fit(X[:100], y[:100]).predict(X[100:], return_std=True)
    >>> predicted.shape, deviations.shape
    ((50,), (50,))
    """

    gwas_: Any

    def __init__(self, gwas: Any = None) -> None:
        self.gwas = gwas

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and the trait `y`."""
        X, y = once_each(*self._training_data(X, y))
        if X.attachment is not None:
            raise ValueError("GenomicPredictor fits its own background. Leave KinshipWhitener out of the pipeline.")
        self.gwas_ = (ILSBL() if self.gwas is None else clone(self.gwas)).fit(X, y)
        means, coef = self.gwas_._mean_effects, np.zeros(X.shape[1])
        coef[means.index] = means * (np.ptp(y) if is_two_valued(y) else 1)
        formula, errors = self.gwas_._formula(X), self.gwas_._errors
        if isinstance(errors, ScoreErrors):  # a cohort's mean effects are all of its polygenic score
            formula = Formula()
        elif self.gwas_.solver_ == "iterative":  # the kernel would need a matrix over the samples
            formula = replace(formula, solver="iterative")
        else:
            formula = Formula((Gaussian(), *(term for term in formula.terms if isinstance(term, Factor))))
        null = fit_null(X, y - X.matrix.dot(coef), formula)
        self._fit_predictor(X, y, coef, null)
        if not isinstance(errors, ScoreErrors):
            errors = PredictionErrors.of(null, X, X, self.gwas_.loci_.index.to_numpy(np.intp))
        elif is_two_valued(y):  # from log odds to the trait's own values
            factor = (y.var() / np.ptp(y)) ** 2
            errors = ScoreErrors(factor * errors.genetic, factor * errors.unexplained, y.var(), 1.0)
        self._errors, self.gwas_._errors = errors, None
        return self
