import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgwas import Genotypes, kinship
from skgwas.genotypes import DenseMatrix, MatrixBuilder


@pytest.mark.parametrize("extent", [(0, 2), (-1, 1), (0, 4)])
def test_compact_dosages_behave_as_dense_ones(extent):
    rng = np.random.default_rng(0)
    values = rng.uniform(*extent, (60, 21)).round(3)
    values[:10] = rng.integers(0, 2, (10, 21))  # the first block alone would fit in two bits
    values[rng.random(values.shape) < 0.1] = np.nan
    builder = MatrixBuilder(21)
    for block in np.split(values, 6):
        builder.add(block)
    X, dense = Genotypes(builder.finish(extent)), Genotypes(DenseMatrix(values.T, extent))
    assert X.matrix.codes.nbytes == 2 * values.size
    assert_array_equal(np.asarray(pickle.loads(pickle.dumps(X[:, ::-2][[3, 1]]))), values.T[[3, 1], ::-2])
    assert_array_equal(np.asarray(builder.transposed().finish(extent).values(np.arange(21))), values.T)
    for method in ("vanraden", "ibs"):
        assert_allclose(kinship(X, method), kinship(dense, method), atol=1e-12)
