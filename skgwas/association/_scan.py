"""One test per marker, as a selector."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skgwas.association._logistic_scan import logistic_scan
from skgwas.association._tables import deferred_scan_table
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import (
    Background,
    Design,
    MarkerTests,
    Screen,
    attach_background,
    design_of,
    encode_trait,
    scan_design,
)

_MOST_CHROMOSOMES = 100  # each costs a kinship and its decomposition


class MarkerScan(Screen):
    """Test each marker on its own, and keep those that are significant genome-wide.

    Small p-values of a two-valued trait come from the logistic form of the model, and those of any other
    whose residuals are not normal from a saddlepoint approximation, instead of the t distribution.

    Parameters
    ----------
    model : {"mixed", "linear", "logistic"}, default="mixed"
        "linear" allows for the covariates and principal components, but not for kinship. So does
        "logistic", which gives odds ratios for a two-valued trait: see `logistic_scan`.
    kinship : {"vanraden", "standardized", "ibs"} or DataFrame, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.
    alpha : float, default=0.05
        The family-wise error rate of the selection, by Bonferroni's rule.
    case : label, optional
        Which value of a two-valued trait counts as 1, the other being 0. The default is a label that
        reads "case", "affected" or the like, or else the later one in sorted order.
    leave_chromosome_out : bool, default=False
        Test each chromosome under the kinship of the others. This has more power, but also finds each
        chromosome's share of a polygenic trait.

    Attributes
    ----------
    results_ : DataFrame
        One row per marker. `p_wald` is the plain t test, and `skipped` says why a marker has no test.
    threshold_ : float
        The p-value that a kept marker reaches.
    heritability_ : float
        The REML estimate, or NaN without a kinship.
    case_ : label or None
        The cases' label, which is also the column `case` of `results_`. None for other traits.
    """

    heritability_: float
    case_: Any
    _build: Callable[[], pd.DataFrame]

    def __init__(
        self,
        model: str = "mixed",
        kinship: str | pd.DataFrame = "vanraden",
        n_pcs: int = 0,
        alpha: float = 0.05,
        case: Any = None,
        leave_chromosome_out: bool = False,
    ) -> None:
        self.model = model
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.alpha = alpha
        self.case = case
        self.leave_chromosome_out = leave_chromosome_out

    def _trait(self, X: Any, genotypes: Genotypes, y: Any, numeric: bool = True) -> np.ndarray:
        return super()._trait(X, genotypes, y, numeric=False)

    def _under_model(self, X: Genotypes, y: np.ndarray) -> Genotypes:
        if self.model == "mixed":
            return attach_background(X, y, self.kinship, self.n_pcs)
        if not self.n_pcs:
            return X
        return X.with_background(Background.fit(X, None, self.kinship, self.n_pcs, polygenic=False))

    def _select(self, X: Genotypes, y: np.ndarray) -> np.ndarray:
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {self.alpha!r}.")
        if self.model not in ("mixed", "linear", "logistic"):
            raise ValueError(f"model must be 'mixed', 'linear' or 'logistic', not {self.model!r}.")
        if self.model != "mixed" and X.attachment is not None:
            raise ValueError("X carries KinshipWhitener's background, which only MarkerScan(model='mixed') can use.")
        if self.leave_chromosome_out and (self.model != "mixed" or X.attachment or not isinstance(self.kinship, str)):
            raise ValueError("leave_chromosome_out needs model='mixed', and a kinship that it estimates itself.")
        X.require_unscreened(self)
        values, self.case_ = encode_trait(y, self.case)
        self._built: list[pd.DataFrame] = []
        if self.model == "logistic":
            table, self.heritability_ = logistic_scan(X, y, self.case, self.n_pcs, self.kinship), np.nan
            self._build, log_p = partial(pd.DataFrame, table), -np.log(10) * table["neg_log_10_p_value"].to_numpy()
        else:
            design = design_of(self._under_model(X, values))
            tests = self._scan_each_chromosome(X, values) if self.leave_chromosome_out else scan_design(design, values)
            self._build, log_p = deferred_scan_table(X, tests), tests.log_p
            self.heritability_ = design.background.heritability
        self.threshold_ = self.alpha / max(int(np.sum(~np.isnan(log_p))), 1)
        return np.flatnonzero(log_p <= np.log(self.threshold_))

    @property
    def results_(self) -> pd.DataFrame:
        # Built when first asked for, since a selector in a search is never asked.
        check_is_fitted(self)
        if not self._built:
            self._built.append(self._build() if self.case_ is None else self._build().assign(case=self.case_))
        return self._built[0]

    def _scan_each_chromosome(self, X: Genotypes, y: np.ndarray) -> MarkerTests:
        codes, names = pd.factorize(X.markers["chromosome"])
        if not 2 <= len(names) <= _MOST_CHROMOSOMES:
            raise ValueError(f"leave_chromosome_out needs 2 to {_MOST_CHROMOSOMES} chromosomes, not {len(names):,}.")
        parts = []
        for code in range(len(names)):
            background = design_of(self._under_model(X[:, codes != code], y)).background
            parts.append(scan_design(Design(X[:, codes == code].matrix, background), y))
        return MarkerTests.concatenate(parts)[np.argsort(np.argsort(codes, kind="stable"))]
