import numpy as np
import pytest
from numpy.testing import assert_allclose

from skgwas import kinship
from skgwas.datasets import make_genotypes
from skgwas.mixed_model._relatedness import fit_kinship

SHAPES = [(400, 60), (400, 900), (60, 900)]


def centred_kinship(X, method):
    K = kinship(X, method).to_numpy()
    K = K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()
    return K / K.diagonal().mean()


@pytest.mark.parametrize("method", ["vanraden", "standardized", "ibs"])
@pytest.mark.parametrize("shape", SHAPES)
def test_whole_and_leading_spectra_are_those_of_the_kinship(shape, method):
    X = make_genotypes(*shape, missing_rate=0.02)
    K, whole, leading = centred_kinship(X, method), *(fit_kinship(X, method, count).spectrum for count in (None, 5))
    assert_allclose(whole.vectors * whole.values @ whole.vectors.T, K, atol=1e-9)
    assert_allclose(whole.vectors.T @ whole.vectors, np.eye(len(X)), atol=1e-10)
    assert_allclose(whole.values, np.linalg.eigvalsh(K), atol=1e-9)
    assert_allclose(leading.values, whole.values[-5:])
    assert_allclose(np.abs(leading.vectors.T @ whole.vectors[:, -5:]), np.eye(5), atol=1e-8)
