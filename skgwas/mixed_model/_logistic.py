"""The null model of a two-valued trait: logistic regression, with or without a polygenic term."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.linalg
from scipy import special

from skgwas._kernels import kernels
from skgwas.genotypes import STATUS_WORDS, examples
from skgwas.mixed_model._background import Background

_CASE_WORDS = [case for _, case in STATUS_WORDS]
_LARGEST_VARIANCE = 50.0


def encode_cases(y: Any, case: Any = None) -> tuple[np.ndarray, Any]:
    """1 for cases and 0 for controls, and the cases' label.

    Unless given, that is a label that reads "case", "affected" or the like, or else the later one in sorted order.
    """
    y = np.asarray(y)
    if pd.isna(y).any():
        raise ValueError("The trait has missing values. align(genotypes, trait) drops those samples.")
    labels = np.unique(y).tolist()
    if len(labels) != 2:
        found = "only one class" if len(labels) == 1 else f"{len(labels):,} values"
        raise ValueError(f"A case-control trait has two values, but this one has {found}: {examples(labels)}.")
    if case is None:
        case = labels[0] if str(labels[0]).casefold() in _CASE_WORDS else labels[1]
    elif case not in labels:
        raise ValueError(f"The case label {case!r} is not one of the trait's values, {labels[0]!r} and {labels[1]!r}.")
    return (y == case).astype(np.float64), labels[labels.index(case)]


def encode_trait(y: np.ndarray, case: Any = None) -> tuple[np.ndarray, Any]:
    """As `encode_cases` for a two-valued trait. Any other comes back as floats, with None for its label."""
    if case is not None or len(pd.unique(y)) == 2:
        return encode_cases(y, case)
    try:
        values = y.astype(np.float64)
    except ValueError:
        labels = examples(pd.unique(y))
        raise ValueError(f"A trait must be numeric or have two values, but this one has {labels}.") from None
    if not np.isfinite(values).all():
        raise ValueError("The trait has missing or infinite values.")
    return values, None


def fixed_effects(background: Background) -> np.ndarray:
    """One row for the intercept, and one for each covariate and principal component."""
    fixed = background.whitening.rotate_back(background.whitening.rotated_fixed).copy()
    fixed[0] = 1
    return fixed


def _weights(eta: np.ndarray) -> np.ndarray:
    return np.maximum(special.expit(eta) * special.expit(-eta), 1e-10)


@dataclass(frozen=True)
class LogisticNull:
    """A fitted null model. `eta` is the log odds of each sample, its polygenic term included.

    With a polygenic term, `root` is a lower triangular R such that R'R is the inverse of the working
    covariance, diag(1 / weights) + variance * K.
    """

    cases: np.ndarray
    fixed: np.ndarray
    coef: np.ndarray
    eta: np.ndarray
    variance: float = 0.0
    root: np.ndarray | None = None

    @classmethod
    def fit(cls, cases: np.ndarray, background: Background, polygenic: bool = True) -> Self:
        """Fit the background's fixed effects and, by penalised quasi-likelihood, its kinship's variance."""
        fixed = fixed_effects(background)
        coef = kernels.fit_logistic(fixed, np.ones(len(cases)), cases, np.zeros(len(cases)))[0]
        null = cls(cases, fixed, coef, coef @ fixed)
        if len(fixed) > 1 and null.eta[cases == 1].min() > null.eta[cases == 0].max():
            raise ValueError("The covariates explain the trait completely. Is the trait itself among them?")
        if background.kinship is None or not polygenic:
            return null
        spectrum = background.kinship.spectrum
        half = spectrum.vectors * np.sqrt(spectrum.values)
        return null._with_kinship(half @ half.T)

    @property
    def means(self) -> np.ndarray:
        return special.expit(self.eta)

    @property
    def weights(self) -> np.ndarray:
        return _weights(self.eta)

    def _with_kinship(self, kinship: np.ndarray) -> Self:
        """Alternate between the working linear mixed model and an average-information step for its variance."""
        eta, variance = self.eta, 0.5
        # A weak prior keeps the effect of a covariate finite where all its samples are cases, or all controls.
        prior = np.diag(np.square(np.ptp(self.fixed, axis=1)) / 400)
        for _ in range(100):
            weights = _weights(eta)
            working = eta + (self.cases - special.expit(eta)) / weights
            covariance = variance * kinship
            covariance[np.diag_indices_from(covariance)] += 1 / weights
            lower = scipy.linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
            root = scipy.linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
            fixed = self.fixed @ root.T
            inverse = np.linalg.inv(fixed @ fixed.T + prior)
            coef = inverse @ (fixed @ (root @ working))
            projected = (root @ (working - coef @ self.fixed)) @ root
            polygenic = kinship @ projected
            previous, eta = eta, working - projected / weights

            # tr(PK), from variance * K = covariance - diag(1 / weights), which needs only P's diagonal.
            solved = fixed @ root
            diagonal = np.einsum("ij,ij->j", root, root) - np.einsum("ij,ij->j", inverse @ solved, solved)
            trace = (len(eta) - np.sum(inverse * (fixed @ fixed.T)) - diagonal @ (1 / weights)) / variance
            whitened = root @ polygenic
            information = whitened @ whitened - (fixed @ whitened) @ inverse @ (fixed @ whitened)
            step = (projected @ polygenic - trace) / max(information, 1e-12)
            proposal = float(np.clip(variance + step, max(variance / 10, 1e-5), min(3 * variance, _LARGEST_VARIANCE)))
            if abs(proposal - variance) < 1e-3 * (variance + 0.01) and np.abs(eta - previous).max() < 1e-3:
                break
            variance = proposal
        else:
            warnings.warn("The logistic mixed model did not converge, so its p-values are rough.", stacklevel=2)
        return type(self)(self.cases, self.fixed, coef, eta, variance, root)

    def _off_fixed(self, rows: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        basis = np.linalg.qr(fixed.T)[0]
        return rows - (rows @ basis) @ basis.T

    def adjust(self, rows: np.ndarray) -> np.ndarray:
        """Each row less its weighted regression on the fixed effects."""
        roots = np.sqrt(self.weights)
        return self._off_fixed(rows * roots, self.fixed * roots) / roots

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Rows whose cross-products are the covariance of the scores, rows @ (cases - means)."""
        if self.root is None:
            return self.adjust(rows) * np.sqrt(self.weights)
        return self._off_fixed(rows @ self.root.T, self.fixed @ self.root.T)
