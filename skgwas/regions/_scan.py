"""One test per region, as a selector."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from skgwas._text_type import TEXT
from skgwas.covariance import KinshipParameter, Solver, Terms
from skgwas.genotypes import CountOrZero, Genotypes, Share, check_parameters
from skgwas.mixed_model import Background, MixedModelMixin, Screen, encode_trait, genome_of, null_for_tests, once_each
from skgwas.regions._base import Region, RegionEstimator, positions_within
from skgwas.regions._by_frequency import tests_by_frequency
from skgwas.regions._classifiers import ComponentClassifier, PCLogistic
from skgwas.regions._functional import FunctionalSCADRegressor
from skgwas.regions._windows import define_regions

_BATCH_REGIONS, _BATCH_CALLS = 64, 2**24


def _batches(X: Genotypes, members: list[np.ndarray]) -> Iterator[list[Region]]:
    codes, positions = X.places
    batch, n_calls = [], 0
    for columns in members:
        batch.append(Region(X.matrix.take(columns=columns), positions_within(codes[columns], positions[columns])))
        n_calls += len(columns) * len(X)
        if len(batch) == _BATCH_REGIONS or n_calls > _BATCH_CALLS:
            yield batch
            batch, n_calls = [], 0
    yield batch


class RegionScan(MixedModelMixin, Screen):
    """Test each region as a whole, and keep the markers of those that are significant genome-wide.

    Structure is corrected for with the whole genome's kinship: by whitening for a quantitative trait,
    and by a logistic mixed model for a two-valued one.

    Parameters
    ----------
    estimator : FunctionalSCADRegressor, PCLogistic, PLSLogistic or skgwas.regions.SKAT, optional
        The test of all of a region's markers. By default those with a minor allele frequency of 0.01 or more get
        `FunctionalSCADRegressor(alleles="minor")`, or `PCLogistic()` for a two-valued trait. A region with rarer
        ones also gets `SKAT(max_maf=0.02)`, and then the better of the two tests, allowing for the choice.
    regions : int, str, DataFrame, dict or list, default=100
        A number gives windows of that many markers, and a remainder of under half a window joins the one
        before it. "100kb" gives windows of that length, in bp, kb or Mb, and "blocks" haplotype blocks.
        A table has the columns chromosome, start and end (inclusive), and is named by its column region,
        gene or name. A dict or list holds sets of marker names or column numbers.
    flank : int, default=0
        Base pairs to add on each side of a table's intervals.
    kinship : {"vanraden", "standardized", "ibs", "gaussian"}, DataFrame or None, default="vanraden"
        How to estimate relatedness, or a square matrix labelled by sample ID. None is for unrelated samples.
    n_pcs : int, default=0
        How many of the kinship's principal components to add as covariates.
    alpha : float, default=0.05
        The family-wise error rate, by Bonferroni's rule over the regions that have markers which vary.
    case : label, optional
        The cases of a two-valued trait. The default is a label that reads "case" or "affected", or else
        the later one in sorted order. No p-value depends on it.
    n_jobs : int, optional
        How many joblib workers share the regions.
    random, solver, auto_rank
        As in `MarkerScan`.

    Attributes
    ----------
    results_ : DataFrame
        One row per region: region, chromosome, start, end, n_markers, statistic, df, p_value,
        neg_log_10_p_value, p_adjusted, significant, `skipped` for why it has no test, any `case`, and
        `p_burden` and `p_skat` for the markers that `SKAT` tested.
    regions_ : list of ndarray
        Each region's column numbers.
    estimator_ : estimator
        The one whose test was used, by default for the common markers, unfitted.
    threshold_ : float
        The p-value that a significant region reaches.
    heritability_ : float
        Of the trait as it was tested or, if it has two values, of the logistic liability. NaN without a kinship.
    variance_components_, solver_, ranked_, outliers_
        As in `MarkerScan`.
    case_ : label or None

    References
    ----------
    Wang et al. (2023). Gene association analysis of quantitative trait based on functional linear regression model
    with local sparse estimator. Genes 14: 834. doi:10.3390/genes14040834

    Yi et al. (2015). Comparison of dimension reduction-based logistic regression models for case-control genome-wide
    association study: principal components analysis vs. partial least squares. Journal of Biomedical Research 29:
    298-307. doi:10.7555/JBR.29.20140043

    Examples
    --------
    >>> from skgwas import RegionScan
    >>> from skgwas.datasets import make_genotypes, make_trait
    >>> X = make_genotypes(150, 300, block_size=1)
    >>> y, truth = make_trait(X, n_loci=1)
    >>> scan = RegionScan(regions=20).fit(X, y)
    >>> len(scan.results_), int(truth.loci.index[0]) in scan.regions_[scan.results_["p_value"].argmin()]
    (15, True)
    """

    results_: pd.DataFrame
    regions_: list[np.ndarray]
    estimator_: RegionEstimator
    threshold_: float
    case_: Any

    def __init__(
        self,
        estimator: Any = None,
        regions: Any = 100,
        flank: int = 0,
        kinship: KinshipParameter = "vanraden",
        n_pcs: CountOrZero = 0,
        alpha: Share = 0.05,
        case: Any = None,
        n_jobs: int | None = None,
        *,
        random: Terms = None,
        solver: Solver = "auto",
        auto_rank: bool = True,
    ) -> None:
        self.estimator = estimator
        self.regions = regions
        self.flank = flank
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.alpha = alpha
        self.case = case
        self.n_jobs = n_jobs
        self.random = random
        self.solver = solver
        self.auto_rank = auto_rank

    def _trait(self, X: Any, genotypes: Genotypes, y: Any, numeric: bool = True) -> np.ndarray:
        return super()._trait(X, genotypes, y, numeric=False)

    def _chosen_estimator(self, two_valued: bool) -> RegionEstimator:
        if self.estimator is None:
            return PCLogistic() if two_valued else FunctionalSCADRegressor(alleles="minor")
        name = type(self.estimator).__name__
        if not isinstance(self.estimator, RegionEstimator):
            raise ValueError(
                f"estimator must be a FunctionalSCADRegressor, PCLogistic, PLSLogistic or SKAT, not {name}."
            )
        if isinstance(self.estimator, ComponentClassifier) and not two_valued:
            raise ValueError(f"{name} needs a trait with two values. Use FunctionalSCADRegressor for others.")
        check_parameters(self.estimator)
        return clone(self.estimator)

    def _select(self, X: Genotypes, y: np.ndarray) -> np.ndarray:
        X.require_unscreened(self)
        y, self.case_ = encode_trait(y, self.case)
        self.estimator_ = self._chosen_estimator(self.case_ is not None)
        table, self.regions_ = define_regions(X, self.regions, self.flank)
        varies = X.matrix.statistics.sum_of_squares > 0
        n_tests = max(sum(varies[columns].any() for columns in self.regions_), 1)
        self.threshold_ = float(self.alpha / n_tests)

        null = null_for_tests(X, y, self._formula(X), self.auto_rank)
        self._describe(null, X)
        by_default = partial(tests_by_frequency, self.estimator_)
        test = delayed(by_default if self.estimator is None else self.estimator_._test_regions)
        batches = Parallel(self.n_jobs)(test(batch, null, self.threshold_) for batch in _batches(X, self.regions_))

        numbers = {"statistic": float, "df": int, "p_value": float, "neg_log_10_p_value": float}
        ends = ["p_burden", "p_skat"]
        tests = pd.DataFrame([vars(test) for batch in batches for test in batch], columns=[*numbers, "skipped", *ends])
        self.results_ = table.join(tests[list(numbers)].astype(numbers)).assign(
            p_adjusted=lambda rows: (rows["p_value"] * n_tests).clip(upper=1),
            significant=lambda rows: rows["p_value"] <= self.threshold_ * (1 + 1e-12),
            skipped=tests["skipped"].astype(TEXT),
        )
        if self.case_ is not None:
            self.results_["case"] = self.case_
        self.results_[ends] = tests[ends].astype(float)
        kept = [self.regions_[number] for number in np.flatnonzero(self.results_["significant"])]
        return np.concatenate([np.zeros(0, dtype=np.intp), *kept])

    def region_data(self, X: Any, y: Any, number: int) -> tuple[Genotypes, np.ndarray]:
        """The markers of row `number` of `results_` and the trait, ready for `estimator_` to fit.

        `X` and `y` are those of the scan. For a regressor the markers carry the whole genome's background,
        and the trait is on the scale of its test.
        A classifier cannot use that, and gets the covariates and the kinship's leading components instead:
        one for every five samples of the smaller class up to ten, or `n_pcs` if that is more. Cases are coded 1.
        """
        genotypes = self._new_genotypes(X)
        genotypes, y = once_each(genotypes, encode_trait(self._trait(X, genotypes, y), self.case_)[0])
        formula, columns = self._formula(genotypes), self.regions_[number]
        if not isinstance(self.estimator_, ComponentClassifier):
            null = null_for_tests(genotypes, y, formula, self.auto_rank)
            return genotypes.with_null(null, genome_of(genotypes))[:, columns], null.response
        if genotypes.attachment is not None:
            background = genotypes.attachment.null.background
        else:
            n_pcs = max(self.n_pcs, min(int(min(y.sum(), len(y) - y.sum())) // 5, 10) * bool(formula.terms))
            background = Background.fit(genotypes, y, replace(formula, terms=(), n_pcs=n_pcs).feasible(genotypes))
        names = list(background.coder.means.index)
        names += [f"component {number}" for number in range(1, len(background.fixed) - len(names))]
        covariates = pd.DataFrame(background.fixed[1:].T, columns=names) if names else None
        return Genotypes(genotypes[:, columns]).with_covariates(covariates), y
