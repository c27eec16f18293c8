from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skgwas import Genotypes, LDPruner, heterozygosity, king_kinship, read_genotypes, sample_call_rate
from skgwas.feature_selection import QualityLimits, _linkage, panel_failures
from skgwas.genotypes import DenseMatrix

PLINK = Path(__file__).parents[1] / "reference" / "plink"
CASES = {
    "call_rate.snplist": {"min_call_rate": 0.96},
    "maf.snplist": {"min_maf": 0.1},
    "hwe.snplist": {"min_hwe_p": 0.01},
    "markers.prune.in": {"max_r2": 0.2, "window": 20, "step": 3},
    "kilobases.prune.in": {"max_r2": 0.2, "window_kb": 2000},
    "sample_call_rate.fam": {"min_sample_call_rate": 0.97},
    "panel.king.cutoff.in.id": {"max_king": 0.15},
}


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_keeps_what_plink_keeps(instruction_set, monkeypatch, name, dense):
    monkeypatch.setattr(_linkage, "_BATCH_BYTES", 3000)
    X = read_genotypes(PLINK / "panel")
    X = Genotypes(DenseMatrix(np.asarray(X)), X.samples, X.markers) if dense else X
    expected = [line.split()[0] for line in (PLINK / name).read_text().splitlines() if line[0] != "#"]
    samples, markers = panel_failures(X, QualityLimits(**CASES[name]))
    labels, reasons = (X.samples, samples) if name.endswith(("fam", "id")) else (X.markers["marker"], markers)
    assert labels[reasons == ""].tolist() == expected
    assert 0 < len(expected) < len(labels)


def test_king_equals_plink2():
    lower = np.tril_indices(70, -1)
    expected = np.fromfile(PLINK / "panel.king.bin", "<f4")
    assert_allclose(king_kinship(read_genotypes(PLINK / "panel")).to_numpy()[lower], expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:KING")
@given(n=st.integers(2, 110), p=st.sampled_from([1, 63, 300, 8300]), missing=st.sampled_from([0, 0.2]))
def test_sample_statistics_equal_their_definitions(instruction_set, n, p, missing):
    rng = np.random.default_rng(n)
    values = np.where(rng.random((n, p)) < missing, np.nan, rng.integers(0, 3, (n, p)))
    called, (none, one, two) = 1.0 - np.isnan(values), (1.0 * (values == copies) for copies in range(3))
    distance = 4 * none @ two.T + one @ (none + two).T
    least = np.minimum(one @ called.T, called @ one.T)
    assert_allclose(
        king_kinship(values), 0.5 - (distance + distance.T) / np.where(least, 4 * least, np.nan), atol=1e-12
    )
    assert_allclose(sample_call_rate(values), called.mean(axis=1))
    assert_allclose(heterozygosity(values), pd.Series(one.sum(axis=1)) / called.sum(axis=1))


def test_king_is_refused_for_inbred_lines():
    X = Genotypes(2 * np.random.default_rng(0).integers(0, 2, (10, 50)))
    with pytest.warns(UserWarning, match="undefined for inbred lines"):
        assert king_kinship(X).isna().all(axis=None)
    with pytest.raises(ValueError, match="undefined for inbred lines"):
        panel_failures(X, QualityLimits(max_king=0.1))


@given(n=st.sampled_from([5, 32, 33, 64, 97, 2100]), missing=st.sampled_from([0, 0.1]), seed=st.integers(0, 50))
def test_no_linked_pair_survives_pruning(instruction_set, n, missing, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((n, 24)) < 0.3, rng.integers(0, 3, (n, 24)), rng.integers(0, 3, (n, 6)).repeat(4, 1))
    values = np.where(rng.random((n, 24)) < missing, np.nan, values)
    kept = LDPruner(0.231, window=24).fit(values).get_support()
    linked = (pd.DataFrame(values).corr() ** 2 > 0.231).to_numpy() & ~np.eye(24, dtype=bool)
    assert not linked[np.ix_(kept, kept)].any()
    assert_array_equal(kept[~linked.any(axis=1)], (pd.DataFrame(values).std() > 0)[~linked.any(axis=1)])


def test_pruning_follows_positions_not_column_order():
    X = read_genotypes(PLINK / "panel")
    order = np.random.default_rng(0).permutation(X.shape[1])
    assert_array_equal(LDPruner().fit(X[:, order]).get_support(), LDPruner().fit(X).get_support()[order])
