"""The transformer that sends a fitted background down a Pipeline."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from skgwas.genotypes import Genotypes, GenotypesTransformer
from skgwas.mixed_model._background import Background, can_estimate_kinship
from skgwas.mixed_model._design import design_of


class KinshipWhitener(GenotypesTransformer):
    """Fit the polygenic background, for the later steps of a Pipeline to work under.

    `transform` returns the raw markers as `Genotypes` with the background attached. The screens and
    regressors of skgwas then fit on whitened markers and traits, and add the covariates and the
    polygenic BLUP to their predictions. Any other step raises an error, unless a screen comes first.

    With fewer than 50 markers and no supplied kinship, it warns and passes `X` through.

    Parameters
    ----------
    kinship : {"vanraden", "standardized", "ibs"} or DataFrame, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.

    Attributes
    ----------
    heritability_ : float
        The REML estimate, for a kinship with a mean diagonal of 1. NaN if `X` is passed through.
    heritability_interval_ : tuple of float
        Its 95% profile-likelihood interval.
    background_ : Background or None
    """

    def __init__(self, kinship: str | pd.DataFrame = "vanraden", n_pcs: int = 0) -> None:
        self.kinship = kinship
        self.n_pcs = n_pcs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, y: Any) -> Genotypes:
        genotypes, y = self._training_data(X, y)
        if genotypes.attachment is not None:
            raise ValueError("X already carries a background. Use one KinshipWhitener, before the other steps.")
        self.background_, self.heritability_, self.heritability_interval_ = None, np.nan, (np.nan, np.nan)
        if can_estimate_kinship(genotypes, self.kinship):
            self.background_ = Background.fit(genotypes, y, self.kinship, self.n_pcs)
            self.heritability_ = self.background_.heritability
            self.heritability_interval_ = self.background_.heritability_interval(y)
        return genotypes

    def _transform(self, genotypes: Genotypes) -> Genotypes:
        return genotypes if self.background_ is None else genotypes.with_background(self.background_)

    def whiten(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The training data as two plain arrays, whitened and with the covariates projected out.

        Their rows are mixtures of samples, and suit only linear models.
        """
        genotypes = self._new_genotypes(X)
        design = design_of(self._transform(genotypes))
        return design.to_array(), design.whiten_trait(self._trait(X, genotypes, y))
