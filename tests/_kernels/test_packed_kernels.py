"""Every storage, under every instruction set, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import centred
from threadpoolctl import threadpool_limits

from skgwas._kernels import kernels
from skgwas.genotypes import DenseMatrix, PackedMatrix, pack


def random_calls(generator, n, p, missing):
    values = generator.binomial(2, generator.random(p), (n, p)).astype(float)
    return np.where(generator.random((n, p)) < missing, np.nan, values)


def with_garbage_padding(matrix):
    packed = matrix.packed.copy()
    if used := matrix.shape[0] % 4:
        packed[:, -1] |= np.random.default_rng(0).integers(256, size=len(packed), dtype=np.uint8) << (2 * used)
    return PackedMatrix(packed, matrix.shape[0], lowest=matrix.lowest)


def check_operations(matrix, values, generator, width):
    (n, p), Z = values.shape, centred(values)
    assert_array_equal(matrix.values(np.arange(p)).T, values)
    assert_array_equal(matrix.statistics.n_called, np.sum(~np.isnan(values), axis=0))
    assert_allclose(matrix.statistics.sum_of_squares, np.sum(Z**2, axis=0), atol=1e-9)
    assert_allclose(matrix.centred(np.arange(p)).T, Z, atol=1e-12)
    B, R, means = generator.normal(size=(p, width)), generator.normal(size=(n, width)), generator.random(p)
    assert_allclose(matrix.dot(B), Z @ B, atol=1e-9)
    assert_allclose(matrix.dot(B[:, 0], means), centred(values, means) @ B[:, 0], atol=1e-9)
    assert_allclose(matrix.transposed_dot(R), Z.T @ R, atol=1e-9)
    assert_allclose(matrix.transposed_dot(R[:, 0], means), centred(values, means).T @ R[:, 0], atol=1e-9)
    assert_allclose(matrix.dot(B.astype(np.float32)), Z @ B, atol=1e-3)
    assert_allclose(matrix.transposed_dot(R.astype(np.float32)), Z.T @ R, atol=1e-3)
    assert_allclose(matrix.weighted_squares(R[:, 0]), R[:, 0] @ Z**2, atol=1e-9)
    assert_allclose(matrix.gram(), Z @ Z.T, atol=1e-8)
    assert_allclose(matrix.gram(means), Z * means**2 @ Z.T, atol=1e-8)
    assert_allclose(matrix.marker_gram(np.arange(p)[:99]), Z[:, :99].T @ Z[:, :99], atol=1e-8)
    lower = np.tril(generator.normal(size=(n, n)))
    assert_allclose(matrix.transformed_norms(lower), np.sum((Z.T @ lower) ** 2, axis=1), rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize("storage", ["packed", "dense"])
@given(
    n=st.integers(1, 140),
    p=st.integers(1, 150),
    missing=st.sampled_from([0, 0.03, 0.5, 1]),
    lowest=st.sampled_from([0, -1]),
    width=st.integers(1, 19),
    seed=st.integers(0, 2**16),
)
def test_operations_match_numpy(instruction_set, storage, n, p, missing, lowest, width, seed):
    generator = np.random.default_rng(seed)
    values = random_calls(generator, n, p, missing) + lowest
    matrix = with_garbage_padding(pack(values)) if storage == "packed" else DenseMatrix(values.copy("CF"[seed % 2]))
    check_operations(matrix, values, generator, width)
    rows, columns = generator.integers(n, size=seed % 70 + 1), generator.integers(p, size=seed % 90 + 1)
    check_operations(matrix.take(columns=columns), values[:, columns], generator, width)
    check_operations(matrix.take(rows, columns), values[np.ix_(rows, columns)], generator, width)


@pytest.mark.parametrize("missing", [0, 0.02])
def test_matrices_of_many_blocks(instruction_set, missing):
    generator = np.random.default_rng(0)
    values = random_calls(generator, 277, 17_001, missing)
    values[:, :9000] = np.where(values[:, :9000] == 1, 2, values[:, :9000])  # fills the narrow tallies
    with threadpool_limits(2):
        check_operations(pack(values), values, generator, 3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "f2", "f4", "f8", ">f8"])
def test_packing_accepts_every_layout(instruction_set, dtype, order):
    values = random_calls(np.random.default_rng(0), 37, 1100, 0).astype(dtype, order=order)
    assert_array_equal(pack(values).values(np.arange(1100)).T, values)
    assert_array_equal(pack(values[::2, ::3]).values(np.arange(367)).T, values[::2, ::3])
    values[-1, -1] = 3
    assert pack(values) is None


@given(n=st.integers(1, 50), n_new=st.integers(1, 50), missing=st.sampled_from([0, 0.01, 0.3]))
def test_products_with_new_samples_use_the_training_means(instruction_set, n, n_new, missing):
    values = random_calls(np.random.default_rng(n), n + n_new, 90, missing)
    training, new = with_garbage_padding(pack(values[:n])), pack(values[n:])
    Z = centred(values, training.statistics.mean)
    between, own = training.cross_gram(new)
    assert_allclose(between, Z[n:] @ Z[:n].T, atol=1e-9)
    assert_allclose(own, np.sum(Z[n:] ** 2, axis=1), atol=1e-9)


def test_thread_count_changes_no_bit():
    generator = np.random.default_rng(0)
    values, R = random_calls(generator, 300, 20_000, 0.02), generator.normal(size=(300, 6))
    results = []
    for threads in (1, 2, 3):
        with threadpool_limits(threads):
            matrix = pack(values)
            results.append([matrix.gram(), matrix.transposed_dot(R), matrix.dot(np.ones(20_000))])
    for result in results[1:]:
        for first, other in zip(results[0], result, strict=True):
            assert_array_equal(first, other)


def test_unknown_instruction_set_names_the_choices():
    with pytest.raises(ValueError, match=r"SKGWAS_SIMD=neon.*baseline"):
        kernels.use("neon")


@pytest.mark.parametrize("missing", [0, 0.02])
@pytest.mark.parametrize(("n", "p"), [(4099, 600), (9216, 37), (17003, 70)])
def test_products_with_many_samples_match_numpy(instruction_set, n, p, missing):
    generator = np.random.default_rng(n)
    values = random_calls(generator, n, p, missing)
    matrix, Z = with_garbage_padding(pack(values)), centred(values)
    B, R = generator.normal(size=(p, 18)), generator.normal(size=(n, 18))
    for dtype, error in ((np.float64, 1e-9), (np.float32, 3e-3)):
        assert_allclose(matrix.dot(B.astype(dtype)), Z @ B, atol=error)
        assert_allclose(matrix.transposed_dot(R.astype(dtype)), Z.T @ R, atol=error)
    assert_allclose(matrix.marker_gram(np.arange(p)), Z.T @ Z, atol=1e-7)
