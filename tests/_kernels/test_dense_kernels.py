import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgwas.genotypes import DenseMatrix
from skgwas.genotypes._dosages import NO_DOSAGE, DosageMatrix

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "single": lambda values: values.astype(np.float32),
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
}


@given(st.integers(1, 70), st.sampled_from([*LAYOUTS, "codes"]), st.integers(0, 99))
def test_centring_equals_numpy_in_every_layout(instruction_set, n_samples, layout, seed):
    generator = np.random.default_rng(seed)
    codes = generator.integers(2001, size=(9, n_samples), dtype=np.int16)
    codes[generator.random(codes.shape) < 0.2] = NO_DOSAGE
    values = np.where(codes == NO_DOSAGE, np.nan, codes / 1000).T
    matrix = DosageMatrix(codes, 1000, (0, 2)) if layout == "codes" else DenseMatrix(LAYOUTS[layout](values))
    kept, columns, centres = generator.permutation(9)[:6], generator.integers(6, size=4), generator.random(6)
    expected = np.nan_to_num(values[:, kept] - centres)[:, columns].T
    assert_allclose(matrix.take(columns=kept).centred(columns, centres), expected, atol=1e-6)
