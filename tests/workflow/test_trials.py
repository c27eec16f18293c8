"""--environment, --joint, --dominance and --interaction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import skgwas
from skgwas.cli._main import cli
from skgwas.datasets import make_genotypes


def run(line, succeeds=True, plots=False):
    options = [*line.split(), "--out", "out", "--overwrite", *["--no-plots"] * (not plots)]
    result = CliRunner().invoke(cli, options, catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def read(name):
    return pd.read_csv(f"out/{name}.tsv", sep="\t")


@pytest.fixture
def plots(tmp_path, monkeypatch):
    """Up to two plots of each line at three sites. The locus acts at two of them."""
    monkeypatch.chdir(tmp_path)
    X, generator = skgwas.MarkerFilter().fit_transform(make_genotypes(120, 300)), np.random.default_rng(0)
    skgwas.write_bed(X, "panel")
    column = int(np.argmin(np.abs(X.matrix.allele_frequency() - 0.5)))
    lines = X.matrix.dot(generator.normal(size=X.shape[1]))
    lines = lines / lines.std() + generator.normal(size=len(X))
    parts = [
        pd.DataFrame({"line": X.samples, "site": site, "block": block, "year": 2020}).assign(
            tons=lines + effect * np.asarray(X)[:, column] + 3 * block + generator.normal(size=len(X))
        )
        for site, effect in (("=north", 2.5), ("$x^$<b>", 2.5), ("west", 0))
        for block in (1, 2)
    ]
    table = pd.concat(parts).sample(frac=0.75, random_state=0)
    table.to_csv("plots.csv", index=False)
    return X, table, X.markers["marker"][column]


def test_plots_become_weighted_means_and_the_command_is_the_estimator(plots):
    X, table, marker = plots
    untidy = [
        ("stranger", "west", 1, 2020, 3.0),
        (X.samples[0], None, 1, 2020, 3.0),
        (X.samples[1], "east", 1, 2020, 3.0),
    ]
    pd.concat([table, pd.DataFrame(untidy, columns=table.columns)]).drop(columns="block").to_csv(
        "plots.csv", index=False
    )
    output = run("run panel.bed plots.csv --environment site", plots=True)
    for text in ("1 rows name no environment", "are left out: 'east'", "'year' does not vary within environments"):
        assert text in output
    cells = table.groupby(["line", "site"])["tons"]
    means, counts = (each.unstack().reindex(X.samples) for each in (cells.mean(), cells.count()))
    model, loci = skgwas.MultiTraitGWAS().fit(X, means, counts), read("tons/loci")
    assert loci["marker"].tolist() == [marker]
    assert loci["p_interaction"].tolist() == pytest.approx(model.loci_["p_interaction"].tolist(), rel=1e-4)
    effects = read("tons/effects")
    assert effects["environment"].tolist() == ["$x^$<b>", "'=north", "west"]
    assert effects["beta"].tolist() == pytest.approx(model.effects_.iloc[0].tolist(), rel=1e-4)
    assert np.allclose(read("tons/genetic_correlations").iloc[:, 1:], model.genetic_correlations_, atol=1e-5)
    page = Path("out/report.html").read_text()
    assert all(text in page for text in ("tons: effects", "tons: correlations", "Genetic correlations", "&lt;b&gt;"))
    assert "<b>" not in page


def test_blocks_are_fitted_within_each_environment(plots):
    run("run panel.bed plots.csv --trait tons --environment site --environment year --replicates adjust --factor block")
    variances = read("tons/variance_components").set_index("environment")
    assert variances.loc["west_2020", "residual"] < 3.5  # the blocks would add 2.25 to a single plot's 2


def test_predict_validates_for_new_lines_and_for_new_cells(plots):
    X, table, _ = plots
    table["tons"] -= 3 * table["block"]
    table[table["line"] != X.samples[0]].to_csv("plots.csv", index=False)
    run("predict panel.bed plots.csv --trait tons --environment site --model gblup --folds 3")
    accuracy = read("tons/accuracy").groupby("validation")["correlation"].mean()
    assert accuracy["new cells"] > accuracy["new lines"] + 0.1
    predictions = read("tons/predictions")
    assert len(predictions) == predictions["predicted"].count() == 3 * len(X)
    assert predictions["held_out_line"].notna().equals(predictions["observed"].notna())


@pytest.mark.filterwarnings("ignore:The columns' covariances")
@pytest.mark.parametrize("command", ["run", "predict --folds 2"])
def test_a_slipped_decimal_point_is_named(plots, command):
    _, table, marker = plots
    table.iloc[0, -1] = 500
    table.to_csv("plots.csv", index=False)
    run(f"{command} panel.bed plots.csv --trait tons --environment site")
    assert read("tons/outliers")["sample"].tolist() == [table["line"].iloc[0]]
    assert command != "run" or read("tons/loci")["marker"].tolist() == [marker]


def test_noise_is_not_predicted(plots):
    X = plots[0]
    pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 3)), X.samples, list("abc")).to_csv("wide.csv")
    run("predict panel.bed wide.csv --joint --folds 3")
    assert (read("joint/accuracy")["r2"] < 0.05).all()


def test_joint_traits_dominance_and_an_interaction(plots):
    X, table, marker = plots
    wide = table.pivot_table("tons", "line", "site").set_axis(list("abc"), axis=1).reindex(X.samples)
    sex, calls = np.resize(["f", "m"], len(X)), np.asarray(X[:, [marker]])[:, 0]
    wide.assign(sex=sex, d=wide["c"] + 6 * (calls == 2), e=wide["c"] + 5 * calls * (sex == "m")).to_csv("wide.csv")
    run("run panel.bed wide.csv --joint --trait a --trait c --transform rank")
    assert read("joint/effects")[["marker", "trait"]].to_numpy().tolist() == [[marker, "a"], [marker, "c"]]
    run("run panel.bed wide.csv --trait d --dominance --method scan --leave-chromosome-out")
    assert read("d/loci").set_index("marker").loc[marker, "mode"] == "recessive"
    assert "dominance_standard_error" in read("d/markers")
    run("run panel.bed wide.csv --trait e --interaction sex --method embbi")
    assert read("e/effects").set_index("level")["beta"].to_dict() == pytest.approx({"f": 0, "m": 5}, abs=1.2)
    run("predict panel.bed wide.csv --trait d --model gblup --dominance --folds 2")
    assert read("d/variance_components")["term"].tolist() == ["additive", "dominance", "residual"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("run --environment Site", "Did you mean 'site'"),
        ("run --environment year", "needs two environments"),
        ("run --environment site --joint", "Give --environment or --joint"),
        ("run --environment site --covariate block", "--factor block"),
        ("run --environment site --covariate site", "names the environments"),
        ("run --environment site --ssf", "cannot use --environment"),
        ("run --environment site --method ensemble", "cannot use --method ensemble"),
        ("run --replicates mean --joint", "two traits or more"),
        ("run --replicates mean --interaction year", "the same in all these samples"),
        ("predict --environment site --save-model m", "cannot be saved"),
        ("predict --environment site --model lasso", "cannot use --model lasso"),
    ],
)
@pytest.mark.usefixtures("plots")
def test_what_does_not_go_together_is_refused(options, message):
    assert message in run(f"{options} panel.bed plots.csv --trait tons", succeeds=False)


def test_maize_gives_its_known_locus_with_the_reference_effects(data, tmp_path):
    folder = data / "drops"
    options = {"trait": "grain.yield", "environment": "Experiment", "no_plots": True}
    loci = skgwas.run_study(folder / "drops.bed", folder / "pheno_long.csv.gz", tmp_path, **options)["grain.yield"]
    expected = pd.read_csv(folder / "reference_met_top.tsv", sep="\t", index_col=0).loc["PZE-106021419"].iloc[5:]
    found = loci.set_index("marker").loc[expected.name, "beta_" + expected.index]
    assert found.tolist() == pytest.approx(expected.tolist(), abs=0.05)
