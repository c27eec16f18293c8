"""The marker tables that every test returns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skgwas.genotypes import MARKER_COLUMNS, Genotypes
from skgwas.mixed_model import MarkerTests


def _table(markers: pd.DataFrame, frequency: np.ndarray, tests: MarkerTests | None, **more: Any) -> pd.DataFrame:
    columns = {name: markers[name] for name in MARKER_COLUMNS} | {"effect_allele_frequency": frequency}
    if tests is not None:
        # A common effect's p-value is not the row's own, so it must not pass for `beta` in a meta-analysis.
        names = ("common_effect", "common_standard_error") if "p_common" in tests.more else ("beta", "standard_error")
        columns |= {names[0]: tests.beta.copy(), names[1]: tests.standard_error.copy()}
        columns |= {"p_value": np.exp(tests.log_p), "neg_log_10_p_value": np.abs(tests.log_p) / np.log(10)}
        columns |= {name: values.copy() for name, values in tests.more.items()}
    return pd.DataFrame(columns | more, markers.index, copy=False)


def marker_table(X: Genotypes, columns: np.ndarray, tests: MarkerTests | None = None) -> pd.DataFrame:
    """The standard leading columns for the markers `columns`, indexed by column number."""
    return _table(X.marker_rows(columns), X.matrix.take(columns=columns).allele_frequency(), tests)


def _scan_table(
    markers: Callable[[], pd.DataFrame], frequency: np.ndarray, constant: np.ndarray, tests: MarkerTests
) -> pd.DataFrame:
    reasons = np.select([constant, np.isnan(tests.log_p)], [0, 1], -1)
    skipped = pd.Categorical.from_codes(reasons, ["no variance", "explained by the covariates"])
    return _table(markers(), frequency, tests, p_wald=np.exp(tests.log_p_wald), skipped=skipped)


def deferred_scan_table(X: Genotypes, tests: MarkerTests) -> Callable[[], pd.DataFrame]:
    """What builds `scan_table` later. It holds no genotypes."""
    constant = X.matrix.statistics.sum_of_squares == 0
    return partial(_scan_table, X.deferred_markers(), X.matrix.allele_frequency(), constant, tests)


def scan_table(X: Genotypes, tests: MarkerTests) -> pd.DataFrame:
    """Every marker's own test, or the reason why it has none."""
    return deferred_scan_table(X, tests)()


def inflation_factor(p_values: Any) -> float:
    """The median chi-squared of p-values over its null expectation."""
    return float((special.ndtri(np.nanmedian(p_values) / 2) / special.ndtri(0.25)) ** 2)
