import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skgwas import plot


def results(chromosomes, positions):
    p = np.random.default_rng(0).random(len(positions))
    p[-1] = 1e-30
    table = {
        "chromosome": chromosomes,
        "position": positions,
        "p_value": p,
        "neg_log_10_p_value": -np.log10(p),
    }
    return pd.DataFrame(table)


def test_a_million_markers_are_thinned_but_keep_their_peak():
    table = results(np.repeat(["chr10", "chr2"], 500_000), np.tile(np.arange(500_000), 2))
    for draw in (plot.manhattan, plot.qq):
        ax = Figure().add_subplot()
        assert draw(table, ax=ax) is ax
        heights = np.concatenate([line.get_ydata() for line in ax.lines])
        assert heights.max() == 30
        assert len(heights) < 100_000
    ax = plot.manhattan(table, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["chr2", "chr10"]


def test_scaffolds_are_pooled_and_names_stay_text(tmp_path):
    names = ["$\\bad{$"] * 2 + [f"scaffold_{number}" for number in range(3000)]
    table = results(names, [1, 2**33, -9, *[500] * 2999])
    ax = plot.manhattan(table, title="$\\worse{$", ax=Figure().add_subplot())
    ax.figure.savefig(tmp_path / "a.png")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$\\bad{$", "other"]
