import sys

import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from skgwas import EnsembleGWAS, LassoScreen, RidgeScreen, compare_ensembles


def test_agrees_with_the_ensemble_and_fits_each_screen_once_per_fold(panel, monkeypatch):
    X, y, _ = panel
    screens, learners = {"lasso": LassoScreen(), "ridge": RidgeScreen(max_markers=50)}, {"a": Ridge(), "b": SVR()}
    select, sizes = RidgeScreen._select, []
    monkeypatch.setattr(RidgeScreen, "_select", lambda self, X, y: sizes.append(len(y)) or select(self, X, y))
    table = compare_ensembles(X, y, screens, learners, cv=3)
    assert sizes == [135, 135, 136]
    for screen, learner in [("lasso", "b"), ("ridge", "a")]:
        model = EnsembleGWAS(screens[screen], learners[learner], cv=3).fit(X, y)
        assert table.loc[(screen, learner), ["r2", "mae"]].tolist() == pytest.approx([model.cv_r2_, model.cv_mae_])
    assert table.loc[("none", "baseline"), "r2"] == pytest.approx(model.cv_baseline_r2_)


def test_the_default_grid(panel, monkeypatch):
    pytest.importorskip("xgboost")
    X, y, split = panel[0][:80, :60], panel[1][:80], [(range(60), range(60, 80))]
    table = compare_ensembles(X, y, cv=split)
    assert len(table) == 17
    assert table["r2"].is_monotonic_decreasing
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.warns(UserWarning, match="XGBoost is left out"):
        assert len(compare_ensembles(X, y, {"ridge": RidgeScreen()}, cv=split)) == 4
    with pytest.raises(ValueError, match="dict"):
        compare_ensembles(X, y, [RidgeScreen()], {"svr": SVR()})
