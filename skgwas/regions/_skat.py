"""Tests of a set of rare variants: their burden, SKAT, and the best mixture of the two."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from skgwas._stats import COLLINEAR, normal_deviate, row_products
from skgwas.genotypes import Genotypes, Rule, Share
from skgwas.mixed_model import NullModel, encode_trait, null_for_tests, once_each, score_test
from skgwas.regions._base import Region, RegionEstimator
from skgwas.regions._quadratic_forms import levels_for, log_tail
from skgwas.regions._region_test import EXPLAINED, RegionTest

_BURDEN_SHARES = np.array([0, 0.01, 0.04, 0.09, 0.16, 0.25, 0.5, 1])
_CORRECTED_BELOW = np.log(0.2)
_PLACES, _WIDTHS = np.polynomial.legendre.leggauss(24)
_SHAPES = Rule(
    "two positive numbers, such as (1, 25)",
    lambda pair: (
        np.shape(pair) == (2,) and np.asarray(pair).dtype.kind in "iuf" and 0 < min(pair) <= max(pair) < np.inf
    ),
)


class _Scores:
    """Of a region's weighted markers. `signs` add them up to the burden of the minor alleles.

    A mixture's statistic is `share` times the squared burden, plus the rest times the sum of the squared scores.
    """

    def __init__(self, null: NullModel, rows: np.ndarray, residuals: np.ndarray, duals: np.ndarray, signs: np.ndarray):
        self.null, self.rows, self.duals, self.signs = null, rows, duals, signs
        self.values = residuals @ null.dual / np.sqrt(null.noise_variance)
        products = residuals @ duals.T
        self.covariance = (products + products.T) / 2
        variances, axes = np.linalg.eigh(self.covariance)
        kept = variances > max(COLLINEAR * variances[-1], 1e-20 * np.vdot(rows, rows))
        self.variances, self.rank = variances[kept], int(kept.sum())
        # The burden's weights on the independent, standardised components of the scores.
        self.loadings = signs @ axes[:, kept] * np.sqrt(self.variances)
        self.has_burden = self.loadings @ self.loadings > COLLINEAR * self.variances.sum()

    def spectra(self, shares: np.ndarray) -> np.ndarray:
        """Each mixture is a sum of squared normal variables with these variances."""
        skat, burden = np.diag(self.variances), np.outer(self.loadings, self.loadings)
        return np.array([np.linalg.eigvalsh((1 - share) * skat + share * burden) for share in shares]).clip(0)

    def tests(self, shares: np.ndarray, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each mixture's statistic and log p-value."""
        directions = np.outer(1 - shares, self.values) + np.outer(shares * (self.signs @ self.values), self.signs)
        statistics = directions @ self.values
        log_p = log_tail(spectra, statistics)
        if len(small := np.flatnonzero(log_p < _CORRECTED_BELOW)) and self.null.tail is not None:
            # A statistic is the score of one sum of the markers, whose tail says how much too large it is.
            along = directions[small] / np.abs(directions[small]).max(axis=1, keepdims=True)
            z = along @ self.values / np.sqrt(row_products(along @ self.covariance, along))
            projected = self.null.covariance.leave(along @ self.duals)
            due = np.minimum(normal_deviate(self.null.tail.log_p(along @ self.rows, projected, z)), z)
            log_p[small] = log_tail(spectra[small], statistics[small] * (due / z) ** 2)
        return statistics, log_p

    def least_of(self, shares: np.ndarray, spectra: np.ndarray, log_p: float) -> float:
        """The log chance that any mixture reaches `log_p`, summed over the values of the burden, which is the last."""
        if log_p > -1e-3:
            return log_p
        levels, shares = levels_for(spectra[:-1], log_p), shares[:-1]
        burden_variance, reach = self.loadings @ self.loadings, normal_deviate(np.array(log_p))
        z = reach * (_PLACES + 1) / 2
        room = ((levels - shares * burden_variance * z[:, None] ** 2) / (1 - shares)).min(axis=1)
        slopes = np.sqrt(self.variances / burden_variance) * self.loadings
        left, axes = np.linalg.eigh(np.diag(self.variances) - np.outer(slopes, slopes))
        given = log_tail(np.tile(left.clip(0), (len(z), 1)), room, np.outer(z, slopes @ axes) ** 2)
        within = special.logsumexp(given - z**2 / 2, b=_WIDTHS * reach / np.sqrt(2 * np.pi))
        return min(np.logaddexp(log_p, within), log_p + np.log(len(spectra)), 0)


