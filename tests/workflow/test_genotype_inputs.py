"""From the forms that genotypes come in to a study's results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression

import skgwas
from skgwas.cli._main import cli
from skgwas.datasets import make_genotypes, make_trait


@pytest.fixture
def cross(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = make_genotypes(150, 300, missing_rate=0.1)
    y, truth = make_trait(X, n_loci=1, loci_variance=0.5)
    calls = pd.DataFrame(np.asarray(X).T, columns=X.samples).map({0: "Col", 1: "Het", 2: "Ler"}.get)
    table = X.markers[["marker", "chromosome"]].assign(pos=X.markers["position"] / 1e6)
    table.join(calls).to_csv("cross.csv", index=False)
    y.rename("height").to_csv("traits.csv")
    X.markers.assign(start=X.markers["position"], end=X.markers["position"]).to_csv("genes.csv", index=False)
    return X, truth.loci["marker"].iloc[0]


def command(line):
    return CliRunner().invoke(cli, line.split())


def test_a_map_in_an_unknown_unit_gives_loci_but_no_genes(cross):
    X, causal = cross
    line = "run cross.csv traits.csv --calls Col,Het,Ler --maf 0 --out out"
    for option in ("--genes genes.csv", "--ssf"):
        assert "--position-unit" in command(f"{line} {option}").output
    result = command(f"{line} --genes genes.csv --ssf --position-unit mb")
    assert causal in set(pd.read_table("out/height/genes.tsv")["gene"])
    written, called = pd.read_table("out/height/summary_statistics.tsv"), np.isfinite(np.asarray(X)).sum(axis=0)
    assert written["n"].tolist() == called[written["marker"].str[1:].astype(int)].tolist()
    share = f"{100 - 100 * written['n'].mean() / len(X):.3g}% of the calls are missing"
    assert share in result.output
    assert share in Path("out/report.html").read_text()


def test_new_samples_that_may_count_other_alleles(cross):
    X, _ = cross
    skgwas.write_bed(X, "panel")
    pd.DataFrame(2 - np.asarray(X), "new" + X.samples, X.markers["marker"]).to_csv("new.csv")
    line = "predict panel traits.csv --model gblup --new new.csv --no-plots --out out"
    assert "--same-alleles" in command(line).output
    assert command(f"{line} --same-alleles").exit_code == 0


def test_potato_gives_the_published_locus(data, tmp_path):
    """GWASpoly's additive model has c1_8019, with an effect of -0.401."""
    files = [data / "potato_solcap" / name for name in ("geno_letters_GWASpoly.csv.gz", "pheno.csv")]
    loci = skgwas.run_study(*files, tmp_path, trait="tuber_shape", no_plots=True)["tuber_shape"]
    best = loci.loc[loci["p_value"].idxmin()]
    assert (best["marker"], best["chromosome"], best["position"]) == ("c1_8019", "10", 48_863_165)
    # The run also fits the market classes' means, so the published effect is compared under the kinship alone.
    X, y = skgwas.align(skgwas.read_genotypes(files[0]), skgwas.read_phenotypes(files[1])["tuber_shape"])
    whitened = skgwas.KinshipWhitener().fit_transform(X, y)
    effect = skgwas.MixedModelRegressor(LinearRegression()).fit(whitened[:, [best.name]], y).coef_[0]
    assert abs(effect) == pytest.approx(0.401, abs=0.05)
    assert abs(best["beta"] - effect) < 2 * best["standard_error"]
