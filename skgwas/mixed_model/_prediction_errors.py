"""How far a mixed model's predictions may lie from the truth."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skgwas._kernels import blocks
from skgwas._stats import independent_rows
from skgwas.covariance import Covariance, Kinship, MarkerKinship
from skgwas.genotypes import DenseMatrix, Genotypes, MarkerMatrix
from skgwas.mixed_model._background import Background
from skgwas.mixed_model._null_model import NullModel
from skgwas.mixed_model._projection import Features, Projection

_BLOCK_VALUES = 2**24
_MOST_SOLVED = 1000


def _nothing() -> None:
    """What unpickling gives for borrowed genotypes."""


@dataclass(frozen=True, eq=False)
class PredictionErrors:
    """The prediction error variances of Henderson's equations, at the estimated variance components.

    The markers `loci` count as fixed effects. `training` is all the training samples' markers. If they are
    `borrowed` from the caller, they are checked before each use, and a pickle holds None in place of all this.
    """

    background: Background
    covariance: Covariance
    unit: float  # the variance that a ratio of 1 stands for
    training: MarkerMatrix
    loci: np.ndarray
    loci_means: np.ndarray
    fixed: np.ndarray = field(repr=False)
    borrowed: bool

    @classmethod
    def of(cls, null: NullModel, X: Genotypes, genome: Genotypes, loci: np.ndarray, borrowed: bool = False) -> Self:
        fixed, n_others = np.vstack([null.background.fixed, X.matrix.centred(loci)]), len(null.background.fixed)
        if len(loci):
            kept = independent_rows(fixed)
            kept[:n_others] = True
            fixed, loci = fixed[kept], loci[kept[n_others:]]
        kinships, means = (*null.background.kinships, null.background.components_of), X.matrix.statistics.mean[loci]
        borrowed |= not null.covariance.is_exact  # its kinship is the caller's genotypes themselves
        if any(isinstance(kinship, MarkerKinship) for kinship in kinships):
            training = genome.matrix if borrowed else genome.matrix.owned()
        else:  # the other terms hold what they need
            training = DenseMatrix(np.zeros((len(X), 0)))
        covariance = null.covariance.with_ratios(null.covariance.ratios)  # without the factors that it has cached
        return cls(null.background, covariance, null.noise_variance, training, loci, means, fixed, borrowed)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (_nothing, ()) if self.borrowed else super().__reduce_ex__(protocol)

    def _require_unchanged(self) -> None:
        if not self.borrowed or not self.training.shape[1]:
            return
        if not np.allclose(self.training.read_signature(), self.training.signature, 1e-13, 1e-3):
            raise ValueError("The training genotypes have changed since the fit, and standard errors need them.")

    def _block(
        self, projection: Projection, X: Genotypes, genome: Genotypes, inherited: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        background = self.background
        ratios: dict[Kinship, float] = dict(zip(background.kinships, self.covariance.ratios, strict=True))
        if background.components_of is not None:
            ratios.setdefault(background.components_of, 0.0)
        fixed = np.zeros((len(self.fixed), len(X)))
        between, own = np.zeros((len(X), self.fixed.shape[1])), np.zeros(len(X))
        n_plain, n_others = 1 + len(background.coder.means), len(background.fixed)
        for kinship, ratio in ratios.items():
            if kinship.is_inherited or not inherited:
                cross, diagonal = kinship.extend(self.training, genome if kinship.is_genetic else X)
                between, own = between + ratio * cross, own + ratio * diagonal
                if kinship is background.components_of and background.components is not None:
                    fixed[n_plain:n_others] = (cross @ background.components.vectors / background.components.values).T
        if not inherited:
            fixed[0], fixed[1:n_plain] = 1, background.coder.centred(X.covariates, len(X))
        fixed[n_others:] = X.matrix.take(columns=self.loci).centred(np.arange(len(self.loci)), self.loci_means)
        return np.maximum(own + projection.error_changes(projection.features(between), fixed), 0), own

    def serves(self, X: Genotypes) -> bool:
        return self.covariance.is_exact or len(X) <= _MOST_SOLVED

    def variances(self, X: Genotypes, genome: Genotypes, inherited: bool) -> tuple[np.ndarray, np.ndarray]:
        """Of the errors in the expected values or else the `inherited` parts, and of the random effects in those."""
        if not self.serves(X):
            raise ValueError(
                f"The iterative solver needs a solution for each sample's standard error, and gives them for at most "
                f"{_MOST_SOLVED:,} samples at once, not {len(X):,}."
            )
        self._require_unchanged()
        covariance = self.covariance.with_ratios(self.covariance.ratios)
        projection = Projection(covariance, Features.of(self.fixed, covariance))
        X, genome = X.with_null(None), genome.with_null(None)
        cuts = blocks(len(X), max(_BLOCK_VALUES // self.fixed.shape[1], 256))
        errors, priors = np.hstack([self._block(projection, X[rows], genome[rows], inherited) for rows in cuts])
        return self.unit * errors, self.unit * priors

    def noise(self, X: Genotypes) -> np.ndarray:
        """The residual variance of each sample: by its weight, or else that of an average training sample."""
        return self.unit * (np.ones(len(X)) if X.weights is None else self.background.weight_unit / X.weights)
