import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

from skgwas.datasets import make_genotypes, make_trait


def test_panels_have_ld_structure_and_missing_calls():
    X = make_genotypes(300, 2000, missing_rate=0.05)
    assert np.isnan(np.asarray(X)).mean() == pytest.approx(0.05, abs=0.003)
    r2 = X.matrix.correlations(np.arange(25), np.arange(400)) ** 2
    assert r2[:, :25][~np.eye(25, dtype=bool)].mean() > 5 * r2[:, 25:].mean()
    K = oracles.vanraden(X)
    assert K[::3, ::3].mean() > K[::3, 1::3].mean() + 0.1
    assert not (np.asarray(make_genotypes(50, 100, inbred=True)) == 1).any()


def test_the_truth_describes_the_trait():
    X = make_genotypes(4000, 1000, n_populations=1)
    y, truth = make_trait(X, n_loci=3, polygenic_variance=0)
    effects = np.linalg.lstsq(oracles.centred(X[:, truth.loci.index]), y)[0]
    assert_allclose(effects, truth.loci["beta"], rtol=0.15)
    assert truth.loci["variance_explained"].sum() == pytest.approx(0.4)
    assert (y - truth.genetic_value).var() == pytest.approx(0.6, abs=0.04)
    assert make_trait(X, kind="binary")[0].mean() == 0.2
