"""The default test of a region: one test for its common markers, and SKAT-O for its rare ones."""

from dataclasses import replace

import numpy as np

from skgwas.mixed_model import NullModel
from skgwas.regions._base import Region, RegionEstimator
from skgwas.regions._region_test import RegionTest
from skgwas.regions._skat import SKAT

RARE_BELOW = 0.01
RARE_TEST = SKAT(max_maf=0.02)  # a cut at 0.01 would lose a gene's best markers wherever chance puts them above it
_LEAST_SHARE = 0.1


def _either(common: RegionTest, rare: RegionTest, rare_share: float) -> RegionTest:
    """Sidak's rule, with the level divided as the markers are. It needs the tests not to be opposed."""
    if common.skipped or rare.skipped:
        return rare if common.skipped else common
    share = float(np.clip(rare_share, _LEAST_SHARE, 1 - _LEAST_SHARE))

    def adjusted(test: RegionTest, share: float) -> RegionTest:
        log_p = min(-test.neg_log_10_p_value * np.log(10), -1e-12)
        log_p = log_p - np.log(share) if log_p < -40 else np.log(-np.expm1(np.log1p(-np.exp(log_p)) / share))
        return RegionTest.from_log_p(test.statistic, test.df, log_p)

    best = max(adjusted(common, 1 - share), adjusted(rare, share), key=lambda test: test.neg_log_10_p_value)
    return replace(best, p_burden=rare.p_burden, p_skat=rare.p_skat)


def tests_by_frequency(
    estimator: RegionEstimator, regions: list[Region], null: NullModel, threshold: float
) -> list[RegionTest]:
    """A region without rare markers gets the test of `estimator` alone."""
    varies = [region.matrix.statistics.sum_of_squares > 0 for region in regions]
    rare = [own & (region.minor_frequency() < RARE_BELOW - 1e-12) for region, own in zip(regions, varies, strict=True)]
    common_parts = [region.where(~mask) if mask.any() else region for region, mask in zip(regions, rare, strict=True)]
    tests = estimator._test_regions(common_parts, null, threshold)
    numbers = [number for number, mask in enumerate(rare) if mask.any()]
    rare_tests = RARE_TEST._test_regions([regions[number] for number in numbers], null)
    for number, test in zip(numbers, rare_tests, strict=True):
        tests[number] = _either(tests[number], test, rare[number].sum() / varies[number].sum())
    return tests
