"""Tail probabilities of a marker's test, in logs so that nothing underflows."""

from collections.abc import Callable

import numpy as np
from scipy import special

from skgwas._kernels import blocks, kernels, run_parallel
from skgwas.mixed_model._relatedness import Spectrum
from skgwas.mixed_model._whitening import Whitening

Tail = Callable[[np.ndarray], np.ndarray]  # from markers' positions to their log p-values

_NORMALITY_LEVEL = 0.05
_NEGLIGIBLE_LOG_ERROR = 0.01
_NODES = 1024
_LEAST_RELATIVE_VARIANCE = 0.04


def log_t_tail(t: np.ndarray, dof: int) -> np.ndarray:
    """The log of the two-sided p-value of Student's t."""
    cuts = blocks(len(t), 2**15)
    return np.concatenate([t[:0], *run_parallel(lambda cut: _log_t_tail(np.abs(t[cut]), dof), cuts)])


def _log_t_tail(t: np.ndarray, dof: int) -> np.ndarray:
    p = special.stdtr(dof, -t)
    log_p = np.log(2 * np.maximum(p, 1e-300))
    if (far := p < 1e-290).any():
        # The incomplete beta function's hypergeometric form, after Pfaff's transformation.
        a, odds = dof / 2, dof / t[far] ** 2
        series = np.polynomial.polynomial.polyval(-odds, np.cumprod([1, *((k + 0.5) / (a + 1 + k) for k in range(30))]))
        log_p[far] = a * np.log(odds) - (a - 0.5) * np.log1p(odds) - np.log(a) - special.betaln(a, 0.5) + np.log(series)
    return log_p


def normal_scores(size: int) -> np.ndarray:
    """Blom's approximation to the expected order statistics of a normal sample."""
    return special.ndtri((np.arange(1, size + 1) - 0.375) / (size + 0.25))


def is_two_valued(y: np.ndarray) -> bool:
    others = y[y != y[0]]
    return len(others) > 0 and bool((others == others[0]).all())


def misfit_to_normal(values: np.ndarray) -> float:
    """One minus the squared correlation in a normal quantile plot."""
    return float(1 - np.corrcoef(np.sort(values), normal_scores(len(values)))[0, 1] ** 2)


def looks_normal(values: np.ndarray) -> bool:
    """The Shapiro-Francia test, with Royston's normal approximation to its null distribution."""
    if len(values) < 5 or np.ptp(values) == 0:
        return True
    u = np.log(len(values))
    mean, deviation = -1.2725 + 1.0521 * (np.log(u) - u), 1.0308 - 0.26758 * (np.log(u) + 2 / u)
    return bool(misfit_to_normal(values) < np.exp(mean - deviation * special.ndtri(_NORMALITY_LEVEL)))


def _cumulant_table(values: np.ndarray) -> np.ndarray:
    """The empirical cumulant function and two derivatives, at the nodes that the kernel expects."""
    spaced = (np.arange(_NODES) + 0.5) * 2 / _NODES - 1
    nodes = spaced / (1 - np.abs(spaced))
    powers = np.vander(values, 3, increasing=True) / len(values)

    def tabulate(cut: slice) -> np.ndarray:
        u = nodes[cut]
        peak = np.maximum(u * values.max(), u * values.min())
        total, first, second = (np.exp(np.maximum(np.outer(u, values) - peak[:, None], -600)) @ powers).T
        mean = first / total
        return np.column_stack([u, peak + np.log(total), mean, np.maximum(second / total - mean**2, 0)])

    return np.vstack(run_parallel(tabulate, blocks(_NODES, 2**17 // len(values))))


def log_saddlepoint_tail(
    markers: np.ndarray, residuals: np.ndarray, table: np.ndarray, cumulants: tuple[float, float]
) -> np.ndarray:
    """Two-sided log p of each row's product with standardised `residuals`, were these drawn afresh."""
    weights = markers / np.linalg.norm(markers, axis=1, keepdims=True)
    scores, squares = weights @ residuals, np.square(weights)
    # In large samples most scores are normal, as the first two terms of Edgeworth's series show at little cost.
    skew = np.einsum("ij,ij->i", squares, weights) * cumulants[0] * scores**3 / 6
    kurtosis = np.einsum("ij,ij->i", squares, squares) * cumulants[1] * scores**4 / 24
    log_p = np.log(2) + special.log_ndtr(-np.abs(scores))
    far = np.flatnonzero(np.abs(skew) + np.abs(kurtosis) > _NEGLIGIBLE_LOG_ERROR)
    weights, scores, tails = weights[far], scores[far], np.empty((len(far), 2))
    run_parallel(
        lambda cut: kernels.saddlepoint_tails(weights[cut], scores[cut], table, tails[cut]),
        blocks(len(far), 2**16 // len(residuals)),
    )
    log_p[far] = np.minimum(np.logaddexp(tails[:, 0], tails[:, 1]), 0)
    return log_p


def _expected_sizes(residuals: np.ndarray, spectrum: Spectrum | None) -> np.ndarray:
    """Each residual's standard deviation, up to a factor, as the other samples' squares predict it by GBLUP.

    A skewed or two-valued trait varies more in some populations than in others, and markers that vary
    only there would look significant. Where the squares are not heritable, the sizes are all equal.
    """
    if spectrum is None:
        return np.ones(len(residuals))
    squares = residuals**2 / np.mean(residuals**2)
    ones, rotated = np.vstack([np.ones(len(squares)), squares]) @ spectrum.vectors
    model = Whitening(spectrum, ones[None]).refitted(rotated)
    precisions = np.einsum("ij,ij,j->i", spectrum.vectors, spectrum.vectors, model.scales**2) - 1 / len(squares)
    left_out = squares - model.rotate_back(model.reduce(rotated) * model.scales) / precisions
    return np.sqrt(np.maximum(left_out, _LEAST_RELATIVE_VARIANCE))


def saddlepoint_tail(
    null_residuals: np.ndarray, whitened_rows: Callable[[np.ndarray], np.ndarray], spectrum: Spectrum | None = None
) -> Tail | None:
    """The tail for residuals that do not look normal, and None for those that do.

    Both the residuals and `whitened_rows(positions)` must come from the symmetric root: the
    eigenbasis would wash the skew out.
    """
    if looks_normal(null_residuals):
        return None
    sizes = _expected_sizes(null_residuals, spectrum)
    residuals = null_residuals / sizes
    residuals = (residuals - residuals.mean()) / residuals.std()
    table, cumulants = _cumulant_table(residuals), (np.mean(residuals**3), np.mean(residuals**4) - 3)
    return lambda positions: log_saddlepoint_tail(whitened_rows(positions) * sizes, residuals, table, cumulants)
