import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from skgwas import Genotypes, kinship, plot


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_density_counts_every_marker(panel, ax):
    assert plot.marker_density(panel[0], ax=ax).collections[0].get_array().sum() == panel[0].shape[1]


def test_density_leaves_out_small_scaffolds(ax):
    names = ["chr10"] * 50 + ["chr2"] * 50 + [f"scaffold_{k}" for k in range(2000)]
    plot.marker_density(Genotypes(np.ones((2, 2100)), markers=pd.DataFrame({"chromosome": names})), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()][:2] == ["chr2", "chr10"]
    assert "1,962 smaller" in ax.get_ylabel()


def test_frequencies_and_missingness(panel, ax):
    X = panel[0]
    assert sum(bar.get_height() for bar in plot.allele_frequencies(X, ax=ax).patches) == X.shape[1]
    complete = ~np.isnan(np.asarray(X)).any(axis=0)
    assert_allclose(plot.missingness(X, ax=ax).lines[0].get_ydata()[[0, -1]], [100 * complete.mean(), 100])


def test_components_equal_scikit_learns(panel, ax):
    values = pd.DataFrame(np.asarray(panel[0]))
    pca = PCA(2, svd_solver="full")
    scores = pca.fit_transform(values.fillna(values.mean()))
    drawn = plot.principal_components(kinship(panel[0]), ax=ax).lines[0].get_xydata()
    assert_allclose(np.abs(np.corrcoef(drawn.T, scores.T)[[0, 1], [2, 3]]), 1)
    assert f"{pca.explained_variance_ratio_[0]:.1%}" in ax.get_xlabel()


def test_heatmap_puts_relatives_side_by_side(ax):
    family = np.arange(6) % 2
    image = plot.kinship_heatmap(pd.DataFrame(1.0 * (family[:, None] == family)), ax=ax).images[0]
    assert_allclose(image.get_array(), np.kron(np.eye(2), np.ones((3, 3))))
