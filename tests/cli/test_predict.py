import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_predict

import skgwas
from skgwas.cli._main import cli
from skgwas.cli._predict_command import MODEL_NAMES


@pytest.fixture
def predict(panel, tmp_path, monkeypatch):
    X, y, _ = panel
    monkeypatch.chdir(tmp_path)
    skgwas.write_bed(X[:180], "panel")
    swapped = X.markers.assign(effect_allele="G", other_allele="A")
    skgwas.write_bed(skgwas.Genotypes(2 - np.asarray(X), X.samples, swapped)[180:, ::-1], "new")
    pd.DataFrame({"y": y[:150], "age": np.arange(150) % 7}).to_csv("traits.csv")

    def run(*options):
        arguments = ["predict", "panel.bed", "traits.csv", "--trait", "y", "--new", "new.bed", "--out", "out", *options]
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv("out/y/predictions.tsv", sep="\t", index_col="sample"), result

    return run


def test_predicts_every_sample_as_the_estimator_does(panel, predict, tmp_path):
    X, y = skgwas.align(panel[0], panel[1][:150])
    selector, (table, _) = skgwas.MarkerFilter().fit(X), predict()
    model = skgwas.GenomicPredictor().fit(selector.transform(X), y)
    assert table.index.equals(panel[0].samples)
    assert_allclose(table["predicted"], model.predict(selector.transform(panel[0])), atol=1e-5)
    assert_allclose(table["observed"].dropna(), y, atol=1e-6)
    folds = KFold(5, shuffle=True, random_state=0)
    assert_allclose(table["held_out"].dropna(), cross_val_predict(model, selector.transform(X), y, cv=folds), atol=1e-5)
    assert (tmp_path / "out/y/accuracy.png").exists()
    assert "Held-out R2" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_each_model_predicts_unphenotyped_samples(panel, predict, model):
    table, result = predict("--model", model, "--covariate", "age", "--folds", "2", "--no-plots")
    assert "23 samples lack a covariate" in result.stderr
    assert table["predicted"][150:].notna().sum() == 53
    assert table["predicted"].corr(panel[2].genetic_value) > 0.6
    assert ("reliability" in table) == (model == "gblup")