class SKAT(RegionEstimator):
    """Test a set of rare variants by their burden, by SKAT, or by the best mixture of the two. It fits no model.

    The burden suits variants whose minor alleles all act one way, and SKAT those of which few act, or both ways.

    Parameters
    ----------
    method : {"skat-o", "skat", "burden"}, default="skat-o"
        "skat-o" takes the least p-value of eight mixtures, from SKAT to the burden, and allows for the choice.
    weights : pair of float, default=(1, 25)
        A marker's weight is the density of this beta distribution at its minor allele frequency.
        (1, 1) weights all alike, and (0.5, 0.5) standardises them.
    max_maf : float, default=0.5
        Markers with a greater minor allele frequency are left out.

    References
    ----------
    Wu et al. (2011). Rare-variant association testing for sequencing data with the sequence kernel association test.
    American Journal of Human Genetics 89: 82-93.

    Lee, Wu and Lin (2012). Optimal tests for rare variant effects in sequencing association studies.
    Biostatistics 13: 762-775.

    Examples
    --------
    >>> import numpy as np
    >>> from skgwas.datasets import make_region
    >>> from skgwas.regions import SKAT
    >>> X = make_region(2000, 30, "rare")
    >>> y = 0.3 * np.asarray(X).sum(axis=1) + np.random.default_rng(0).normal(size=2000)
    >>> SKAT().association_test(X, y).p_value < 1e-6
    True
    """

    def __init__(
        self,
        method: Literal["skat-o", "skat", "burden"] = "skat-o",
        *,
        weights: Annotated[Any, _SHAPES] = (1, 25),
        max_maf: Share = 0.5,
    ) -> None:
        self.method = method
        self.weights = weights
        self.max_maf = max_maf

    def _weights(self, region: Region) -> np.ndarray:
        """The largest is 1, and that of a marker which is left out is 0."""
        if region.matrix.dosage_range is None:
            raise ValueError("SKAT needs counts of alleles, or dosages from 0 to 2, to know their frequencies.")
        frequency, (first, second) = region.minor_frequency(), self.weights
        used = (region.matrix.statistics.sum_of_squares > 0) & (frequency <= self.max_maf + 1e-12)
        logs, weights = (first - 1) * np.log(frequency[used]) + (second - 1) * np.log1p(-frequency[used]), 0.0 * used
        weights[used] = np.exp(logs - logs.max(initial=-np.inf))
        return weights

    def _test(self, regions: list[Region], null: NullModel, threshold: float | None) -> list[RegionTest]:
        groups, signs = [], []
        for region in regions:
            used = np.flatnonzero(weights := self._weights(region))
            groups.append(region.matrix.centred(used) * weights[used, None])
            # Where the two alleles are equally common neither is the minor one, and the marker adds to no burden.
            signs.append(np.sign(np.round(0.5 - region.matrix.allele_frequency()[used], 12)))
        rows, stops = np.vstack(groups), np.cumsum(list(map(len, groups)))
        del groups
        entered = null.projection.features(rows).entered
        duals = null.projection.duals(entered) if len(rows) else rows  # in one product, which is where the time goes
        parts = (np.split(each, stops[:-1]) for each in (rows, null.projection.residuals(entered), duals))
        return [
            self._judge(_Scores(null, *own)) if len(own[0]) else RegionTest(skipped="no rare markers")
            for own in zip(*parts, signs, strict=True)
        ]

    def _judge(self, scores: _Scores) -> RegionTest:
        if not scores.rank or (self.method == "burden" and not scores.has_burden):
            return EXPLAINED if scores.signs.any() or not scores.rank else RegionTest(skipped="no rare markers")
        is_mixed = self.method == "skat-o" and scores.has_burden
        shares = _BURDEN_SHARES if is_mixed else np.array([float(self.method == "burden")])
        statistics, log_p = scores.tests(shares, spectra := scores.spectra(shares))
        least = log_p[best := log_p.argmin()]
        test = RegionTest.from_log_p(
            statistics[best] / spectra[best].sum(),
            1 if self.method == "burden" else scores.rank,
            scores.least_of(shares, spectra, least) if is_mixed and scores.rank > 1 else least,
        )
        own = dict(zip(shares, np.exp(log_p).tolist(), strict=True))
        return replace(test, p_burden=own.get(1, np.nan), p_skat=own.get(0, np.nan))

    def _null_and_markers(self, X: Any, y: Any) -> tuple[NullModel, Genotypes]:
        X, y = once_each(*clone(self)._training_data(X, y, numeric=False))
        return null_for_tests(X, encode_trait(y)[0]), X

    def association_test(self, X: Any, y: Any) -> RegionTest:
        """Test all the markers of `X` as one set, under its covariates and any background."""
        null, X = self._null_and_markers(X, y)
        return self._test_regions([Region.whole(X)], null)[0]

    def marker_effects(self, X: Any, y: Any) -> pd.DataFrame:
        """Each marker's weight, and its own effect with a 95% interval, to show which of them carry a set's signal."""
        null, X = self._null_and_markers(X, y)
        tests = score_test(null, X.matrix, corrected_below=0.1)
        margins = 1.96 * tests.standard_error
        effects = {"beta": tests.beta, "ci_lower": tests.beta - margins, "ci_upper": tests.beta + margins}
        return pd.DataFrame({"weight": self._weights(Region.whole(X)), **effects})
