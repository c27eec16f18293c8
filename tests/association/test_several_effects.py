"""Dominance, and interactions with a covariate."""

import numpy as np
import pytest
from scipy import stats

import skgwas
from skgwas.association import METHODS, Rule, find_loci
from skgwas.covariance import Additive, Dominance
from skgwas.datasets import make_genotypes
from skgwas.genotypes import DenseMatrix
from skgwas.mixed_model import Formula


@pytest.fixture(scope="module")
def X():
    return skgwas.MarkerFilter(0.05).fit_transform(make_genotypes(240, 700, fst=0.1))


def commonest(X):
    return int(np.argmin(np.abs(X.matrix.allele_frequency() - 0.5)))


def polygenic(X, generator):
    values = X.matrix.dot(generator.normal(size=X.shape[1]))
    return values / values.std()


def gls(covariance, design, y):
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    effects, (rest,), *_ = np.linalg.lstsq(root @ design, root @ y)
    variances = np.linalg.inv(design.T @ root.T @ root @ design).diagonal() * rest / (len(y) - design.shape[1])
    return effects, np.sqrt(variances), rest


def test_the_genotypic_scan_is_the_f_test_of_generalised_least_squares(X):
    generator, values, column = np.random.default_rng(0), np.asarray(X), commonest(X)
    y = polygenic(X, generator) + 0.7 * (values[:, column] == 1) + generator.normal(size=len(X))
    scan = skgwas.MarkerScan(gene_action="genotypic").fit(X, y)
    variances = scan.variance_components_["variance"]
    assert variances.index.tolist() == ["additive", "dominance", "residual"]
    kinships = [skgwas.kinship(X), skgwas.kinship(X, "dominance"), np.eye(len(X))]
    covariance = np.asarray(sum(variance * part for variance, part in zip(variances, kinships, strict=True)))
    design = np.column_stack([np.ones(len(X)), values[:, column], values[:, column] == 1])
    (effects, errors, rest), whole = gls(covariance, design, y), gls(covariance, design[:, :1], y)[2]
    row = scan.results_.loc[column]
    assert row[["beta", "dominance"]].tolist() == pytest.approx(effects[1:], rel=1e-4)
    assert row[["standard_error", "dominance_standard_error"]].tolist() == pytest.approx(errors[1:], rel=1e-4)
    assert row["p_value"] == pytest.approx(stats.f.sf((whole / rest - 1) * 237 / 2, 2, 237), rel=1e-3)
    assert row["p_dominance"] == pytest.approx(2 * stats.t.sf(abs(effects[2] / errors[2]), 237), rel=1e-3)

    two_classes = scan.results_[[len(np.unique(marker)) == 2 for marker in values.T]]
    assert len(two_classes)
    assert two_classes["dominance"].isna().all()
    assert np.allclose(two_classes["p_value"], two_classes["p_additive"])


@pytest.mark.parametrize(("heights", "mode"), [((0, 0, 4), "recessive"), ((0, 2, 0), "overdominant")])
def test_a_locus_keeps_its_size_and_its_mode_and_predicts(X, tmp_path, heights, mode):
    generator, column = np.random.default_rng(1), commonest(X)
    planted = np.take(heights, np.asarray(X)[:, column].astype(int))
    y = planted + 0.4 * polygenic(X, generator) + 0.6 * generator.normal(size=len(X))
    model = skgwas.EMBBI(gene_action="genotypic").fit(X[:200], y[:200])
    locus = model.loci_.loc[column]
    assert locus["mode"] == mode
    assert locus[["beta", "dominance"]].tolist() == pytest.approx(
        [heights[2] / 2, heights[1] - heights[2] / 2], abs=0.3
    )
    assert locus["variance_explained"] == pytest.approx(planted.var() / y.var(), abs=0.1)
    assert np.corrcoef(model.predict(X[200:]), planted[200:])[0, 1] > 0.95
    skgwas.save_model(model, tmp_path / "model")
    assert np.allclose(skgwas.load_model(tmp_path / "model").predict(X[200:]), model.predict(X[200:]))


