"""How a trait scatters about its linear predictor: normally, or as cases and controls."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from skgwas._kernels import blocks, kernels, run_parallel
from skgwas._stats import EmpiricalTail, add_tails, log_t_tail, row_products
from skgwas.covariance import Covariance, make_covariance
from skgwas.mixed_model._projection import Features, Projection
from skgwas.mixed_model._reml import fit_ratios, information

_LARGEST_VARIANCE = 50.0
_SMALL_WEIGHT, _NEGLIGIBLE = 0.04, 0.01
_LONGEST_STEP = 5.0  # in log odds; Newton's method overshoots where the weights are near 0
_MOST_FACTORED = 500  # beyond this, products with the kinship cost less than a factorisation for each step


@dataclass(frozen=True, eq=False)
class Fit:
    """A family's fit as a linear model: `working` has the fixed effects and the covariance of `projection`.

    `log_odds` are a logistic model's, with its random effects.
    """

    projection: Projection
    working: Features
    log_odds: np.ndarray | None = None


class Tail(Protocol):
    """The null distribution of scores where the normal one fails."""

    def log_p(self, rows: np.ndarray, projected: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Two-sided, for `rows` whose products with P are `projected` and whose scores lie `z` deviations from 0."""


class Family(ABC):
    has_noise_variance: bool  # whether the residual variance is estimated
    latent_variance: float  # of the noise on the linear predictor's scale, in units of the residual variance

    @abstractmethod
    def fit(self, y: np.ndarray, covariance: Covariance, fixed: Features) -> Fit:
        """Estimate everything, starting from the ratios of `covariance`."""

    @abstractmethod
    def refit(self, y: np.ndarray, fit: Fit, fixed: Features, ratios: np.ndarray | None) -> Fit:
        """With more fixed effects. The random effects' `ratios` are estimated again unless they are given."""

    def inverse_link(self, linear: np.ndarray) -> np.ndarray:
        return linear


class Normal(Family):
    has_noise_variance, latent_variance = True, 1.0

    def fit(self, y: np.ndarray, covariance: Covariance, fixed: Features) -> Fit:
        working = Features.of(y - y[0], covariance)  # a large mean would cost digits
        return Fit(fit_ratios(Projection(covariance, fixed), working), working)

    def refit(self, y: np.ndarray, fit: Fit, fixed: Features, ratios: np.ndarray | None) -> Fit:
        covariance = fit.projection.covariance
        if ratios is None:
            return Fit(fit_ratios(Projection(covariance, fixed), fit.working), fit.working)
        same = np.array_equal(ratios, covariance.ratios)
        return Fit(Projection(covariance if same else covariance.with_ratios(ratios), fixed), fit.working)


@dataclass(frozen=True, eq=False)
class ResidualTail:
    """Scores as sums of independent draws from a model's standardised `errors`, whose own sizes are `sizes`."""

    errors: np.ndarray
    sizes: np.ndarray
    is_uneven: bool

    @cached_property
    def _draws(self) -> EmpiricalTail:
        return EmpiricalTail(self.errors[self.sizes > 0])

    def is_normal(self, largest_weights: np.ndarray, z: np.ndarray) -> np.ndarray:
        """For which markers it would change nothing. In a cohort those are most, and each would cost a pass over it."""
        return (largest_weights < _SMALL_WEIGHT) & (self._draws.distortion(largest_weights, z) < _NEGLIGIBLE)

    def log_p(self, rows: np.ndarray, projected: np.ndarray, z: np.ndarray) -> np.ndarray:
        weights = projected * self.sizes
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        log_p = self._draws.log_p(weights, z)
        if not self.is_uneven:
            return log_p
        # Groups' spreads are only estimates, and their shapes differ too, so a score's own samples must bear it out.
        left = self.errors - (weights @ self.errors)[:, None] * weights
        variances = row_products(weights**2, left**2) / np.mean(self.errors[self.sizes > 0] ** 2)
        return np.maximum(log_p, log_t_tail(z / np.sqrt(variances.clip(1e-6)), np.inf))


