"""Predicting new samples from a cohort's polygenic score."""

from dataclasses import dataclass

import numpy as np

from skgwas.genotypes import Genotypes
from skgwas.mixed_model._null_model import NullModel
from skgwas.mixed_model._predictor import BackgroundPredictor


@dataclass(frozen=True)
class ScoreErrors:
    """The same for every sample: the `genetic` variance and the part of it that the score leaves `unexplained`."""

    genetic: float
    unexplained: float
    residual: float
    weight_unit: float

    def serves(self, X: Genotypes) -> bool:
        return True

    def variances(self, X: Genotypes, genome: Genotypes, inherited: bool) -> tuple[np.ndarray, np.ndarray]:
        return np.full(len(X), self.unexplained), np.full(len(X), self.genetic)

    def noise(self, X: Genotypes) -> np.ndarray:
        return self.residual * (np.ones(len(X)) if X.weights is None else self.weight_unit / X.weights)


def score_predictor(
    X: Genotypes, y: np.ndarray, null: NullModel
) -> tuple[np.ndarray, BackgroundPredictor, ScoreErrors]:
    """The markers' effects and the rest of the model, from a regression of the trait's own values on the score."""
    assert null.polygenic is not None
    background, polygenic, is_normal = null.background, null.polygenic, null.family.has_noise_variance
    score, y = polygenic.scores[-1].astype(np.float64), y if is_normal else null.y
    model = NullModel.of(background, y, null.family, score[None] / score.std())
    effects = model.projection.effects(model.fit.working)
    slope = max(effects[-1], 0)
    coef, effects = polygenic.effects * slope / score.std(), effects[:-1]
    effects[0] += y[0] * is_normal
    effects -= np.linalg.lstsq(background.fixed.T, X.matrix.dot(coef))[0]  # the score has none of the fixed effects
    genetic = max(polygenic.ratio * polygenic.noise, slope**2)
    unexplained = min(genetic - slope**2, 0.99 * model.noise_variance) if is_normal else genetic - slope**2
    errors = ScoreErrors(genetic, unexplained, model.noise_variance - unexplained, background.weight_unit)
    return coef, BackgroundPredictor(background, model.covariance, X, y, effects), errors
