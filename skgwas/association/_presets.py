"""The published multi-locus methods as estimators."""

from typing import Any

from skgwas.association._gwas import MultiLocusGWAS
from skgwas.association._methods import FASTMREMMA_THRESHOLD, default_kinship
from skgwas.association._significance import SignificanceName
from skgwas.covariance import KinshipParameter, Solver
from skgwas.feature_selection import MIN_LASSO_MARKERS, LassoScreen, MarginalScreen
from skgwas.genotypes import Count, CountOrZero, Folds, Genotypes, Positive, Seed, Share
from skgwas.linear_model import DEFAULT_TAU, EMBayesB, EmpiricalBayesRegressor, SparseBayesRegressor, Tau
from skgwas.mixed_model import Formula, GeneAction


class ILSBL(MultiLocusGWAS):
    """A cross-validated lasso screen, then sparse Bayesian learning. See `MultiLocusGWAS`.

    Parameters
    ----------
    tau : float, default=-1
        As in `SparseBayesRegressor`.
    alpha, cv, min_markers, max_markers, random_state
        As in `LassoScreen`.
    kinship, n_pcs, fdr, significance, auto_rank, random, solver, gene_action
        As in `MultiLocusGWAS`. The published rule is a Wald p-value under 0.05 / (markers tested).

    References
    ----------
    An Improved LASSO Screening and Sparse Bayesian Learning Algorithm for GWAS.

    Examples
    --------
    >>> from skgwas import ILSBL
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 1000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> ILSBL().fit(X, y).loci_.index.equals(truth.loci.index)
    True
    """

    def __init__(
        self,
        tau: Tau = DEFAULT_TAU,
        alpha: Positive | None = None,
        cv: Folds = 5,
        min_markers: CountOrZero = MIN_LASSO_MARKERS,
        max_markers: Count | None = None,
        kinship: KinshipParameter = "vanraden",
        n_pcs: CountOrZero = 0,
        fdr: Share = 0.05,
        significance: SignificanceName = "posterior",
        random_state: Seed = 0,
        auto_rank: bool = True,
        *,
        random: Any = None,
        solver: Solver = "auto",
        gene_action: GeneAction = "additive",
    ) -> None:
        self.tau = tau
        self.alpha = alpha
        self.cv = cv
        self.min_markers = min_markers
        self.max_markers = max_markers
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.fdr = fdr
        self.significance = significance
        self.auto_rank = auto_rank
        self.random = random
        self.solver = solver
        self.gene_action = gene_action
        self.random_state = random_state

    def _make_steps(self) -> tuple[Any, Any]:
        screen = LassoScreen(self.alpha, 1.0, self.cv, self.min_markers, self.max_markers, self.random_state)
        return screen, SparseBayesRegressor(self.tau)


class EMBBI(MultiLocusGWAS):
    """The markers with the smallest p-values, then emBayesB. See `MultiLocusGWAS`.

    Parameters
    ----------
    max_markers : int, default=200
        How many markers the screen keeps.
    kinship, n_pcs, fdr, significance, auto_rank, random, solver, gene_action
        As in `MultiLocusGWAS`. The published rule is a LOD score above 2.5.

    References
    ----------
    An Improved Expectation-Maximization Bayesian Algorithm for GWAS. Mathematics 12(13), 1944 (2024).
    doi:10.3390/math12131944

    Examples
    --------
    >>> from skgwas import EMBBI
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 1000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> EMBBI().fit(X, y).loci_.index.equals(truth.loci.index)
    True
    """

    def __init__(
        self,
        max_markers: Count = 200,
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
        self.max_markers = max_markers
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.fdr = fdr
        self.significance = significance
        self.auto_rank = auto_rank
        self.random = random
        self.solver = solver
        self.gene_action = gene_action

    def _make_steps(self) -> tuple[Any, Any]:
        return MarginalScreen(self.max_markers), EMBayesB()


class FASTmrEMMA(MultiLocusGWAS):
    """The markers under a p-value threshold, then empirical Bayes. See `MultiLocusGWAS`.

    Parameters
    ----------
    threshold : float, default=0.005
        The single-marker p-value that the screen asks for.
    kinship : {"vanraden", "standardized", "ibs"} or DataFrame, default=None
        None stands for "ibs", or for "vanraden" if the values are not dosages.
    n_pcs, fdr, significance, auto_rank, random, solver, gene_action
        As in `MultiLocusGWAS`. The published rule is a LOD score of 3 or more.

    References
    ----------
    Methodological implementation of mixed linear models in multi-locus genome-wide association studies.
    Briefings in Bioinformatics 19(4), 700-712 (2018). doi:10.1093/bib/bbw145

    Examples
    --------
    >>> from skgwas import FASTmrEMMA
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(300, 1000)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> FASTmrEMMA().fit(X, y).loci_.index.equals(truth.loci.index)
    True
    """

    def __init__(
        self,
        threshold: Share = FASTMREMMA_THRESHOLD,
        kinship: KinshipParameter = None,
        n_pcs: CountOrZero = 0,
        fdr: Share = 0.05,
        significance: SignificanceName = "posterior",
        auto_rank: bool = True,
        *,
        random: Any = None,
        solver: Solver = "auto",
        gene_action: GeneAction = "additive",
    ) -> None:
        self.threshold = threshold
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.fdr = fdr
        self.significance = significance
        self.auto_rank = auto_rank
        self.random = random
        self.solver = solver
        self.gene_action = gene_action

    def _formula(self, X: Genotypes) -> Formula:
        unset = self.kinship is None and self.random is None
        return Formula.of(
            default_kinship("fastmremma", X) if unset else self.kinship, self.random, self.n_pcs, self.solver
        )

    def _make_steps(self) -> tuple[Any, Any]:
        return MarginalScreen(threshold=self.threshold), EmpiricalBayesRegressor()
