"""The tail of a weighted sum of squared normal variables, to about five digits however small it is.

Its Laplace transform is inverted along a hyperbola through the saddlepoint, where the integrand neither oscillates
nor cancels.
"""

import numpy as np
from scipy import special

_STEP, _BEND = 0.2, 0.5
_NODES = np.arange(27) * _STEP
_PATH = 1j * np.sinh(_NODES) + _BEND * (np.cosh(_NODES) - 1)
_SLOPES = (1j * np.cosh(_NODES) + _BEND * np.sinh(_NODES)) * np.where(_NODES > 0, _STEP, _STEP / 2) / np.pi


def _tail_and_hazard(variances: np.ndarray, levels: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = 2 * variances.max(axis=1, keepdims=True)
    twice, shifts, levels = 2 * variances / scale, shifts / scale, levels / scale[:, 0]
    above = levels > (twice / 2 + shifts).sum(axis=1)  # below the mean it is the lower tail that is small
    place, step = np.full(len(levels), 3.0), 9.0
    for _ in range(14):
        saddle = np.where(above, special.expit(place), -np.exp(-place + 6))
        inverse = 1 / (1 - twice * saddle[:, None])
        slope = ((twice / 2 + shifts * inverse) * inverse).sum(axis=1) - levels - 1 / saddle
        place, step = place - step * np.sign(slope), step / 2
    width = (((twice / 2 + 2 * shifts * inverse) * twice * inverse**2).sum(axis=1) + saddle**-2) ** -0.5
    t = saddle[:, None] + width[:, None] * _PATH
    # The two parts of 1 - twice * t, as NumPy's complex logarithm is several times slower than its real functions.
    x, y = 1 - twice[:, None] * t.real[..., None], -twice[:, None] * t.imag[..., None]
    sizes = x * x + y * y
    exponents = -np.log(sizes).sum(axis=2) / 4 - 0.5j * np.arctan2(y, x).sum(axis=2) - t * levels[:, None]
    if shifts.any():
        exponents += t * ((x / sizes) @ shifts[..., None] - 1j * ((y / sizes) @ shifts[..., None]))[..., 0]
    peak = exponents[:, 0].real
    is_certain = ~above & (peak < -30)  # which includes a level below every possible value
    terms = np.exp(np.where(is_certain[:, None], -np.inf, exponents - peak[:, None])) * _SLOPES * width[:, None]
    integral, density = (terms / t).imag.sum(axis=1), terms.imag.sum(axis=1) / scale[:, 0]
    offsets = np.where(above, peak, 0)
    tail = ~above + integral * np.exp(peak - offsets)
    return np.minimum(offsets + np.log(tail), 0), density * np.exp(peak - offsets) / tail


def log_tail(variances: np.ndarray, levels: np.ndarray, shifts: np.ndarray | None = None) -> np.ndarray:
    """For each row, the log chance that the squares of independent normal variables add up to more than its level.

    `shifts` are their squared means.
    """
    return _tail_and_hazard(variances, levels, 0 * variances if shifts is None else shifts)[0]


def levels_for(variances: np.ndarray, log_p: float) -> np.ndarray:
    """The inverse of `log_tail`, by Newton's method from the scaled chi-squared with the same mean and variance."""
    mean, squares = variances.sum(axis=1), np.square(variances).sum(axis=1)
    levels = squares / mean * special.chdtri(mean**2 / squares, np.exp(max(log_p, -600)))
    for _ in range(20):
        reached, hazard = _tail_and_hazard(variances, levels, 0 * variances)
        levels = np.maximum(levels + (reached - log_p) / np.maximum(hazard, 1e-300), levels / 4)
        if np.abs(reached - log_p).max() < 0.02:
            break
    return levels
