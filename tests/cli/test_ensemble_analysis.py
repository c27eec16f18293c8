import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skgwas import Genotypes, plot
from skgwas.cli._ensemble import FILES, ensemble_analysis
from skgwas.cli._study import Study
from skgwas.cli._traits import Output, for_each_trait
from skgwas.metrics import match_loci


def test_writes_the_ranking_and_the_accuracy(panel, tmp_path, capsys):
    X, y, truth = panel
    noise = np.random.default_rng(0).normal(size=len(y))
    study = Study(Genotypes(X), pd.DataFrame({"height": y, "noise": noise}))
    top = for_each_trait(study, ensemble_analysis(0, 0.05), Output(tmp_path))["height"]
    assert sorted(file.name for file in (tmp_path / "height").iterdir()) == sorted(FILES)
    written, accuracy, held_out = (pd.read_csv(tmp_path / "height" / name, sep="\t") for name in FILES[:3])
    assert written["marker"].tolist() == X.markers["marker"][top.index].tolist()
    assert len(top) == 100
    assert match_loci(X, top.head(1), truth).any(axis=None)
    assert abs(accuracy["mae"][0] - (held_out["observed"] - held_out["predicted"]).abs().mean()) < 1e-5
    assert capsys.readouterr().out.count("may be chance") == 1


def test_the_plot_keeps_names_as_text():
    table = pd.DataFrame({"marker": ["a", r"$\x$"], "importance": [0.1, 0.2], "importance_std": 0.1, "n_folds": [2, 5]})
    ax = plot.importances(table, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"$\x$ (5)", "a (2)"]
    assert not plot.importances(table[:0], ax=Figure().add_subplot()).get_yticklabels()
