import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

from skgwas import plot

ODD = "_$\\bad{$"


@pytest.fixture
def ax():
    """Axes that must still draw after the test."""
    axes = Figure().add_subplot()
    yield axes
    axes.figure.draw_without_rendering()


def loci(*positions):
    return pd.DataFrame({"chromosome": "1", "position": positions, "neg_log_10_p_value": 9.0})


def test_regional_classes_follow_ld_and_genes_are_named(panel, ax):
    X = panel[0]
    results, at = X.markers.assign(neg_log_10_p_value=1.0), X.markers.loc[40]
    genes = pd.DataFrame({"gene": [ODD], "chromosome": "chr" + at["chromosome"], "start": at["position"]})
    assert plot.regional(X, results, 40, genes.assign(end=at["position"] + 900), 200_000, ODD, ax) is ax
    near = results[(results["chromosome"] == at["chromosome"]) & ((results["position"] - at["position"]).abs() <= 2e5)]
    values = pd.DataFrame(np.asarray(X)[:, near.index], columns=near.index)
    r2 = values.fillna(values.mean()).corr()[40] ** 2
    assert [len(line.get_xdata()) for line in ax.lines[:4]] == np.histogram(r2, [0, 0.2, 0.5, 0.8, 2])[0].tolist()
    assert [text.get_text() for text in ax.texts] == [ODD]


def test_genotype_means_leave_missing_calls_out(panel, ax):
    X, y, _ = panel
    assert plot.genotype_effects(X, y.rename(ODD), 40, ax=ax) is ax
    assert_allclose(ax.lines[-1].get_ydata(), y.groupby(np.asarray(X)[:, 40]).mean())


def test_a_two_valued_trait_gets_two_bars(ax):
    assert plot.trait_distribution(pd.Series([0, 1, 1, np.nan], name=ODD), ax=ax) is ax
    assert [bar.get_height() for bar in ax.patches] == [1, 2]


@pytest.mark.parametrize("size", [2, 12])
def test_every_table_is_named_on_the_shared_axis(ax, size):
    tables = {f"{ODD}{number}": loci(*range(number)) for number in range(size)}
    assert plot.multi_manhattan(tables, 1e-6, ax=ax) is ax
    labels = ax.get_legend().get_texts() if size == 2 else ax.get_yticklabels()
    assert [label.get_text() for label in labels] == list(tables)


def test_overlap_counts_places(ax):
    tables = {ODD: loci(100, 150, 5000, 9000), "b": loci(120, 5050), "c": loci()}
    assert plot.method_overlap(tables, 100, ax=ax) is ax
    assert [bar.get_height() for bar in ax.patches] == [2, 1]


def test_enrichment_is_laid_out_by_term_and_trait(ax):
    table = pd.DataFrame({"term": ["a", "b"], "name": [None, ODD], "p_value": [0.1, 1e-6], "p_adjusted": [1, 0.01]})
    assert plot.enrichment_heatmap({"x": table, ODD: table[:1]}, ax=ax) is ax
    assert_allclose(ax.images[0].get_array(), [[6, 0], [1, 1]])
    assert [label.get_text() for label in ax.get_yticklabels()] == [ODD, "a"]
    assert ax.lines[0].get_xydata().tolist() == [[0, 0]]


def test_expression_is_on_a_log_scale(ax):
    assert plot.expression_heatmap(pd.DataFrame({ODD: [0, 7]}, ["a", ODD]), ax=ax) is ax
    assert_allclose(ax.images[0].get_array(), [[0], [3]])


def test_a_palette_keeps_the_picture(panel, tmp_path):
    for palette in (False, True):
        plot.save_figure(
            tmp_path / f"{palette}.png", lambda ax: plot.trait_distribution(panel[1], ax=ax), (3, 3), palette
        )
    full, small = (np.asarray(Image.open(tmp_path / f"{name}.png").convert("RGB"), int) for name in (False, True))
    assert np.abs(full - small).mean() < 0.5
    assert small[0, 0].tolist() == [255] * 3
