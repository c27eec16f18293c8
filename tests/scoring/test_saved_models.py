import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import skgwas
from skgwas import Genotypes, KinshipWhitener, MarkerFilter, MixedModelRegressor, load_model, save_model
from skgwas.covariance import Additive, Dominance, Factor, Gaussian
from skgwas.datasets import make_genotypes, make_trait

REFERENCE = Path(__file__).parents[1] / "reference"
PREDICTORS = [name for name in skgwas.__all__ if hasattr(getattr(skgwas, name), "predict")]
PREDICTORS.remove("MultiTraitGWAS")  # which save_model refuses


@pytest.fixture(scope="module")
def study():
    X, rng = make_genotypes(150, 300, missing_rate=0.03, random_state=3), np.random.default_rng(0)
    table = {"age": rng.normal(50, 9, 150), "sex": rng.choice(["F", "M"], 150), "site": rng.integers(1, 5, 150)}
    table = pd.DataFrame(table | {"pen": rng.choice(list("abcdef"), 150)}, X.samples)
    y = (
        make_trait(X, n_loci=2, loci_variance=0.5)[0]
        + table["age"] / 20
        + (table["sex"] == "M")
        + 2 * (table["site"] % 2)
    )
    return X.with_covariates(table), y


def reopened(model, folder):
    save_model(model, folder / "model.skgwas")
    return load_model(folder / "model.skgwas")


def recoded(X):
    """The same samples in a file with the markers reversed and the other alleles counted."""
    markers = X.markers.assign(effect_allele=X.markers["other_allele"], other_allele=X.markers["effect_allele"])
    other = Genotypes(2 - np.asarray(X.with_covariates(None)), X.samples, markers)[:, ::-1]
    return other.with_covariates(X.covariates)


def assert_predicts_alike(model, X, folder):
    saved = reopened(model, folder)
    if is_classifier(model):
        assert_array_equal(saved.predict(X), model.predict(X))
    method = "predict_proba" if is_classifier(model) else "predict"
    for new in (X, recoded(X), X[:1]):
        assert_allclose(getattr(saved, method)(new), getattr(model, method)(new), rtol=1e-9, atol=1e-11)
    if hasattr(model, "breeding_value"):
        assert_allclose(saved.breeding_value(X.with_covariates(None)), model.breeding_value(X), atol=1e-9)


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_predictor_is_saved(study, name, tmp_path):
    (X, y), model = study, getattr(skgwas, name)()
    y = np.where(y > y.median(), "ill", "well") if is_classifier(model) else y
    assert_predicts_alike(model.fit(X[:120], y[:120]), X[120:], tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        lambda X: MixedModelRegressor(kinship="ibs", n_pcs=2),
        lambda X: MixedModelRegressor(kinship="standardized"),
        lambda X: MixedModelRegressor(kinship=skgwas.kinship(X), n_pcs=1),
        lambda X: MixedModelRegressor(random=[Additive(), Dominance(), Gaussian(), Factor("pen")]),
        lambda X: MixedModelRegressor(make_pipeline(skgwas.MarginalScreen(9), StandardScaler(), Lasso(0.02))),
        lambda X: skgwas.EnsembleGWAS(learner=Ridge(), cv=None),
        lambda X: make_pipeline(MarkerFilter(0.2), KinshipWhitener(), skgwas.MarginalScreen(20), skgwas.EMBayesB()),
        lambda X: make_pipeline(make_pipeline(skgwas.LDPruner(), "passthrough"), skgwas.GenomicPredictor()),
        lambda X: GridSearchCV(MixedModelRegressor(), {"n_pcs": [0, 1]}, cv=2),
    ],
)
def test_terms_pipelines_and_searches_are_saved(study, make, tmp_path):
    X, y = study
    assert_predicts_alike(make(X).fit(X[:120], y[:120]), X[120:], tmp_path)


@pytest.mark.parametrize("container", ["pandas", "polars", "array"])
def test_a_pipeline_from_a_table_takes_the_same_table(study, container, tmp_path):
    (X, y), names = study, ["age", "sex", "plots", "line"]
    table = X.with_covariates(None).to_frame().reset_index(drop=True)
    for at, (name, values) in enumerate(
        zip(names, [X.covariates["age"], X.covariates["sex"], 1 + np.arange(150) % 3, X.samples], strict=True)
    ):
        table.insert(2 * at, name, np.asarray(values))
    if container == "array":
        table, names = table.to_numpy(), [0, 2, 4, 6]
    table = polars.from_pandas(table) if container == "polars" else table
    first = skgwas.ToGenotypes(names[:2], weights=names[2], samples=names[3], markers=X.markers)
    model = make_pipeline(first, MarkerFilter(0.1), skgwas.ILSBL(kinship=skgwas.kinship(X)))
    saved = reopened(model.fit(table[:120], y[:120].to_numpy()), tmp_path)
    expected = model.predict(table[120:])
    assert_allclose(saved.predict(table[120:]), expected, atol=1e-9)
    assert_allclose(saved.predict(table[120:121]), expected[:1], atol=1e-9)
    assert_allclose(saved.predict(recoded(first.transform(table[120:]))), expected, atol=1e-9)


