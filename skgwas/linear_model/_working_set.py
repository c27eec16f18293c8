"""Penalised regression on a working set of markers, for all the samples or for one fold's."""

from dataclasses import dataclass

import numpy as np

from skgwas._kernels import kernels
from skgwas.mixed_model import Design

_SWEEPS_PER_CALL = 500  # short enough to notice Ctrl-C between calls
_MAX_CALLS = 40


@dataclass(frozen=True)
class Penalty:
    """alpha * (l1_ratio * w * |b| + (1 - l1_ratio) * b^2 / 2), with optional `weights` w.

    With t = alpha * l1_ratio, the first term's slope starts to fall at |b| = `flat` * t and is 0
    from `limit` * t on. SCAD is (1, a), MCP is (0, a), and the lasso never flattens.
    """

    l1_ratio: float = 1.0
    flat: float = np.inf
    limit: float = np.inf
    weights: np.ndarray | None = None


class StandardisedRows:
    """Whitens and standardises each marker once, however many folds ask for it."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._rows: dict[int, np.ndarray] = {}

    def load(self, columns: np.ndarray) -> None:
        new = np.array([column for column in np.unique(columns).tolist() if column not in self._rows], dtype=np.intp)
        if len(new):
            rows = self._design.rows(new)
            rows *= self._design.inverse_scales[new, None]
            self._rows.update(zip(new.tolist(), rows, strict=True))

    def __getitem__(self, columns: np.ndarray) -> np.ndarray:
        return np.array([self._rows[column] for column in columns.tolist()])


def _appended(rows: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Both sets of rows, at the head of a buffer with room to spare, so that most calls copy only `new`."""
    size, buffer = len(rows) + len(new), rows.base
    if buffer is None or len(buffer) < size:
        buffer = np.empty((2 * size, rows.shape[1]))
        buffer[: len(rows)] = rows
    buffer[len(rows) : size] = new
    return buffer[:size]


class WorkingSet:
    """The problem restricted to the markers `members`, fitted on the samples outside `held_out`."""

    def __init__(self, y: np.ndarray, held_out: np.ndarray, penalty: Penalty) -> None:
        self._penalty, self._held_out, self._training = (
            penalty,
            np.flatnonzero(held_out),
            np.flatnonzero(~held_out),
        )
        self._root = np.sqrt(len(self._training))
        y = y - y[self._training].mean()
        self._y, self._held_y = y[self._training] / self._root, y[self._held_out]
        self._rows, self._held_rows = np.zeros((0, len(self._y))), np.zeros((0, len(self._held_y)))
        self._gram: np.ndarray | None = np.zeros((0, 0))
        self.members = np.zeros(0, dtype=np.intp)
        self.effects, self._products, self._curvatures = np.zeros((3, 0))

    def add(self, columns: np.ndarray, source: StandardisedRows) -> None:
        if not len(columns):
            return
        rows = source[columns]
        training = rows.take(self._training, axis=1)
        means = training.mean(axis=1, keepdims=True)
        training -= means
        training /= self._root
        squares = np.einsum("ij,ij->i", training, training)
        # A curvature of at least 1 keeps a concave penalty's one-marker problem convex in every fold.
        curvatures = np.maximum(squares, 1) if np.isfinite(self._penalty.limit) else squares
        n_old = len(self.members)
        self.members = np.concatenate([self.members, columns])
        self.effects = np.concatenate([self.effects, np.zeros(len(columns))])
        self._curvatures = np.concatenate([self._curvatures, curvatures * (squares > 1e-12)])
        self._products = np.concatenate([self._products, training @ self._y])
        self._held_rows = _appended(self._held_rows, rows.take(self._held_out, axis=1) - means)
        self._rows = _appended(self._rows, training)
        if self._gram is None or len(self.members) > 2 * len(self._y):
            self._gram = None
        else:
            gram = np.empty((len(self.members), len(self.members)))
            np.matmul(training, self._rows.T, out=gram[n_old:])
            gram[:n_old, :n_old], gram[:n_old, n_old:] = self._gram, gram[n_old:, :n_old].T
            self._gram = gram

    def solve(self, alphas: np.ndarray, tolerance: float) -> np.ndarray:
        """The effects at each alpha in turn, starting from `effects`, which stay as they are."""
        effects, penalty = self.effects.copy(), self._penalty
        path = np.zeros((len(alphas), len(effects)))
        if not len(effects):
            return path
        if self._gram is None:
            problem = (self._rows, False, self._y - effects @ self._rows)
        else:
            problem = (self._gram, True, self._products - effects @ self._gram)
        weights = np.ones(len(effects)) if penalty.weights is None else penalty.weights[self.members]
        for step, alpha in enumerate(alphas):
            shape = (alpha * penalty.l1_ratio, alpha * (1 - penalty.l1_ratio), penalty.flat, penalty.limit)
            for _ in range(_MAX_CALLS):
                if kernels.descend(*problem, self._curvatures, weights, effects, *shape, tolerance, _SWEEPS_PER_CALL):
                    break
            path[step] = effects
        return path

    def gradient_weights(self, effects: np.ndarray) -> np.ndarray:
        """The vector over all samples whose product with a standardised marker is its gradient."""
        weights = np.zeros(len(self._training) + len(self._held_out))
        weights[self._training] = (self._y - effects @ self._rows) / self._root
        return weights

    def held_out_errors(self, path: np.ndarray) -> np.ndarray:
        return np.square(self._held_y - path @ self._held_rows).sum(axis=1)
