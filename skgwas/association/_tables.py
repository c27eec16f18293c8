"""The marker tables that every test returns."""

import numpy as np
import pandas as pd
from scipy import special

from skgwas.genotypes import MARKER_COLUMNS, Genotypes
from skgwas.mixed_model import MarkerTests


def marker_table(X: Genotypes, columns: np.ndarray | None = None, tests: MarkerTests | None = None) -> pd.DataFrame:
    """The standard leading columns for the markers `columns` (default: all), indexed by column number."""
    markers = X.markers if columns is None else X.marker_rows(columns)
    frequency = X.matrix.allele_frequency()
    table = markers[MARKER_COLUMNS].assign(effect_allele_frequency=frequency if columns is None else frequency[columns])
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


def inflation_factor(results: pd.DataFrame) -> float:
    """The median chi-squared of a table's p-values over its null expectation."""
    return float((special.ndtri(results["p_value"].median() / 2) / special.ndtri(0.25)) ** 2)
