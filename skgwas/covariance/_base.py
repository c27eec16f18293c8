"""What every solver offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import ClassVar, Self

import numpy as np

from skgwas._stats import cholesky
from skgwas.covariance._likelihood import Likelihood
from skgwas.covariance._matrices import Matrix
from skgwas.genotypes import MarkerMatrix, map_marker_blocks

_CANNOT_WHITEN = (
    "This step needs whitened markers, which solver='iterative' cannot give. It serves GBLUP, the scans and the "
    "default rule of the GWAS estimators. Use solver='auto'."
)


@dataclass(frozen=True, eq=False)
class Covariance(ABC):
    """V = S (sum of ratios[k] * parts[k] + diag(1 / weights)) S, where S = diag(scales).

    Vectors over the samples are rows. `enter` takes them to the coordinates in which the solver works, which
    stay the same whatever the ratios. Nobody else may give those coordinates a meaning.
    """

    name: ClassVar[str]
    is_exact: ClassVar[bool] = True  # if not, solves are costly, and all but they are estimates
    parts: tuple[Matrix, ...]
    ratios: np.ndarray
    weights: np.ndarray
    scales: np.ndarray

    def with_ratios(self, ratios: np.ndarray) -> Self:
        return replace(self, ratios=ratios)

    def scaled(self, scales: np.ndarray) -> Self:
        """With each sample's whole deviation multiplied."""
        return replace(self, scales=self.scales * scales)

    def reweighted(self, weights: np.ndarray) -> Self:
        """With other residual precisions."""
        return replace(self, weights=weights)

    @property
    def is_identity(self) -> bool:
        return not self.parts and bool((self.weights == 1).all() and (self.scales == 1).all())

    def enter(self, rows: np.ndarray) -> np.ndarray:
        return rows / self.scales

    def leave(self, entered: np.ndarray) -> np.ndarray:
        """The transpose of `enter`, so that leave(solve(enter(x))) is V^-1 x."""
        return entered / self.scales

    @abstractmethod
    def solve(self, entered: np.ndarray) -> np.ndarray: ...

    def gram(self, entered: np.ndarray) -> np.ndarray:
        """The products of the rows under V^-1."""
        whitened = self.whiten(entered)
        return whitened @ whitened.T

    def apply_parts(self, entered: np.ndarray) -> list[np.ndarray]:
        """Times each part, and last the residual's covariance."""
        return [*(part.matmat(entered) for part in self.parts), entered / self.weights]

    @abstractmethod
    def _part_traces(self) -> list[float]: ...

    def traces(self) -> np.ndarray:
        """Of V^-1 times each part, and last times the residual's covariance."""
        traces = np.array(self._part_traces())
        return np.append(traces, len(self.weights) - traces @ self.ratios)

    def whiten(self, entered: np.ndarray) -> np.ndarray:
        """Rows whose products are those under V^-1. Each entry still belongs mostly to one sample."""
        raise ValueError(_CANNOT_WHITEN)

    def whiten_transposed(self, rows: np.ndarray) -> np.ndarray:
        raise ValueError(_CANNOT_WHITEN)

    @abstractmethod
    def log_determinant(self) -> float: ...

    @abstractmethod
    def inverse_diagonal(self) -> np.ndarray: ...

    def _inverse(self) -> np.ndarray:
        """A new array, in single precision where that is safe."""
        raise NotImplementedError(f"The {self.name} solver has no inverse.")

    def quadratic_forms(self, matrix: MarkerMatrix) -> np.ndarray:
        """z' V^-1 z for each centred marker, to single precision."""
        norms = methodcaller("transformed_norms", cholesky(self._inverse()))  # a triangle halves the work
        return np.concatenate(list(map_marker_blocks(matrix, norms)))

    def share_quadratic_forms(self, matrix: MarkerMatrix, n_traits: int) -> None:  # noqa: B027
        """Prepare for `quadratic_forms` of this matrix under the ratios of `n_traits` traits, if that saves time."""

    def likelihood(self, fixed: np.ndarray, y: np.ndarray) -> Likelihood | None:
        """That of a single ratio, for entered fixed effects and trait, if this solver has a shortcut to it."""
        return None


class DiagonalCovariance(Covariance):
    """No random effect."""

    name = "diagonal"

    def solve(self, entered: np.ndarray) -> np.ndarray:
        return entered * self.weights

    def _part_traces(self) -> list[float]:
        return []

    def whiten(self, entered: np.ndarray) -> np.ndarray:
        return entered * np.sqrt(self.weights)

    def whiten_transposed(self, rows: np.ndarray) -> np.ndarray:
        return self.whiten(rows)

    def log_determinant(self) -> float:
        return float(-np.log(self.inverse_diagonal()).sum())

    def inverse_diagonal(self) -> np.ndarray:
        return self.weights / self.scales**2

    def quadratic_forms(self, matrix: MarkerMatrix) -> np.ndarray:
        return matrix.weighted_squares(self.inverse_diagonal())
