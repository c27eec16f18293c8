from dataclasses import replace

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

from skgwas import Genotypes
from skgwas.datasets import make_genotypes
from skgwas.mixed_model import Background, Whitening, _shared_norms, design_of


@pytest.mark.parametrize("n_markers", [150, 900])  # the first kinship is singular
def test_shared_norms_equal_direct_ones_at_any_heritability(monkeypatch, n_markers):
    monkeypatch.setattr(_shared_norms, "_LEAST_SAMPLES", 0)
    values = np.asarray(make_genotypes(200, n_markers, missing_rate=0.02))
    values[:, 0] = 1
    Z = oracles.centred(values)
    column = Z.var(axis=0).argmax()
    genotypes, sums = Genotypes(values).with_covariates(Z[:, column]), []
    null, W = Background.fit(genotypes, kinship="vanraden"), np.column_stack([np.ones(200), Z[:, column]])
    for ratio in np.exp([-10, -2, 0, 3, 10]):
        whitening = Whitening(null.whitening.spectrum, null.whitening.rotated_fixed, ratio)
        X = genotypes.with_background(replace(null, whitening=whitening))
        _shared_norms.share_marker_norms(X, 20)
        M = oracles.whitening_matrix(oracles.vanraden(values), W, ratio)
        assert_allclose(design_of(X).sum_of_squares, np.square(M @ Z).sum(axis=0), rtol=1e-5, atol=1e-12)
        assert design_of(X).sum_of_squares[[0, column]].tolist() == [0, 0]
        sums.append(genotypes.matrix.cache["node sums"])
    assert all(kept is sums[0] for kept in sums)
