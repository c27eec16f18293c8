"""The published methods at their defaults, as plain functions that need no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skgwas.association._multilocus import Findings, Screening, find_loci, find_peaks
from skgwas.feature_selection import largest, lasso_path, marginal_markers
from skgwas.genotypes import Genotypes
from skgwas.linear_model import estimate_bayes_b, estimate_empirical_bayes, estimate_sparse_bayes
from skgwas.mixed_model import Design, Estimate, design_of

FASTMREMMA_THRESHOLD = 0.005


@dataclass(frozen=True)
class Method:
    screen: Screening
    model: Callable[[Design, np.ndarray], Estimate]
    kinship: str = "vanraden"

    def find_loci(self, X: Genotypes, y: np.ndarray, significance: str, on_stage: Callable[[str], None]) -> Findings:
        return find_loci(X, y, self.screen, self._estimate, significance=significance, on_stage=on_stage)

    def _estimate(self, X: Genotypes, y: np.ndarray) -> Estimate:
        design = design_of(X)
        return self.model(design, design.whiten_trait(y))


def _lasso_markers(X: Genotypes, y: np.ndarray) -> np.ndarray:
    return largest(lasso_path(X, y)[0].standardised_coef)


class SingleMarkerMethod:
    """The scan alone: its significant markers, thinned to one for each group in LD."""

    kinship = "vanraden"

    def find_loci(self, X: Genotypes, y: np.ndarray, significance: str, on_stage: Callable[[str], None]) -> Findings:
        on_stage("scanning")
        return find_peaks(X, y)


METHODS: dict[str, Method | SingleMarkerMethod] = {
    "ilsbl": Method(_lasso_markers, estimate_sparse_bayes),
    "embbi": Method(marginal_markers, estimate_bayes_b),
    "fastmremma": Method(partial(marginal_markers, threshold=FASTMREMMA_THRESHOLD), estimate_empirical_bayes, "ibs"),
    "scan": SingleMarkerMethod(),
}
