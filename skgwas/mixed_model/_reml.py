"""Restricted maximum likelihood for the ratio of polygenic to residual variance."""

from collections.abc import Callable

import numpy as np

_LOG_LIMIT = 10.0
_CHI_SQUARED_95 = 3.841458820694124


def minimise_ratio(deviance: Callable[[np.ndarray], np.ndarray], log_limit: float = _LOG_LIMIT) -> float:
    """The ratio whose log gives the least `deviance`: a grid, then finer ones, end points included."""
    grid = np.linspace(-log_limit, log_limit, 41)
    for _ in range(4):
        best = int(deviance(grid).argmin())
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 9)
    values = deviance(grid)
    best = int(values.argmin())
    log_ratio = grid[best]
    if 0 < best < len(grid) - 1:
        before, at, after = values[best - 1 : best + 2]
        log_ratio += (grid[1] - grid[0]) * (before - after) / (2 * (before - at) + 2 * (after - at))
    return float(np.exp(log_ratio))


class RestrictedLikelihood:
    """The likelihood of a trait `y` and the rows of `fixed`, both rotated to the kinship's eigenbasis."""

    def __init__(self, eigenvalues: np.ndarray, fixed: np.ndarray, y: np.ndarray) -> None:
        self._eigenvalues = eigenvalues
        self._dof = len(y) - len(fixed)
        # An orthonormal basis changes the deviance only by a constant, and removes the units.
        self._rows = np.ascontiguousarray(np.linalg.qr(np.vstack([fixed, y]).T)[0].T)

    def deviance(self, log_ratios: np.ndarray) -> np.ndarray:
        """Minus twice the log-likelihood, up to a constant."""
        variances = np.exp(log_ratios)[:, None] * self._eigenvalues + 1
        batches = np.array_split(variances[:, None], min(len(variances), 1 + len(variances) * self._rows.size // 2**16))
        products = np.concatenate([(self._rows / batch) @ self._rows.T for batch in batches])
        pivots = 2 * np.log(np.linalg.cholesky(products).diagonal(axis1=1, axis2=2))
        return self._dof * pivots[:, -1] + pivots[:, :-1].sum(axis=1) + np.log(variances).sum(axis=1)

    def best_ratio(self) -> float:
        return minimise_ratio(self.deviance)

    def heritability_interval(self, ratio: float) -> tuple[float, float]:
        """The 95% profile-likelihood interval around the estimate `ratio`."""
        centre = np.log(ratio)
        level = self.deviance(np.array([centre]))[0] + _CHI_SQUARED_95

        def bound(outside: float, at_limit: float) -> float:
            inside = centre
            for _ in range(4):
                grid = np.linspace(outside, inside, 17)
                first = int((self.deviance(grid) <= level).argmax())
                if first == 0:
                    return at_limit
                outside, inside = grid[first - 1], grid[first]
            return float(1 / (1 + np.exp(-inside)))

        return bound(-_LOG_LIMIT, 0.0), bound(_LOG_LIMIT, 1.0)