def test_a_classifier_is_saved_after_a_table(study, tmp_path):
    table, y = study[0].to_frame(), study[1] > study[1].median()
    model = make_pipeline(skgwas.ToGenotypes(list(study[0].covariates)), skgwas.MixedModelClassifier())
    saved = reopened(model.fit(table[:120], y[:120]), tmp_path)
    assert_allclose(saved.predict_proba(table[120:].iloc[:, ::-1]), model.predict_proba(table[120:]))
    assert saved.predict(table[120:]).tolist() == model.predict(table[120:]).tolist()
    assert_allclose(saved.breeding_value(table.drop(columns="age")), model[1].breeding_value(model[0].transform(table)))


def test_a_two_valued_gwas_keeps_its_scale(study, tmp_path):
    X, y = study
    assert_predicts_alike(skgwas.ILSBL().fit(X, 1 + (y > y.median())), X, tmp_path)


@pytest.mark.parametrize("change", [lambda v: v - 1, lambda v: 0.9 * v, lambda v: 10 * v + 3])
def test_arrays_are_taken_by_column_number(study, change, tmp_path):
    values, y = change(np.asarray(study[0].with_covariates(None))), study[1].to_numpy()
    model = MixedModelRegressor(kinship="gaussian").fit(values[:120], y[:120])
    assert_allclose((saved := reopened(model, tmp_path)).predict(values[120:]), model.predict(values[120:]))
    with pytest.raises(ValueError, match="299 markers, but the model was fitted on 300"):
        saved.predict(values[:, 1:])


def test_new_levels_and_numbers_between_levels(study, tmp_path):
    X, y = study
    model = MixedModelRegressor(random=[Additive(), Factor("pen")]).fit(X, y)
    new = X.with_covariates(X.covariates.assign(pen="new", site=2.5, sex="unknown"))
    with pytest.warns(UserWarning, match="'sex' not seen"):
        assert_allclose(reopened(model, tmp_path).predict(new), model.predict(new))
    with pytest.raises(ValueError, match="fitted with the covariates"):
        reopened(model, tmp_path).predict(X.with_covariates(None))


def test_a_sparse_model_needs_only_its_own_markers(tmp_path):
    X = make_genotypes(100, 9000)
    model = skgwas.PenalizedRegressor().fit(X, make_trait(X, n_loci=2, loci_variance=0.7)[0])
    saved = reopened(model, tmp_path)
    assert_array_equal(saved.markers_.index, np.flatnonzero(model.coef_))
    assert_allclose(saved.predict(X[:, saved.markers_.index]), model.predict(X))
    assert (tmp_path / "model.skgwas").stat().st_size < 60_000


def test_a_fresh_process_needs_no_training_file(study, tmp_path):
    X, y = study[0].with_covariates(None), study[1]
    skgwas.write_bed(X[:120], tmp_path / "training")
    skgwas.write_bed(X[120:], tmp_path / "new")
    save_model(
        model := skgwas.GenomicPredictor().fit(skgwas.read_genotypes(tmp_path / "training"), y[:120]), tmp_path / "m"
    )
    expected = model.predict(X[120:])
    del model
    (tmp_path / "training.bim").unlink()
    code = "import skgwas; print(skgwas.load_model('m').predict(skgwas.read_genotypes('new')).tolist())"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert_allclose(json.loads(done.stdout), expected)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_linear_model_holds_nothing_of_any_individual(study, tmp_path):
    """Its file does not grow with the samples, names none, and is the same for any order of them."""
    (X, y), sizes, arrays = study, [], []
    for rows in (np.arange(100), np.arange(150), np.arange(150)[::-1]):
        reopened(MixedModelRegressor(n_pcs=2).fit(X[rows], y.iloc[rows]), tmp_path)
        content = members(tmp_path / "model.skgwas")
        assert not any(f'"{sample}"'.encode() in part for part in content.values() for sample in X.samples)
        arrays.append([np.load(io.BytesIO(part)) for name, part in content.items() if name.endswith(".npy")])
        sizes.append({len(array) for array in arrays[-1]})
    assert all(size > 280 or size < 7 for size in set.union(*sizes))
    for ours, theirs in zip(*arrays[1:], strict=True):
        assert_allclose(ours, theirs, atol=1e-7)


class Clipped(skgwas.EMRidge):
    def predict(self, X):
        return np.round(super().predict(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(skgwas.MarginalScreen(9), Ridge()), "Ridge cannot be saved"),
        (make_pipeline(skgwas.MarginalScreen(9), StandardScaler(), skgwas.EMRidge()), "step StandardScaler"),
        (skgwas.EnsembleGWAS(learner=DecisionTreeRegressor(), cv=None), "learner DecisionTreeRegressor"),
        (make_pipeline(skgwas.GenomicFeatures(skgwas.MarginalScreen(9)), Ridge()), "step GenomicFeatures"),
        (Clipped(), "way in which this Clipped predicts"),
    ],
)
def test_what_cannot_be_saved_is_named(study, model, message, tmp_path):
    with pytest.raises(NotFittedError):
        save_model(model, tmp_path / "model")
    with pytest.raises(ValueError, match=message):
        save_model(model.fit(study[0].with_covariates(None), study[1]), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_only_a_model_is_replaced(study, tmp_path):
    saved, first = reopened(skgwas.EMRidge().fit(*study), tmp_path), (tmp_path / "model.skgwas").read_bytes()
    reopened(saved, tmp_path)
    assert (tmp_path / "model.skgwas").read_bytes() == first
    (tmp_path / "traits.csv").write_text("id,height")
    with pytest.raises(FileExistsError, match="not a saved model"):
        save_model(saved, tmp_path / "traits.csv")
