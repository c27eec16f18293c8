"""One test per region, as a selector."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from skgwas.genotypes import Genotypes
from skgwas.mixed_model import (
    Background,
    Screen,
    attach_background,
    can_estimate_kinship,
    design_of,
    encode_trait,
    fixed_effects,
)
from skgwas.regions._base import Region, RegionEstimator, positions_within
from skgwas.regions._classifiers import ComponentClassifier, PCLogistic
from skgwas.regions._functional import FunctionalSCADRegressor
from skgwas.regions._null_models import BinaryNull, null_model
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


class RegionScan(Screen):
    """Test each region as a whole, and keep the markers of those that are significant genome-wide.

    Structure is corrected for with the whole genome's kinship: by whitening for a quantitative trait,
    and by a logistic mixed model for a two-valued one.

    Parameters
    ----------
    estimator : FunctionalSCADRegressor, PCLogistic or PLSLogistic, optional
        The default is `FunctionalSCADRegressor(alleles="minor")`, or `PCLogistic()` for a two-valued trait.
    regions : int, str, DataFrame, dict or list, default=100
        A number gives windows of that many markers, and a remainder of under half a window joins the one
        before it. "100kb" gives windows of that length, in bp, kb or Mb, and "blocks" haplotype blocks.
        A table has the columns chromosome, start and end (inclusive), and is named by its column region,
        gene or name. A dict or list holds sets of marker names or column numbers.
    flank : int, default=0
        Base pairs to add on each side of a table's intervals.
    kinship : {"vanraden", "standardized", "ibs"}, DataFrame or None, default="vanraden"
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

    Attributes
    ----------
    results_ : DataFrame
        One row per region: region, chromosome, start, end, n_markers, statistic, df, p_value,
        neg_log_10_p_value, p_adjusted, significant, `skipped` for why it has no test, and any `case`.
    regions_ : list of ndarray
        Each region's column numbers.
    estimator_ : estimator
        The one whose test was used, unfitted.
    threshold_ : float
        The p-value that a significant region reaches.
    heritability_ : float
        Of the normal scores or, for a two-valued trait, of the logistic liability. NaN without a kinship.
    case_ : label or None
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
        kinship: str | pd.DataFrame | None = "vanraden",
        n_pcs: int = 0,
        alpha: float = 0.05,
        case: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.regions = regions
        self.flank = flank
        self.kinship = kinship
        self.n_pcs = n_pcs
        self.alpha = alpha
        self.case = case
        self.n_jobs = n_jobs

    def _trait(self, X: Any, genotypes: Genotypes, y: Any, numeric: bool = True) -> np.ndarray:
        return super()._trait(X, genotypes, y, numeric=False)

    def _chosen_estimator(self, two_valued: bool) -> RegionEstimator:
        if self.estimator is None:
            return PCLogistic() if two_valued else FunctionalSCADRegressor(alleles="minor")
        name = type(self.estimator).__name__
        if not isinstance(self.estimator, RegionEstimator):
            raise ValueError(f"estimator must be a FunctionalSCADRegressor, PCLogistic or PLSLogistic, not {name}.")
        if isinstance(self.estimator, ComponentClassifier) and not two_valued:
            raise ValueError(f"{name} needs a trait with two values. Use FunctionalSCADRegressor for others.")
        return clone(self.estimator)

    def _background(self, X: Genotypes, y: np.ndarray) -> tuple[Background, bool]:
        """The fixed effects and the kinship, and whether the kinship is modelled or only gives components."""
        if X.attachment is not None:
            if self.kinship is None:
                raise ValueError("X carries KinshipWhitener's background, but kinship is None.")
            return design_of(attach_background(X, y, self.kinship, self.n_pcs)).background, True
        kinship = "vanraden" if self.kinship is None and self.n_pcs else self.kinship
        if kinship is None or not can_estimate_kinship(X, kinship):
            return Background.fit(X), False
        background = Background.fit(X, None, kinship, self.n_pcs, polygenic=self.kinship is not None)
        if self.kinship is None:
            return Background.fit(_with_fixed_effects(X, background)), False
        return background, True

    def _select(self, X: Genotypes, y: np.ndarray) -> np.ndarray:
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {self.alpha!r}.")
        X.require_unscreened(self)
        y, self.case_ = encode_trait(y, self.case)
        self.estimator_ = self._chosen_estimator(self.case_ is not None)
        table, self.regions_ = define_regions(X, self.regions, self.flank)
        varies = X.matrix.statistics.sum_of_squares > 0
        n_tests = max(sum(varies[columns].any() for columns in self.regions_), 1)
        self.threshold_ = float(self.alpha / n_tests)

        background, related = self._background(X, y)
        null = null_model(y, self.case_ is not None, background)
        ratio = null.model.variance * 3 / np.pi**2 if isinstance(null, BinaryNull) else null.whitening.ratio
        self.heritability_ = ratio / (1 + ratio) if related else np.nan
        test = delayed(self.estimator_._test_regions)
        batches = Parallel(self.n_jobs)(test(batch, null, self.threshold_) for batch in _batches(X, self.regions_))

        numbers = {"statistic": float, "df": int, "p_value": float, "neg_log_10_p_value": float}
        tests = pd.DataFrame([vars(test) for batch in batches for test in batch], columns=[*numbers, "skipped"])
        self.results_ = table.join(tests[list(numbers)].astype(numbers)).assign(
            p_adjusted=lambda rows: (rows["p_value"] * n_tests).clip(upper=1),
            significant=lambda rows: rows["p_value"] <= self.threshold_ * (1 + 1e-12),
            skipped=tests["skipped"].astype("str"),
        )
        if self.case_ is not None:
            self.results_["case"] = self.case_
        kept = [self.regions_[number] for number in np.flatnonzero(self.results_["significant"])]
        return np.concatenate([np.zeros(0, dtype=np.intp), *kept])

    def region_data(self, X: Any, y: Any, number: int) -> tuple[Genotypes, np.ndarray]:
        """The markers of row `number` of `results_` and the trait, ready for `estimator_` to fit.

        `X` and `y` are those of the scan. For a regressor the markers carry the whole genome's background.
        A classifier cannot use that, and gets the covariates and the kinship's leading components instead:
        one for every five samples of the smaller class up to ten, or `n_pcs` if that is more. Cases are coded 1.
        """
        genotypes = self._new_genotypes(X)
        y = encode_trait(self._trait(X, genotypes, y), self.case_)[0]
        background, related = self._background(genotypes, y)
        if related and self.kinship is not None:
            if not isinstance(self.estimator_, ComponentClassifier):
                return attach_background(genotypes, y, self.kinship, self.n_pcs)[:, self.regions_[number]], y
            if genotypes.attachment is None:
                n_pcs = max(self.n_pcs, min(int(min(y.sum(), len(y) - y.sum())) // 5, 10))
                background = Background.fit(genotypes, None, self.kinship, n_pcs, polygenic=False)
        return _with_fixed_effects(Genotypes(genotypes[:, self.regions_[number]]), background), y


def _with_fixed_effects(X: Genotypes, background: Background) -> Genotypes:
    """`X` with the background's coded covariates and principal components as its covariates."""
    names = [
        *background.coder.means.index,
        *(f"component {number + 1}" for number in range(len(background.components))),
    ]
    return X.with_covariates(pd.DataFrame(fixed_effects(background)[1:].T, columns=names) if names else None)
