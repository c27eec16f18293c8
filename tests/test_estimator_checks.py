"""Every public estimator passes scikit-learn's checks at its defaults."""

import pytest
from sklearn.utils import estimator_checks

import skgwas

NAMES = [name for name in skgwas.__all__ if name[0].isupper() and name != "Genotypes"]
TRANSFORMER_CHECKS = [
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_global_output_transform_pandas",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    results = estimator_checks.check_estimator(getattr(skgwas, name)(), on_fail=None)
    failures = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert failures == {}
    assert len(results) > 30


@pytest.mark.parametrize("name", NAMES)
def test_transformers_name_their_output_and_others_predict(name):
    estimator = getattr(skgwas, name)()
    assert hasattr(estimator, "transform") or hasattr(estimator, "predict")
    for check in TRANSFORMER_CHECKS if hasattr(estimator, "transform") else []:
        getattr(estimator_checks, check)(name, estimator)
