import pickle

import bed_reader
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skgwas import MixedModelRegressor, read_genotypes, write_bed


@pytest.fixture
def prefix(panel, tmp_path):
    write_bed(panel[0], tmp_path / "panel.v1")
    return tmp_path / "panel.v1"


@given(n=st.integers(1, 70), p=st.integers(1, 20), seed=st.integers(0, 99))
def test_reads_what_bed_reader_writes(tmp_path_factory, n, p, seed):
    values = np.random.default_rng(seed).choice([0, 1, 2, np.nan], (n, p))
    path = tmp_path_factory.mktemp("bed") / "a.bed"
    bed_reader.to_bed(path, values)
    assert_array_equal(np.asarray(read_genotypes(path)), values)


@pytest.mark.parametrize("suffix", ["", ".bed", ".bim", ".fam"])
def test_any_of_its_names_opens_the_set(panel, prefix, suffix):
    X = read_genotypes(f"{prefix}{suffix}")
    assert X.markers.equals(panel[0].markers)
    assert X.samples.equals(panel[0].samples)


def test_truncation_states_both_sizes(prefix):
    bed = prefix.with_name("panel.v1.bed")
    bed.write_bytes(bed.read_bytes()[:1000])
    with pytest.raises(ValueError, match=r"has 1,000 bytes, but 203 samples and 1,500 markers need 76,503"):
        read_genotypes(prefix)


def test_pickles_as_a_path_and_notices_a_change(panel, prefix):
    X = read_genotypes(prefix)
    pickled = pickle.dumps(X[:9][:, :7])
    assert len(pickled) < 1500
    assert_array_equal(np.asarray(pickle.loads(pickled)), np.asarray(X)[:9, :7])
    assert b"panel.v1" not in pickle.dumps(MixedModelRegressor().fit(X, panel[1]))
    bim = prefix.with_name("panel.v1.bim")
    bim.write_text(bim.read_text().replace("m1\t", "other\t"))
    with pytest.raises(ValueError, match="has changed"):
        pickle.loads(pickled)
