"""The multi-locus GWAS as a scikit-learn regressor."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from skgwas.association._find_loci import Rule, find_loci
from skgwas.association._findings import Findings
from skgwas.association._methods import Method
from skgwas.association._significance import SignificanceName
from skgwas.association._tables import scan_table
from skgwas.covariance import KinshipParameter, Solver
from skgwas.feature_selection import LassoScreen
from skgwas.genotypes import CountOrZero, Genotypes, Share
from skgwas.linear_model import SparseBayesRegressor
from skgwas.mixed_model import (
    Codings,
    Estimate,
    GeneAction,
    MixedModelMixin,
    MixedRegressor,
    PredictionErrors,
    encode_trait,
    fit_linear_model,
    genome_of,
    once_each,
    plain_null,
    select_markers,
)


def _estimate_with(estimator: Any, X: Genotypes, y: np.ndarray) -> Estimate:
    fit = fit_linear_model(estimator, X, y)
    return fit.revealed().spread(fit.columns, X.shape[1])


class MultiLocusGWAS(MixedModelMixin, MixedRegressor):
    """Whiten, screen, estimate, and report the loci that a posterior over the candidates supports.

    It predicts with the reported loci as fixed effects, plus the covariates and the polygenic BLUP.
    A two-valued trait gets the logistic form of the model: its effects are log odds ratios, and its
    predictions are expected values.

    Parameters
    ----------
    screen : selector, default=None
        Cuts the genome down to a few markers. None stands for `LassoScreen()`, and "passthrough" keeps them all.
    estimator : linear regressor, default=None
        Its non-zero effects are the candidates, with the scan's best markers.
        None stands for `SparseBayesRegressor()`.
    kinship : {"vanraden", "standardized", "ibs"}, DataFrame or None, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID. None is for unrelated samples.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.
    fdr : float, default=0.05
        About the chance that a trait with no locus gets one. The bar for later loci moves with it, and at the
        default about one reported locus in ten is false, or fewer. That share is measured, not guaranteed.
    significance : {"posterior", "confirm", "paper"}, default="posterior"
        "confirm" is a stepwise mixed-model test, which finds fewer loci.
        "paper" applies the estimator's published rule instead, which promises no error rate, and adds its
        p-value to the tables as `p_paper`. An estimator without a rule gets a LOD test at 0.05 / (markers tested).
    auto_rank : bool, default=True
        Whether a trait that is not normal may be tested on its ranks, or with its outliers clipped. Effects
        stay in the trait's units.
    random : list of terms, optional
        Several random effects in place of `kinship`, such as `[Additive(), Factor("cage")]`.
    solver : {"auto", "spectral", "cholesky", "iterative"}, default="auto"
        "spectral" is quicker than "cholesky", which several terms or a logistic model need. "iterative" forms no
        matrix over the samples, and "auto" takes it for cohorts and very large panels, unless a `screen`, an
        `estimator` or another `significance` is given. It runs neither step, and its candidates are the scan's best.
    gene_action : {"additive", "genotypic"}, default="additive"
        "genotypic" tests additive and dominance effects together, with a dominance kinship in the background.
        The tables gain `dominance`, `dominance_standard_error`, `p_additive` and `p_dominance`, and the loci
        the effect allele's `mode`. Loci are then confirmed stepwise, and have no `locus_probability`.

    Attributes
    ----------
    loci_ : DataFrame
        The reported markers, with joint effects, p-values given each other and `variance_explained`,
        and each one's `locus_probability`, `region`, interval and proxies in LD.
    suggestive_ : DataFrame
        The five next best signals, tested given the loci. They are not findings.
    credible_sets_ : DataFrame
        The markers of each locus's 95% credible set.
    candidates_ : DataFrame
        The single-marker tests of the loci, the scan's best marker and those with a non-zero effect,
        with the estimator's `estimate` and statistic.
    scan_ : DataFrame
        The single-marker test of every marker, with the columns of `MarkerScan.results_`.
    ranked_ : bool
        Whether the tests are those of the ranks.
    outliers_ : Index
        The samples that lie over five robust standard deviations out.
    threshold_ : float
        Bonferroni's threshold. A locus need not reach it.
    heritability_ : float
        The REML estimate without marker effects. NaN if there were too few markers for a kinship.
    heritability_interval_ : tuple of float
        Its 95% interval.
    variance_components_ : DataFrame
        The `variance` and its `standard_error` for each term, and last for the residual.
    solver_ : str
        The solver that ran, or "diagonal" if there is no random effect.
    coef_ : ndarray of shape (n_markers,)
        The loci's effects, and 0 elsewhere. In a cohort, those of the whole polygenic score, which then predicts.
    screen_, estimator_ : estimators
        The fitted steps, or None under the iterative solver.

    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> from skgwas import MarginalScreen, MultiLocusGWAS
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 1000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> MultiLocusGWAS(MarginalScreen(100), Lasso(0.01)).fit(X, y).loci_.index.equals(truth.loci.index)
    True
    """

    loci_: pd.DataFrame
    suggestive_: pd.DataFrame
    credible_sets_: pd.DataFrame
    candidates_: pd.DataFrame
    scan_: pd.DataFrame
    threshold_: float

    def __init__(
        self,
        screen: Any = None,
        estimator: Any = None,
        kinship: KinshipParameter = "vanraden",
        n_pcs: CountOrZero = 0,
        fdr: Share = 0.05,
        significance: SignificanceName = "posterior",
        auto_rank: bool = True,
        *,
        random: Any = None,
        solver: Solver = "auto",
        gene_action: GeneAction = "additive",
    ) -> None:
        self.screen = screen
        self.estimator = estimator
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.fdr = fdr
        self.significance = significance
        self.auto_rank = auto_rank
        self.random = random
        self.solver = solver
        self.gene_action = gene_action

    def _make_steps(self) -> tuple[Any, Any]:
        return (
            LassoScreen() if self.screen is None else clone(self.screen, safe=False),
            SparseBayesRegressor() if self.estimator is None else clone(self.estimator),
        )

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to genotypes `X` of shape (n_samples, n_markers) and the trait `y`. `groups` go to the screen's folds."""
        X, labels = once_each(*self._training_data(X, y, numeric=False, groups=groups))
        X.require_unscreened(self)
        y, case = encode_trait(labels)
        rule = Rule(self.fdr, self.significance, self.auto_rank, gene_action=self.gene_action)
        self.screen_, self.estimator_ = self._make_steps()
        is_chosen = any(getattr(self, step, None) is not None for step in ("screen", "estimator"))
        method = Method(partial(select_markers, self.screen_), partial(_estimate_with, self.estimator_), is_chosen)
        findings = find_loci(X, y, self._formula(X), method, rule)
        if findings.null.solver == "iterative":
            self.screen_ = self.estimator_ = None
        self.loci_, self.credible_sets_, self.candidates_ = findings.loci, findings.credible_sets, findings.candidates
        self.suggestive_ = findings.suggestive
        self.scan_, self.threshold_ = scan_table(X, findings.tests), findings.threshold
        self._describe(findings.null, X)
        self._two_values = (
            None if case is None else (labels.min(), labels.max()) if labels.dtype.kind in "iuf" else (0, 1)
        )
        if (null := findings.null).polygenic is not None:
            self._fit_score(X, y, null)
            slope = 1 if null.family.has_noise_variance else null.covariance.weights.mean()
            self._mean_effects = pd.Series(slope * self.coef_)
        else:
            self._fit_loci(X, y, findings)
        if self._two_values is not None:  # the predictions are not linear
            self.__dict__.pop("intercept_", None)
        return self

    def _fit_loci(self, X: Genotypes, y: np.ndarray, findings: Findings) -> None:
        null, columns = findings.null, findings.loci.index.to_numpy(np.intp)
        null = plain_null(null, y) if null.family.has_noise_variance else null
        codings, effects = Codings.of(X.matrix, self.gene_action), findings.loci.filter(["beta", "dominance"])
        full = null.given(null.projection.features(codings.rows(columns)[effects.notna().to_numpy()]))
        additive, *dominant = codings.predictors(columns, effects.fillna(0).to_numpy())
        self._fit_predictor(X, full.response - sum(part(X) for part in dominant), additive.effects[0], full)
        if dominant:
            self._predictor.genetic += dominant
            self.__dict__.pop("intercept_", None)
        slope = 1 if null.family.has_noise_variance else null.covariance.weights.mean()
        means = findings.mean_effects
        self._mean_effects = slope * effects["beta"].fillna(0) if means is None else means
        self._errors = PredictionErrors.of(full, X, genome_of(X), columns, borrowed=True)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the trait and, with `return_std`, each new measurement's standard deviation about that.

        The loci count as known. For a quantitative trait it needs the training genotypes, which a pickle leaves out.
        """
        check_is_fitted(self)
        if self._two_values is None:
            return super().predict(X, return_std)
        chances = special.expit(super().predict(X))
        expected = np.interp(chances, (0, 1), self._two_values)
        return (expected, np.ptp(self._two_values) * np.sqrt(chances * (1 - chances))) if return_std else expected
