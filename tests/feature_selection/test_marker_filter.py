from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skgwas import Genotypes, MarkerFilter
from skgwas.feature_selection._quality import hardy_weinberg_p


@pytest.mark.parametrize("lowest", [0, -1])
def test_each_reason(lowest):
    values = np.zeros((10, 6))
    values[:2, 0] = 1  # exactly at the threshold
    values[2:, 1], values[:2, 1] = 2, 1  # the same, counting the other allele
    values[0, 2] = 1
    values[:, 3] = 1
    values[:5, 4], values[0, 4] = np.nan, 2
    values[:5, 5], values[0, 5] = 2, np.nan
    selector = MarkerFilter(min_maf=0.1, min_call_rate=0.9).fit(values + lowest)
    assert selector.reasons_[2:5].tolist() == ["rare allele", "no variance", "low call rate"]
    assert_array_equal(selector.transform(values + lowest), values[:, [0, 1, 5]] + lowest)


def test_frequencies_do_not_apply_to_arbitrary_floats():
    assert MarkerFilter(min_maf=0.4).fit(np.random.default_rng(0).normal(size=(30, 5))).get_support().all()


def test_imputation_quality_keeps_typed_markers():
    values = np.random.default_rng(0).integers(0, 3, (20, 3))
    X = Genotypes(values, markers=pd.DataFrame({"imputation_quality": [0.29, 0.3, np.nan]}))
    assert MarkerFilter(min_imputation_quality=0.3).fit(X).get_support().tolist() == [False, True, True]
    with pytest.raises(ValueError, match="no INFO, R2 or DR2"):
        MarkerFilter(min_imputation_quality=0.3).fit(values)


@given(counts=st.tuples(*[st.integers(0, 150)] * 3))
def test_hardy_weinberg_equals_exact_fractions(instruction_set, counts):
    n, copies = sum(counts), counts[1] + 2 * counts[2]
    ways = {
        hets: comb(n, hets) * comb(n - hets, (copies - hets) // 2) * 2**hets
        for hets in range(copies % 2, min(copies, 2 * n - copies) + 1, 2)
    }
    expected = sum(count for count in ways.values() if count <= ways[counts[1]]) / sum(ways.values())
    assert hardy_weinberg_p(np.array([counts]))[0] == pytest.approx(expected, rel=1e-9)