def _binomial_weights(log_odds: np.ndarray) -> np.ndarray:
    return np.maximum(special.expit(log_odds) * special.expit(-log_odds), 1e-10)


def _linearised(y: np.ndarray, log_odds: np.ndarray, covariance: Covariance, fixed: Features) -> Fit:
    weights = _binomial_weights(log_odds)
    working = log_odds + (y - special.expit(log_odds)) / weights
    return Fit(Projection(covariance.reweighted(weights), fixed), Features(working, working), log_odds)


def _next_log_odds(fit: Fit) -> np.ndarray:
    covariance, fixed = fit.projection.covariance, fit.projection.fixed.rows
    solved = covariance.solve(np.vstack([fixed, fit.working.rows]))
    # A weak prior keeps the effect of a covariate finite where all its samples are cases, or all controls.
    curvature = solved[:-1] @ fixed.T + np.diag(np.square(np.ptp(fixed, axis=1)) / 400)
    effects = np.linalg.solve(curvature.T, fixed @ solved[-1])
    return effects @ fixed + covariance.ratios @ covariance.apply_parts(solved[-1] - effects @ solved[:-1])[:-1]


class Bernoulli(Family):
    """The logistic model of a trait of 0s and 1s, by penalised quasi-likelihood if it has random effects."""

    has_noise_variance, latent_variance = False, np.pi**2 / 3

    def inverse_link(self, linear: np.ndarray) -> np.ndarray:
        return special.expit(linear)

    def _fixed_only(self, y: np.ndarray, fixed: Features) -> np.ndarray:
        return kernels.fit_logistic(fixed.rows, np.ones(len(y)), y, np.zeros(len(y)))[0] @ fixed.rows

    def fit(self, y: np.ndarray, covariance: Covariance, fixed: Features) -> Fit:
        log_odds = self._fixed_only(y, fixed)
        if len(fixed) > 1 and log_odds[y == 1].min() > log_odds[y == 0].max():
            raise ValueError("The covariates explain the trait completely. Is the trait itself among them?")
        if covariance.parts:
            start = covariance.with_ratios(covariance.ratios / 2)
            fit = self._converged(y, log_odds, self._for_many_steps(start), fixed, with_ratios=True)
            assert fit.log_odds is not None
            log_odds, covariance = fit.log_odds, covariance.with_ratios(fit.projection.covariance.ratios)
        return _linearised(y, log_odds, covariance, fixed)

    def refit(self, y: np.ndarray, fit: Fit, fixed: Features, ratios: np.ndarray | None) -> Fit:
        assert fit.log_odds is not None
        if not (covariance := fit.projection.covariance).parts:
            return _linearised(y, self._fixed_only(y, fixed), covariance, fixed)
        covariance = self._for_many_steps(covariance if ratios is None else covariance.with_ratios(ratios))
        return self._converged(y, fit.log_odds, covariance, fixed, with_ratios=ratios is None)

    def _for_many_steps(self, covariance: Covariance) -> Covariance:
        if len(covariance.weights) <= _MOST_FACTORED or covariance.name == "iterative":
            return covariance
        return make_covariance("iterative", covariance.parts, covariance.weights, covariance.ratios)

    def _converged(
        self, y: np.ndarray, log_odds: np.ndarray, covariance: Covariance, fixed: Features, with_ratios: bool
    ) -> Fit:
        """Newton's steps for the log odds and, `with_ratios`, average-information steps for the variances."""
        damping, last_slopes = 1.0, np.zeros(len(covariance.parts))
        for _ in range(100):
            fit, ratios = _linearised(y, log_odds, covariance, fixed), covariance.ratios
            step = _next_log_odds(fit) - log_odds
            if with_ratios:
                squares, curvature = information(fit.projection, fit.projection.duals(fit.working.entered), fit.working)
                slopes = (squares - fit.projection.traces())[:-1]
                # The log odds lag a step behind the variances, which can make the two swing for ever.
                damping, last_slopes = damping * (0.7 if slopes @ last_slopes < 0 else 1), slopes
                free, moves = (ratios > 1e-5) | (slopes > 0), np.zeros(len(ratios))
                moves[free] = np.linalg.lstsq(curvature[:-1, :-1][np.ix_(free, free)], slopes[free])[0]
                highest = np.minimum(np.maximum(3 * ratios, 0.01), _LARGEST_VARIANCE)
                ratios = np.clip(ratios + damping * moves, np.maximum(ratios / 10, 1e-5), highest)
            longest = np.abs(step).max()
            log_odds = log_odds + step / max(longest / _LONGEST_STEP, 1)
            if longest < 1e-2 and (np.abs(ratios - covariance.ratios) < 1e-3 * damping * (ratios + 0.01)).all():
                break
            covariance = covariance.with_ratios(ratios)
        else:
            warnings.warn("The logistic mixed model did not converge, so its p-values are rough.", stacklevel=2)
        return _linearised(y, log_odds, covariance, fixed)


