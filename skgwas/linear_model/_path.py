"""The penalised path with cross-validation. All folds share each pass over the genotypes."""

from dataclasses import dataclass, replace

import numpy as np

from skgwas._kernels import blocks, run_parallel
from skgwas.linear_model._dual_newton import continue_in_dual
from skgwas.linear_model._working_set import Penalty, StandardisedRows, WorkingSet
from skgwas.mixed_model import Design

_N_ALPHAS = 100
_STRIDE, _LONGEST_STRIDE = 5, 20  # alphas solved between two checks of every marker
_PATH_TOLERANCE, _FINAL_TOLERANCE = 2e-8, 1e-15  # squared steps, relative to the trait's variance
_TURN_STEPS, _TURN_RISE = 5, 1.0015
_FEW_MARKERS, _MANY_MARKERS, _FEW_ENTRANTS = 256, 5000, 60
_DUAL_FROM_SHARE = 0.5  # non-zero effects per sample, from which an elastic net is solved in the dual


@dataclass(frozen=True)
class PathFit:
    """The solution of RSS / (2n) + penalty at `alpha` and `l1_ratio`, on standardised markers."""

    standardised_coef: np.ndarray
    alpha: float
    l1_ratio: float
    alphas: np.ndarray
    cv_errors: np.ndarray


