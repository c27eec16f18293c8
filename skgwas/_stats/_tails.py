"""Tail probabilities, in logs so that nothing underflows."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from skgwas._kernels import blocks, kernels, run_parallel

_SMALLEST = 1e-290  # below it SciPy's tails underflow, and the first terms of their series are exact enough
_NEGLIGIBLE_LOG_ERROR = 0.01
_NODES = 1024


def log_f_tail(statistic: Any, df: Any, residual_df: Any) -> np.ndarray:
    """The log of the upper tail of F. With infinite `residual_df`, `statistic` * `df` is chi-squared."""
    statistic, df, residual_df = np.broadcast_arrays(np.atleast_1d(statistic).clip(0), df, residual_df)
    if normal := np.isinf(residual_df[:1]).any():
        p = special.chdtrc(df, statistic * df)
    else:
        p = special.fdtrc(df, residual_df, statistic)
    log_p, far = np.log(np.maximum(p, _SMALLEST)), p < _SMALLEST
    a, b, half = residual_df[far] / 2, df[far] / 2, (statistic * df)[far] / 2
    if normal:
        log_p[far] = (b - 1) * np.log(half) - half - special.gammaln(b) - np.log1p((1 - b) / half)
    else:
        x = a / (a + half)
        first_term = a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b)
        log_p[far] = first_term - np.log1p(-x * (a + b) / (a + 1))
    return log_p


def log_t_tail(t: np.ndarray, dof: float) -> np.ndarray:
    """The log of the two-sided p-value of Student's t, or of the normal distribution if `dof` is infinite."""

    def tail(cut: slice) -> np.ndarray:
        if np.isinf(dof):
            return np.log(2) + special.log_ndtr(-np.abs(t[cut]))
        p = 2 * special.stdtr(dof, -np.abs(t[cut]))  # quicker than F's
        log_p, far = np.log(np.maximum(p, _SMALLEST)), p < _SMALLEST
        if far.any():
            log_p[far] = log_f_tail(t[cut][far] ** 2, 1, dof)
        return log_p

    return np.concatenate([t[:0], *run_parallel(tail, blocks(len(t), 2**15))])


def normal_deviate(log_p: np.ndarray) -> np.ndarray:
    """The positive z that has this two-sided p-value."""
    return np.abs(special.ndtri_exp(log_p - np.log(2)))


def add_tails(tails: np.ndarray) -> np.ndarray:
    return np.minimum(np.logaddexp(tails[:, 0], tails[:, 1]), 0)


class EmpiricalTail:
    """The distribution of weighted sums of independent draws from `values`, once those are standardised."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = (values - values.mean()) / values.std()
        self._skewness, self._kurtosis = np.mean(self._values**3), np.mean(self._values**4) - 3

    @cached_property
    def _cumulant_table(self) -> np.ndarray:
        """The cumulant function and two derivatives, at the nodes that the kernel expects."""
        values, spaced = self._values, (np.arange(_NODES) + 0.5) * 2 / _NODES - 1
        nodes = spaced / (1 - np.abs(spaced))
        powers = np.vander(values, 3, increasing=True) / len(values)

        def tabulate(cut: slice) -> np.ndarray:
            u = nodes[cut]
            peak = np.maximum(u * values.max(), u * values.min())
            total, first, second = (np.exp(np.maximum(np.outer(u, values) - peak[:, None], -600)) @ powers).T
            mean = first / total
            return np.column_stack([u, peak + np.log(total), mean, np.maximum(second / total - mean**2, 0)])

        return np.vstack(run_parallel(tabulate, blocks(_NODES, 2**17 // len(values))))

    def distortion(self, largest_weights: np.ndarray, z: np.ndarray) -> np.ndarray:
        """A rough bound on the relative error in z squared, were a sum with weights of unit length taken for normal."""
        return abs(self._skewness) * largest_weights * z / 3 + abs(self._kurtosis) * np.square(largest_weights * z) / 12

    def log_p(self, weights: np.ndarray, z: np.ndarray) -> np.ndarray:
        """For each row of `weights`, the log chance that its sum lies `z` standard deviations or more from 0."""
        weights = weights / np.linalg.norm(weights, axis=1, keepdims=True)
        squares, log_p = np.square(weights), log_t_tail(z, np.inf)
        # In large samples most sums are normal, as the first two terms of Edgeworth's series show at little cost.
        skew = np.einsum("ij,ij->i", squares, weights) * self._skewness * z**3 / 6
        kurtosis = np.einsum("ij,ij->i", squares, squares) * self._kurtosis * z**4 / 24
        if len(far := np.flatnonzero(np.abs(skew) + np.abs(kurtosis) > _NEGLIGIBLE_LOG_ERROR)):
            weights, z, table, tails = weights[far], z[far], self._cumulant_table, np.empty((len(far), 2))
            run_parallel(
                lambda cut: kernels.saddlepoint_tails(weights[cut], z[cut], table, tails[cut]),
                blocks(len(far), 2**16 // len(self._values)),
            )
            log_p[far] = add_tails(tails)
        return log_p
