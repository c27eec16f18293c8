"""The default model for genomic prediction."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skgwas.association import ILSBL
from skgwas.mixed_model import Background, BackgroundRegressor

# About the chi-squared that a locus needs genome-wide. One found only just there is overestimated most.
_HALF_WEIGHT_AT = 30.0


class GenomicPredictor(BackgroundRegressor):
    """The loci that a GWAS confirms, with shrunken effects, on a Gaussian-kernel background.

    Each locus's effect is multiplied by t^2 / (t^2 + 30), where t is the effect over its standard
    error, and the kernel models the rest. A fitted model keeps its training genotypes.

    Parameters
    ----------
    gwas : MultiLocusGWAS, default=None
        Finds the loci, from the training samples only. None stands for `ILSBL()`.

    Attributes
    ----------
    gwas_ : MultiLocusGWAS
    coef_ : ndarray of shape (n_markers,)
        The loci's shrunken effects, and 0 elsewhere.
    """

    def __init__(self, gwas: Any = None) -> None:
        self.gwas = gwas

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and the trait `y`."""
        X, y = self._training_data(X, y)
        if X.attachment is not None:
            raise ValueError("GenomicPredictor fits its own background. Leave KinshipWhitener out of the pipeline.")
        self.gwas_ = (ILSBL() if self.gwas is None else clone(self.gwas)).fit(X, y)
        loci, coef = self.gwas_.loci_, np.zeros(X.shape[1])
        coef[loci.index] = loci["beta"] / (1 + _HALF_WEIGHT_AT * (loci["standard_error"] / loci["beta"]) ** 2)
        self._fit_predictor(X, y, coef, Background.fit(X, y - X.matrix.dot(coef), "gaussian"))
        self._background_is_own = True
        return self
