"""Penalised regression on a working set of markers, for all the samples or for one fold's."""

from dataclasses import dataclass

import numpy as np

from skgwas._kernels import kernels
from skgwas._stats import row_products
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


def _appended(rows: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Both sets of rows, at the head of a buffer with room to spare, so that most calls copy only `new`."""
    size, buffer = len(rows) + len(new), rows.base
    if buffer is None or len(buffer) < size:
        buffer = np.empty((2 * size, rows.shape[1]))
        buffer[: len(rows)] = rows
    buffer[len(rows) : size] = new
    return buffer[:size]


def _bordered(gram: np.ndarray, border: np.ndarray, spare: int = 0) -> np.ndarray:
    """A symmetric matrix with `border` as its further rows, in the corner of a buffer if that has room."""
    size, total, buffer = len(gram), border.shape[1], gram.base
    if buffer is None or len(buffer) < total:
        buffer = np.empty((total + spare,) * 2)
        buffer[:size, :size] = gram
    buffer[size:total, :total], buffer[:size, size:total] = border, border[:, :size].T
    return buffer[:total, :total]


class StandardisedRows:
    """Whitens, standardises and holds each marker once, however many folds ask for it. `places` has each one's row."""

    def __init__(self, design: Design) -> None:
        self._design, self.places = design, np.full(design.n_markers, -1, np.int32)
        self.rows, self.gram = np.zeros((0, design.n_samples)), np.zeros((0, 0))

    def load(self, columns: np.ndarray, with_gram: bool) -> None:
        if len(new := np.unique(columns[self.places[columns] < 0])):
            rows = self._design.rows(new)
            rows *= self._design.inverse_scales[new, None]
            self.places[new] = len(self.rows) + np.arange(len(new))
            self.rows = _appended(self.rows, rows)
            self.gram = _bordered(self.gram, rows @ self.rows.T, len(self.rows)) if with_gram else self.gram


class WorkingSet:
    """The problem restricted to the markers `members`, fitted on the samples outside `held_out`.

    Its products are those of all the samples less those of the held-out ones, which are all that it need copy.
    """

    def __init__(self, y: np.ndarray, held_out: np.ndarray, penalty: Penalty, source: StandardisedRows) -> None:
        self._penalty, self._source, self._held_out, self._is_training = (
            penalty,
            source,
            np.flatnonzero(held_out),
            ~held_out,
        )
        self._size = len(y) - len(self._held_out)
        y = y - y[self._is_training].mean()
        self._y, self._held_y = y * self._is_training, y[self._held_out]
        self._held_rows, self._gram = np.zeros((0, len(self._held_y))), np.zeros((0, 0))
        self._rows = np.zeros((0, self._size))  # of the training samples, once the members are too many for `_gram`
        self.members = np.zeros(0, dtype=np.intp)
        self.effects, self._means, self._products, self._curvatures = np.zeros((4, 0))

    def has_gram_with(self, n_more: int) -> bool:
        return len(self.members) + n_more <= 2 * self._size

    def add(self, columns: np.ndarray) -> None:
        if not len(columns):
            return
        source, size = self._source, self._size
        rows = source.rows[source.places[columns]]
        held, means = rows.take(self._held_out, axis=1), rows @ self._is_training / size
        squares = (row_products(rows, rows) - row_products(held, held)) / size - means**2
        # A curvature of at least 1 keeps a concave penalty's one-marker problem convex in every fold.
        curvatures = np.maximum(squares, 1) if np.isfinite(self._penalty.limit) else squares
        self.members, self.effects = np.append(self.members, columns), np.pad(self.effects, (0, len(columns)))
        self._curvatures = np.append(self._curvatures, curvatures * (squares > 1e-12))
        self._products, self._means = np.append(self._products, rows @ self._y / size), np.append(self._means, means)
        self._held_rows, places = _appended(self._held_rows, held), source.places[self.members]
        if self.has_gram_with(0):
            border = source.gram[source.places[columns]].take(places, axis=1) - held @ self._held_rows.T
            self._gram = _bordered(self._gram, border / size - np.outer(means, self._means))
        else:
            lacking = source.rows[places[len(self._rows) :]].compress(self._is_training, axis=1)
            self._rows = _appended(self._rows, (lacking - self._means[len(self._rows) :, None]) / np.sqrt(size))

    def solve(self, alphas: np.ndarray, tolerance: float) -> np.ndarray:
        """The effects at each alpha in turn, starting from `effects`, which stay as they are."""
        effects, penalty = self.effects.copy(), self._penalty
        path = np.zeros((len(alphas), len(effects)))
        if not len(effects):
            return path
        if self.has_gram_with(0):
            problem = (self._gram, True, self._products - effects @ self._gram)
        else:
            problem = (self._rows, False, self._y[self._is_training] / np.sqrt(self._size) - effects @ self._rows)
        weights = np.ones(len(effects)) if penalty.weights is None else penalty.weights[self.members]
        for step, alpha in enumerate(alphas):
            shape = (alpha * penalty.l1_ratio, alpha * (1 - penalty.l1_ratio), penalty.flat, penalty.limit)
            for _ in range(_MAX_CALLS):
                if kernels.descend(*problem, self._curvatures, weights, effects, *shape, tolerance, _SWEEPS_PER_CALL):
                    break
            path[step] = effects
        return path

    def gradient_weights(self, effects: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The vector whose product with a standardised marker is its gradient. `sums` is the fit by `effects`."""
        return (self._y - self._is_training * (sums - effects @ self._means)) / self._size

    def held_out_errors(self, path: np.ndarray) -> np.ndarray:
        return np.square(self._held_y - path @ self._held_rows + (path @ self._means)[:, None]).sum(axis=1)
