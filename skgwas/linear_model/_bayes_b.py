"""emBayesB: each effect is zero, or else drawn from a Laplace distribution."""

from functools import partial
from typing import Any

import numpy as np

from skgwas.linear_model._lod import lod_scores
from skgwas.linear_model._shrinkage import laplace_prior, sweep_from_ridge
from skgwas.linear_model._sweeper import Sweeper
from skgwas.mixed_model import Design, Estimate

_SCREENED_MARKERS = 500
_TOLERANCE = 1e-7
_PUBLISHED_LOD = 2.5


def _sweep_modes(design: Design, y: np.ndarray, inclusion: float, max_iter: int) -> tuple[Sweeper, dict[str, Any]]:
    sweeper, noise, n_iter = Sweeper(design, y), 0.5, 0
    highest_rate = np.sqrt(4 * sweeper.n_markers)  # the rate would otherwise run away
    rate = highest_rate * np.sqrt(inclusion)
    while sweeper.n_markers and n_iter < max_iter:
        n_iter += 1
        change = sweeper.sweep("bayes_b_mode", noise, inclusion, rate)
        included = sweeper.shares.sum()
        inclusion = included / sweeper.n_markers
        rate = included / max(sweeper.shares @ np.abs(sweeper.effects), included / highest_rate)
        noise = sweeper.residual_sum_of_squares() / design.dof
        if change <= _TOLERANCE:
            break
    return sweeper, {"residual_variance": noise * sweeper.trait_scale**2, "n_iter": n_iter}


def estimate_bayes_b(
    design: Design,
    y: np.ndarray,
    form: str = "auto",
    inclusion: float = 0.05,
    max_iter: int = 200,
    random_state: Any = 0,
) -> Estimate:
    """Fit the whitened trait `y`."""
    if form not in ("auto", "mode", "mean"):
        raise ValueError(f"form must be 'auto', 'mode' or 'mean', not {form!r}.")
    if not 0 < inclusion <= 1:
        raise ValueError(f"inclusion must be above 0 and at most 1, not {inclusion!r}.")
    if form == "mode" or (form == "auto" and len(design.usable) <= max(design.n_samples, _SCREENED_MARKERS)):
        sweeper, attributes = _sweep_modes(design, y, inclusion, max_iter)
    else:
        prior = partial(laplace_prior, inclusion)
        sweeper, attributes = sweep_from_ridge(design, y, "bayes_b_mean", prior, max_iter, random_state)
    coef = sweeper.coef()
    statistics = {"lod": lod_scores(design, y, coef), "inclusion_probability": sweeper.spread(sweeper.shares)}
    return Estimate(coef, statistics, attributes, _PUBLISHED_LOD)
