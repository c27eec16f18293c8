"""The published methods at their defaults, as plain functions that need no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skgwas.association._multilocus import Findings, Screening, find_loci
from skgwas.feature_selection import largest, lasso_path
from skgwas.genotypes import Genotypes
from skgwas.linear_model import estimate_sparse_bayes
from skgwas.mixed_model import Design, Estimate, design_of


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
    return largest(lasso_path(X, y).standardised_coef)


METHODS = {"ilsbl": Method(_lasso_markers, estimate_sparse_bayes)}
