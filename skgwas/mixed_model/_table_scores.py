"""A marker's scores in each column of a table, and their covariances: three ways, by the table's shape and size."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from skgwas._kernels import blocks
from skgwas._stats import cholesky
from skgwas.covariance import Dense, make_covariance
from skgwas.mixed_model._effects import Codings, Contexts, ProjectedScores, inverses
from skgwas.mixed_model._projection import Features, Projection
from skgwas.mixed_model._table_fit import TableFit
from skgwas.mixed_model._table_solvers import BalancedSolver, IterativeSolver

_LEAST_TO_INTERPOLATE, _PROBES, _TOLERANCE = 1000, 400, 2e-3


def as_tables(contexts: Contexts, cells: np.ndarray) -> np.ndarray:
    """Vectors over the measured cells as tables."""
    tables = np.zeros((*cells.shape[:-1], len(contexts.rows), contexts.samples.max() + 1))
    tables[..., contexts.rows.argmax(axis=0), contexts.samples] = cells
    return tables


class BalancedScores:
    """Each independent combination of the columns is scanned as a trait. `scanned` is a trait that will be anyway."""

    def __init__(self, fit: TableFit, solver: BalancedSolver, codings: Codings, scanned: Projection) -> None:
        self._solver, self._scanned = solver, scanned
        self._covariance, (self._matrix,) = solver.covariance, codings.matrices
        self._mix, self._models, duals = solver.traits(fit.components)
        self._dual = self._mix.T @ self._covariance.leave(duals)
        self.dual = self._dual.ravel()

    def project(self, rows: np.ndarray) -> np.ndarray:
        combined = (self._mix @ rows.reshape(len(rows), len(self._mix), -1)).swapaxes(0, 1)
        # Each row is one marker times its effects, so only the marker need be taken to the solver's coordinates.
        markers = combined[np.square(combined).sum(axis=2).argmax(axis=0), np.arange(len(rows))]
        effects = np.sum(combined * markers, axis=2, keepdims=True) / np.square(markers).sum(axis=1, keepdims=True)
        entered = self._covariance.enter(markers)
        duals = np.stack([own * model.duals(entered) for model, own in zip(self._models, effects, strict=True)], axis=1)
        return self._covariance.leave(np.concatenate(self._mix.T @ duals)).reshape(rows.shape)

    def _variances(self, columns: np.ndarray) -> np.ndarray:
        markers = Features.of(self._matrix.centred(columns), self._covariance)
        return np.array([model.variances(markers) for model in self._models])

    @cached_property
    def _all_variances(self) -> np.ndarray:
        """They are smooth in the variance ratio, so in a large scan a few ratios' give the rest, as probes show."""
        matrix, solver = self._matrix, self._solver
        if matrix.shape[0] < _LEAST_TO_INTERPOLATE or matrix.shape[1] < 10 * _PROBES:
            return np.array([model.marker_variances(matrix) for model in self._models])
        plain = make_covariance("diagonal", (), solver.weights[0])
        known = [
            model.marker_variances(matrix)
            for model in (Projection(plain, Features.of(solver.fixed, plain)), self._scanned)
        ]
        # From the markers that the kinship explains most to those that it explains least.
        usable = np.flatnonzero((known[0] > 0) & (known[1] > 0))
        usable = usable[np.argsort(known[1][usable] / known[0][usable])]
        probes = usable[np.linspace(0, len(usable) - 1, min(len(usable), _PROBES)).astype(np.intp)]
        exact = self._variances(probes).clip(1e-300)
        while True:
            shares = np.transpose(known)[probes] / exact[:, :, None]
            factors = np.linalg.pinv(shares, 1e-7).sum(axis=2)
            errors = np.abs(np.einsum("cpk,ck->cp", shares, factors) - 1).max(axis=1, initial=0)
            if errors.max() < _TOLERANCE or len(known) > len(exact) + 1:
                return factors @ known
            known.append(self._models[errors.argmax()].marker_variances(matrix))

    def __call__(self, columns: np.ndarray, scanning: bool) -> tuple[np.ndarray, np.ndarray]:
        variances = self._all_variances[:, columns] if scanning else self._variances(columns)
        values = self._matrix.take(columns=columns).transposed_dot(self._dual.T)
        return values, np.tensordot(np.transpose(variances), self._mix[:, :, None] * self._mix[:, None], 1)


def _covariances(fit: TableFit, solver: IterativeSolver, ours: int, theirs: int) -> np.ndarray:
    """Between the measured cells of two columns."""
    rows, columns = np.flatnonzero(solver.weights[ours]), np.flatnonzero(solver.weights[theirs])
    noise = fit.components[-1, ours, theirs] * solver.deviations[ours] * solver.deviations[theirs]
    total = np.equal.outer(rows, columns) * noise[columns]
    for component, matrix in zip(fit.components, solver.terms.matrices, strict=False):
        total += component[ours, theirs] * matrix[np.ix_(rows, columns)]
    return total


