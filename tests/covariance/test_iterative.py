"""The iterative solver under the whole kinship, against the exact ones."""

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skgwas
from skgwas import ILSBL, MarkerScan, MixedModelRegressor
from skgwas.covariance import Additive, Factor, Products, make_covariance
from skgwas.covariance._matrices import Dense
from skgwas.datasets import make_genotypes, make_trait


@pytest.fixture(scope="module")
def cross():
    X = oracles.f2(np.random.default_rng(2), 900, 8, 100)
    return X, make_trait(X, 2, 0.3, 0.3, random_state=1)[0].to_numpy()


@pytest.mark.parametrize("method", ["vanraden", "standardized", "ibs"])
def test_products_are_those_of_the_kinship(method):
    X = make_genotypes(150, 400, missing_rate=0.02, fst=0.3)
    rows, dense = np.random.default_rng(0).normal(size=(19, 150)), Additive(method).bind(X, "dense").matrix
    products = Products.of(X.matrix, method)
    assert_allclose(products.matmat(1e-60 * rows) * 1e60, dense.matmat(rows), atol=1e-4)
    assert_allclose(products.leading(2).values, dense.leading(2).values, rtol=1e-3)


def test_estimates_of_the_determinant_and_of_the_markers_variances(cross):
    X, generator = cross[0], np.random.default_rng(0)
    weights, scales = generator.uniform(0.5, 2, (2, len(X)))
    ours, exact = (
        make_covariance(solver, (part,), weights, np.array([1.5])).scaled(scales)
        for solver, part in (("iterative", Products.of(X.matrix, "vanraden")), ("cholesky", Dense(oracles.vanraden(X))))
    )
    assert ours.log_determinant() == pytest.approx(exact.log_determinant(), abs=20)
    assert np.abs(np.log(ours.inverse_diagonal() / exact.inverse_diagonal())).mean() < 0.04
    assert np.log(ours.quadratic_forms(X.matrix) / exact.quadratic_forms(X.matrix)).std() < 0.07


@pytest.mark.parametrize("with_factor", [False, True])
def test_gblup_is_the_exact_solvers(cross, with_factor):
    (X, y), pen = cross, np.arange(900) % 30
    terms = [Additive(), Factor("pen")][: 1 + with_factor]
    X, y = X.with_covariates(pd.DataFrame({"pen": pen})), y + 0.5 * np.random.default_rng(0).normal(size=30)[pen]
    ours, exact = (
        MixedModelRegressor(random=terms, solver=name).fit(X[:800], y[:800]) for name in ("iterative", "auto")
    )
    assert ours.solver_ == "iterative"
    assert ours.heritability_ == pytest.approx(exact.heritability_, abs=0.03)
    assert_allclose(ours.predict(X[800:], return_std=True), exact.predict(X[800:], return_std=True), atol=0.03)


@pytest.mark.parametrize("two_valued", [False, True])
def test_a_cross_keeps_the_whole_kinship_and_the_exact_solvers_loci(cross, two_valued):
    X, y = cross[0], cross[1] > 0 if two_valued else cross[1]
    ours, exact = (ILSBL(solver=name).fit(X, y) for name in ("iterative", "auto"))
    clear = exact.loci_.index[exact.loci_["locus_probability"] > 0.9]
    assert len(clear)
    assert_allclose(ours.heritability_interval_, exact.heritability_interval_, atol=0.06)
    assert set(clear) <= set(ours.loci_.index) <= set(exact.loci_.index)
    assert np.corrcoef(ours.scan_["neg_log_10_p_value"], exact.scan_["neg_log_10_p_value"])[0, 1] > 0.998


def test_a_chromosome_can_be_left_out(cross):
    X, y = cross[0][:300, :300], cross[1][:300]
    ours, exact = (
        MarkerScan(leave_chromosome_out=True, solver=name).fit(X, y).results_ for name in ("iterative", "auto")
    )
    assert_allclose(ours["neg_log_10_p_value"], exact["neg_log_10_p_value"], rtol=0.05, atol=0.1)


@pytest.mark.parametrize(
    "model",
    [
        ILSBL(solver="iterative", significance="paper"),
        skgwas.MultiLocusGWAS(skgwas.LassoScreen(), solver="iterative"),
        MixedModelRegressor(skgwas.EMRidge(), solver="iterative"),
        skgwas.MixedModelClassifier(solver="iterative"),
    ],
)
def test_a_step_that_needs_more_says_so(cross, model):
    with pytest.raises(ValueError, match="solver='iterative'"):
        model.fit(cross[0][:200], cross[1][:200] > 0)


def test_several_columns_say_that_they_need_the_kinship(cross):
    with pytest.raises(ValueError, match="solver='iterative'"):
        skgwas.MultiTraitGWAS(solver="iterative").fit(cross[0][:200], cross[1][:400].reshape(200, 2))