@dataclass(frozen=True, eq=False)
class BernoulliTail:
    """Scores of independent cases and controls, weighted by what the model cannot predict of each marker."""

    log_odds: np.ndarray
    on_lattice: bool  # without random effects, a marker's score moves in whole steps

    def log_p(self, rows: np.ndarray, projected: np.ndarray, z: np.ndarray) -> np.ndarray:
        weights, means = _binomial_weights(self.log_odds), special.expit(self.log_odds).clip(1e-12, 1 - 1e-12)
        units, tails = projected / weights, np.empty((len(z), 2))
        spacings = _steps(rows) / np.sqrt(row_products(rows, projected)) if self.on_lattice else np.zeros(len(z))
        units /= np.sqrt(np.square(units) @ weights)[:, None]
        # Half a step back counts the observed table itself, which for a rare allele is most of the tail.
        scores = np.maximum(z - spacings / 2, 0.1)
        run_parallel(
            lambda cut: kernels.bernoulli_tails(units[cut], means, scores[cut], spacings[cut], tails[cut]),
            blocks(len(z), 2**16 // len(means)),
        )
        return np.where(z > 1, add_tails(tails), log_t_tail(z, np.inf))

    def log_odds_ratios(self, rows: np.ndarray, projected: np.ndarray, first_steps: np.ndarray) -> np.ndarray:
        """The effects at which the scores vanish, as the log odds move along what each marker adds to the model."""
        weights, means = _binomial_weights(self.log_odds), special.expit(self.log_odds)
        added, variances = projected / weights, row_products(rows, projected)
        shrinkage = variances / (np.square(added) @ weights)
        prior, effects = np.square(np.ptp(rows, axis=1)) / 400, np.zeros(len(rows))
        for _ in range(30):
            chances = special.expit(self.log_odds + effects[:, None] * added)
            slopes = first_steps * variances - shrinkage * row_products(added, chances - means) - prior * effects
            steps = slopes / (shrinkage * row_products(added**2, chances * (1 - chances)) + prior)
            effects += steps / np.maximum(np.abs(steps) * np.ptp(rows, axis=1) / 2, 1)
            if (np.abs(steps) <= 1e-4 * np.abs(effects)).all():
                break
        return effects


def _steps(rows: np.ndarray) -> np.ndarray:
    """How far apart the values of each centred marker lie: 1 or 2 for hard calls, and 0 for anything else."""
    gaps = np.where(rows == 0, 0, rows - rows.min(axis=1, keepdims=True))  # a missing call is 0
    whole = np.rint(gaps)
    return np.where((np.abs(gaps - whole) < 1e-9).all(axis=1), np.where((whole % 2).any(axis=1), 1.0, 2.0), 0.0)
