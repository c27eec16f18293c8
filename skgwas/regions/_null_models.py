"""Testing a few linear combinations of a region's markers, which were chosen without the trait."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from skgwas._kernels import kernels
from skgwas.mixed_model import COLLINEAR, Background, LogisticNull, rank_normal, require_variation


@dataclass(frozen=True)
class RegionTest:
    """The result of `association_test`.

    Attributes
    ----------
    statistic : float
        F for a quantitative trait, and on the chi-squared scale for a two-valued one.
    df : int
        The number of independent basis functions or components.
    p_value, neg_log_10_p_value : float
        The second does not underflow.
    skipped : str or None
        Why there is no test, in which case the numbers are NaN.
    penalized_statistic : float
        From `FunctionalSCADRegressor` only: the same F from its penalised fit, which is never larger.
    """

    statistic: float = np.nan
    df: int = 0
    p_value: float = field(init=False)
    neg_log_10_p_value: float = np.nan
    skipped: str | None = None
    penalized_statistic: float = np.nan

    def __post_init__(self) -> None:
        # Rounding gives a sampled p-value, such as 1 / 10,000, back exactly.
        object.__setattr__(self, "p_value", float(f"{10.0**-self.neg_log_10_p_value:.13g}"))

    @classmethod
    def from_log_p(cls, statistic: float, df: int, log_p: float) -> "RegionTest":
        return cls(float(statistic), df, float(abs(log_p) / np.log(10)))


EXPLAINED = RegionTest(skipped="explained by the covariates")
TOO_FEW = RegionTest(skipped="too few samples")


def log_f_tail(statistic: float, df: int, residual_df: int) -> float:
    if (p := special.fdtrc(df, residual_df, statistic)) > 1e-290:
        return np.log(p)
    a, b, x = residual_df / 2, df / 2, residual_df / (residual_df + df * statistic)
    series = 1 + np.cumprod(x * (a + b + np.arange(20_000)) / (a + 1 + np.arange(20_000))).sum()
    return a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b) + np.log(series)


def log_chi_squared_tail(statistic: float, df: int) -> float:
    if (p := special.chdtrc(df, statistic)) > 1e-290:
        return np.log(p)
    a, x = df / 2, statistic / 2
    return (a - 1) * np.log(x) - x - special.gammaln(a) + np.log1p(np.cumprod((a - np.arange(1, 60)) / x).sum())


def _orthonormaliser(whitened: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """The matrix that turns the rows of `whitened` into an orthonormal basis of their span."""
    values, vectors = np.linalg.eigh(whitened @ whitened.T)
    kept = values > max(COLLINEAR * values[-1], 1e-20 * np.vdot(raw, raw))
    return (vectors[:, kept] / np.sqrt(values[kept])).T


class _Null:
    def whiten(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def test(self, rows: np.ndarray, whitened: np.ndarray) -> RegionTest:
        raise NotImplementedError

    def test_each(self, regions: list[np.ndarray]) -> list[RegionTest]:
        """Test each region's rows. All are whitened in one product, which is where a scan's time goes."""
        if not regions:
            return []
        whitened = np.split(self.whiten(np.vstack(regions)), np.cumsum([len(rows) for rows in regions[:-1]]))
        return [self.test(*pair) for pair in zip(regions, whitened, strict=True)]


class QuantitativeNull(_Null):
    """The F test on the trait's normal scores, whose heritability is estimated afresh."""

    def __init__(self, y: np.ndarray, background: Background) -> None:
        whitening = background.whitening
        require_variation(whitening, y)
        scores = whitening.rotate(rank_normal(y))
        self.whitening = whitening.refitted(scores)
        self.residuals = self.whitening.reduce(scores)

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        return self.whitening.reduce(self.whitening.rotate(rows))

    def f_statistic(self, explained: float, df: int) -> float:
        total = self.residuals @ self.residuals
        return float(explained / df / (max(total - explained, 1e-15 * total) / (self.whitening.dof - df)))

    def test(self, rows: np.ndarray, whitened: np.ndarray) -> RegionTest:
        scores = _orthonormaliser(whitened, rows) @ (whitened @ self.residuals)
        if not 0 < (df := len(scores)) < self.whitening.dof:
            return TOO_FEW if df else EXPLAINED
        statistic = self.f_statistic(scores @ scores, df)
        return RegionTest.from_log_p(statistic, df, log_f_tail(statistic, df, self.whitening.dof - df))


class BinaryNull(_Null):
    """The likelihood-ratio test, or under a polygenic term the score test.

    With few carriers or few cases each is too large where the other is not, so p comes from the smaller.
    """

    def __init__(self, model: LogisticNull) -> None:
        self.model, self.residuals, self._weights = model, model.cases - model.means, model.weights
        self._deviance = self._refit(model.fixed)

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        return self.model.whiten(rows)

    def _refit(self, design: np.ndarray) -> float:
        return kernels.fit_logistic(design, np.ones(len(self.residuals)), self.model.cases, self.model.eta)[1]

    def test(self, rows: np.ndarray, whitened: np.ndarray) -> RegionTest:
        rows = self.model.adjust(_orthonormaliser(whitened, rows) @ rows)
        if not 0 < (df := len(rows)) < len(self.residuals) - len(self.model.fixed):
            return TOO_FEW if df else EXPLAINED
        scores = rows @ self.residuals
        ratio = max(self._deviance - self._refit(np.vstack([self.model.fixed, rows])), 0)
        if self.model.kinship is None:
            # The leading term of Bartlett's correction: by how much the ratio's mean exceeds df.
            excess = self._weights @ np.square(np.square(rows).sum(axis=0)) / 8
            judged = ratio if excess < 0.005 * np.sqrt(2 * df) else min(ratio, scores @ scores)
            return RegionTest.from_log_p(ratio, df, log_chi_squared_tail(judged, df))
        # Given the polygenic term both tests can be made, and their quotient carries over.
        conditional = scores @ np.linalg.solve((rows * self._weights) @ rows.T, scores)
        statistic = scores @ scores * (ratio / conditional if ratio < conditional else 1)
        return RegionTest.from_log_p(statistic, df, log_chi_squared_tail(statistic, df))


Null = QuantitativeNull | BinaryNull


def null_model(y: np.ndarray, two_valued: bool, background: Background) -> Null:
    """`y` is as `encode_trait` gives it."""
    return BinaryNull(LogisticNull.fit(y, background)) if two_valued else QuantitativeNull(y, background)
