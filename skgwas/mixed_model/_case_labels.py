"""Which of a two-valued trait's labels counts as the case."""

from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes import STATUS_WORDS, examples

_CASE_WORDS = [case for _, case in STATUS_WORDS]


def encode_cases(y: Any, case: Any = None) -> tuple[np.ndarray, Any]:
    """1 for cases and 0 for controls, and the cases' label.

    Unless given, that is a label that reads "case", "affected" or the like, or else the later one in sorted order.
    """
    y = np.asarray(y)
    if pd.isna(y).any():
        raise ValueError("The trait has missing values. align(genotypes, trait) drops those samples.")
    labels = np.unique(y).tolist()
    if len(labels) != 2:
        found = "only one class" if len(labels) == 1 else f"{len(labels):,} values"
        raise ValueError(f"A case-control trait has two values, but this one has {found}: {examples(labels)}.")
    if case is None:
        case = labels[0] if str(labels[0]).casefold() in _CASE_WORDS else labels[1]
    elif case not in labels:
        raise ValueError(f"The case label {case!r} is not one of the trait's values, {labels[0]!r} and {labels[1]!r}.")
    return (y == case).astype(np.float64), labels[labels.index(case)]


def encode_trait(y: np.ndarray, case: Any = None) -> tuple[np.ndarray, Any]:
    """As `encode_cases` for a two-valued trait. Any other comes back as floats, with None for its label."""
    if case is not None or len(pd.unique(y)) == 2:
        return encode_cases(y, case)
    try:
        values = y.astype(np.float64)
    except ValueError:
        labels = examples(pd.unique(y))
        raise ValueError(f"A trait must be numeric or have two values, but this one has {labels}.") from None
    if not np.isfinite(values).all():
        raise ValueError("The trait has missing or infinite values.")
    return values, None
