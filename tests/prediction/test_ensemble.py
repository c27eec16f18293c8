import pickle

import numpy as np
import oracles
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from skgwas import (
    EnsembleGWAS,
    Genotypes,
    KinshipWhitener,
    LassoScreen,
    MarkerScan,
    MixedModelRegressor,
    MutualInfoScreen,
    RidgeScreen,
    align,
)
from skgwas.datasets import make_genotypes
from skgwas.metrics import match_loci

pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:sklearn")
SCREENS = {
    "elastic net": None,
    "ridge": RidgeScreen(max_markers=200),
    "information": MutualInfoScreen(200),
    "whitened": make_pipeline(KinshipWhitener(), LassoScreen()),
    "outside": make_pipeline(RidgeScreen(max_markers=600), SelectKBest(f_regression, k=200)),
}


@pytest.fixture(scope="module")
def fitted(panel):
    return EnsembleGWAS().fit(*panel[:2])


@pytest.mark.parametrize("name", SCREENS)
def test_noise_cannot_be_predicted(panel, name):
    noise = np.random.default_rng(0).normal(size=len(panel[0]))
    assert EnsembleGWAS(SCREENS[name]).fit(panel[0], noise).cv_r2_ < 0.02


def test_finds_the_loci_and_predicts(panel, fitted):
    X, y, truth = panel
    assert match_loci(X, fitted.importances_.head(10), truth).any().sum() >= 2
    gblup = cross_val_predict(MixedModelRegressor(), X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert fitted.cv_r2_ > max(fitted.cv_baseline_r2_, r2_score(y, gblup))
    assert fitted.importances_["importance"].is_monotonic_decreasing
    assert fitted.importances_["n_folds"].iloc[0] == 5
    assert "p_value" not in fitted.importances_


def test_accuracy_is_that_of_an_outer_cross_validation(panel, fitted):
    X, y, _ = panel
    predicted = cross_val_predict(EnsembleGWAS(cv=None), X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert_allclose(fitted.cv_predictions_["predicted"], predicted)
    assert fitted.cv_r2_ == pytest.approx(r2_score(y, predicted))
    assert fitted.cv_mae_ == pytest.approx(mean_absolute_error(y, predicted))


def test_one_fold_matches_a_direct_computation(panel):
    X, y = panel[0], panel[1].to_numpy()
    age = np.random.default_rng(0).normal(size=len(y))
    y, training, held_out = y + age, np.arange(150), np.arange(150, len(y))
    model = EnsembleGWAS(SelectKBest(f_regression, k=30), Ridge(20), [(training, held_out)], n_pcs=2)
    model.fit(X.with_covariates(age), y)

    Z = oracles.centred(X, np.nanmean(np.asarray(X)[training], axis=0))
    W = np.column_stack([np.ones(len(y)), age, Z @ np.linalg.svd(Z[training], full_matrices=False)[2][:2].T])
    residuals = y - W @ np.linalg.lstsq(W[training], y[training])[0]
    columns = SelectKBest(f_regression, k=30).fit(Z[training], residuals[training]).get_support(indices=True)
    ridge = Ridge(20).fit(Z[np.ix_(training, columns)], residuals[training])
    errors = (residuals - ridge.predict(Z[:, columns]))[held_out]
    assert_allclose(model.cv_predictions_["predicted"], y[held_out] - errors)
    shifts = (Z[held_out][:, None, columns] - Z[:, columns]) * ridge.coef_
    falls = (np.mean((errors[:, None, None] + shifts) ** 2, axis=(0, 1)) - np.mean(errors**2)) / y[held_out].var()
    assert_allclose(model.importances_["importance"].loc[columns], falls, atol=1e-12)


@pytest.mark.parametrize("name", ["elastic net", "ridge", "information"])
def test_ancestry_alone_does_not_put_a_marker_at_the_top(name):
    """Were ancestry irrelevant, a tenth of the top markers would be among the tenth that tell it best."""
    population, hits = np.arange(200) % 2, {None: 0, 0: 0}
    for seed in range(4):
        X = make_genotypes(200, 1000, n_populations=2, fst=0.2, block_size=2, random_state=seed)
        y, Z = 2 * population + np.random.default_rng(seed).normal(size=200), oracles.centred(X)
        divergence = np.abs(Z.T @ population) / Z.std(axis=0).clip(1e-9)
        for n_pcs in hits:
            top = EnsembleGWAS(SCREENS[name], n_pcs=n_pcs).fit(X, y).importances_.index[:10]
            hits[n_pcs] += np.sum(divergence[top] > np.quantile(divergence, 0.9))
    assert oracles.rate_holds(hits[None], 40, 0.1)
    assert not oracles.rate_holds(hits[0], 40, 0.1)


def test_groups_stay_together(panel):
    X, y, _ = panel
    families = pd.Series(np.arange(len(y)) // 7, X.samples)
    model = EnsembleGWAS(SCREENS["ridge"], cv=3).fit(X, y, groups=families.sample(frac=1, random_state=0))
    assert (model.cv_predictions_["fold"].groupby(families.to_numpy()).nunique() == 1).all()


@pytest.mark.parametrize(("cv", "n_rows"), [(LeaveOneOut(), 30), (ShuffleSplit(4, test_size=10, random_state=0), 40)])
def test_takes_any_splitter(cv, n_rows):
    X = np.random.default_rng(0).integers(3, size=(30, 6))
    model = EnsembleGWAS(RidgeScreen(), cv=cv, n_pcs=0).fit(X, X[:, 4])
    assert len(model.cv_predictions_) == n_rows
    assert model.importances_.index[0] == 4


def test_units_allele_coding_and_column_order_change_nothing(panel):
    X, y, _ = panel
    values, markers = np.asarray(X), X.markers.copy()
    values[:, ::2] = 2 - values[:, ::2]
    markers.loc[::2, ["effect_allele", "other_allele"]] = ["G", "A"]
    recoded = Genotypes(values, X.samples, markers)[:, ::-1]
    model = pickle.loads(pickle.dumps(EnsembleGWAS(cv=None).fit(X, y)))
    assert_allclose(model.predict(recoded), model.predict(X))
    assert_allclose(EnsembleGWAS(cv=None).fit(recoded, 1000 * y).predict(X) / 1000, model.predict(X), atol=0.01)
    assert not hasattr(model, "cv_r2_")


def test_an_empty_screen_leaves_the_covariates(panel):
    X, generator = panel[0], np.random.default_rng(0)
    site = generator.choice(["north", "south"], len(X))
    X, y = X.with_covariates(pd.DataFrame({"site": site})), 3 * (site == "north") + generator.normal(size=len(X))
    model = EnsembleGWAS(MarkerScan(alpha=1e-6)).fit(X, y)
    assert model.importances_.empty
    assert model.learner_ is None
    assert model.cv_r2_ == model.cv_baseline_r2_ > 0.5
    assert model.score(X, y) > 0.5


def test_workers_change_nothing(panel, fitted):
    with parallel_config("threading"):
        assert_array_equal(EnsembleGWAS(n_jobs=2).fit(*panel[:2]).importances_.index, fitted.importances_.index)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(LassoScreen(), EnsembleGWAS()), "has seen the samples"),
        (make_pipeline(KinshipWhitener(), EnsembleGWAS()), "Move the whitener into its screen"),
        (EnsembleGWAS(cv=[(np.arange(100), np.arange(90, 200))]), "both sides"),
        (EnsembleGWAS(PCA()), "must be a selector"),
        (EnsembleGWAS(make_pipeline(PCA(5), SelectKBest(k=2))), "makes new columns"),
        (EnsembleGWAS(make_pipeline(KinshipWhitener(), SelectKBest())), "cannot use KinshipWhitener"),
        (EnsembleGWAS(learner=LogisticRegression()), "must be a regressor"),
        (EnsembleGWAS(n_pcs=-1), "n_pcs"),
    ],
)
def test_refuses_leaks_and_misuse(panel, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*panel[:2])


def test_puts_waxy_first_for_amylose(rice):
    top = EnsembleGWAS(cv=3).fit(*align(rice[0], rice[1]["Amylose_content"])).importances_.iloc[0]
    assert top["chromosome"] == "6"
    assert abs(top["position"] - 1_764_762) < 20_000


def test_refuses_a_trait_with_nothing_to_explain(panel):
    X, y, _ = panel
    with pytest.raises(ValueError, match="constant"):
        EnsembleGWAS().fit(X, np.ones(len(y)))
    with pytest.raises(ValueError, match="covariates explain"):
        EnsembleGWAS().fit(X.with_covariates(y), y)
