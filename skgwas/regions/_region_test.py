"""The result of a region's test."""

from dataclasses import dataclass, field

import numpy as np

from skgwas.mixed_model import Features, NullModel, group_tests


@dataclass(frozen=True)
class RegionTest:
    """The result of `association_test`.

    Attributes
    ----------
    statistic : float
        F for a quantitative trait, and on the chi-squared scale for a two-valued one. SKAT's is over its null mean.
    df : int
        The number of independent basis functions or components.
    p_value, neg_log_10_p_value : float
        The second does not underflow.
    skipped : str or None
        Why there is no test, in which case the numbers are NaN.
    penalized_statistic : float
        From `FunctionalSCADRegressor` only: the paper's F for its penalised fit, which is never larger.
    p_burden, p_skat : float
        From `SKAT` only: the p-values of the two ends of its mixtures.

    Examples
    --------
    >>> from skgwas import FunctionalSCADRegressor
    >>> from skgwas.datasets import make_region, make_trait
    >>> X = make_region(200, 30, ld=0.8)
    >>> test = FunctionalSCADRegressor().association_test(X, make_trait(X, n_loci=1)[0])
    >>> test.skipped, test.p_value < 0.05
    (None, True)
    """

    statistic: float = np.nan
    df: int = 0
    p_value: float = field(init=False)
    neg_log_10_p_value: float = np.nan
    skipped: str | None = None
    penalized_statistic: float = np.nan
    p_burden: float = np.nan
    p_skat: float = np.nan

    def __post_init__(self) -> None:
        # Rounding gives a sampled p-value, such as 1 / 10,000, back exactly.
        object.__setattr__(self, "p_value", float(f"{10.0**-self.neg_log_10_p_value:.13g}"))

    @classmethod
    def from_log_p(cls, statistic: float, df: int, log_p: float) -> "RegionTest":
        return cls(float(statistic), df, float(abs(log_p) / np.log(10)))


EXPLAINED = RegionTest(skipped="explained by the covariates")
_TOO_FEW = RegionTest(skipped="too few samples")


def region_tests(null: NullModel, features: Features, sizes: list[int]) -> list[RegionTest]:
    """Test consecutive groups of features, which were chosen without the trait."""
    return [
        RegionTest.from_log_p(test.statistic, test.df, test.log_p)
        if not np.isnan(test.log_p)
        else _TOO_FEW
        if test.df
        else EXPLAINED
        for test in group_tests(null, features, sizes)
    ]
