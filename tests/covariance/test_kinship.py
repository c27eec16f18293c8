import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skgwas import Genotypes, KinshipWhitener, MixedModelRegressor, kinship, repair_kinship
from skgwas.covariance import _memory
from skgwas.datasets import make_genotypes, make_trait


def test_methods_match_their_definitions(panel):
    X = panel[0]
    assert_allclose(kinship(X), oracles.vanraden(X), atol=1e-12)
    assert kinship(X).index.equals(X.samples)
    Z = oracles.centred(X)
    Z = Z[:, Z.std(axis=0) > 1e-9]
    assert_allclose(kinship(X, "standardized"), oracles.vanraden(Z / Z.std(axis=0)), atol=1e-12)
    values = np.asarray(make_genotypes(40, 300))
    for coded in (values, values - 1):
        assert_allclose(kinship(coded, "ibs"), 1 - np.abs(values[:, None] - values).mean(axis=2) / 2)


@pytest.mark.parametrize("method", ["vanraden", "ibs"])
def test_gblup_from_markers_equals_gblup_from_the_matrix(method):
    X = make_genotypes(120, 400)
    y, _ = make_trait(X)
    models = [MixedModelRegressor(kinship=choice).fit(X[:90], y[:90]) for choice in (method, kinship(X, method))]
    assert_allclose(models[0].predict(X[90:]), models[1].predict(X[90:]), atol=1e-6)


def test_bad_kinships_are_named_and_repairable(panel):
    X, y, _ = panel
    K = kinship(X)
    lopsided, indefinite = K.copy(), K - 0.5 * np.eye(len(K))
    lopsided.iloc[0, 1] += 0.5
    for bad, cause in ((lopsided, "not symmetric"), (indefinite, "negative eigenvalue")):
        with pytest.raises(ValueError, match=f"{cause}.*repair_kinship"):
            KinshipWhitener(bad).fit(X, y)
        assert 0 <= KinshipWhitener(repair_kinship(bad)).fit(X, y).heritability_ <= 1
    with pytest.raises(ValueError, match="1 of the 203 samples are not in the kinship: 's0'"):
        KinshipWhitener(K.iloc[1:, 1:]).fit(X, y)
    rounded = KinshipWhitener(K.round(4)).fit(X, y)
    assert rounded.heritability_ == pytest.approx(KinshipWhitener().fit(X, y).heritability_, abs=1e-3)


def test_heritability_at_both_bounds_is_ordinary():
    X = make_genotypes(80, 500, inbred=True)
    values, vectors = np.linalg.eigh(oracles.vanraden(X))
    assert KinshipWhitener().fit(X, vectors @ values).heritability_ > 0.9999
    assert KinshipWhitener().fit(X, vectors[:, 1:9].sum(axis=1)).heritability_ < 0.0001


def test_too_many_samples_are_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(_memory, "memory_limit", lambda: 8e9)
    X = Genotypes(np.random.default_rng(0).integers(3, size=(100_000, 50), dtype=np.int8))
    with pytest.raises(MemoryError, match=r"100,000 samples needs about 280\.4 GB.* 8\.0 GB"):
        kinship(X)


def test_redundant_covariates_are_named_and_dropped(panel):
    X, y, _ = panel
    age = np.arange(len(X)) % 17.0
    with pytest.warns(UserWarning, match="'months', 'year'"):
        both = MixedModelRegressor().fit(
            X.with_covariates(pd.DataFrame({"age": age, "months": 12 * age, "year": 0.1})), y
        )
    one = MixedModelRegressor().fit(X.with_covariates(pd.DataFrame({"age": age})), y)
    pd.testing.assert_series_equal(both.covariate_coef_, one.covariate_coef_)
    with pytest.raises(ValueError, match=r"fitted with the covariates \['age'\]"):
        one.predict(X)


def test_distances_are_not_repaired_into_a_kinship():
    with pytest.raises(ValueError, match="holds distances"):
        repair_kinship(pd.DataFrame(1 - np.eye(4)))
