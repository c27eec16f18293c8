import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from skgwas import line_means


@pytest.fixture
def records():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"line": rng.integers(30, size=150).astype(str), "year": rng.choice([2019, 2020, 2023], 150)})
    table["block"] = table["year"].astype(str) + rng.choice(["a", "b"], 150)
    table["y"] = np.where(rng.random(150) < 0.1, np.nan, rng.normal(size=150) + table["year"] % 10)
    return table.assign(group="g" + table["line"].str[0])


def test_adjusted_means_equal_least_squares_with_nested_factors(records):
    means, used = line_means(records.set_index("line"), ["year", "block"]), records.dropna()
    fit = smf.ols("y ~ line + block", used).fit()
    expected = [fit.predict(used.assign(line=line)).mean() for line in means["y"].dropna().index]
    assert_allclose(means["y"].dropna(), expected)
    assert means.columns.tolist() == ["y", "group"]


def test_plain_means(records):
    assert_allclose(line_means(records.set_index("line"))["y"].sort_index(), records.groupby("line")["y"].mean())


def test_a_factor_confounded_with_the_lines_is_refused(records):
    with pytest.raises(ValueError, match="cannot be told apart from the effects of 'group'"):
        line_means(records.set_index("line")[["y", "group"]], "group")
