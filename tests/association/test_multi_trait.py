"""Several traits or environments, against direct solves with the covariance of all the cells."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.linear_model import Ridge

import skgwas
from skgwas.covariance import Additive, Factor
from skgwas.datasets import make_genotypes
from skgwas.mixed_model import _table_scores, _table_tests

NAMES = ["dry", "wet", "hot"]


@pytest.fixture(scope="module")
def trial():
    """The first locus has a common effect, and the second changes sign."""
    X, generator = skgwas.MarkerFilter(0.05).fit_transform(make_genotypes(140, 330, fst=0.1)), np.random.default_rng(0)
    genetic, noise = X.matrix.dot(generator.normal(size=(X.shape[1], 4))), generator.normal(size=(len(X), 4))
    parts = 0.7 * (genetic / genetic.std() + noise)
    rarity = np.abs(X.matrix.allele_frequency() - 0.5)
    loci = np.array([rarity[:100].argmin(), 200 + rarity[200:].argmin()])
    Y = (parts[:, :1] + parts[:, 1:]) * [1, 1.2, 1.5] + X.matrix.centred(loci).T @ [[1.6, 1.6, 1.6], [1.3, 0, -1.3]]
    lost = generator.integers(5, size=(len(X), 1)) == np.arange(3)
    return X, pd.DataFrame(Y + 10, X.samples, NAMES), lost, loci


def components(model):
    deviations = np.sqrt(model.variance_components_.to_numpy())
    correlations = model.genetic_correlations_, model.residual_correlations_
    return [each.to_numpy() * np.outer(own, own) for each, own in zip(correlations, deviations, strict=True)]


def covariance(X, genetic, residual, weights=None):
    roots = 1 if weights is None else weights.T.ravel() ** -0.5
    return np.kron(genetic, skgwas.kinship(X)) + np.kron(residual, np.eye(len(X))) * np.outer(roots, roots)


def projection(whole, Y):
    """P over the measured cells, those cells, and the deviance."""
    y, at = Y.to_numpy().T.ravel(), Y.notna().to_numpy().T.ravel()
    fixed, inverse = np.kron(np.eye(Y.shape[1]), np.ones((len(Y), 1)))[at], np.linalg.inv(whole[np.ix_(at, at)])
    gram = fixed.T @ inverse @ fixed
    P = inverse - inverse @ fixed @ np.linalg.solve(gram, fixed.T @ inverse)
    return P, at, np.linalg.slogdet(gram)[1] - np.linalg.slogdet(inverse)[1] + y[at] @ P @ y[at]


@pytest.mark.parametrize("gaps", [False, True])
def test_the_covariances_are_within_a_unit_of_deviance_of_reml(trial, gaps):
    X, Y = trial[0][:90], trial[1].mask(trial[2] & gaps).iloc[:90, :2]
    model, lower = skgwas.MixedModelRegressor().fit(X, Y), np.tril_indices(2)
    assert model.solver_ == ("iterative" if gaps else "spectral")
    kinship = skgwas.kinship(X).to_numpy()

    def deviance(entries):
        roots = np.zeros((2, 2, 2))
        roots[:, *lower] = entries.reshape(2, 3)
        genetic, residual = roots @ roots.mT
        return projection(np.kron(genetic, kinship) + np.kron(residual, np.eye(90)), Y)[2]

    ours = np.linalg.cholesky(components(model))[:, *lower].ravel()
    assert deviance(ours) - optimize.minimize(deviance, ours, tol=1e-2).fun < 1


@pytest.mark.parametrize("kind", ["complete", "gaps", "weights", "large"])
def test_the_scan_is_generalised_least_squares(trial, kind, monkeypatch):
    X, Y = trial[0], trial[1].mask(trial[2] & (kind != "complete"))
    weights = np.random.default_rng(1).integers(1, 4, Y.shape) if kind == "weights" else None
    monkeypatch.setattr(_table_tests, "_noise_factors", lambda *_: None)
    if kind == "large":
        monkeypatch.setattr(_table_tests, "_MOST_FACTORED", 0)
        monkeypatch.setattr(_table_tests, "_MOST_REFITTED", 0)
    model = skgwas.MultiTraitGWAS().fit(X, Y, weights)
    whole = covariance(X, *components(model), weights)
    working = whole * np.kron(np.eye(3), np.ones((len(X), len(X)))) if kind == "large" else whole
    P, at, _ = projection(working, Y)
    for column in (5, 50, 150):
        features = np.kron(np.eye(3), np.asarray(X)[:, [column]])[at]
        estimator = np.linalg.solve(features.T @ P @ features, features.T @ P)
        effects, errors = estimator @ Y.to_numpy().T.ravel()[at], estimator @ whole[np.ix_(at, at)] @ estimator.T
        row, precisions = model.scan_.loc[column], np.linalg.inv(errors)
        assert row[[f"beta_{name}" for name in NAMES]].tolist() == pytest.approx(effects, abs=1e-3)
        assert row[[f"standard_error_{name}" for name in NAMES]].tolist() == pytest.approx(
            errors.diagonal() ** 0.5, 1e-3
        )
        assert row["common_effect"] == pytest.approx(np.sum(precisions @ effects) / precisions.sum(), abs=1e-3)
        every, common = effects @ precisions @ effects, row["common_effect"] ** 2 * precisions.sum()
        for name, statistic, df in (
            ("p_value", every, 3),
            ("p_common", common, 1),
            ("p_interaction", every - common, 2),
        ):
            assert row[name] == pytest.approx(stats.beta.sf(statistic / 139, df / 2, (139 - df) / 2), rel=5e-3)

    assert model.loci_.index.tolist() == trial[3].tolist()
    assert model.effects_.columns.tolist() == NAMES
    assert model.effects_.to_numpy() == pytest.approx(np.array([[1.6, 1.6, 1.6], [1.3, 0, -1.3]]), abs=0.7)
    assert (model.loci_["p_interaction"] < 0.01).tolist() == [False, True]


def test_units_and_the_order_of_the_columns_change_no_test(trial):
    X, Y = trial[:2]
    first, second = (skgwas.MultiTraitGWAS().fit(X, each) for each in (Y, (Y * [1e-4, -1, 1e5]).iloc[:, ::-1]))
    assert first.loci_.index.equals(second.loci_.index)
    assert np.allclose(first.scan_["neg_log_10_p_value"], second.scan_["neg_log_10_p_value"], atol=1e-2)


def test_a_large_scan_interpolates_its_variances_within_the_tolerance(trial, monkeypatch):
    X, Y = trial[:2]
    Y = Y.assign(**{f"noise{k}": np.random.default_rng(k).normal(size=len(X)) + Y["dry"] / k for k in (1, 2, 3)})
    exact = skgwas.MultiTraitGWAS().fit(X, Y).scan_.filter(like="standard_error")
    monkeypatch.setattr(_table_scores, "_LEAST_TO_INTERPOLATE", 0)
    monkeypatch.setattr(_table_scores, "_PROBES", 25)
    errors = np.abs(skgwas.MultiTraitGWAS().fit(X, Y).scan_[exact.columns] / exact - 1).to_numpy()
    assert 1e-6 < errors.max() < 5e-3


def test_predictions_are_the_conditional_means(trial):
    X, Y = trial[0], trial[1].mask(trial[2])
    model = skgwas.MixedModelRegressor().fit(X, Y)
    (genetic, residual), y = components(model), Y.to_numpy().T.ravel()
    P, at, _ = projection(whole := covariance(X, genetic, residual), Y)
    dual = P @ y[at]
    means = (y[at] - whole[np.ix_(at, at)] @ dual)[np.cumsum([0, *Y.count()[:-1]])]
    values = (np.kron(genetic, skgwas.kinship(X))[:, at] @ dual).reshape(3, -1).T
    assert np.allclose(model.breeding_value(X), values, atol=1e-5)
    expected = means + (whole[:, at] @ dual).reshape(3, -1).T
    assert np.allclose(model.predict(X)[trial[2]], expected[trial[2]], atol=1e-5)
    # A line is known by its calls and its ID together. An array has only the former.
    assert np.allclose(model.predict(np.asarray(X)[::-1]), model.predict(X)[::-1])
    assert np.allclose(model.predict(skgwas.Genotypes(X, samples=X.samples[::-1])), means + values, atol=1e-5)
    assert np.allclose(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert 0.3 < model.score(X, Y) < 0.95  # a measured cell is not predicted by itself


def test_loci_covariates_and_further_terms_help_to_predict(trial):
    X, Y = trial[:2]
    generator = np.random.default_rng(2)
    table = pd.DataFrame({"block": np.arange(len(X)) % 7, "age": generator.normal(size=len(X))}, X.samples)
    Y, X = Y + 2 * generator.normal(size=(7, 3))[table["block"]] + table[["age"]].to_numpy(), X.with_covariates(table)
    terms = [Additive(), Factor("block")]
    models = skgwas.MultiTraitGWAS(random=terms), skgwas.MixedModelRegressor(random=terms)
    with_loci, without = (model.fit(X[:110], Y[:110]).score(X[110:], Y[110:]) for model in models)
    assert with_loci > without > 0.4
    assert models[1].variance_components_.index.tolist() == ["additive", "block", "residual"]


def test_what_cannot_be_done_is_refused(trial, tmp_path):
    X, Y = trial[:2]
    for y, message in [
        (Y.assign(total=Y["dry"] + Y["wet"]), "follows from the others"),
        (Y.assign(hot=np.nan), "fewer than 3 values.*hot"),
        (Y.assign(wet=1.0), "constant.*wet"),
        (Y[::-1], "disagrees with the samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            skgwas.MultiTraitGWAS().fit(X, y)
    with pytest.raises(ValueError, match="positive number for each cell"):
        skgwas.MultiTraitGWAS().fit(X, Y, weights=Y[["dry", "wet"]])
    with pytest.raises(ValueError, match="without an estimator"):
        skgwas.MixedModelRegressor(Ridge()).fit(X, Y)
    for model in (skgwas.MultiTraitGWAS().fit(X, Y), gblup := skgwas.MixedModelRegressor().fit(X, Y)):
        with pytest.raises(ValueError, match="several traits or environments cannot be saved"):
            skgwas.save_model(model, tmp_path / "model")
    with pytest.raises(ValueError, match="those of one trait"):
        gblup.predict(X, return_std=True)
    assert gblup.fit(X, Y["dry"]).predict(X, return_std=True)[1].shape == (len(X),)
    assert not hasattr(gblup, "genetic_correlations_")
