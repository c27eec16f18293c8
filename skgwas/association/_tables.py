"""The marker tables that every test returns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skgwas.genotypes import MARKER_COLUMNS, Genotypes
from skgwas.mixed_model import MarkerTests


def marker_table(X: Genotypes, columns: np.ndarray | None = None, tests: MarkerTests | None = None) -> pd.DataFrame:
    """The standard leading columns for the markers `columns` (default: all), indexed by column number."""
    markers = X.markers if columns is None else X.marker_rows(columns)
    table = markers[MARKER_COLUMNS].assign(effect_allele_frequency=X.matrix.take(columns=columns).allele_frequency())
    if tests is None:
        return table
    return table.assign(
        beta=tests.beta,
        standard_error=tests.standard_error,
        p_value=np.exp(tests.log_p),
        neg_log_10_p_value=np.abs(tests.log_p) / np.log(10),
    )


def scan_table(X: Genotypes, tests: MarkerTests) -> pd.DataFrame:
    """Every marker's own test, or the reason why it has none."""
    reasons = np.select([X.matrix.statistics.sum_of_squares == 0, np.isnan(tests.log_p)], [0, 1], -1)
    skipped = pd.Categorical.from_codes(reasons, ["no variance", "explained by the covariates"])
    return marker_table(X, tests=tests).assign(p_wald=np.exp(tests.log_p_wald), skipped=skipped)


def inflation_factor(p_values: Any) -> float:
    """The median chi-squared of p-values over its null expectation."""
    return float((special.ndtri(np.nanmedian(p_values) / 2) / special.ndtri(0.25)) ** 2)
