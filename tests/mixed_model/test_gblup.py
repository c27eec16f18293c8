import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skgwas import KinshipWhitener, MixedModelRegressor, box_cox, rank_normal
from skgwas.datasets import make_genotypes


@pytest.mark.parametrize("supplied", [False, True])
def test_matches_hendersons_equations(panel, supplied):
    X, y = panel[0][:, :400], panel[1].to_numpy()[:150]
    Z = oracles.centred(X, np.nanmean(np.asarray(X)[:150], axis=0))
    model = MixedModelRegressor(kinship=pd.DataFrame(Z @ Z.T + 9, X.samples, X.samples) if supplied else "vanraden")
    model.fit(X[:150], y)
    ridge = np.mean(np.sum(Z[:150] ** 2, axis=1)) * (1 / model.heritability_ - 1)
    inverse = np.linalg.inv(Z[:150].T @ Z[:150] + ridge * np.eye(400))
    effects = inverse @ Z[:150].T @ y
    assert_allclose(model.predict(X), y.mean() + Z @ effects, atol=1e-9)
    assert_allclose(model.reliability(X), 1 - ridge * np.sum(Z @ inverse * Z, axis=1) / np.sum(Z**2, axis=1))
    if not supplied:
        assert_allclose(model.marker_effects_, effects, atol=1e-10)


def test_matches_rrblup_on_rice(rice_accuracy):
    assert_allclose(rice_accuracy(MixedModelRegressor()), [0.542, 0.406, 0.612, 0.641], atol=6e-4)


def test_heritability_interval_covers_the_truth():
    X, generator = make_genotypes(200, 500), np.random.default_rng(0)
    root = np.linalg.cholesky(0.6 * oracles.vanraden(X) + 0.4 * np.eye(200))
    low, high = np.transpose(
        [KinshipWhitener().fit(X, root @ generator.normal(size=200)).heritability_interval_ for _ in range(200)]
    )
    assert oracles.rate_holds(np.sum((low > 0.6) | (high < 0.6)), 200, 0.05)
    assert np.mean(high - low) < 0.4


def test_transforms_normalise_a_skewed_trait():
    y = np.random.default_rng(0).lognormal(size=300)
    assert np.corrcoef(box_cox(y), stats.boxcox(y)[0])[0, 1] == pytest.approx(1)
    assert_allclose(box_cox(1000 * y), 1000 * box_cox(y), rtol=1e-5, atol=1e-3)
    assert_allclose(rank_normal([5, 1, 5, 9]), stats.norm.ppf((np.array([2.5, 1, 2.5, 4]) - 0.375) / 4.25))
    with pytest.raises(ValueError, match="positive trait"):
        box_cox(y - 1)
