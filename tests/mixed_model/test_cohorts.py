"""A cohort's model, against the exact solver and a simulated truth."""

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

import skgwas
from skgwas import ILSBL, Genotypes, MarkerScan, MixedModelRegressor
from skgwas.association import _cohort_loci
from skgwas.datasets import make_genotypes
from skgwas.metrics import match_loci
from skgwas.mixed_model import Formula, _choice, choose_solver, cohort_null

N, P, TRAINING = 3000, 4000, slice(2400)


@pytest.fixture(scope="module")
def cohort():
    X = make_genotypes(N, P, n_chromosomes=10, fst=0.02, block_size=5, missing_rate=0.005, random_state=3)
    return X.with_covariates(pd.DataFrame({"age": np.random.default_rng(0).normal(size=N)}))


def is_odd(X):
    return X.markers["chromosome"].astype(int).to_numpy() % 2 == 1


def trait(X, seed, n_loci=40):
    """Half of it is from loci on the odd chromosomes. The populations differ, and so do the ages."""
    generator, effects = np.random.default_rng(seed), np.zeros(X.shape[1])
    causal = generator.choice(np.flatnonzero(is_odd(X) & (X.matrix.statistics.sum_of_squares > 300)), n_loci, False)
    effects[causal] = generator.normal(size=n_loci)
    effects /= X.matrix.dot(effects).std()
    others = 0.5 * (np.arange(len(X)) % 3) + 0.5 * X.covariates["age"].to_numpy() + generator.normal(size=len(X))
    return X.matrix.dot(effects) + others, causal, effects


def chi_squared(table):
    return stats.chi2.isf(table["p_value"].to_numpy().clip(1e-300), 1)


def test_the_scan_beats_regression_with_unbiased_effects_and_holds_its_level(cohort):
    gains, slopes, nulls = [], [], []
    for seed in range(5):
        y, causal, effects = trait(cohort, seed)
        ours = MarkerScan(solver="iterative").fit(cohort, y).results_
        plain = MarkerScan("linear", n_pcs=2, solver="iterative").fit(cohort, y).results_
        gains.append(chi_squared(ours)[causal].mean() / chi_squared(plain)[causal].mean())
        slopes.append(ours["beta"][causal] @ effects[causal] / (plain["beta"][causal] @ effects[causal]))
        nulls.append(chi_squared(ours)[~is_odd(cohort)])
    nulls = np.concatenate(nulls)
    assert np.mean(gains) > 1.4  # knowing the other chromosomes' effects would give 1.67
    assert np.mean(slopes) == pytest.approx(1, abs=0.03)
    assert np.nanmean(nulls) == pytest.approx(1, abs=0.05)
    assert oracles.rate_holds(np.sum(nulls > stats.chi2.isf(1e-3, 1)), len(nulls), 1e-3)


def test_loci_are_true_and_their_sets_cover(cohort):
    y, causal, effects = trait(cohort, 7)
    model = ILSBL(solver="iterative").fit(cohort, y)
    loci, tagged = model.loci_, match_loci(cohort, model.loci_, causal).to_numpy(bool)
    assert (model.solver_, model.screen_) == ("iterative", None)
    assert tagged.any(axis=0).sum() >= 25
    assert tagged.any(axis=1).mean() >= 0.9
    assert np.isin(causal[tagged.any(axis=0)], model.credible_sets_.index).mean() >= 0.85
    assert loci["marker"].tolist() == cohort.markers["marker"][loci.index].tolist()
    assert loci["region"].is_monotonic_increasing
    typed = loci[loci.index.isin(causal)]
    assert np.mean(np.abs(typed["beta"] - effects[typed.index]) < 2 * typed["standard_error"]) > 0.8
    assert len(model.suggestive_) == 5
    assert not model.suggestive_.index.isin(loci.index).any()


def test_traits_without_loci_seldom_get_one_and_have_the_tables_of_a_panel(cohort):
    noise = np.random.default_rng(1).normal(size=(16, N))
    fits = [ILSBL(solver="iterative").fit(cohort, y) for y in noise]
    assert oracles.rate_holds(sum(len(fit.loci_) > 0 for fit in fits), len(fits), 0.05)
    ours, exact = next(fit for fit in fits if fit.loci_.empty), skgwas.EMBBI().fit(cohort[:200], noise[0, :200])
    assert set(ours.loci_) == set(exact.loci_) - set(exact.estimator_.estimate_.statistics)
    assert ours.suggestive_.columns.equals(exact.suggestive_.columns)


def test_heritability_is_the_exact_solvers_and_the_score_beats_gblup(cohort, tmp_path):
    y = trait(cohort, 8)[0]
    X, new = cohort[TRAINING], cohort[2400:]
    exact = MixedModelRegressor(n_pcs=2).fit(X, y[TRAINING])
    ours = ILSBL(solver="iterative").fit(X, y[TRAINING])
    assert ours.heritability_ == pytest.approx(exact.heritability_, abs=0.03)
    assert_allclose(ours.heritability_interval_, exact.heritability_interval_, atol=0.04)
    assert_allclose(ours.variance_components_, exact.variance_components_, rtol=0.3)
    predicted, deviations = ours.predict(new, return_std=True)
    assert r2_score(y[2400:], predicted) > r2_score(y[2400:], exact.predict(new)) + 0.12
    assert np.std((y[2400:] - predicted) / deviations) == pytest.approx(1, abs=0.1)
    skgwas.save_model(ours, tmp_path / "model.skgwas")
    assert_allclose(skgwas.load_model(tmp_path / "model.skgwas").predict(new), predicted, atol=1e-6)
    default = skgwas.GenomicPredictor(ILSBL(solver="iterative")).fit(X, y[TRAINING])
    assert_allclose(default.predict(new), predicted, atol=0.15)


