import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso

from skgwas import PenalizedRegressor

PENALTIES = ["lasso", "elastic_net", "adaptive_lasso", "scad", "mcp"]


@pytest.mark.parametrize("alpha", [0.4, 0.2, 0.1, 0.05])
@pytest.mark.parametrize("penalty", ["scad", "mcp"])
def test_matches_ncvreg(reference, penalty, alpha):
    table = reference("quantitative")
    model = PenalizedRegressor(penalty, alpha).fit(table.drop(columns="y"), table["y"])
    assert_allclose([model.intercept_, *model.coef_], reference(f"ncvreg_{penalty}")[f"lambda_{alpha}"], atol=1e-5)


def test_adaptive_lasso_is_a_lasso_on_rescaled_markers(reference):
    table = reference("quantitative")
    Z, y = oracles.centred(table.drop(columns="y")), table["y"]
    Z /= Z.std(axis=0)
    stretch = np.abs(Lasso(0.05, tol=1e-12).fit(Z, y).coef_) / 0.05
    expected = Lasso(0.05, tol=1e-12).fit(Z * stretch, y).coef_ * stretch
    assert_allclose(PenalizedRegressor("adaptive_lasso", 0.05).fit(Z, y).coef_, expected, atol=1e-5)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_cross_validated_fits_predict_whatever_the_units(panel, penalty):
    X, y, _ = panel
    small, large = (PenalizedRegressor(penalty).fit(X[:150], unit * y[:150]) for unit in (1e-3, 1e3))
    assert_array_equal(small.coef_ != 0, large.coef_ != 0)
    assert large.score(X[150:], 1e3 * y[150:]) > 0.2


def test_bad_settings_are_named(panel):
    for options, cause in (({"penalty": "ridge"}, "penalty must be"), ({"penalty": "scad", "a": 2}, "above 2")):
        with pytest.raises(ValueError, match=cause):
            PenalizedRegressor(**options).fit(*panel[:2])
