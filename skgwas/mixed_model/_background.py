"""Everything in a trait's model but the marker effects: covariates, principal components and kinship."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd

from skgwas.genotypes import OTHER_ROWS, Genotypes
from skgwas.mixed_model._covariates import CovariateCoder, independent_rows
from skgwas.mixed_model._relatedness import Kinship, Score, fit_kinship
from skgwas.mixed_model._whitening import Whitening

MIN_MARKERS = 50


@dataclass(frozen=True)
class Background:
    """The fitted null model. Its fixed effects are the intercept, the covariates and then `components`."""

    coder: CovariateCoder
    kinship: Kinship | None
    components: np.ndarray  # columns of the kinship's eigenvectors
    whitening: Whitening
    signature: np.ndarray | None

    @classmethod
    def fit(
        cls,
        genome: Genotypes,
        y: np.ndarray | None = None,
        kinship: str | pd.DataFrame | None = None,
        n_pcs: int = 0,
        polygenic: bool = True,
    ) -> Self:
        """Without `kinship` only the covariates are fitted, and without `y` the ratio stays 0.

        Without `polygenic` the kinship gives only the principal components, which is much quicker.
        """
        n_samples = len(genome)
        if not isinstance(n_pcs, Integral) or n_pcs < 0:
            raise ValueError(f"n_pcs must be a whole number of 0 or more, not {n_pcs!r}.")
        coder = CovariateCoder(genome.covariates)
        fixed = np.vstack([np.ones(n_samples), coder.centred(genome.covariates, n_samples)])
        if len(fixed) + n_pcs + 2 > n_samples:
            raise ValueError(
                f"{n_samples} samples are too few for {len(fixed) - 1} covariates and {n_pcs} principal components."
            )
        if kinship is None or not (polygenic or n_pcs):
            return cls(coder, None, np.zeros(0, dtype=np.intp), Whitening(None, fixed), None)

        fitted = fit_kinship(genome, kinship, None if polygenic else n_pcs)
        spectrum = fitted.spectrum
        components = np.flatnonzero(spectrum.values > 1e-9 * spectrum.values[-1])[::-1][:n_pcs]
        if polygenic:
            rows = np.vstack([fixed @ spectrum.vectors, components[:, None] == np.arange(n_samples)])
        else:
            rows = np.vstack([fixed, spectrum.vectors[:, components].T])
        keep = independent_rows(rows)
        keep[: len(fixed)] = True
        if (n_redundant := n_pcs - keep[len(fixed) :].sum()) > 0:
            warnings.warn(f"Dropped {n_redundant} principal components that add nothing to the model.", stacklevel=2)
        whitening = Whitening(spectrum if polygenic else None, rows[keep])
        if y is not None:
            whitening = whitening.refitted(whitening.rotate(y - y[0]))
        return cls(coder, fitted, components[keep[len(fixed) :]], whitening, genome.matrix.signature)

    @property
    def is_polygenic(self) -> bool:
        return self.whitening.spectrum is not None

    @property
    def heritability(self) -> float:
        return self.whitening.ratio / (1 + self.whitening.ratio) if self.is_polygenic else np.nan

    def heritability_interval(self, y: np.ndarray) -> tuple[float, float]:
        """The 95% profile-likelihood interval, for the trait that this background was fitted to."""
        rotated = self.whitening.rotate(y - y[0])
        if not self.is_polygenic or self.whitening.explains(rotated):
            return np.nan, np.nan
        return self.whitening.likelihood(rotated).heritability_interval(max(self.whitening.ratio, 1e-10))

    def require_training_rows(self, genome: Genotypes) -> None:
        if self.signature is None:
            return
        signature = genome.matrix.signature
        same = len(signature) == len(self.signature) and np.allclose(signature, self.signature, 1e-13, 1e-3)
        if not same:
            raise ValueError(OTHER_ROWS)


def can_estimate_kinship(genome: Genotypes, kinship: str | pd.DataFrame) -> bool:
    """False, with a warning, if there are too few markers and no supplied matrix."""
    if isinstance(kinship, str) and genome.shape[1] < MIN_MARKERS:
        warnings.warn(
            f"Relatedness cannot be estimated from {genome.shape[1]} markers (the minimum is {MIN_MARKERS}), "
            "so population structure is not corrected for. Supply a kinship matrix to correct for it.",
            stacklevel=3,
        )
        return False
    return True


def attach_background(X: Genotypes, y: np.ndarray, kinship: str | pd.DataFrame, n_pcs: int) -> Genotypes:
    """`X` carrying a background fitted to `y`, unless it has one already or too few markers for one."""
    if X.attachment is not None:
        if n_pcs or not isinstance(kinship, str) or kinship != "vanraden":
            raise ValueError("X already carries a background. Set kinship and n_pcs on its KinshipWhitener.")
        return X
    if not can_estimate_kinship(X, kinship):
        return X
    return X.with_background(Background.fit(X, y, kinship, n_pcs))


class BackgroundPredictor:
    """The GLS estimates of the fixed effects and the BLUP, given the marker effects.

    `residual` is the trait less what the centred markers contribute.
    """

    def __init__(self, background: Background, genome: Genotypes, residual: np.ndarray) -> None:
        self.coder = background.coder
        self.polygenic: Score | None = None
        effects, weights = background.whitening.solve(residual)
        self.mean = float(effects[0])
        n_covariates = len(self.coder.means)
        self.covariate_effects = pd.Series(effects[1 : 1 + n_covariates], index=self.coder.means.index)
        if background.kinship is not None:
            # A new sample's principal components are linear in its kinship too, so one vector serves both.
            spectrum, components = background.kinship.spectrum, background.components
            weights *= background.whitening.ratio
            weights += spectrum.vectors[:, components] @ (effects[1 + n_covariates :] / spectrum.values[components])
            self.polygenic = background.kinship.score(genome, weights)

    @property
    def intercept(self) -> float:
        """The prediction at average markers, with every covariate at 0."""
        return self.mean - float(self.covariate_effects @ self.coder.means)

    def predict(self, X: Genotypes, genome: Genotypes | None) -> np.ndarray:
        total = self.mean + self.covariate_effects.to_numpy() @ self.coder.centred(X.covariates, len(X))
        if self.polygenic is None:
            return total
        if genome is None:
            raise ValueError(
                "This model was fitted after KinshipWhitener and needs its background to predict. "
                "Call predict on the pipeline, or on whitener.transform(X)."
            )
        return total + self.polygenic(genome)