def test_a_disease_holds_its_level_and_is_predicted(cohort):
    y = trait(cohort, 9, n_loci=10)[0]
    ill = y > np.quantile(y, 0.9)
    nulls = chi_squared(MarkerScan(solver="iterative").fit(cohort, ill).results_)[~is_odd(cohort)]
    assert np.nanmean(nulls) == pytest.approx(1, abs=0.1)
    assert np.nanmax(nulls) < 20
    model = skgwas.MixedModelClassifier(solver="iterative").fit(cohort[TRAINING], ill[TRAINING])
    chances = model.predict_proba(cohort[2400:])[:, 1]
    assert roc_auc_score(ill[2400:], chances) > 0.8
    assert chances.mean() == pytest.approx(ill[2400:].mean(), abs=0.03)


def test_siblings_who_share_an_environment_do_not_inflate_the_tests():
    generator, family = np.random.default_rng(5), np.arange(N) // 3
    parents = generator.random((N // 3, 4, P)) < generator.uniform(0.1, 0.9, P)
    sources = (generator.random((2, N, P)) < 0.05).cumsum(axis=2) % 2 ^ generator.integers(2, size=(2, N, 1))
    values = sum(parents[family[:, None], sources[side] + 2 * side, np.arange(P)].astype(np.int8) for side in (0, 1))
    X = Genotypes(values, markers=pd.DataFrame({"chromosome": 1 + np.arange(P) // 400, "position": np.arange(P) + 1}))
    y = 2 * generator.normal(size=N // 3)[family] + generator.normal(size=N)
    assert chi_squared(MarkerScan("linear").fit(X, y).results_).mean() > 1.6
    null = cohort_null(X, y, choose_solver(X, Formula.of(solver="iterative")))
    assert null.inflation > 1.05
    assert chi_squared(MarkerScan(solver="iterative").fit(X, y).results_).mean() == pytest.approx(1, abs=0.07)


def test_units_column_order_and_threads_change_no_locus(cohort):
    y, order = trait(cohort, 10)[0], np.random.default_rng(0).permutation(P)
    with threadpool_limits(1):
        first = ILSBL(solver="iterative").fit(cohort, y).loci_.set_index("marker")
    second = ILSBL(solver="iterative").fit(cohort[:, order], 1e-12 * y + 1e-9).loci_.set_index("marker")
    assert set(first.index) == set(second.index)
    assert_allclose(second["neg_log_10_p_value"][first.index], first["neg_log_10_p_value"], rtol=1e-3)


def test_auto_goes_by_size_and_by_the_reach_of_ld(cohort, monkeypatch):
    cross, auto = oracles.f2(np.random.default_rng(0), 1500, 5, 60), Formula.of()
    assert choose_solver(cohort, auto) is auto
    monkeypatch.setattr(_choice, "LEAST_FOR_COHORT", 1000)
    assert len(choose_solver(cohort, auto).populations.values) == 2
    assert choose_solver(cross, auto).solver == "auto"
    monkeypatch.setattr(_choice, "_MOST_FOR_EXACT", 1000)
    large = choose_solver(cross, auto)
    assert (large.solver, large.populations) == ("iterative", None)
    assert "whole kinship" in large.reason


def test_the_command_tests_other_markers_under_the_model(cohort, tmp_path):
    y, causal, _ = trait(cohort, 11)
    skgwas.write_bed(cohort[:, ::2], tmp_path / "array")
    dense = Genotypes(
        cohort.matrix, cohort.samples, cohort.markers.assign(chromosome="chr" + cohort.markers["chromosome"])
    )
    for name, odd in (("dense1", True), ("dense2", False)):
        skgwas.write_bed(dense[np.arange(N)[:20:-1], is_odd(cohort) == odd], tmp_path / name)
    options = {"solver": "iterative", "no_plots": True, "test": tmp_path / "dense*.bed"}
    loci = skgwas.run_study(
        tmp_path / "array.bed", pd.Series(y, cohort.samples, name="y"), tmp_path / "out", **options
    )["y"]
    columns = pd.Index(cohort.markers["marker"]).get_indexer(loci["marker"])
    assert len(pd.read_table(tmp_path / "out/y/markers.tsv")) == P
    assert np.isin(causal[causal % 2 == 1], columns).sum() >= 8
    assert is_odd(cohort)[columns].mean() > 0.9
    assert "leaves each chromosome out" in (tmp_path / "out/y/summary.json").read_text()


def test_distinct_populations_are_fitted_exactly_and_not_only_by_their_components(cohort):
    null = cohort_null(cohort, trait(cohort, 12)[0], choose_solver(cohort, Formula.of(solver="iterative")))
    populations = 1.0 * (np.arange(N) % 3 == np.arange(3)[:, None])
    assert np.square(null.projection.residuals(populations)).sum(axis=1).max() < 1e-6


def test_a_locus_is_found_once_however_the_genome_is_cut(cohort, monkeypatch):
    y = trait(cohort, 13, n_loci=12)[0]
    whole = ILSBL(solver="iterative").fit(cohort, y).loci_
    monkeypatch.setattr(_cohort_loci, "_STRETCH", 2)
    cut = ILSBL(solver="iterative").fit(cohort, y).loci_
    assert len(whole) >= 8
    assert cut.index.equals(whole.index)
    assert_allclose(cut["locus_probability"], whole["locus_probability"], atol=0.15)
