"""The linear models as scikit-learn regressors."""

import numpy as np

from skgwas.linear_model._sparse_bayes import DEFAULT_TAU, estimate_sparse_bayes
from skgwas.mixed_model import Design, Estimate, MarkerRegressor


class SparseBayesRegressor(MarkerRegressor):
    """Sparse Bayesian learning: each marker has a prior variance of its own, which may fall to zero.

    It suits markers that are fewer than the samples, so put a screen before it on a whole genome.

    Parameters
    ----------
    tau : float, default=-1
        The prior's shape, from -2 to 0. Larger values keep fewer markers.
    max_iter : int, default=200
        The most sweeps over the markers.
    tol : float, default=1e-7
        Stop when no standardised effect moves by more than this share of the trait's deviation.

    Attributes
    ----------
    coef_, coef_variance_ : ndarray of shape (n_markers,)
    intercept_, residual_variance_ : float
    wald_ : ndarray of shape (n_markers,)
        Squared effects over their variances. They ignore selection, and so give no valid p-values.
    n_iter_ : int
    """

    def __init__(self, tau: float = DEFAULT_TAU, max_iter: int = 200, tol: float = 1e-7) -> None:
        self.tau = tau
        self.max_iter = max_iter
        self.tol = tol

    def _estimate(self, design: Design, y: np.ndarray) -> Estimate:
        return estimate_sparse_bayes(design, y, self.tau, self.max_iter, self.tol)