def test_tetraploids_show_dominance():
    generator = np.random.default_rng(2)
    values = generator.binomial(4, generator.uniform(0.3, 0.7, 200), (200, 200)).astype(float)
    y = 2 * (1 - np.abs(values[:, 7] - 2) / 2) + 0.6 * generator.normal(size=200)
    loci = skgwas.ILSBL(gene_action="genotypic").fit(skgwas.Genotypes(DenseMatrix(values, (0, 4))), y).loci_
    assert loci.index.tolist() == [7]
    assert loci.loc[7, "dominance"] == pytest.approx(2, abs=0.4)


def test_a_dominance_term_predicts_what_the_additive_one_cannot():
    X, generator = make_genotypes(300, 100), np.random.default_rng(3)
    y = (np.asarray(X) == 1) @ generator.normal(size=100) + generator.normal(size=300)
    plain, both = (skgwas.MixedModelRegressor(random=terms) for terms in ([Additive()], [Additive(), Dominance()]))
    assert (
        both.fit(X[:240], y[:240]).score(X[240:], y[240:]) > plain.fit(X[:240], y[:240]).score(X[240:], y[240:]) + 0.15
    )


def test_dominance_is_refused_where_there_is_none_to_test(X):
    y = np.random.default_rng(4).normal(size=len(X))
    with pytest.raises(ValueError, match="as inbred lines"):
        skgwas.MarkerScan(gene_action="genotypic").fit(make_genotypes(240, 100, inbred=True), y)
    with pytest.raises(ValueError, match="count alleles"):
        skgwas.MarkerScan(gene_action="genotypic").fit(np.asarray(X) * 1.7 - 3, y)
    with pytest.raises(ValueError, match="published rule"):
        skgwas.EMBBI(significance="paper", gene_action="genotypic").fit(X, y)


def test_an_interaction_is_found_and_the_others_hold_their_level_under_uneven_noise(X):
    generator, column = np.random.default_rng(5), commonest(X)
    treated = np.arange(len(X)) % 4 == 0
    noise = (1 + treated) * generator.normal(size=len(X))
    y = polygenic(X, generator) + treated * (polygenic(X, generator) + 4 * np.asarray(X)[:, column]) + noise
    X = X.with_covariates({"diet": np.where(treated, "fat", "lean")})
    findings = find_loci(X, y, Formula.of(), METHODS["embbi"], Rule(interaction="diet"))
    locus = findings.loci.loc[column]
    assert locus["p_interaction"] < 1e-5
    assert locus[["beta_fat", "beta_lean"]].tolist() == pytest.approx([4, 0], abs=0.9)
    assert np.mean(findings.tests.more["p_interaction"] < 0.05) < 0.075


def test_a_slope_gives_an_effect_for_each_unit(X):
    generator, column = np.random.default_rng(6), commonest(X)
    age = generator.uniform(20, 60, len(X))
    y = 0.1 * (age - age.mean()) * np.asarray(X)[:, column] + generator.normal(size=len(X))
    loci = find_loci(X.with_covariates({"age": age}), y, Formula.of(), None, Rule(interaction="age")).loci
    assert loci.loc[column, ["beta_at_mean_age", "beta_per_age"]].tolist() == pytest.approx([0, 0.1], abs=0.2)
    assert loci.loc[column, "beta_per_age"] == pytest.approx(0.1, abs=0.02)


@pytest.mark.filterwarnings("ignore:Samples that add no evidence")
def test_the_coat_gene_is_recessive_and_insulin_gains_a_locus(data):
    genotypes, table = (
        skgwas.read_genotypes(data / "f2_b6btbr/f2"),
        skgwas.read_phenotypes(data / "f2_b6btbr/pheno.csv"),
    )
    model = skgwas.ILSBL(gene_action="genotypic")
    (tufted,) = model.fit(*skgwas.align(genotypes, table["tufted"], table["Sex"])).loci_.itertuples()
    assert (tufted.marker, tufted.mode) == ("rs3700924", "recessive")
    assert tufted.variance_explained == pytest.approx(0.6, abs=0.05)
    model.fit(*skgwas.align(genotypes, table["log10_insulin_10wk"], table["Sex"]))
    assert "rs3660143" in model.loci_["marker"].tolist()
