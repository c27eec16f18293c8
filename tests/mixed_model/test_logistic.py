import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import vanraden
from scipy import special, stats

from skgwas import MarkerFilter, MarkerScan, align
from skgwas.datasets import make_genotypes, make_trait
from skgwas.mixed_model import Background, LogisticNull, _working_covariance


def projection(null, K):
    inverse = np.linalg.inv(np.diag(1 / null.weights) + null.variance * K)
    solved = null.fixed @ inverse
    return inverse - solved.T @ np.linalg.solve(solved @ null.fixed.T, solved)


@pytest.fixture(scope="module", params=[300, 700], ids=["factored", "iterative"])
def fitted(request):
    X = make_genotypes(request.param, 1500, fst=0.2)
    y, truth = make_trait(X, 2, kind="binary", prevalence=0.3)
    return X, y.to_numpy(), truth, LogisticNull.fit(y.to_numpy(), Background.fit(X, None, "vanraden"))


def test_a_model_given_markers_solves_its_equations_and_tests_as_numpy_does(fitted):
    X, y, truth, null = fitted
    model, K = null.given(X.matrix.centred(truth.loci.index.to_numpy())), vanraden(X)
    residuals = y - special.expit(model.eta)
    assert_allclose(model.eta, model.coef @ model.fixed + model.variance * K @ residuals, atol=2e-3)
    assert_allclose(model.fixed @ residuals, 0, atol=0.05)
    markers = X.matrix.centred(np.flatnonzero(X.matrix.statistics.sum_of_squares)[:200])
    z = np.abs(markers @ residuals) / np.sqrt(np.sum(markers @ projection(model, K) * markers, axis=1))
    assert_allclose(np.exp(model.score_tests(markers))[z < 1.5], 2 * stats.norm.sf(z[z < 1.5]), atol=2e-3)


def test_the_iterative_variance_is_near_the_exact_one(fitted, monkeypatch):
    X, y, _, null = fitted
    monkeypatch.setattr(_working_covariance, "_MOST_FACTORED", 10_000)
    exact = LogisticNull.fit(y, Background.fit(X, None, "vanraden"))
    residuals, K = y - exact.means, vanraden(X)
    assert residuals @ K @ residuals == pytest.approx(np.trace(projection(exact, K) @ K), 2e-3)
    assert null.variance == pytest.approx(exact.variance, 0.1)


def test_a_scans_small_p_values_are_the_logistic_models_whichever_value_is_the_case(fitted):
    X, y, _, null = fitted
    results = MarkerScan().fit(X, y).results_
    small = results.query("p_wald < 1e-3")
    assert len(small)
    assert_allclose(np.log(small["p_value"]), null.score_tests(X.matrix.centred(small.index.to_numpy())), 1e-3)
    assert_allclose(MarkerScan().fit(X, 7 - 5 * y).results_["p_value"], results["p_value"], 1e-3)


@pytest.mark.filterwarnings("error")
def test_a_real_trait_with_eight_cases_converges(atwell):
    X, y = align(atwell[0], atwell[1]["YEL"])
    X = MarkerFilter().fit_transform(X)
    null, K = LogisticNull.fit(y.to_numpy(), Background.fit(X, None, "vanraden")), vanraden(X)
    residuals = null.cases - null.means
    assert residuals @ K @ residuals == pytest.approx(np.trace(projection(null, K) @ K), 5e-3)
