"""Logistic regression of a two-valued trait on each marker."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skgwas._kernels import blocks, kernels, run_parallel
from skgwas.association._tables import scan_table
from skgwas.genotypes import Genotypes, MarkerMatrix, PackedMatrix, as_genotypes
from skgwas.mixed_model import Background, LogisticNull, MarkerTests, encode_cases

_NORMAL_95 = 1.959963984540054


def _score_steps(matrix: MarkerMatrix) -> np.ndarray:
    """How far apart the possible values of each marker's score lie."""
    if not isinstance(matrix, PackedMatrix):
        return np.zeros(matrix.shape[1])
    return np.where(matrix.counts[:, 1] > 0, 1.0, 2.0)


def logistic_scan(
    X: Any, y: Any, case: Any = None, n_pcs: int = 0, kinship: str | pd.DataFrame = "vanraden"
) -> pd.DataFrame:
    """Test each marker against a two-valued trait, given the covariates of `X`.

    Parameters
    ----------
    X : Genotypes, DataFrame or array of shape (n_samples, n_markers)
    y : array of shape (n_samples,)
        Any two labels.
    case : label, optional
        The default is a label that reads "case" or "affected", or else the later one in sorted order.
    n_pcs : int, default=0
        How many principal components of `kinship` to add as covariates. Kinship itself is not modelled.

    Returns
    -------
    DataFrame
        A marker table. `beta` is the log odds ratio of being a `case`, among the samples with a call, and
        `p_wald` its Wald test. `p_value` is the score test with a saddlepoint tail. Where `penalized`
        is true the data are separated, and a weak prior keeps the estimate finite.
    """
    X, (cases, case) = as_genotypes(X), encode_cases(y, case)
    if len(cases) != len(X):
        raise ValueError(f"There are {len(X):,} samples, but {len(cases):,} values of the trait.")
    null = LogisticNull.fit(cases, Background.fit(X, None, kinship, n_pcs, polygenic=False))
    matrix, steps, statistics = X.matrix, _score_steps(X.matrix), X.matrix.statistics
    fits, log_p = np.zeros((X.shape[1], 3)), np.full(X.shape[1], np.nan)
    varying = np.flatnonzero(statistics.sum_of_squares)

    def scan(cut: slice) -> None:
        columns, fitted = varying[cut], np.empty((cut.stop - cut.start, 3))
        markers = matrix.values(columns) - statistics.mean[columns, None]
        kernels.fit_logistic_markers(null.fixed, null.coef, markers, cases, fitted)
        fits[columns], log_p[columns] = fitted, null.score_tests(matrix.centred(columns), steps[columns])

    run_parallel(scan, blocks(len(varying), max(2**17 // len(X), 8)))
    return _odds_ratio_table(X, fits, log_p).assign(case=case)


def _odds_ratio_table(X: Genotypes, fits: np.ndarray, log_p: np.ndarray) -> pd.DataFrame:
    tested = ~np.isnan(log_p) & (fits[:, 1] > 0)
    beta, variance, log_p = (np.where(tested, values, np.nan) for values in (fits[:, 0], fits[:, 1], log_p))
    error = np.sqrt(variance)
    tests = MarkerTests(beta, error, log_p, np.log(2) + special.log_ndtr(-np.abs(beta) / error))
    with np.errstate(over="ignore"):
        return scan_table(X, tests).assign(
            odds_ratio=np.exp(beta),
            ci_lower=np.exp(beta - _NORMAL_95 * error),
            ci_upper=np.exp(beta + _NORMAL_95 * error),
            penalized=tested & (fits[:, 2] > 0),
        )
