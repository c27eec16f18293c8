"""One test per marker, as a selector."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skgwas.association._find_loci import Rule, find_loci, find_peaks
from skgwas.association._logistic_scan import odds_ratio_tests
from skgwas.association._tables import deferred_scan_table
from skgwas.covariance import KinshipParameter, Solver
from skgwas.genotypes import CountOrZero, Genotypes, Share
from skgwas.mixed_model import Formula, GeneAction, MixedModelMixin, Screen, encode_cases, encode_trait, null_for_tests


class MarkerScan(MixedModelMixin, Screen):
    """Test each marker on its own, and keep those that are significant genome-wide.

    A two-valued trait gets the logistic form of the model, and its effects are log odds ratios. The tests of
    any other allow for skew, ties, outliers and uneven noise.

    Parameters
    ----------
    model : {"mixed", "linear", "logistic"}, default="mixed"
        "linear" allows for the covariates and principal components, but not for kinship. So does
        "logistic", which fits each marker's odds ratio by maximum likelihood: see `logistic_scan`.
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
    random : list of terms, optional
        Several random effects in place of `kinship`, such as `[Additive(), Factor("cage")]`.
    solver : {"auto", "spectral", "cholesky", "iterative"}, default="auto"
        "spectral" is quicker than "cholesky", which several terms or a logistic model need. "iterative" forms no
        matrix over the samples, and "auto" takes it for cohorts and very large panels.
    auto_rank : bool, default=True
        Whether a trait that is not normal may be tested on its ranks, or with its outliers clipped. Effects
        stay in the trait's units.
    gene_action : {"additive", "genotypic"}, default="additive"
        "genotypic" tests additive and dominance effects together, with a dominance kinship in the background.
        The tables gain `dominance`, `dominance_standard_error`, `p_additive` and `p_dominance`, and the loci
        the effect allele's `mode`.

    Attributes
    ----------
    results_ : DataFrame
        One row per marker. `p_wald` is the plain test of the trait's own values, and `skipped` says why a
        marker has no test.
    loci_, credible_sets_ : DataFrame
        The kept markers less those with an r2 of 0.1 or more with a better one, and their credible sets.
    suggestive_ : DataFrame
        The five next best peaks. They are not findings.
    threshold_ : float
        The p-value that a kept marker reaches.
    heritability_ : float
        The REML estimate, or NaN without a kinship.
    variance_components_ : DataFrame
        The `variance` and its `standard_error` for each term, and last for the residual.
    solver_ : str
        The solver that ran, or "diagonal" if there is no random effect.
    ranked_ : bool
        Whether the tests are those of the ranks.
    outliers_ : Index
        The samples that lie over five robust standard deviations out.
    case_ : label or None
        The cases' label, which is also the column `case` of `results_`. None for other traits.

    Examples
    --------
    >>> from skgwas import MarkerScan
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 1000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> bool(MarkerScan().fit(X, y).results_["p_value"].idxmin() == truth.loci.index[0])
    True
    """

    loci_: pd.DataFrame
    suggestive_: pd.DataFrame
    credible_sets_: pd.DataFrame
    threshold_: float
    case_: Any
    _more_columns: dict[str, np.ndarray]
    _build: Callable[[], pd.DataFrame]

    def __init__(
        self,
        model: Literal["mixed", "linear", "logistic"] = "mixed",
        kinship: KinshipParameter = "vanraden",
        n_pcs: CountOrZero = 0,
        alpha: Share = 0.05,
        case: Any = None,
        leave_chromosome_out: bool = False,
        *,
        random: Any = None,
        solver: Solver = "auto",
        auto_rank: bool = True,
        gene_action: GeneAction = "additive",
    ) -> None:
        self.model = model
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.alpha = alpha
        self.case = case
        self.leave_chromosome_out = leave_chromosome_out
        self.random = random
        self.solver = solver
        self.auto_rank = auto_rank
        self.gene_action = gene_action

    def _trait(self, X: Any, genotypes: Genotypes, y: Any, numeric: bool = True) -> np.ndarray:
        return super()._trait(X, genotypes, y, numeric=False)

    def _formula(self, X: Genotypes) -> Formula:
        if self.model == "mixed":
            return super()._formula(X)
        if X.attachment is not None or self.random is not None:
            raise ValueError("Only MarkerScan(model='mixed') can use random effects or KinshipWhitener's background.")
        return super()._formula(X).without_genetic_terms()

    def _select(self, X: Genotypes, y: np.ndarray) -> np.ndarray:
        X.require_unscreened(self)
        values, self.case_ = (encode_cases if self.model == "logistic" else encode_trait)(y, self.case)
        formula, self._more_columns = self._formula(X), {}
        if self.model == "logistic" and not self.leave_chromosome_out and self.gene_action == "additive":
            null = null_for_tests(X, values, formula)
            tests, self._more_columns = odds_ratio_tests(X, null)
            findings = find_peaks(X, null, tests, self.alpha)
        else:
            rule = Rule(self.alpha, Rule.significance, self.auto_rank, self.leave_chromosome_out, self.gene_action)
            findings = find_loci(X, values, formula, None, rule)
        self._describe(findings.null, X)
        self._build, self.threshold_ = deferred_scan_table(X, findings.tests), findings.threshold
        self._built: list[pd.DataFrame] = []
        self.loci_, self.credible_sets_, self.suggestive_ = findings.loci, findings.credible_sets, findings.suggestive
        return findings.candidates.index.to_numpy(np.intp)

    @property
    def results_(self) -> pd.DataFrame:
        # Built when first asked for, since a selector in a search is never asked.
        check_is_fitted(self)
        if not self._built:
            labels = {} if self.case_ is None else {"case": self.case_}
            self._built.append(self._build().assign(**self._more_columns, **labels))
        return self._built[0]