class _Solver:
    """Keeps the full fit (the first) and each fold's optimal over all markers while alpha falls."""

    def __init__(self, design: Design, y: np.ndarray, penalty: Penalty, folds: list[np.ndarray]) -> None:
        self._design, self._l1_ratio, self._rows = design, penalty.l1_ratio, StandardisedRows(design)
        self._scales = design.inverse_scales / (1 if penalty.weights is None else penalty.weights)
        self._variance = y @ y / len(y)
        self.fits = [
            WorkingSet(y, held_out, penalty, self._rows) for held_out in [np.zeros(len(y), dtype=bool), *folds]
        ]
        self._usable = np.flatnonzero(self._scales)
        # Of many markers some exceed 2.5 standard errors, and listing the rest would cost more than the pass.
        for floor in (2.5 * np.sqrt(self._variance / len(y)), 0)[len(self._usable) < _MANY_MARKERS :]:
            self._check([fit.effects for fit in self.fits], floor)
            if len(self._outside[0][0]):
                break
        self.alpha_max = self._outside[0][1].max(initial=0) / penalty.l1_ratio
        if len(self._usable) <= _FEW_MARKERS:
            self._add([self._usable] * len(self.fits))

    def _check(self, effects: list[np.ndarray], floor: float) -> None:
        """Record, for each fit, the markers outside its working set whose gradient exceeds `floor`."""
        spread = np.zeros((len(effects), len(self._rows.rows)))
        for row, fit, own in zip(spread, self.fits, effects, strict=True):
            row[self._rows.places[fit.members]] = own
        weights = np.array(list(map(WorkingSet.gradient_weights, self.fits, effects, spread @ self._rows.rows)))
        columns, gradients = self._design.large_products(weights, self._scales, floor)
        self._floor, self._outside = floor, []
        for fit, sizes in zip(self.fits, np.abs(gradients.T, order="C"), strict=True):
            outside = np.flatnonzero(sizes > floor)
            outside = outside[~np.isin(columns[outside], fit.members)]
            self._outside.append((columns[outside], sizes[outside]))

    def _add(self, columns: list[np.ndarray]) -> None:
        self._rows.load(np.concatenate(columns), any(map(WorkingSet.has_gram_with, self.fits, map(len, columns))))
        run_parallel(lambda number: self.fits[number].add(columns[number]), range(len(columns)))

    def _likely_entrants(self, number: int, threshold: float) -> np.ndarray:
        columns, sizes = self._outside[number]
        columns, sizes = columns[sizes > 0.96 * threshold], sizes[sizes > 0.96 * threshold]
        room = max(100, len(self.fits[number].members) // 2)
        # Strongest first: sweeps then visit markers in an order that their columns do not affect.
        return columns[np.argsort(-sizes, kind="stable")[:room]]

    def reach(self, alphas: np.ndarray) -> int:
        """How many of the next `alphas` to solve at once: more while few markers are about to enter."""
        crowded = self._floor
        for _, sizes in self._outside:
            if len(sizes) > _FEW_ENTRANTS:
                crowded = max(crowded, np.partition(sizes, -_FEW_ENTRANTS)[-_FEW_ENTRANTS])
        quiet = int(np.sum(alphas * self._l1_ratio > crowded))
        return min(max(quiet, _STRIDE), _LONGEST_STRIDE, len(alphas))

    def advance(self, alphas: np.ndarray, tolerance: float) -> list[np.ndarray]:
        """Each fit's effects at `alphas`, with every marker checked for optimality at the last."""
        threshold = alphas[-1] * self._l1_ratio
        while True:
            complete = all(len(fit.members) == len(self._usable) for fit in self.fits)
            if not complete:
                self._add([self._likely_entrants(number, threshold) for number in range(len(self.fits))])
            paths = run_parallel(lambda fit: fit.solve(alphas, tolerance * self._variance), self.fits)
            if complete:
                break
            self._check([path[-1] for path in paths], 0.6 * threshold)
            if not any((sizes > threshold * (1 + 1e-7)).any() for _, sizes in self._outside):
                break
        for fit, path in zip(self.fits, paths, strict=True):
            fit.effects = path[-1]
        return paths

    def finish(self, alpha: float, start: np.ndarray) -> np.ndarray:
        """The full fit's effects for all markers, solved tightly from `start`."""
        self.drop_folds()
        full = self.fits[0]
        full.effects = np.pad(start, (0, len(full.members) - len(start)))
        self.advance(np.array([alpha]), _FINAL_TOLERANCE)
        effects = np.zeros(self._design.n_markers)
        # A copy of an active marker sits exactly on the threshold, and picks up rounding errors.
        effects[full.members] = full.effects * (np.abs(full.effects) > 1e-9 * np.sqrt(self._variance))
        return effects

    def drop_folds(self) -> None:
        del self.fits[1:], self._outside[1:]


def _has_turned_up(errors: list[float]) -> bool:
    return len(errors) - 1 - int(np.argmin(errors)) >= _TURN_STEPS and errors[-1] > _TURN_RISE * min(errors)


def _fit_given_alpha(design: Design, y: np.ndarray, penalty: Penalty, alpha: float) -> PathFit:
    solver = _Solver(design, y, penalty, [])
    if alpha < solver.alpha_max:
        # A concave penalty has local optima, so its solution is defined by the path that leads to it.
        ratio, stride = (0.97, _STRIDE) if np.isfinite(penalty.limit) else (0.75, 1)
        alphas = np.geomspace(solver.alpha_max, alpha, 2 + int(np.log(alpha / solver.alpha_max) / np.log(ratio)))
        full, has_dual = solver.fits[0], penalty.l1_ratio < 1 and not np.isfinite(penalty.limit)
        for cut in blocks(len(alphas) - 2, stride):
            solver.advance(alphas[1:][cut], _PATH_TOLERANCE)
            if has_dual and np.count_nonzero(full.effects) > _DUAL_FROM_SHARE * len(y):
                start = np.bincount(full.members, full.effects, design.n_markers)
                effects, has_dual = continue_in_dual(design, y, penalty, start, alphas[cut.stop], alpha), False
                if effects is not None:
                    return PathFit(effects, alpha, penalty.l1_ratio, np.array([alpha]), np.zeros(0))
    return PathFit(
        solver.finish(alpha, solver.fits[0].effects), alpha, penalty.l1_ratio, np.array([alpha]), np.zeros(0)
    )


def fit_path(
    design: Design,
    y: np.ndarray,
    penalty: Penalty,
    alpha: float | None = None,
    folds: np.ndarray | None = None,
    min_markers: int = 0,
    ample: float = np.inf,
) -> PathFit:
    """Fit the whitened trait `y` at `alpha`, or else where the error in the held-out rows `folds` is least.

    In the second case the path goes on until `min_markers` effects are not zero, but no further than a stride past
    `ample` of them, and the penalty is that for a trait of unit variance, so that units change nothing.
    """
    if alpha is not None:
        return _fit_given_alpha(design, y, penalty, alpha)
    if deviation := y.std():
        l1 = penalty.l1_ratio * deviation
        penalty = replace(penalty, l1_ratio=l1 / (l1 + (1 - penalty.l1_ratio)))
    solver = _Solver(design, y, penalty, list(design.folds(5, 0) if folds is None else folds))
    if solver.alpha_max == 0:
        return PathFit(np.zeros(design.n_markers), 0.0, penalty.l1_ratio, np.zeros(0), np.zeros(0))

    alphas = solver.alpha_max * np.geomspace(1, 0.001 if design.n_samples > design.n_markers else 0.05, _N_ALPHAS)
    solutions: list[np.ndarray] = []
    errors: list[float] = []
    while len(ahead := alphas[len(solutions) :]):
        full, *paths = solver.advance(ahead[: solver.reach(ahead)], _PATH_TOLERANCE)
        solutions.extend(full)
        if paths:
            errors.extend(
                np.sum([fit.held_out_errors(b) for fit, b in zip(solver.fits[1:], paths, strict=True)], axis=0)
            )
            if _has_turned_up(errors) or _count(full[-1], deviation) >= ample:
                solver.drop_folds()
        best = int(np.argmin(errors))
        enough = [step for step in range(best, len(solutions)) if _count(solutions[step], deviation) >= min_markers]
        if enough and len(solver.fits) == 1:
            break
    for step in range(enough[0] if enough else _N_ALPHAS - 1, _N_ALPHAS):
        # Solving tightly can remove a marker that the path had, so count again.
        effects = solver.finish(alphas[step], solutions[min(step, len(solutions) - 1)])
        if np.count_nonzero(effects) >= min_markers:
            break
    return PathFit(effects, float(alphas[step]), penalty.l1_ratio, alphas[: len(errors)], np.array(errors) / len(y))


def _count(effects: np.ndarray, deviation: float) -> int:
    return int(np.sum(np.abs(effects) > 1e-9 * deviation))