def exact_scores(
    fit: TableFit, solver: IterativeSolver, codings: Codings, contexts: Contexts, like: ProjectedScores | None
) -> ProjectedScores:
    """From a factor of all the cells' covariance, which scores `like` these may have made already."""
    if like is not None:
        covariance = like.projection.covariance
    else:
        every = range(len(solver.values))
        whole = np.block([[_covariances(fit, solver, ours, theirs) for theirs in every] for ours in every])
        whole[np.diag_indices_from(whole)] -= 1
        covariance = make_covariance("cholesky", (Dense(whole),), np.ones(len(whole)), np.ones(1))
    fixed = contexts.features(solver.fixed[:, None])[solver.estimable.T.ravel()]
    y = Features.of(solver.values[solver.weights > 0], covariance)
    return ProjectedScores(Projection(covariance, Features.of(fixed, covariance)), y, codings, contexts)


class ColumnScores:
    """For a table too large to factorise: each column's own scores, with their exact covariances.

    The tests hold their level. They are weaker than the exact ones, as no column helps to weigh another's samples.
    """

    def __init__(self, fit: TableFit, solver: IterativeSolver, codings: Codings, like: "ColumnScores | None") -> None:
        self._fit, self._solver, self._codings = fit, solver, codings
        self._present = [np.flatnonzero(weights) for weights in solver.weights]
        self._inverses: list[np.ndarray] = list(self._invert()) if like is None else like._inverses
        self._fixed = []
        for at, kept, inverse in zip(self._present, solver.estimable, self._inverses, strict=True):
            basis = np.linalg.qr(solver.fixed[np.ix_(kept, at)].T)[0].T
            solved = (basis.astype(np.float32) @ inverse).astype(np.float64)
            self._fixed.append((basis, np.linalg.solve(solved @ basis.T, solved)))

    def _invert(self) -> Iterator[np.ndarray]:
        for column in range(len(self._present)):
            root = cholesky(_covariances(self._fit, self._solver, column, column).astype(np.float32), invert=True)
            yield root.T @ root

    def _projected(self, column: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows over a column's own samples less their fixed effects, and P times them."""
        basis, duals = self._fixed[column]
        residuals = (rows - rows @ duals.T @ basis).astype(np.float32)
        return residuals, residuals @ self._inverses[column]

    def project(self, rows: np.ndarray) -> np.ndarray:
        parts = np.split(rows, np.cumsum([len(at) for at in self._present])[:-1], axis=-1)
        return np.hstack([self._projected(column, part)[1] for column, part in enumerate(parts)], dtype=np.float64)

    @cached_property
    def dual(self) -> np.ndarray:
        return self.project(self._solver.values[self._solver.weights > 0])

    def _block(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coded, solver, size = self._codings.rows(columns), self._solver, len(self._present)
        n_markers, n_codings, n_samples = coded.shape
        weights, slopes = np.zeros((n_markers, n_codings, size, n_samples), np.float32), []
        for column, at in enumerate(self._present):
            parts = self._projected(column, coded[:, :, at].reshape(-1, len(at)))
            residuals, projected = (part.reshape(n_markers, n_codings, -1) for part in parts)
            weights[:, :, column, at] = projected
            slopes.append(projected @ residuals.mT)
        # A score's mean is its slope times the effects, and its covariances follow from the model of all the columns.
        slope = np.einsum("jmab,jk->majbk", slopes, np.eye(size)).reshape(n_markers, n_codings * size, -1)
        values = np.einsum("majn,jn->maj", weights, solver.values).reshape(n_markers, -1)
        noisy = (weights * solver.deviations.astype(np.float32)).reshape(n_markers, -1, n_samples)
        weights, tiled = weights.reshape(noisy.shape), np.tile(self._fit.components, (n_codings, n_codings))
        covariances = tiled[-1] * (noisy @ noisy.mT)
        for component, matrix in zip(tiled, solver.terms.matrices, strict=False):
            covariances += component * ((weights.reshape(-1, n_samples) @ matrix).reshape(noisy.shape) @ weights.mT)
        combinations = slope.mT @ inverses(covariances, np.square(coded).sum(axis=2).repeat(size, axis=1))[0]
        return np.einsum("mij,mj->mi", combinations, values), combinations @ slope

    def __call__(self, columns: np.ndarray, scanning: bool) -> tuple[np.ndarray, np.ndarray]:
        cuts = blocks(len(columns), 2**24 // self._solver.values.size)
        values, information = zip(*(self._block(columns[cut]) for cut in cuts), strict=True)
        return np.concatenate(values), np.concatenate(information)
