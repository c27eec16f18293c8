"""Choosing the solver."""

from typing import Any, Literal, get_args

import numpy as np

from skgwas.covariance._base import Covariance, DiagonalCovariance
from skgwas.covariance._cholesky import CholeskyCovariance
from skgwas.covariance._iterative import IterativeCovariance
from skgwas.covariance._matrices import Matrix
from skgwas.covariance._spectral import SpectralCovariance

_SOLVERS: dict[str, Any] = {cls.name: cls.of for cls in (SpectralCovariance, CholeskyCovariance, IterativeCovariance)}
Solver = Literal["auto", "spectral", "cholesky", "iterative"]
_CHOICES = get_args(Solver)


def resolve_solver(solver: str, n_terms: int, weights_change: bool) -> str:
    """The solver that runs. `weights_change` at every step of a logistic model's fit, and an eigenbasis with them."""
    if solver not in _CHOICES:
        raise ValueError(f"solver must be one of {', '.join(map(repr, _CHOICES))}, not {solver!r}.")
    if solver == "spectral" and n_terms > 1:
        raise ValueError(f"solver='spectral' takes one random effect, not {n_terms}. Use 'cholesky' or 'auto'.")
    if not n_terms:
        return DiagonalCovariance.name
    if solver == "iterative":
        return solver
    return "spectral" if n_terms == 1 and not weights_change and solver != "cholesky" else "cholesky"


def make_covariance(solver: str, parts: tuple[Matrix, ...], weights: np.ndarray, ratios: Any = None) -> Covariance:
    """Without `ratios`, they start with the random effects as large, together, as the residual."""
    ratios = np.ones(len(parts)) / max(len(parts), 1) if ratios is None else ratios
    return _SOLVERS.get(solver, DiagonalCovariance)(parts, ratios, weights, np.ones(len(weights)))
