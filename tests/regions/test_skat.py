from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from skgwas import FunctionalSCADRegressor, Genotypes, RegionScan
from skgwas.datasets import make_region
from skgwas.regions import SKAT
from skgwas.regions._quadratic_forms import levels_for, log_tail

DATA = pd.read_table(Path(__file__).parents[1] / "reference" / "rare_variants.tsv.gz")


def gene(name):
    return Genotypes(DATA.filter(regex=rf"^{name}\d")).with_covariates(DATA[["age"]])


def test_the_three_tests_are_those_of_r(reference):
    for row in reference("skat").itertuples():
        test = SKAT(weights=(row.first, row.second)).association_test(gene(row.gene), DATA[row.trait])
        # With equal weights a count of cases moves in whole steps, which R does not correct for.
        assert test.p_burden == pytest.approx(row.burden, 0.2 if (row.trait, row.second) == ("status", 1) else 1e-4)
        if row.skat > 1e-5:  # beyond the accuracy of its integration, R matches moments instead
            assert test.p_skat == pytest.approx(row.skat, 1e-3)
        if 1e-5 < row.skat_o < 0.9:
            assert test.p_value == pytest.approx(row.skat_o, 0.16)


def test_each_end_alone_is_that_of_the_mixture():
    mixed, skat, burden = (
        SKAT(name).association_test(gene("b"), DATA["mixed"]) for name in ("skat-o", "skat", "burden")
    )
    assert_allclose([skat.p_value, burden.p_value], [mixed.p_skat, mixed.p_burden])
    assert burden.statistic == pytest.approx(stats.chi2.isf(burden.p_value, burden.df), 1e-5)


@pytest.mark.parametrize("size", [1, 2, 7, 500])
def test_tails_of_chi_squared(size):
    p, ones = np.array([1 - 1e-9, 0.9, 0.5, 0.3, 1e-3, 1e-12, 1e-250]), np.ones((7, size))
    assert_allclose(log_tail(3 * ones, 3 * stats.chi2.isf(p, size)), np.log(p), atol=1e-4)
    assert_allclose(log_tail(ones[:6], stats.ncx2.isf(p[:6], size, 9 * size), 9 * ones[:6]), np.log(p[:6]), atol=1e-4)
    assert levels_for(ones[:1], -30) == pytest.approx(stats.chi2.isf(np.exp(-30), size), 1e-4)


def test_the_far_tail_of_unequal_variances():
    variances, level = np.array([1.0] * 3 + [0.3] * 20), 70.0
    parts = integrate.quad(lambda x: stats.chi2.pdf(x, 20) * stats.chi2.sf(level - 0.3 * x, 3), 0, 300, epsabs=0)
    assert np.exp(log_tail(variances[None], np.array([level]))[0]) == pytest.approx(parts[0], rel=1e-5, abs=0)


def test_the_mixtures_p_value_is_the_share_of_null_scores_that_do_better():
    X, y = Genotypes(DATA.filter(regex=r"^a\d")), DATA["burden"].to_numpy()
    G, shares = X.imputed() - X.imputed().mean(axis=0), np.array([0, 0.01, 0.04, 0.09, 0.16, 0.25, 0.5, 1])[:, None]
    root = np.linalg.qr(G, mode="r")
    scores = np.vstack([y @ G / y.std(ddof=1), np.random.default_rng(0).normal(size=(200_000, 30)) @ root])
    statistics = (1 - shares) * np.square(scores).sum(axis=1) + shares * scores.sum(axis=1) ** 2
    best = stats.rankdata(statistics, axis=1).max(axis=0)
    assert SKAT(weights=(1, 1)).association_test(X, y).p_value == pytest.approx(np.mean(best >= best[0]), 0.05)


