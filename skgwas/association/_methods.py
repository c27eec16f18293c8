"""The published methods at their defaults, as plain functions that need no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skgwas.feature_selection import largest, lasso_path, marginal_markers
from skgwas.genotypes import Genotypes
from skgwas.linear_model import estimate_bayes_b, estimate_empirical_bayes, estimate_sparse_bayes
from skgwas.mixed_model import Design, Estimate, design_of

FASTMREMMA_THRESHOLD = 0.005


@dataclass(frozen=True)
class Method:
    """`screen` returns column numbers of the genotypes, and `estimate` is given those columns.

    The iterative solver does without both, unless they are a user's own choice and so `is_required`.
    """

    screen: Callable[[Genotypes, np.ndarray], np.ndarray]
    estimate: Callable[[Genotypes, np.ndarray], Estimate]
    is_required: bool = False


def _lasso_markers(X: Genotypes, y: np.ndarray) -> np.ndarray:
    return largest(lasso_path(X, y)[0].standardised_coef)


def _on_design(model: Callable[[Design, np.ndarray], Estimate], X: Genotypes, y: np.ndarray) -> Estimate:
    design = design_of(X, y)
    return model(design, design.whiten_trait(y))


METHODS: dict[str, Method | None] = {
    "ilsbl": Method(_lasso_markers, partial(_on_design, estimate_sparse_bayes)),
    "embbi": Method(marginal_markers, partial(_on_design, estimate_bayes_b)),
    "fastmremma": Method(
        partial(marginal_markers, threshold=FASTMREMMA_THRESHOLD), partial(_on_design, estimate_empirical_bayes)
    ),
    "scan": None,
}


def default_kinship(method: str, X: Genotypes) -> str:
    """FASTmrEMMA's is identity by state, which needs dosages."""
    by_state = method == "fastmremma" and X.attachment is None and X.matrix.dosage_range is not None
    return "ibs" if by_state else "vanraden"
