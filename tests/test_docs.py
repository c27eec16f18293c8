"""The README's and the manual's code, and the papers' examples, run as written."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner

import skgwas
from skgwas.cli._main import cli
from skgwas.datasets import make_genotypes, make_trait

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search("```(python|sh)\n", page.read_text())
]


def code(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def study_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    X, generator = make_genotypes(200, 1000), np.random.default_rng(0)
    skgwas.write_bed(X, "panel")
    table = make_trait(X, 2)[0].to_frame("height").rename_axis("id")
    table["yield"], table["disease"] = make_trait(X, random_state=1)[0], make_trait(X, 2, kind="binary")[0]
    table.assign(site=generator.choice(["north", "south"], 200), age=generator.integers(20, 70, 200)).to_csv(
        "traits.csv"
    )


@pytest.mark.usefixtures("study_folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page):
    for line in "".join(code(page, "sh")).replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert (program, result.exit_code) == ("skgwas", 0), f"{line}\n{result.stderr}"
    exec("\n".join(code(page, "python")), {"__name__": "__main__"})


def test_ci_runs_the_readmes_test_command():
    assert code(ROOT / "README.md", "bash")[1].strip() in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/papers/[a-z]*.py")), ids=lambda script: script.name)
def test_paper_examples_print_the_published_figures(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search("published|paper", capsys.readouterr().out, re.IGNORECASE)