@pytest.mark.parametrize("trait", ["mixed", "status"])
@pytest.mark.parametrize("estimator", [None, SKAT(), SKAT("burden", weights=(1, 1))])
def test_the_counted_allele_does_not_matter(estimator, trait):
    values = DATA.filter(regex=r"^[ab]\d").assign(tied=np.arange(1000) % 2 * 2.0).to_numpy()
    turned = np.where(np.arange(51) % 2, values, 2 - values)
    scan = RegionScan(estimator, [range(50), range(30, 51) if estimator else range(20)], kinship=None)
    ours, theirs = (scan.fit(each, DATA[trait]).results_["p_value"] for each in (values, turned))
    assert_allclose(ours, theirs, rtol=1e-5)


def test_under_a_kinship_the_burden_is_the_gls_score_test():
    rng, family = np.random.default_rng(0), np.arange(300) // 5
    X, K = make_region(300, 10, "low"), (family[:, None] == family) * 0.5 + np.eye(300) / 2
    y, ids = np.linalg.cholesky(K + np.eye(300) / 2) @ rng.normal(size=300), list(map(str, range(300)))
    scan = RegionScan(SKAT("burden", weights=(1, 1)), 10, kinship=pd.DataFrame(K, ids, ids), auto_rank=False)
    scan.fit(Genotypes(np.asarray(X), ids), y)
    h2, count = scan.heritability_, np.asarray(X).sum(axis=1)
    inverse = np.linalg.inv(h2 * K + (1 - h2) * np.eye(300))
    P = inverse - np.outer(*[inverse.sum(axis=0)] * 2) / inverse.sum()
    assert h2 > 0.3
    assert scan.results_["statistic"][0] == pytest.approx(
        (count @ P @ y) ** 2 / (count @ P @ count) / (y @ P @ y / 299), 0.01
    )


@pytest.mark.parametrize("kind", ["few cases", "skewed"])
def test_one_carrier_with_an_extreme_value_is_no_finding(kind):
    values, rng = np.zeros((1000, 3)), np.random.default_rng(0)
    values[[0, 1, 2], [0, 1, 2]] = 1
    y = 1.0 * (np.arange(1000) % 100 == 0) if kind == "few cases" else np.sort(np.exp(rng.normal(size=1000)))[::-1]
    y[1:] = rng.permutation(y[1:])
    results = RegionScan(SKAT(), 3, kinship=None, auto_rank=False).fit(values, y).results_
    assert results[["p_value", "p_burden", "p_skat"]].min(axis=None) > (3e-3 if kind == "few cases" else 5e-4)


def test_by_default_rare_variants_do_as_well_as_their_count():
    X = make_region(2000, 30, "rare")
    count = np.asarray(X).sum(axis=1)
    y, plain = 0.3 * count + np.random.default_rng(0).normal(size=2000), FunctionalSCADRegressor(alleles="minor")
    values = np.hstack([np.asarray(X), np.asarray(make_region(2000, 30, random_state=1))])
    regions = [range(30), range(60), range(30, 60)]
    ours, earlier = (RegionScan(test, regions, kinship=None).fit(values, y).results_ for test in (None, plain))
    assert ours["p_value"][:2].max() < 100 * stats.linregress(count, y).pvalue < 1e-5
    assert ours["p_value"][1] < earlier["p_value"][1] / 1000
    assert ours["p_value"][2] == earlier["p_value"][2]
    assert ours["p_skat"].isna().tolist() == [False, False, True]


def test_what_cannot_be_tested_says_why():
    X, y = gene("c"), DATA["noise"]
    assert SKAT(max_maf=0.001).association_test(X, y).skipped == "no rare markers"
    counted = X.with_covariates(X.imputed().sum(axis=1))
    assert SKAT("burden", weights=(1, 1)).association_test(counted, y).skipped == "explained by the covariates"
    test = SKAT(weights=(1, 1)).association_test(counted, y)
    assert test.p_value == pytest.approx(test.p_skat)
    with pytest.raises(ValueError, match="needs counts of alleles"):
        SKAT().association_test(X.imputed() * 5, y)
    for wrong in ({"weights": (1, 0)}, {"weights": "beta"}, {"method": "optimal"}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            RegionScan(SKAT(**wrong), kinship=None).fit(X, y)
