import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skgwas import MarkerFilter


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
