"""The restricted likelihood of one variance ratio: exactly in an eigenbasis, or from products alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from skgwas._stats import minimise_ratio, row_products

LOG_RATIO_LIMIT = 10.0
_CHI_SQUARED_95 = 3.841458820694124
_PROBES, _MOST_STEPS, _SETTLED = 15, 400, 2e-3  # with the trait, the probes fill a cache line
Product = Callable[[np.ndarray], np.ndarray]


class Likelihood(ABC):
    log_limit = LOG_RATIO_LIMIT

    @abstractmethod
    def deviance(self, log_ratios: np.ndarray) -> np.ndarray:
        """Minus twice the log-likelihood, up to a constant."""

    def best_ratio(self) -> float:
        return min(minimise_ratio(self.deviance, LOG_RATIO_LIMIT), np.exp(self.log_limit))

    def _bound(self, centre: float, outside: float) -> float | None:
        """The log ratio on the way from `centre` to `outside` at which the 95% interval ends, if it does."""
        level, inside = self.deviance(np.array([centre]))[0] + _CHI_SQUARED_95, centre
        for _ in range(4):
            grid = np.linspace(outside, inside, 17)
            first = int((self.deviance(grid) <= level).argmax())
            if first == 0:
                return None
            outside, inside = grid[first - 1], grid[first]
        return inside

    def interval(self, ratio: float) -> tuple[float, float]:
        """The 95% profile-likelihood interval about the estimate `ratio`."""
        low, high = (self._bound(np.log(max(ratio, 1e-10)), end) for end in (-LOG_RATIO_LIMIT, LOG_RATIO_LIMIT))
        return 0.0 if low is None else np.exp(low), np.inf if high is None else np.exp(high)


class SpectralLikelihood(Likelihood):
    """Of a trait `y` and the rows of `fixed`, both in the eigenbasis."""

    def __init__(self, eigenvalues: np.ndarray, fixed: np.ndarray, y: np.ndarray) -> None:
        self._eigenvalues = eigenvalues
        self._dof = len(y) - len(fixed)
        # An orthonormal basis changes the deviance only by a constant, and removes the units.
        self._rows = np.ascontiguousarray(np.linalg.qr(np.vstack([fixed, y]).T)[0].T)

    def deviance(self, log_ratios: np.ndarray) -> np.ndarray:
        variances = np.exp(log_ratios)[:, None] * self._eigenvalues + 1
        batches = np.array_split(variances[:, None], min(len(variances), 1 + len(variances) * self._rows.size // 2**16))
        products = np.concatenate([(self._rows / batch) @ self._rows.T for batch in batches])
        pivots = 2 * np.log(np.linalg.cholesky(products).diagonal(axis1=1, axis2=2))
        return self._dof * pivots[:, -1] + pivots[:, :-1].sum(axis=1) + np.log(variances).sum(axis=1)


def random_signs(count: int, size: int) -> np.ndarray:
    return np.random.default_rng(0).choice([-1.0, 1.0], (count, size))


def quadratures(times: Product, starts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """As Lanczos's steps go on, nodes and weights for each row x of `starts`, that give x'f(A)x / x'x for any f.

    `times` multiplies rows by A, which has no negative eigenvalue. With the third array for weights, the same sum for
    f(A) = (A + c)^-1 is the length of the residual that conjugate gradients would have left by then.
    """
    vectors, previous = starts / np.linalg.norm(starts, axis=1, keepdims=True), np.zeros_like(starts)
    tridiagonal, lengths = np.zeros((len(starts), _MOST_STEPS + 1, _MOST_STEPS + 1)), np.zeros(len(starts))
    for step in range(_MOST_STEPS):
        rest = times(vectors) - lengths[:, None] * previous
        tridiagonal[:, step, step] = along = row_products(rest, vectors)
        rest -= along[:, None] * vectors
        tridiagonal[:, step + 1, step] = lengths = np.sqrt(row_products(rest, rest))
        previous, vectors = vectors, rest / np.maximum(lengths, 1e-300)[:, None]
        if not (step + 1) % (1 + step // 15):
            nodes, components = np.linalg.eigh(tridiagonal[:, : step + 1, : step + 1])
            yield nodes.clip(0), np.square(components[:, 0]), lengths[:, None] * components[:, 0] * components[:, -1]


class StochasticLikelihood(Likelihood):
    """For a kinship that `times` multiplies rows by. Random probes stand in for the determinant."""

    log_limit = np.log(100)  # beyond this, conjugate gradients would hardly converge

    def __init__(self, times: Product, fixed: np.ndarray, y: np.ndarray) -> None:
        basis = np.linalg.qr(fixed.T)[0]

        def apart(rows: np.ndarray) -> np.ndarray:
            return rows - (rows @ basis) @ basis.T

        starts, self._dof = apart(np.vstack([y, random_signs(_PROBES, len(y))])), len(y) - len(fixed)
        self._variance, share = starts[0] @ starts[0] / self._dof, np.inf
        for self._nodes, self._weights, ends in quadratures(lambda rows: apart(times(rows)), starts):
            ratio = self.best_ratio()
            error = (ratio * ends[0] @ (1 / (ratio * self._nodes[0] + 1))) ** 2 / self._left(np.array(ratio))
            if abs(share - (share := 1 / (1 + ratio))) < _SETTLED and error < _SETTLED:
                break

    def _left(self, ratios: np.ndarray) -> np.ndarray:
        return (1 / (np.multiply.outer(ratios, self._nodes[0]) + 1)) @ self._weights[0]

    def noise_variance(self, ratio: float) -> float:
        return float(self._variance * self._left(np.array(ratio)))

    def deviance(self, log_ratios: np.ndarray) -> np.ndarray:
        ratios = np.exp(log_ratios)
        logs = np.log1p(np.outer(ratios, self._nodes[1:])) @ self._weights[1:].ravel() / _PROBES
        return self._dof * (np.log(self._left(ratios)) + logs)
