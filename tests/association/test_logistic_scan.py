import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import rate_holds
from scipy import stats

from skgwas import Genotypes, MarkerScan
from skgwas.association import logistic_scan
from skgwas.datasets import make_region


def test_odds_ratios_match_statsmodels_on_the_called_samples(instruction_set, panel):
    X, y = panel[0][:, :30], (panel[1] > 0).to_numpy(float)
    age = np.random.default_rng(0).normal(size=len(y)) + y
    results = MarkerScan("logistic").fit(X.with_covariates(age), y).results_
    usable = results.index[results["skipped"].isna() & ~results["penalized"]]
    assert len(usable) > 20
    for column in usable:
        fit = sm.Logit(y, np.c_[age**0, age, np.asarray(X)[:, column]], missing="drop").fit(disp=0)
        expected = [fit.params[2], fit.bse[2], fit.pvalues[2], *np.exp([fit.params[2], *fit.conf_int()[2]])]
        found = results.loc[column, ["beta", "standard_error", "p_wald", "odds_ratio", "ci_lower", "ci_upper"]]
        assert_allclose(found.astype(float), expected, 5e-4)


@pytest.mark.parametrize(("carriers", "affected"), [(2, 2), (5, 2), (10, 3), (10, 8), (40, 6), (40, 25), (200, 30)])
def test_rare_alleles_in_unbalanced_samples_get_the_exact_tail(instruction_set, carriers, affected):
    y, marker = np.arange(20_000) < 400, np.zeros(20_000)
    marker[400 - affected : 400 - affected + carriers] = 1
    result = logistic_scan(marker[:, None], y).iloc[0]
    assert_allclose(result["neg_log_10_p_value"], -np.log10(stats.binom.sf(affected - 1, carriers, 0.02)), 0.03, 0.1)
    assert result["penalized"] == (carriers == affected)
    assert 1 < result["odds_ratio"] < 1e4


def test_the_level_holds_with_rare_alleles_and_few_cases():
    X, generator = make_region(1000, 4000, "mixed"), np.random.default_rng(1)
    p = logistic_scan(X, generator.random(1000) < 0.03)["p_value"].dropna()
    assert all(rate_holds(np.sum(p <= level), len(p), level) for level in (0.05, 0.01, 0.001))


@pytest.mark.parametrize("model", ["mixed", "linear", "logistic"])
def test_any_two_labels_and_the_case_is_stated(panel, model):
    X, y = panel[0], panel[1] > 0
    coded, words = MarkerScan(model).fit(X, y + 1), y.map({True: "case", False: "control"})
    named, flipped = MarkerScan(model).fit(X, words), MarkerScan(model, case="control").fit(X, words)
    assert [set(scan.results_["case"]) for scan in (coded, named, flipped)] == [{2}, {"case"}, {"control"}]
    assert_allclose(named.results_["beta"], coded.results_["beta"])
    assert_allclose(flipped.results_["beta"], -coded.results_["beta"], atol=1e-6)
    assert_allclose(flipped.results_["p_value"], coded.results_["p_value"], 1e-5)
    with pytest.raises(ValueError, match="not one of the trait's values"):
        MarkerScan(model, case="sick").fit(X, words)


def test_untestable_markers_and_traits_get_a_reason():
    Z, y = np.asarray(make_region(100, 4)), np.arange(100) % 2
    Z[:, 0], Z[:, 2] = 1, 2 * y
    results = logistic_scan(Genotypes(Z).with_covariates(pd.DataFrame({"same": Z[:, 1]})), y)
    assert results["skipped"].dropna().tolist() == ["no variance", "explained by the covariates"]
    assert results.loc[2, "penalized"]
    assert 15 < results.loc[2, "neg_log_10_p_value"] < 40
    with pytest.raises(ValueError, match="has two values, but this one has 100"):
        MarkerScan("logistic").fit(Z, np.arange(100))
    with pytest.raises(ValueError, match="covariates explain the trait"):
        logistic_scan(Genotypes(Z).with_covariates(y), y)
