"""What `RegionScan` needs from an estimator."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skgwas.genotypes import Genotypes, GenotypesEstimator, MarkerMatrix
from skgwas.mixed_model import NullModel
from skgwas.regions._region_test import RegionTest, region_tests


@dataclass(frozen=True)
class Region:
    """A region's markers, and a position for each that puts them in order."""

    matrix: MarkerMatrix
    positions: np.ndarray

    @classmethod
    def whole(cls, X: Genotypes) -> "Region":
        return cls(X.matrix, positions_within(*X.places))

    def where(self, mask: np.ndarray) -> "Region":
        return Region(self.matrix.take(columns=np.flatnonzero(mask)), self.positions[mask])

    def minor_frequency(self) -> np.ndarray:
        """NaN if the values are not dosages."""
        return np.minimum(frequency := self.matrix.allele_frequency(), 1 - frequency)

    def centred(self) -> np.ndarray:
        """One row per marker, exactly zero for those that do not vary."""
        rows = self.matrix.centred(np.arange(self.matrix.shape[1]))
        rows[self.matrix.statistics.sum_of_squares == 0] = 0
        return rows

    def untestable(self) -> RegionTest | None:
        if not len(self.positions):
            return RegionTest(skipped="no markers")
        return None if self.matrix.statistics.sum_of_squares.any() else RegionTest(skipped="no variance")


def positions_within(chromosomes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The positions themselves or, for markers of several chromosomes, their ranks along the genome."""
    codes = pd.factorize(chromosomes)[0]
    return np.lexsort((positions, codes)).argsort() if codes.any() else positions


class RegionEstimator(GenotypesEstimator):
    """Subclasses give `_features`, which must not depend on the trait, or else their own `_test`."""

    def _features(self, region: Region) -> np.ndarray:
        raise NotImplementedError

    def _test(self, regions: list[Region], null: NullModel, threshold: float | None) -> list[RegionTest]:
        groups = [self._features(region) for region in regions]
        return region_tests(null, null.projection.features(np.vstack(groups)), list(map(len, groups)))

    def _test_regions(self, regions: list[Region], null: NullModel, threshold: float | None = None) -> list[RegionTest]:
        """A test or a reason for each region. `threshold` is the p-value that a sampled test must be able to reach."""
        reasons = [region.untestable() for region in regions]
        testable = [region for region, reason in zip(regions, reasons, strict=True) if reason is None]
        tests = iter(self._test(testable, null, threshold) if testable else ())
        return [reason or next(tests) for reason in reasons]
