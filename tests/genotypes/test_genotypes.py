import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgwas import ILSBL, Genotypes, MixedModelRegressor, align


@pytest.mark.parametrize("scale", [1, 0.3])
def test_views_index_as_arrays_do(panel, scale):
    values = np.asarray(panel[0]) * scale
    X = Genotypes(values, panel[0].samples, panel[0].markers).with_covariates(np.arange(len(values)))
    for rows in (slice(5, None, -2), [7, 7, -1], np.arange(len(X)) % 3 == 0, []):
        view = X[rows, ...][:, 100:][:, [9, 2]]
        assert_array_equal(np.asarray(view.with_covariates(None)), values[rows][:, [109, 102]])
        assert view.samples.equals(X.samples[rows])
        assert view.markers["marker"].tolist() == ["m109", "m102"]
        assert_array_equal(view.covariates["0"], np.arange(len(X))[rows])
        copy = pickle.loads(pickle.dumps(view))
        assert_array_equal(np.asarray(copy.with_covariates(None)), values[rows][:, [109, 102]])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2], {}, "samples by markers"),
        ([[np.inf, 0]], {}, "infinity"),
        ([[1, 2]], {"samples": ["a", "b"]}, "1 samples, but 2 labels"),
    ],
)
def test_bad_values_are_named(values, options, message):
    with pytest.raises(ValueError, match=message):
        Genotypes(values, **options)


def test_align_joins_by_id_and_drops_incomplete_samples():
    X = Genotypes(np.arange(8).reshape(4, 2) % 3, samples=["007", "7", "NA", "d"])
    trait = pd.Series({"d": 4.0, "elsewhere": 9.0, "NA": 3.0, "7": np.nan, "007": 1.0})
    aligned, y = align(X, trait, pd.DataFrame({"site": {"d": "x", "007": "y", "NA": None, "7": "x"}}))
    assert y.to_dict() == {"007": 1, "d": 4}
    assert aligned.covariates["site"].tolist() == ["y", "x"]
    assert_array_equal(np.asarray(aligned.with_covariates(None)), [[0, 1], [0, 1]])
    with pytest.raises(ValueError, match=r"share no sample ID.*'007'.*'a'"):
        align(X, pd.Series({"a": 1.0}))
    with pytest.raises(ValueError, match="repeat in the phenotypes: 'd'"):
        align(X, pd.Series([1.0, 2.0], ["d", "d"]))


def test_a_trait_in_another_order_is_refused(panel):
    with pytest.raises(ValueError, match=r"disagrees with the samples.*align"):
        MixedModelRegressor().fit(panel[0], panel[1][::-1])


@pytest.mark.parametrize("dosages", [False, True])
def test_predict_matches_markers_by_name_and_allele(panel, dosages):
    X, y, _ = panel
    values, markers = np.asarray(X), X.markers.copy()
    values = 0.9 * values + 0.1 if dosages else values
    markers.loc[:20, "marker"] = "."
    model = ILSBL().fit(Genotypes(values, markers=markers), y)
    expected = model.predict(values)
    markers.loc[::2, ["effect_allele", "other_allele"]] = ["G", "A"]
    swapped = np.where(markers["effect_allele"] == "G", 2 - values, values)
    new = Genotypes(swapped, markers=markers)[:, ::-1]
    assert_allclose(model.predict(new), expected)

    values[:, -100:] = np.nan
    with pytest.warns(UserWarning, match="100 of the model's 1,500 markers are not"):
        assert_allclose(model.predict(new[:, 100:]), model.predict(values))
    with pytest.raises(ValueError, match="1,400 of the model's"):
        model.predict(new[:, :100])
