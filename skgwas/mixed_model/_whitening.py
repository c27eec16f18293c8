"""The map (I - H) C that removes the polygenic covariance and the fixed effects."""

from typing import Any, Self

import numpy as np

from skgwas._kernels import blocks, product
from skgwas.mixed_model._decompositions import cholesky
from skgwas.mixed_model._relatedness import Spectrum
from skgwas.mixed_model._reml import RestrictedLikelihood


class Whitening:
    """C = (ratio * K + I)^(-1/2), followed by the projection off C W. Without a spectrum, C = I.

    Vectors over the samples are the *rows* of every array here, and `rotated_fixed` holds W's
    columns in the eigenbasis. Sums of squares and products are the same in either basis, so
    `reduce` stops short of rotating back.
    """

    def __init__(self, spectrum: Spectrum | None, rotated_fixed: np.ndarray, ratio: float = 0.0) -> None:
        self.spectrum, self.rotated_fixed, self.ratio = spectrum, rotated_fixed, ratio
        n_fixed, n_samples = rotated_fixed.shape
        self.dof = n_samples - n_fixed
        self.scales = np.ones(n_samples) if spectrum is None else (ratio * spectrum.values + 1) ** -0.5
        self._basis, self._triangle = np.linalg.qr((rotated_fixed * self.scales).T)

    @property
    def only_centres(self) -> bool:
        return self.spectrum is None and len(self.rotated_fixed) == 1

    def likelihood(self, rotated_y: np.ndarray) -> RestrictedLikelihood:
        eigenvalues = np.zeros(len(rotated_y)) if self.spectrum is None else self.spectrum.values
        return RestrictedLikelihood(eigenvalues, self.rotated_fixed, rotated_y)

    def refitted(self, rotated_y: np.ndarray, more_fixed: np.ndarray | None = None) -> Self:
        """The whitening with the ratio estimated from this trait, given further rotated fixed effects."""
        fixed = self.rotated_fixed if more_fixed is None else np.vstack([self.rotated_fixed, more_fixed])
        plain = type(self)(self.spectrum, fixed)
        if self.spectrum is None or plain.explains(rotated_y):
            return plain
        return type(self)(self.spectrum, fixed, plain.likelihood(rotated_y).best_ratio())

    def explains(self, rotated_y: np.ndarray) -> bool:
        """Whether nothing but rounding is left of the trait after the fixed effects."""
        return bool(np.linalg.norm(self.reduce(rotated_y)) <= 1e-12 * np.linalg.norm(rotated_y))

    def rotate(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.spectrum is None else product(rows, self.spectrum.vectors)

    def rotate_back(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.spectrum is None else product(rows, self.spectrum.vectors.T)

    def _project(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self._basis) @ self._basis.T

    def reduce(self, rotated_rows: np.ndarray) -> np.ndarray:
        """Whiten within the eigenbasis."""
        return self._project(rotated_rows * self.scales)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """(I - H) C applied to each row."""
        return self.rotate_back(self.reduce(self.rotate(rows)))

    def apply_transposed(self, rows: np.ndarray) -> np.ndarray:
        """C (I - H) applied to each row."""
        return self.rotate_back(self._project(self.rotate(rows)) * self.scales)

    def solve(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The GLS estimates `a` of the fixed effects, and V^-1 (residual - W a)."""
        scaled = self.rotate(residual) * self.scales
        effects = np.linalg.solve(self._triangle, scaled @ self._basis)
        return effects, self.rotate_back(self._project(scaled) * self.scales)

    def fixed_basis(self) -> np.ndarray:
        """Orthonormal columns that span W."""
        return np.linalg.qr(self.rotate_back(self.rotated_fixed).T)[0]

    def triangular_factor(self) -> tuple[np.ndarray, float]:
        """A lower triangular L and a weight w such that LL' = C (I - H) C + w BB', B being `fixed_basis`.

        The added term only makes the matrix definite. Products with L cost half as much as with C.
        """
        assert self.spectrum is not None
        weight = float(self.scales.min() ** 2)
        # Its products are single precision anyway, and so may it be where that is safe and saves time.
        single = len(self.scales) > 1000 and weight > 1e-3 and np.median(self.scales) > 0.3
        dtype: Any = np.float32 if single else np.float64
        root = np.multiply(self.spectrum.vectors, self.scales, dtype=dtype)
        total = product(root, root.T)
        del root
        removed, added = self.rotate_back(self._basis.T * self.scales), np.sqrt(weight) * self.fixed_basis().T
        left, right = np.vstack([added, -removed], dtype=dtype).T, np.vstack([added, removed], dtype=dtype)
        for rows in blocks(len(total), 128):
            total[rows] += left[rows] @ right
        return cholesky(total), weight
