"""One test per marker, as a selector."""

from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from skgwas.association._tables import scan_table
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import Background, Screen, attach_background, design_of, scan_design


class MarkerScan(Screen):
    """Test each marker on its own, and keep those that are significant genome-wide.

    Where the null residuals are not normal, as with skewed and two-valued traits, small p-values
    come from a saddlepoint approximation instead of the t distribution.

    Parameters
    ----------
    model : {"mixed", "linear"}, default="mixed"
        "linear" allows for the covariates and principal components, but not for kinship.
    kinship : {"vanraden", "standardized", "ibs"} or DataFrame, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.
    alpha : float, default=0.05
        The family-wise error rate of the selection, by Bonferroni's rule.

    Attributes
    ----------
    results_ : DataFrame
        One row per marker. `p_wald` is the plain t test, and `skipped` says why a marker has no test.
    threshold_ : float
        The p-value that a kept marker reaches.
    heritability_ : float
        The REML estimate, or NaN without a kinship.
    """

    def __init__(
        self,
        model: str = "mixed",
        kinship: str | pd.DataFrame = "vanraden",
        n_pcs: int = 0,
        alpha: float = 0.05,
    ) -> None:
        self.model = model
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.alpha = alpha

    def _under_model(self, X: Genotypes, y: np.ndarray) -> Genotypes:
        if self.model == "mixed":
            return attach_background(X, y, self.kinship, self.n_pcs)
        if self.model != "linear":
            raise ValueError(f"model must be 'mixed' or 'linear', not {self.model!r}.")
        if X.attachment is not None:
            raise ValueError("X carries KinshipWhitener's background, which only MarkerScan(model='mixed') can use.")
        if not self.n_pcs:
            return X
        background = Background.fit(X, None, self.kinship, self.n_pcs)
        return X.with_background(replace(background, kinship=None))

    def _select(self, X: Genotypes, y: np.ndarray) -> np.ndarray:
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {self.alpha!r}.")
        design = design_of(self._under_model(X, y))
        tests = scan_design(design, y)
        self.results_, self.heritability_ = scan_table(X, tests), design.background.heritability
        self.threshold_ = self.alpha / max(len(design.usable), 1)
        return np.flatnonzero(tests.log_p <= np.log(self.threshold_))
