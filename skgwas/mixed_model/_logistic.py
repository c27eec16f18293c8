"""The null model of a two-valued trait: logistic regression, with or without a polygenic term."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from skgwas._kernels import blocks, kernels, product, run_parallel
from skgwas.mixed_model._background import Background
from skgwas.mixed_model._covariates import COLLINEAR
from skgwas.mixed_model._working_covariance import WorkingCovariance, kinship_matrix, times_kinship, trace_probes

_LARGEST_VARIANCE = 50.0
_SADDLEPOINT_ABOVE = 1.6
_LONGEST_STEP = 5.0  # in log odds; Newton's method overshoots where the weights are near 0


def fixed_effects(background: Background) -> np.ndarray:
    """One row for the intercept, and one for each covariate and principal component."""
    fixed = background.whitening.rotate_back(background.whitening.rotated_fixed).copy()
    fixed[0] = 1
    return fixed


@dataclass(frozen=True)
class LogisticNull:
    """A fitted null model. `eta` is the log odds of each sample, with its polygenic term if there is a `kinship`."""

    cases: np.ndarray
    fixed: np.ndarray
    coef: np.ndarray
    eta: np.ndarray
    variance: float = 0.0
    kinship: np.ndarray | None = None

    @classmethod
    def fit(cls, cases: np.ndarray, background: Background) -> Self:
        """Fit the background's fixed effects and, by penalised quasi-likelihood, its kinship's variance."""
        null = cls._without_kinship(cases, fixed_effects(background))
        if len(null.fixed) > 1 and null.eta[cases == 1].min() > null.eta[cases == 0].max():
            raise ValueError("The covariates explain the trait completely. Is the trait itself among them?")
        if (spectrum := background.whitening.spectrum) is None:
            return null
        null = replace(null, variance=0.5, kinship=kinship_matrix(spectrum))
        return null._converged(trace_probes(len(cases)))

    @classmethod
    def _without_kinship(cls, cases: np.ndarray, fixed: np.ndarray) -> Self:
        coef = kernels.fit_logistic(fixed, np.ones(len(cases)), cases, np.zeros(len(cases)))[0]
        return cls(cases, fixed, coef, coef @ fixed)

    def given(self, markers: np.ndarray) -> Self:
        """The model with the rows `markers` as further fixed effects, and the same polygenic variance."""
        fixed = np.vstack([self.fixed, markers])
        if self.kinship is None:
            return self._without_kinship(self.cases, fixed)
        return replace(self, fixed=fixed, coef=np.pad(self.coef, (0, len(markers))))._converged(None)

    @cached_property
    def means(self) -> np.ndarray:
        return special.expit(self.eta)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.maximum(self.means * special.expit(-self.eta), 1e-10)

    @cached_property
    def _covariance(self) -> WorkingCovariance:
        assert self.kinship is not None
        return WorkingCovariance(self.weights, self.variance, self.kinship)

    def _regress(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The GLS effects of each row in the working model, and its residuals times the inverse covariance."""
        solved_fixed, solved = np.split(self._covariance.solve(np.vstack([self.fixed, rows])), [len(self.fixed)])
        # A weak prior keeps the effect of a covariate finite where all its samples are cases, or all controls.
        information = solved_fixed @ self.fixed.T + np.diag(np.square(np.ptp(self.fixed, axis=1)) / 400)
        effects = np.linalg.solve(information.T, self.fixed @ solved.T).T
        return effects, solved - effects @ solved_fixed

    def _converged(self, probes: np.ndarray | None) -> Self:
        """Newton's steps for the log odds and, given `probes`, average-information steps for the variance."""
        assert self.kinship is not None
        model, damping, last_slope = self, 1.0, 0.0
        probed = None if probes is None else times_kinship(probes, self.kinship)
        for _ in range(100):
            working = model.eta + (self.cases - model.means) / model.weights
            effects, residuals = model._regress(working[None] if probes is None else np.vstack([working, probes]))
            polygenic, variance = times_kinship(residuals[0], self.kinship), model.variance
            step = effects[0] @ self.fixed + variance * polygenic - model.eta
            if probed is not None:
                slope = residuals[0] @ polygenic - np.vdot(residuals[1:], probed)
                # The log odds lag a step behind the variance, which can make the two swing for ever.
                damping, last_slope = damping * (0.7 if slope * last_slope < 0 else 1), slope
                proposal = variance + damping * slope / max(model._regress(polygenic[None])[1][0] @ polygenic, 1e-12)
                variance = float(np.clip(proposal, max(variance / 10, 1e-5), min(3 * variance, _LARGEST_VARIANCE)))
            longest = np.abs(step).max()
            model = replace(model, coef=effects[0], eta=model.eta + step / max(longest / _LONGEST_STEP, 1))
            if abs(variance - model.variance) < 1e-3 * damping * (model.variance + 0.01) and longest < 1e-2:
                return model
            model = replace(model, variance=variance)
        warnings.warn("The logistic mixed model did not converge, so its p-values are rough.", stacklevel=2)
        return model

    def _off_fixed(self, rows: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        basis = np.linalg.qr(fixed.T)[0]
        return rows - (rows @ basis) @ basis.T

    def adjust(self, rows: np.ndarray) -> np.ndarray:
        """Each row less its weighted regression on the fixed effects."""
        roots = np.sqrt(self.weights)
        return self._off_fixed(rows * roots, self.fixed * roots) / roots

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Rows whose cross-products are the covariance of the scores, rows @ (cases - means)."""
        if self.kinship is None:
            return self.adjust(rows) * np.sqrt(self.weights)
        root = self._covariance.root
        return self._off_fixed(product(rows, root.T), self.fixed @ root.T)

    def score_tests(self, markers: np.ndarray, steps: np.ndarray | float = 0.0) -> np.ndarray:
        """Two-sided log p of each centred marker's score, or NaN if the fixed effects explain the marker.

        The tail is that of independent cases and controls, weighted by what the model cannot predict of the
        marker. `steps` say how far apart the possible values of each score lie.
        """
        weights, means = self.weights, self.means.clip(1e-12, 1 - 1e-12)
        adjusted = self.adjust(markers) if self.kinship is None else self._regress(markers)[1] / weights
        variances = np.einsum("ij,ij,j->i", adjusted, markers, weights)
        deviations = np.sqrt(np.where(variances > COLLINEAR * (np.square(markers) @ weights), variances, np.nan))
        z = np.abs((adjusted if self.kinship is None else markers) @ (self.cases - means)) / deviations
        log_p = np.log(2) + special.log_ndtr(-z)
        far = np.flatnonzero(z > _SADDLEPOINT_ABOVE)
        # Half a step back counts the observed table itself, which for a rare allele is most of the tail.
        spacings, tails = (steps / deviations)[far], np.empty((len(far), 2))
        scores, units = np.maximum(z[far] - spacings / 2, 0.1), adjusted[far]
        units /= np.sqrt(np.square(units) @ weights)[:, None]
        run_parallel(
            lambda cut: kernels.bernoulli_tails(units[cut], means, scores[cut], spacings[cut], tails[cut]),
            blocks(len(far), 2**16 // len(means)),
        )
        log_p[far] = np.minimum(np.logaddexp(tails[:, 0], tails[:, 1]), 0)
        return log_p
