import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import skgwas
from skgwas.cli._main import cli


@pytest.fixture
def folder(panel, tmp_path, monkeypatch):
    X, y, _ = panel
    monkeypatch.chdir(tmp_path)
    skgwas.write_bed(X, "panel")
    table = {
        "height": y,
        "status": np.where(y > 0, "Case", "control"),
        "coded": 1 + (y > 0),
        "$x$": np.where(y > 0, "R", "S"),
    }
    pd.DataFrame(table).rename_axis("id")[::-1].to_csv("traits.csv")
    (tmp_path / "genes.tsv").write_text("gene\tchr\tstart\tend\nfull\tchr1\t1000\t30000\nbare\tchr2\t1100\t1200\n")
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(
        cli, ["regions", "panel.bed", "traits.csv", "--out", "out", *arguments], catch_exceptions=False
    )


def read(trait, name="regions"):
    return pd.read_csv(f"out/{trait}/{name}.tsv", sep="\t", index_col="region")


def test_the_test_follows_the_traits_type(panel, folder):
    result = run("--trait", "height", "--trait", "status", "--window", "25", "--maf", "0")
    assert result.exit_code == 0, result.output
    X, y, _ = panel
    X = X[:, X.matrix.statistics.sum_of_squares > 0]
    for name, trait in (("height", y), ("status", y > 0)):
        expected = skgwas.RegionScan(regions=25).fit(X, trait).results_.set_index("region")
        assert_allclose(read(name).loc[expected.index, "p_value"], expected["p_value"], 1e-5)
        assert {"regions.png", "region1_effects.png", "region1_ld.png"} < {
            f.name for f in (folder / "out" / name).iterdir()
        }
    assert "status (case: Case)" in result.stdout
    assert set(read("status")["case"]) == set(read("status", "effects")["case"]) == {"Case"}


@pytest.mark.parametrize(("trait", "usual", "other"), [("$x$", "S", "r"), ("coded", 2, "1.0")])
def test_case_turns_the_effects_round(folder, trait, usual, other):
    arguments = "--trait", trait, "--genes", "genes.tsv", "--no-plots", "--overwrite"
    assert "1 skipped: no markers" in run(*arguments).stdout
    first = read(trait, "effects")
    run(*arguments, "--case", other)
    second = read(trait, "effects")
    assert set(first["case"]) == {usual} != set(second["case"])
    assert_allclose(second["beta"], -first["beta"], atol=1e-6)


@pytest.mark.parametrize(
    "arguments",
    [("--blocks", "--unrelated", "--pcs", "2"), ("--method", "pls", "--window", "20kb"), ("--method", "functional")],
)
def test_other_regions_and_methods(folder, arguments):
    assert run("--trait", "coded", "--no-plots", *arguments).exit_code == 0
    assert read("coded")["p_value"].between(0, 1).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--window", "wide"), "a length such as 100kb"),
        (("--window", "5", "--blocks"), "Choose one of"),
        (("--flank", "5"), "goes with --genes"),
        (("--trait", "status", "--case", "ill"), "not one of the trait's values"),
        (("--trait", "height", "--method", "pls"), "needs a trait with two values"),
    ],
)
def test_mistakes_are_named(folder, arguments, message):
    result = run(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize("option", ["--blocks", "--window=100kb"])
def test_lengths_need_a_map(panel, tmp_path, option):
    X, y, _ = panel
    pd.DataFrame(np.asarray(X), X.samples, X.markers["marker"]).to_csv(tmp_path / "calls.csv")
    y.to_csv(tmp_path / "y.csv")
    arguments = ["regions", tmp_path / "calls.csv", tmp_path / "y.csv", option, "--out", tmp_path / "out"]
    assert "Pass --map" in CliRunner().invoke(cli, list(map(str, arguments))).stderr


@pytest.mark.parametrize("trait", ["height", "ill"])
def test_rare_variants_are_tested_unless_a_note_says_otherwise(tmp_path, monkeypatch, trait):
    monkeypatch.chdir(tmp_path)
    X = skgwas.datasets.make_region(1000, 60, {"rare": 0.8, "common": 0.2})
    rare = np.flatnonzero(X.matrix.allele_frequency()[:30] < 0.01)
    y = pd.Series(0.7 * np.asarray(X)[:, rare].sum(axis=1) + np.random.default_rng(0).normal(size=1000), X.samples)
    skgwas.write_bed(X, "panel")
    pd.DataFrame({"height": y, "ill": 1 * (y > 1)}).to_csv("traits.csv")
    arguments = "--trait", trait, "--window", "30", "--unrelated", "--overwrite"
    assert "1 of 2 regions is significant" in run(*arguments).stdout
    assert read(trait)["p_value"].iloc[0] < 1e-7
    assert read(trait, "effects")["beta"].iloc[rare].median() > 0.4
    run(*arguments, "--no-plots", "--method", "burden", "--beta-weights", "1", "1", "--max-maf", "0.0099")
    expected = skgwas.regions.SKAT("burden", weights=(1, 1)).association_test(
        X[:, rare], y if trait == "height" else y > 1
    )
    assert read(trait)["p_value"].iloc[0] == pytest.approx(expected.p_value, rel=1e-4, abs=0)
    assert "rare markers are not tested" in run(*arguments, "--no-plots", "--method", "functional").output
    assert "go with --method skat-o" in run("--max-maf", "0.01").stderr
