"""Error rates and effects hold on the traits that people have, and the guards cost no locus that is plain to see."""

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline

from skgwas import (
    EMBBI,
    EMRidge,
    Genotypes,
    KinshipWhitener,
    MarginalScreen,
    MarkerFilter,
    MarkerScan,
    MixedModelRegressor,
    RegionScan,
    align,
    line_means,
    read_genotypes,
    read_phenotypes,
)
from skgwas.association import inflation_factor
from skgwas.datasets import make_genotypes, make_trait

N = 300
FIRST_POPULATION = np.arange(N) % 3 == 0


@pytest.fixture(scope="module")
def lines():
    return MarkerFilter(0.01).fit_transform(make_genotypes(N, 1500, fst=0.5, inbred=True, block_size=3, random_state=9))


def traits(X, count, n_loci=0, variance=0.3):
    """Each trait's genetic value, normal noise of about its size, a generator, and its loci."""
    for seed in range(count):
        truth, generator = make_trait(X, n_loci, variance, 0.5, random_state=seed)[1], np.random.default_rng([1, seed])
        yield truth.genetic_value.to_numpy(), 0.7 * generator.normal(size=len(X)), generator, truth.loci


SITUATIONS = {
    "noisier population": lambda g, e, rng: g + e * np.where(FIRST_POPULATION, 3, 1),
    "wider population": lambda g, e, rng: (g + e) * np.where(FIRST_POPULATION, 2, 1),
    "many zeros": lambda g, e, rng: np.maximum(g + e - 0.5, 0),
    "counts": lambda g, e, rng: rng.poisson(np.exp(g)).astype(float),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_null_traits_hold_the_rate_of_loci_and_of_regions(lines, situation):
    made = [SITUATIONS[situation](g, e, rng) for g, e, rng, _ in traits(lines, 80)]
    assert oracles.rate_holds(sum(len(EMBBI().fit(lines, y).loci_) > 0 for y in made), 80, 0.05)
    assert oracles.rate_holds(sum(RegionScan(regions=50).fit(lines, y).get_support().any() for y in made), 80, 0.05)


def test_a_population_that_lies_far_apart_is_no_locus(lines):
    made = [g + e + 8 * FIRST_POPULATION for g, e, *_ in traits(lines, 150)]
    assert oracles.rate_holds(sum(len(MarkerScan().fit(lines, y).loci_) > 0 for y in made), 150, 0.05)


def test_a_major_locus_is_no_population_where_the_components_are_stretches_of_ld():
    for seed in range(12):
        X = make_genotypes(100, 250, n_populations=1, random_state=seed)
        y, truth = make_trait(X, 1, 0.5, 0.1, random_state=seed)
        assert truth.loci.index[0] in EMBBI().fit(X, y).credible_sets_.index


def test_a_noisy_group_of_a_cross_gives_no_locus():
    generator = np.random.default_rng(4)
    gametes = (generator.random((2, 200, 8, 40)) < np.append(0.5, np.full(39, 0.025))).cumsum(axis=3) % 2
    X, hits = Genotypes(gametes.sum(axis=0).reshape(200, -1)), 0
    for _ in range(80):
        genes, group = (X.matrix.dot(generator.normal(size=320)) for _ in range(2))
        noise = generator.normal(size=200) * np.where(group > np.quantile(group, 0.8), 4, 1)
        hits += len(EMBBI().fit(X, genes / genes.std() + noise).loci_) > 0
    assert oracles.rate_holds(hits, 80, 0.05)


@pytest.mark.parametrize("kind", ["skewed", "two-valued"])
def test_effects_over_errors_tell_what_the_p_values_do(lines, kind):
    hits = 0
    for g, e, *_ in traits(lines, 20):
        table = MarkerScan().fit(lines, np.exp(2 * (g + e)) if kind == "skewed" else g + e > 1.2).results_
        z = (table["beta"] / table["standard_error"]).abs()
        assert_allclose(z, stats.norm.isf(table["p_value"] / 2), rtol=0.03, atol=1e-3)
        hits += 2 * stats.norm.sf(z.max()) < 0.05 / len(z)
    assert oracles.rate_holds(hits, 20, 0.05)


def test_slipped_decimal_points_are_named_and_change_little(lines):
    for g, e, generator, loci in traits(lines, 8, 2):
        y, rows = 100 + 8 * (g + e), np.sort(generator.choice(N, 2, replace=False))
        clean, mistyped = (EMBBI().fit(lines, values) for values in (y, y * np.where(np.isin(range(N), rows), 10, 1)))
        assert mistyped.outliers_.tolist() == lines.samples[rows].tolist()
        assert mistyped.heritability_ == pytest.approx(clean.heritability_, abs=0.2)
        assert_allclose(mistyped.scan_["beta"][loci.index], clean.scan_["beta"][loci.index], rtol=0.25, atol=0.6)


@pytest.mark.parametrize(("share", "frequencies"), [(0.9, (0.3, 0.5)), (0.5, (0.01, 0.03))])
def test_a_major_locus_keeps_its_effect(lines, share, frequencies):
    rarity = np.minimum(lines.matrix.allele_frequency(), 1 - lines.matrix.allele_frequency())
    for g, e, generator, _ in traits(lines, 15):
        column = generator.choice(np.flatnonzero((rarity > frequencies[0]) & (rarity < frequencies[1])))
        marker = np.asarray(lines[:, [column]])[:, 0]
        beta = np.sqrt(share / (1 - share)) / marker.std()
        model = EMBBI().fit(lines, beta * marker + g + e)
        assert column in model.credible_sets_.index
        assert model.scan_["beta"][column] == pytest.approx(beta, rel=0.25)


def test_a_strong_covariate_does_not_hide_skew(lines):
    with_age = without = 0
    for g, e, generator, loci in traits(lines, 15, 2):
        age = generator.normal(size=N)
        without += MarkerScan().fit(lines, np.exp(g + e)).results_["neg_log_10_p_value"][loci.index].sum()
        scan = MarkerScan().fit(lines.with_covariates(age), np.exp(g + e) + 4 * age)
        with_age += scan.results_["neg_log_10_p_value"][loci.index].sum()
    assert with_age > 0.85 * without


def test_families_that_lack_markers_give_no_loci():
    generator, family = np.random.default_rng(0), np.arange(8).repeat(60)
    values = 2.0 * ((generator.random((480, 600)) < 0.04).cumsum(axis=1) % 2 ^ generator.integers(2, size=(480, 1)))
    values[(generator.random((8, 600)) < 0.01)[family] & (generator.random(values.shape) < 0.6)] = 2
    values[(generator.random((8, 600)) < 0.25)[family]] = np.nan
    X, made = Genotypes(values), 2 * generator.normal(size=(30, 8))[:, family] + generator.normal(size=(30, 480))
    assert oracles.rate_holds(sum(len(EMBBI().fit(X, y).loci_) > 0 for y in made), 30, 0.05)


def test_soybean_maturity_has_its_loci_and_not_those_of_an_early_family(data):
    X, records = (
        read_genotypes(data / "soynam/soynam"),
        read_phenotypes(data / "soynam/pheno_long.csv.gz", id_column="strain"),
    )
    X = X[X.pedigree["family"].astype(int).between(2, 14).to_numpy()]
    X, y = align(X, line_means(records[["R8", "environ"]], "environ")["R8"])
    loci = EMBBI().fit(MarkerFilter().fit_transform(X), y).loci_
    assert set(loci.nsmallest(2, "p_value")["chromosome"]) == {"16", "18"}
    assert loci["chromosome"].isin(["3", "14"]).sum() <= 1


@pytest.mark.parametrize(("effects", "coding"), [([0, 3, -2, 1], "4 levels"), ([0, 1, 2, 3], "a slope")])
def test_numbered_sites_are_levels_when_a_slope_fails(lines, effects, coding):
    site, y = np.arange(N) // 75, make_trait(lines)[0].to_numpy()
    y = y + np.array(effects)[site]
    numbered = MixedModelRegressor().fit(X := lines.with_covariates(pd.DataFrame({"site": site + 1})), y)
    assert numbered.covariate_coding_ == {"site": coding}
    if coding != "a slope":
        lettered = lines.with_covariates(pd.DataFrame({"site": np.array(list("abcd"))[site]}))
        assert_allclose(numbered.predict(X), MixedModelRegressor().fit(lettered, y).predict(lettered))


def test_a_curved_effect_of_age_does_not_make_it_levels(lines):
    age = np.random.default_rng(0).integers(20, 70, N)
    y = make_trait(lines)[0] + (age - 45) ** 2 / 100
    assert MixedModelRegressor().fit(lines.with_covariates(pd.DataFrame({"age": age})), y).covariate_coding_ == {
        "age": "a slope"
    }


@pytest.mark.filterwarnings("ignore:Samples that add no evidence")
@pytest.mark.parametrize(
    "model",
    [EMBBI(), MixedModelRegressor(), EMRidge(), make_pipeline(KinshipWhitener(), MarginalScreen(), EMRidge())],
    ids=repr,
)
def test_repeated_and_uncalled_samples_add_no_evidence(lines, model):
    values, y = np.asarray(lines), np.random.default_rng(0).normal(size=N)
    padded = np.vstack([values, values[:3], np.full((2, values.shape[1]), np.nan)])
    expected = model.fit(values, y).predict(values[:20])
    with pytest.warns(UserWarning, match="3 that repeat .* and 2 that have no calls"):
        assert_allclose(model.fit(padded, np.r_[y, y[:3], 5, -7]).predict(values[:20]), expected, atol=1e-8)


def test_a_noisier_sex_leaves_the_populations_allowed_for():
    X, factors = make_genotypes(300, 1500, fst=0.5, inbred=True), []
    for seed in range(10):
        generator = np.random.default_rng(seed)
        sex, genes = generator.integers(2, size=300), X.matrix.dot(generator.normal(size=1500))
        y = genes / genes.std() + (1 + 2 * sex) * generator.normal(size=300)
        factors.append(inflation_factor(MarkerScan().fit(X.with_covariates(sex), y).results_["p_value"]))
    assert 0.9 < np.mean(factors) < 1.1


def test_twins_who_share_a_status_by_chance_both_count(lines, recwarn):
    twins = lines[np.arange(N) // 2]
    MarkerScan().fit(np.asarray(twins), np.random.default_rng(0).random(N) < 0.4)
    assert not [warning for warning in recwarn if "no evidence" in str(warning.message)]
