"""Predicting new samples from a background."""

from collections.abc import Iterable
from typing import Self, TypeGuard

import numpy as np
import pandas as pd

from skgwas.covariance import Covariance, MarkerEffects, Predictor
from skgwas.genotypes import Genotypes
from skgwas.mixed_model._background import Background
from skgwas.mixed_model._projection import Features, Projection


def _is_linear(effect: Predictor) -> TypeGuard[MarkerEffects]:
    return isinstance(effect, MarkerEffects) and effect.method in ("vanraden", "standardized")


def _is_dominance(effect: Predictor) -> bool:
    return isinstance(effect, MarkerEffects) and effect.method == "dominance"


class BackgroundPredictor:
    """The GLS estimates of the fixed effects, unless `effects` gives others, and the BLUP of the random ones.

    `residual` is the response less what the centred markers contribute.
    """

    def __init__(
        self,
        background: Background,
        covariance: Covariance,
        genome: Genotypes,
        residual: np.ndarray,
        effects: np.ndarray | None = None,
    ) -> None:
        if effects is None:
            projection = Projection(covariance, Features.of(background.fixed, covariance))
            vector = projection.features(residual - residual[0])
            effects, dual = projection.effects(vector), covariance.leave(projection.duals(vector.entered))
            effects[0] += residual[0]
        else:
            dual = covariance.leave(covariance.solve(covariance.enter(residual - effects @ background.fixed)))
        self._set(background, genome, effects, (ratio * dual for ratio in covariance.ratios))

    @classmethod
    def of_estimates(cls, background: Background, genome: Genotypes, effects: np.ndarray, duals: np.ndarray) -> Self:
        """From the fixed `effects`, and for each term the vector whose product with its kinship is its BLUP."""
        predictor = cls.__new__(cls)
        predictor._set(background, genome, effects, duals)
        return predictor

    def _set(self, background: Background, genome: Genotypes, effects: np.ndarray, duals: Iterable[np.ndarray]) -> None:
        self.coder, n_covariates = background.coder, len(background.coder.means)
        self.mean = float(effects[0])
        self.covariate_effects = pd.Series(effects[1 : 1 + n_covariates], index=self.coder.means.index)
        vectors = dict(zip(background.kinships, duals, strict=True))
        source, components = background.components_of, background.components
        if source is not None and components is not None:
            # A new sample's principal components are linear in its kinship too, so one vector serves both.
            vectors[source] = vectors.get(source, 0) + components.vectors @ (
                effects[1 + n_covariates :] / components.values
            )
        self.genetic: list[Predictor] = []
        self.others: list[Predictor] = []
        for kinship, weights in vectors.items():
            (self.genetic if kinship.is_genetic else self.others).append(kinship.predictor(genome, weights))

    @property
    def intercept(self) -> float:
        """The prediction at average markers, with every covariate at 0."""
        return self.mean - float(self.covariate_effects @ self.coder.means)

    def marker_effects(self) -> np.ndarray | None:
        """The effects of the centred markers that make up the genetic part, if there is one and it is linear."""
        linear = [effect.effects[0] for effect in self.genetic if _is_linear(effect)]
        return np.sum(linear, axis=0) if linear and len(linear) == len(self.genetic) else None

    def genetic_part(self, genome: Genotypes | None, inherited: bool = False) -> np.ndarray | float:
        """The BLUP and the principal components' part. The `inherited` part leaves out dominance."""
        if not self.genetic:
            return 0.0
        if genome is None:
            raise ValueError(
                "This model was fitted after KinshipWhitener and needs its background to predict. "
                "Call predict on the pipeline, or on whitener.transform(X)."
            )
        return sum((effect(genome) for effect in self.genetic if not (inherited and _is_dominance(effect))), 0.0)

    def predict(self, X: Genotypes, genome: Genotypes | None) -> np.ndarray:
        total = self.mean + self.covariate_effects.to_numpy() @ self.coder.centred(X.covariates, len(X))
        return total + sum(effect(X) for effect in self.others) + self.genetic_part(genome)
