"""One file for each chromosome gives what one file for all of them gives."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import skgwas
from skgwas import Genotypes, read_genotypes, write_bed
from skgwas.cli._main import cli
from skgwas.datasets import make_genotypes, make_trait
from skgwas.genotypes import JoinedMatrix, PackedMatrix, match_markers
from skgwas.io import as_pattern, expand_paths

NAMES = ["1", "2", "10", "X", "MT"]
FILES = sorted(f"chr{name}.bed" for name in NAMES)


@pytest.fixture
def whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = make_genotypes(101, 250, n_chromosomes=5, missing_rate=0.02)
    X = Genotypes(X, markers=X.markers.assign(chromosome=np.repeat(NAMES, 50)))
    write_bed(X, "whole")
    for name in NAMES:
        write_bed(X[:, (X.markers["chromosome"] == name).to_numpy()], f"chr{name}")
    Path("chr1.log").write_text("PLINK leaves these")
    return read_genotypes("whole")


def rewrite(name, rows):
    X = read_genotypes(name)
    write_bed(Genotypes(np.asarray(X), X.samples, X.markers)[rows], name, overwrite=True)


@pytest.mark.parametrize(
    "path", [FILES, "chr*.bed", "chr*", "chr{{1..2},10,X,MT}", ["chr{1:2}.bim", "chr[XM]*", "chr10"]]
)
def test_lists_and_patterns_give_the_genome_in_order(whole, path):
    X = read_genotypes(path)
    assert_array_equal(np.asarray(X), np.asarray(whole))
    assert X.markers.equals(whole.markers)
    assert X.pedigree.equals(whole.pedigree)
    assert all(isinstance(part.packed.base, np.memmap) for part in X.matrix.parts)
    stored = pickle.dumps(X)
    assert len(stored) < 3000
    assert_array_equal(np.asarray(pickle.loads(stored)), np.asarray(whole))


def test_names_and_patterns(whole):
    assert as_pattern(["d/c11.bed", "d/c1.bed", "d/c21.bed"]) == Path("d/c{1,11,21}.bed")
    assert [path.name for path in expand_paths("c{09..11}")] == ["c09", "c10", "c11"]
    write_bed(whole, "odd{1,2}[a]")
    assert read_genotypes("odd{1,2}[a]").shape == read_genotypes("odd{1,2}[a].bed").shape == whole.shape
    with pytest.raises(ValueError, match="commas or braces"):
        as_pattern(["a,b.bed", "c.bed"])


@pytest.mark.parametrize("dosages", [False, True])
@pytest.mark.parametrize("columns", [None, np.arange(60, 90), np.arange(40, 170), np.array([201, 3, 77, 3, 249, 50])])
@pytest.mark.parametrize("rows", [None, np.arange(100, 0, -3)])
def test_every_product_is_that_of_one_matrix(whole, rows, columns, dosages):
    joined = read_genotypes(FILES).matrix
    if dosages:
        joined = JoinedMatrix([*joined.parts[:-1], Genotypes(0.9 * np.asarray(whole[:, 200:])).matrix])
        whole = Genotypes(np.asarray(whole) * np.repeat([1, 0.9], [200, 50]))
    ours, theirs = joined.take(rows, columns), whole.matrix.take(rows, columns)
    rng, (n, p), some = np.random.default_rng(0), theirs.shape, np.array([5, 0, 2])
    vectors, weights, centres = rng.normal(size=(n, 3)), rng.normal(size=(p, 2)), rng.random(p)
    lower = np.tril(rng.normal(size=(n, n)))
    for operation in (
        lambda M: list(vars(M.statistics).values()),
        lambda M: [M.centred(some), M.centred(some, centres), M.values(some), M.homozygosity().values(some)],
        lambda M: [M.transposed_dot(vectors), M.transposed_dot(vectors, centres)],
        lambda M: [M.dot(weights[:, 0]), M.dot(weights, centres)[:, 1]],
        lambda M: [M.gram(), M.gram(centres), M.cross_gram(M)[0], M.owned().gram()],
        lambda M: [M.marker_gram(some), M.correlations(some, some)],
        lambda M: [M.weighted_squares(vectors[:, 0] ** 2), M.transformed_norms(lower)],
        lambda M: np.column_stack(M.large_products(vectors, centres, 3.0)),
    ):
        assert_allclose(operation(ours), operation(theirs), rtol=1e-5, atol=1e-9)


def test_other_alleles_and_absent_markers_stay_packed(whole):
    wanted = whole.markers.rename(columns={"effect_allele": "other_allele", "other_allele": "effect_allele"})
    with pytest.warns(UserWarning, match="50 of the model's"):
        X = match_markers(read_genotypes("chr{1,2,10,X}"), wanted)
    assert isinstance(X.matrix, PackedMatrix)
    assert_array_equal(np.asarray(X), np.where(np.arange(250) < 200, 2 - np.asarray(whole), np.nan))


def test_samples_in_another_order_are_matched_and_absent_ones_refused(whole):
    rewrite("chr2", np.arange(101)[::-1])
    assert_array_equal(np.asarray(read_genotypes(FILES)), np.asarray(whole))
    rewrite("chrX", np.arange(1, 101))
    with pytest.raises(ValueError, match=r"chrX.bed lacks 1 of the 101 samples of chr1.bed: 's0'"):
        read_genotypes(FILES)


def test_absent_files_and_copies_are_refused(whole):
    for pattern, name in (("chr{1..3}.bed", "chr3.bed"), ("none*.vcf", r"none\*.vcf")):
        with pytest.raises(FileNotFoundError, match=name):
            read_genotypes(pattern)
    with pytest.raises(ValueError, match=r"Most markers of chr1\.bed are also in another"):
        read_genotypes("*.bed")


@pytest.mark.parametrize("command", ["run", "regions --window 25", "predict --model gblup"])
def test_commands_take_what_a_shell_expands(whole, command):
    make_trait(whole, n_loci=1, loci_variance=0.5)[0].rename("height").to_csv("traits.csv")
    for out, files in (("one", ["whole"]), ("many", FILES)):
        result = CliRunner().invoke(cli, [*command.split(), *files, "traits.csv", "--no-plots", "--out", out])
        assert result.exit_code == 0, result.output
    for table in Path("one/height").glob("*.tsv"):
        pd.testing.assert_frame_equal(
            pd.read_table(f"many/height/{table.name}"), pd.read_table(table), atol=1e-4, rtol=1e-3
        )
    recorded = json.loads(Path("many/run.json").read_text())["inputs"]["genotypes"]
    assert {file["path"] for file in recorded} == {
        f"chr{name}.{end}" for name in NAMES for end in ("bed", "bim", "fam")
    }
    again = [*command.split(), "chr*.bed", "traits.csv", "--no-plots", "--out", "many", "--resume"]
    assert "1 of 1 traits are done already" in CliRunner().invoke(cli, again).output
    shutil.copy("chr1.bed", "chr2.bed")
    assert "the genotypes file has changed" in CliRunner().invoke(cli, again).output


def test_qc_and_run_study_take_several_files(whole):
    assert CliRunner().invoke(cli, ["qc", *FILES, "--no-plots", "--out", "qc"]).exit_code == 0
    assert Path("qc/genotypes.bed").read_bytes() == Path("whole.bed").read_bytes()
    y, truth = make_trait(whole, n_loci=1, loci_variance=0.5)
    assert skgwas.run_study(FILES, y.rename("y"), "out", no_plots=True)["y"].index.equals(truth.loci.index)
