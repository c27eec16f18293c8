"""P = V^-1 - V^-1 W (W' V^-1 W)^-1 W' V^-1, which takes the fixed and the random effects out of any vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from skgwas._kernels import blocks
from skgwas._stats import COLLINEAR, row_products
from skgwas.covariance import Covariance
from skgwas.genotypes import MarkerMatrix

_DERIVED = ("_variances", "only_centres", "diagonal", "_mirror")
_SOLVED_FROM, _MOST_SOLVED = 9.0, 512


@dataclass(frozen=True, eq=False)
class Features:
    """Vectors over the samples as `rows`, and the same as a solver holds them, which is costly to get."""

    rows: np.ndarray
    entered: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, covariance: Covariance) -> Self:
        return cls(rows, covariance.enter(rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: Any) -> Self:
        return type(self)(self.rows[positions], self.entered[positions])

    def beside(self, others: "Features") -> Self:
        return type(self)(np.vstack([self.rows, others.rows]), np.vstack([self.entered, others.entered]))

    def combined(self, coefficients: np.ndarray) -> Self:
        return type(self)(coefficients @ self.rows, coefficients @ self.entered)


class Projection:
    """Vectors over the samples are the rows of every array here, and W's columns are `fixed`."""

    def __init__(self, covariance: Covariance, fixed: Features) -> None:
        self.covariance, self.fixed = covariance, fixed
        self.dof = fixed.rows.shape[1] - len(fixed)
        self._plain_basis, triangle = np.linalg.qr(fixed.entered.T)
        solved = covariance.solve(np.ascontiguousarray(self._plain_basis.T))
        gram = solved @ self._plain_basis
        lower = np.linalg.cholesky((gram + gram.T) / 2)
        inverse = np.linalg.inv(lower)
        # A basis of W that is orthonormal under V^-1, and V^-1 times it.
        self._basis, self._duals, self._triangle = inverse @ self._plain_basis.T, inverse @ solved, lower.T @ triangle
        self._variances: WeakKeyDictionary[MarkerMatrix, np.ndarray] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _variances=WeakKeyDictionary())

    def features(self, rows: np.ndarray) -> Features:
        return Features.of(rows, self.covariance)

    @cached_property
    def only_centres(self) -> bool:
        return len(self.fixed) == 1 and self.covariance.is_identity

    def explains(self, vector: Features) -> bool:
        """Whether nothing but rounding is left of it after the fixed effects."""
        rest = vector.entered - (vector.entered @ self._plain_basis) @ self._plain_basis.T
        return bool(np.linalg.norm(rest) <= 1e-12 * np.linalg.norm(vector.entered))

    def effects(self, vector: Features) -> np.ndarray:
        """The GLS estimates of the fixed effects on it."""
        return np.linalg.solve(self._triangle, self._duals @ vector.entered)

    def residuals(self, entered: np.ndarray) -> np.ndarray:
        """Each row less its GLS fit on the fixed effects."""
        return entered - (entered @ self._duals.T) @ self._basis

    def duals(self, entered: np.ndarray) -> np.ndarray:
        """P times each row, in the solver's coordinates: products with entered rows are those under P."""
        return self.covariance.solve(self.residuals(entered))

    def project(self, rows: np.ndarray) -> np.ndarray:
        """P times each row."""
        return self.covariance.leave(self.duals(self.covariance.enter(rows)))

    def gram(self, entered: np.ndarray) -> np.ndarray:
        """The products of the rows under P."""
        return self.covariance.gram(self.residuals(entered))

    def variances(self, features: Features) -> np.ndarray:
        """z'Pz for each row. It is exactly 0 for one that the fixed effects explain."""
        fitted = features.entered @ self._duals.T
        residuals = features.entered - fitted @ self._basis
        variances = row_products(residuals, self.covariance.solve(residuals))
        return np.where(variances > COLLINEAR * row_products(fitted, fitted), variances, 0)

    def error_changes(self, between: Features, fixed: np.ndarray) -> np.ndarray:
        """The prediction error variance of each new value, less its prior variance.

        `between` has its covariances with the samples as a row, and `fixed` its fixed effects as a column.
        """
        unexplained = np.linalg.solve(self._triangle.T, fixed).T - between.entered @ self._duals.T
        explained = row_products(between.entered, self.covariance.solve(between.entered))
        return row_products(unexplained, unexplained) - explained

    def traces(self) -> np.ndarray:
        """Of P times each random effect's covariance, and last times the residual's."""
        return self.covariance.traces() - [np.vdot(self._duals, v) for v in self.covariance.apply_parts(self._duals)]

    def log_determinant(self) -> float:
        """Of V and of W' V^-1 W together, as the restricted likelihood has them."""
        return self.covariance.log_determinant() + 2 * np.log(np.abs(self._triangle.diagonal())).sum()

    @cached_property
    def diagonal(self) -> np.ndarray:
        """P's, with 0 for a sample that the fixed effects fit exactly."""
        whole = self.covariance.inverse_diagonal()
        rest = whole - np.square(self.covariance.leave(self._duals)).sum(axis=0)
        return np.where(rest > 1e-8 * whole, rest, 0)

    @cached_property
    def _mirror(self) -> np.ndarray | None:
        """The reflection that makes the whitened intercept constant, so that an estimator's own does no harm."""
        intercept = self.covariance.whiten(self.fixed.entered[0])
        normal = intercept / np.linalg.norm(intercept) - len(intercept) ** -0.5
        return None if normal @ normal < 1e-14 else normal * np.sqrt(2 / (normal @ normal))

    def _mirrored(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._mirror is None else rows - np.multiply.outer(rows @ self._mirror, self._mirror)

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Rows with a mean of 0, whose plain products are those of `rows` under P."""
        return self._mirrored(self.covariance.whiten(self.residuals(self.covariance.enter(rows))))

    def whiten_transposed(self, rows: np.ndarray) -> np.ndarray:
        entered = self.covariance.whiten_transposed(self._mirrored(rows))
        return self.covariance.leave(entered - (entered @ self._basis.T) @ self._duals)

    def marker_variances(self, matrix: MarkerMatrix, scores: np.ndarray | None = None) -> np.ndarray:
        """`variances` of a matrix's centred markers, to single precision if they are many.

        The iterative solver only estimates them, but for the markers that do best by their `scores`, which are z'Py
        for noise with a variance of 1.
        """
        if (known := self._variances.get(matrix)) is None:
            known = self._variances[matrix] = self._marker_variances(matrix, scores)
        return known

    def _marker_variances(self, matrix: MarkerMatrix, scores: np.ndarray | None) -> np.ndarray:
        raw, (n_samples, n_markers) = matrix.statistics.sum_of_squares, matrix.shape
        variances, inexact, is_exact = np.zeros(n_markers), raw > 0, self.covariance.is_exact
        if not self.covariance.parts or n_markers > max(n_samples // 2 * is_exact, 256):
            whole = raw if self.covariance.is_identity else self.covariance.quadratic_forms(matrix)
            duals = self.covariance.leave(self._duals)
            # Centred markers have no product with a constant.
            duals = duals[np.ptp(duals, axis=1) > 1e-9 * np.abs(duals).max(axis=1)]
            variances = whole - np.square(matrix.transposed_dot(duals.T)).sum(axis=1) if len(duals) else whole.copy()
            # Where the fixed effects explain most of a marker, the difference has lost digits.
            inexact &= variances < (0.1 if self.covariance.parts else 1e-5) * whole
            if scores is not None and not is_exact:
                z_squared = scores**2 / np.where(variances > 0, variances, np.inf)
                best = np.argsort(-z_squared, kind="stable")[:_MOST_SOLVED]
                inexact[best[z_squared[best] > _SOLVED_FROM]] = True
        columns = np.flatnonzero(inexact)
        for cut in blocks(len(columns), 16 * max(2**16 // n_samples, 1)):
            variances[columns[cut]] = self.variances(self.features(matrix.centred(columns[cut])))
        return np.where(raw > 0, variances, 0)
