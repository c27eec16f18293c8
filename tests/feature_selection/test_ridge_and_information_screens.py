import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_regression
from sklearn.linear_model import Ridge

from skgwas import KinshipWhitener, MutualInfoScreen, RidgeScreen


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(("n_markers", "alpha"), [(100, 3.0), (1500, None), (1500, 0.005)])
def test_ridge_matches_scikit_learn(panel, n_markers, alpha, whiten):
    X, y = panel[0][:, :n_markers], panel[1]
    Z, trait = oracles.centred(X), y - y.mean()
    if whiten:
        X = X.with_covariates(np.arange(len(y)))
        whitener = KinshipWhitener().fit(X, y)
        (Z, trait), X = whitener.whiten(X, y), whitener.transform(X)
    screen, scales = RidgeScreen(alpha, 40).fit(X, y), Z.std(axis=0)
    theirs = Ridge(screen.alpha_).fit(Z / np.where(scales > 1e-9, scales, np.inf), trait).coef_
    assert_allclose(screen.coef_ * scales, theirs, atol=1e-6)
    assert_allclose(np.sort(np.abs(theirs[screen.support_])), np.sort(np.abs(theirs))[-40:], atol=1e-6)


@pytest.mark.parametrize("decimals", [10, 0])
def test_information_matches_scikit_learn(instruction_set, decimals):
    generator = np.random.default_rng(0)
    X = generator.binomial(2, 0.45, (200, 25))
    y = np.round(2 * (X[:, 3] == 1) + generator.normal(size=200), decimals)
    screen = MutualInfoScreen(1).fit(X, y)
    assert_allclose(screen.scores_, mutual_info_regression(X, y, discrete_features=True, random_state=0), atol=1e-9)
    assert_array_equal(screen.get_support(indices=True), [3])


def information_by_definition(x, y, k):
    share = np.mean(~np.isnan(x))
    kept = (x[:, None] == x).sum(axis=1) > 1
    x, y, terms = x[kept], y[kept], []
    for label, value in zip(x, y, strict=True):
        distances = np.abs(y - value)
        own = np.sort(distances[x == label])
        rank = min(k, len(own) - 1)
        terms.append(digamma(len(y)) + digamma(rank) - digamma(len(own)) - digamma(np.sum(distances < own[rank])))
    return share * max(np.mean(terms), 0) if terms else 0


@given(
    st.integers(3, 70), st.integers(1, 5), st.sampled_from([0, 0.3]), st.sampled_from([0, -1, 10]), st.integers(0, 99)
)
def test_information_follows_its_definition(instruction_set, n_samples, k, missing_rate, lowest, seed):
    generator = np.random.default_rng(seed)
    X = generator.binomial(2, generator.random(6), (n_samples, 6)).astype(float)
    y = X[:, 0] + generator.normal(size=n_samples)
    X[generator.random(X.shape) < missing_rate] = np.nan
    expected = [information_by_definition(x, y, k) for x in X.T]
    assert_allclose(MutualInfoScreen(n_neighbors=k).fit(X + lowest, y).scores_, expected, atol=1e-12)


def test_information_rounds_dosages_and_cuts_other_values(panel):
    calls, y = np.asarray(panel[0][:, :50]), panel[1].to_numpy()
    dosages = (calls + np.random.default_rng(0).uniform(-0.3, 0.3, calls.shape)).clip(0, 2)
    assert_array_equal(MutualInfoScreen().fit(dosages, y).scores_, MutualInfoScreen().fit(calls, y).scores_)
    thirds = pd.qcut(y, 3, labels=False).astype(float)
    assert MutualInfoScreen().fit(y[:, None], y).scores_ == pytest.approx(information_by_definition(thirds, y, 3))


def test_information_is_about_what_the_background_leaves(panel):
    X, y, _ = panel
    whitener = KinshipWhitener().fit(X, y)
    V = np.eye(len(y)) + oracles.vanraden(X) * whitener.heritability_ / (1 - whitener.heritability_)
    residuals = np.linalg.solve(V, y - oracles.gls(V, np.ones((len(y), 1)), y))
    scores = MutualInfoScreen().fit(whitener.transform(X), y).scores_
    assert_allclose(scores, MutualInfoScreen().fit(X, residuals).scores_, atol=1e-9)


@pytest.mark.parametrize(
    ("screen", "name"),
    [(RidgeScreen(0), "alpha"), (RidgeScreen(max_markers=0), "max_markers"), (MutualInfoScreen(5, 0), "n_neighbors")],
)
def test_bad_parameters_are_named(panel, screen, name):
    with pytest.raises(ValueError, match=name):
        screen.fit(*panel[:2])
