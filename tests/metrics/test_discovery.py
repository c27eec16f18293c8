import numpy as np
import pandas as pd
import pytest

from skgwas import Genotypes, metrics


def test_scores_allow_for_ld_within_a_chromosome():
    values = np.random.default_rng(0).integers(3, size=(500, 10))
    values[:, 1], values[:, 9] = 2 - values[:, 0], values[:, 0]
    X = Genotypes(values, markers=pd.DataFrame({"chromosome": [1] * 9 + [2]}))
    causal = pd.DataFrame({"beta": [1.0, 0.5]}, index=[0, 4])
    reported = pd.DataFrame({"beta": [-0.8, 1.0, 1.0]}, index=[1, 6, 9])
    assert metrics.power(X, reported, causal) == 0.5
    assert metrics.false_discovery_rate(X, reported, causal) == 2 / 3
    assert metrics.false_positive_rate(X, reported, causal) == 2 / 7
    assert metrics.effect_error(X, reported, causal) == pytest.approx(0.04)
    assert (metrics.power(X, [], causal), metrics.false_discovery_rate(X, [], causal)) == (0, 0)
