"""Every public estimator passes scikit-learn's checks at its defaults."""

import inspect

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks

import skgwas

PUBLIC = [getattr(skgwas, name) for name in skgwas.__all__]
ESTIMATORS = [item for item in PUBLIC if inspect.isclass(item) and issubclass(item, BaseEstimator)]
TRANSFORMER_CHECKS = [
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_global_output_transform_pandas",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_check_estimator(cls):
    results = estimator_checks.check_estimator(cls(), on_fail=None)
    failures = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert failures == {}
    assert len(results) > 30


@pytest.mark.parametrize("check", TRANSFORMER_CHECKS)
@pytest.mark.parametrize("cls", [cls for cls in ESTIMATORS if hasattr(cls, "transform")])
def test_feature_names_and_set_output(cls, check):
    getattr(estimator_checks, check)(cls.__name__, cls())
