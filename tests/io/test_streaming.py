"""A .pgen or BGEN file that is too large to hold gives what a small one gives."""

import pickle
import shutil
import tracemalloc
from pathlib import Path

import bgen
import numpy as np
import pandas as pd
import pgenlib
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from skgwas import read_genotypes
from skgwas.cli._main import cli
from skgwas.genotypes import StreamedMatrix, _streamed, is_streamed, match_markers
from skgwas.io._indexed import IndexedFile
from skgwas.mixed_model import Formula, null_for_tests, score_test

PLINK = Path(__file__).parents[1] / "reference" / "plink"


def write(path, dosages, chromosome=1):
    """Markers by samples."""
    ids, names = [f"s{k}" for k in range(dosages.shape[1])], [f"c{chromosome}m{k}" for k in range(len(dosages))]
    if path.suffix == ".pgen":
        with pgenlib.PgenWriter(bytes(path), len(ids), len(names), False, dosage_present=True) as writer:
            writer.append_dosages_batch(np.nan_to_num(dosages, nan=-9))
        path.with_suffix(".psam").write_text("\n".join(["#IID", *ids]))
        lines = [f"{chromosome} {k + 1} {name} A G" for k, name in enumerate(names)]
        return path.with_suffix(".pvar").write_text("\n".join(["#CHROM POS ID REF ALT", *lines]))
    with bgen.BgenWriter(path, len(ids), samples=ids, compression="zlib") as writer:
        for k, half in enumerate(dosages / 2):
            chances = np.column_stack([(1 - half) ** 2, 2 * half * (1 - half), half**2])
            writer.add_variant("", names[k], str(chromosome), k + 1, ["A", "G"], chances, bit_depth=16)


@pytest.fixture(params=["pgen", "bgen"])
def files(request, tmp_path, monkeypatch):
    """Two chromosomes' dosages, the same held in memory, and their pattern, under a budget that streams them."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    dosages = np.abs(rng.binomial(2, 0.3, (120, 150)) - 0.2 * rng.random((120, 150)))
    dosages[rng.random(dosages.shape) < 0.02], dosages[7], dosages[16:32] = np.nan, 0.25, dosages[16:32].round()
    for number, part in enumerate(np.split(dosages, 2), 1):
        write(Path(f"chr{number}.{request.param}"), part, number)
    held = read_genotypes(pattern := f"chr*.{request.param}")
    assert not is_streamed(held.matrix)
    monkeypatch.setenv("SKGWAS_MEMORY_GB", "1e-4")
    monkeypatch.setattr(_streamed, "BLOCK_VALUES", 1)
    return dosages.T, held, pattern


def test_streamed_dosages_are_those_written(files):
    dosages, held, pattern = files
    X = pickle.loads(pickle.dumps(read_genotypes(pattern)))
    assert all(isinstance(part, StreamedMatrix) for part in X.matrix.parts)
    assert_allclose(np.asarray(X), dosages, atol=2e-4)
    assert X.matrix.statistics.sum_of_squares[7] == 0
    assert_allclose(
        X.matrix.statistics.sum_of_squares, np.nansum((dosages - np.nanmean(dosages, 0)) ** 2, 0), atol=0.01
    )
    ours, theirs = (each[::-2, ::-1][5:, 3:].matrix for each in (X, held))
    rng, some = np.random.default_rng(1), np.arange(0, 100, 3)
    vectors, weights = rng.normal(size=(70, 2)), rng.normal(size=117)
    for operation in (
        lambda M: [M.centred(some), M.centred(some, weights), M.owned().values(some), M.homozygosity().values(some)],
        lambda M: [M.transposed_dot(vectors)[:, 0], M.weighted_squares(vectors[:, 0]), *vars(M.statistics).values()],
        lambda M: [M.dot(weights), *M.gram()],
    ):
        assert_allclose(operation(ours), operation(theirs), atol=1e-9)


def test_other_alleles_stay_streamed(files):
    _, held, pattern = files
    wanted = held.markers.assign(effect_allele="A", other_allele="G", marker=["absent", *held.markers["marker"][1:]])
    with pytest.warns(UserWarning, match="1 of the model's"):
        X = match_markers(read_genotypes(pattern), wanted.assign(position=[999, *wanted["position"][1:]]))
    assert is_streamed(X.matrix)
    assert_allclose(np.asarray(X), np.where(np.arange(120), 2 - np.asarray(held), np.nan), atol=1e-12)


@pytest.fixture
def decoded(monkeypatch):
    """The markers that have been read from files."""
    read, decode = [], IndexedFile._dosages
    monkeypatch.setattr(IndexedFile, "_dosages", lambda self, columns: read.extend(columns) or decode(self, columns))
    return read


def test_a_small_view_is_read_once_and_a_changed_file_refused(files, decoded):
    _, held, pattern = files
    null = null_for_tests(held[10:], np.random.default_rng(0).normal(size=140), Formula.of())
    view = read_genotypes(pattern)[10:, 60:]
    decoded.clear()
    assert_allclose(score_test(null, view.matrix).log_p, score_test(null, held[10:, 60:].matrix).log_p)
    assert sorted(decoded) == list(range(60))
    shutil.copy(pattern.replace("*", "1"), pattern.replace("*", "2"))
    with pytest.raises(ValueError, match="has changed since"):
        np.asarray(view[:, 1:])


def test_a_fit_stops_decoding_after_a_few_passes(files, decoded):
    X = read_genotypes(files[2])
    decoded.clear()
    for _ in range(20):
        assert_array_equal(np.asarray(X[::-1]), np.asarray(files[1])[::-1])
    assert len(decoded) == 6 * 120


@pytest.mark.parametrize("command", ["run", "predict --model gblup"])
def test_commands_give_the_same_results(files, monkeypatch, command):
    dosages, held, pattern = files
    y = np.nan_to_num(dosages[:, 70]) + np.random.default_rng(0).normal(size=150)
    pd.Series(y, held.samples, name="y")[3:].to_csv("traits.csv")
    for out in ("streamed", "held"):
        result = CliRunner().invoke(cli, [*command.split(), pattern, "traits.csv", "--no-plots", "--out", out])
        assert result.exit_code == 0, result.output
        monkeypatch.setenv("SKGWAS_MEMORY_GB", "2")
    for table in Path("held/y").glob("*.tsv"):
        ours, theirs = pd.read_table(f"streamed/y/{table.name}"), pd.read_table(table)
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-4, rtol=1e-3)


def test_memory_does_not_grow_with_the_markers(tmp_path, monkeypatch):
    monkeypatch.setenv("SKGWAS_MEMORY_GB", "1e-3")
    monkeypatch.setattr(_streamed, "BLOCK_VALUES", 1)
    write(tmp_path / "a.pgen", np.random.default_rng(0).random((2000, 4000), np.float32))
    matrix = read_genotypes(tmp_path / "a.pgen").matrix
    tracemalloc.start()
    matrix.transposed_dot(matrix.dot(np.ones(2000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 4000 * 2 / 2


@pytest.mark.parametrize("name", ["export.pgen", "export.bgen"])
def test_hard_calls_are_held_while_they_fit(monkeypatch, name):
    held = read_genotypes(PLINK / name)
    for share, streams in ((1.1, False), (0.9, True)):
        monkeypatch.setenv("SKGWAS_MEMORY_GB", str(share * held.shape[0] * held.shape[1] / 4e9))
        X = read_genotypes(PLINK / name)
        assert is_streamed(X.matrix) == streams
        assert_array_equal(np.asarray(X), np.asarray(held))


@pytest.mark.parametrize(("compression", "n_bits"), [(None, 8), ("zlib", 11), ("zstd", 32)])
@pytest.mark.parametrize("phased", [False, True])
@pytest.mark.parametrize("ploidy", [[2] * 5, [1] * 5, [1, 2, 2, 1, 2]])
def test_bgen_is_decoded_as_the_bgen_package_does(tmp_path, compression, n_bits, phased, ploidy):
    rng, ploidy, width = np.random.default_rng(0), np.array(ploidy, np.uint8), 3 * max(ploidy)
    chances = rng.dirichlet([1] * 3, (5, 2)).reshape(5, 6) if phased else rng.dirichlet([1] * 6, 5)
    chances[ploidy == 1] = np.append(rng.dirichlet([1] * 3), [np.nan] * 3)
    chances[2] = np.nan
    with bgen.BgenWriter(tmp_path / "a.bgen", 5, samples=list("abcde"), compression=compression) as writer:
        writer.add_variant("v", "rs", "1", 1, list("ACG"), chances[:, :width].copy(), ploidy, phased, n_bits)
    with bgen.BgenReader(tmp_path / "a.bgen") as reader:
        chances[:, :width] = reader[0].probabilities
    copies = [[0, 1, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1]] if phased else [[0, 1, 2, 0, 1, 0], [0, 0, 0, 1, 1, 2]]
    expected = np.where(ploidy[:, None] == 2, chances @ np.transpose(copies), 2 * chances[:, 1:3])
    assert_allclose(np.asarray(read_genotypes(tmp_path / "a.bgen")), expected, atol=6e-5)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_the_old_layout_of_bgen(tmp_path, compression):
    with bgen.BgenWriter(tmp_path / "a.bgen", 3, samples=list("abc"), compression=compression, layout=1) as writer:
        for position in (1, 2):
            chances = np.array([[0.5, 0.25, 0.25], [np.nan] * 3, [0, 0, 1]])
            writer.add_variant("v", f"rs{position}", "1", position, ["A", "C"], chances)
    assert_allclose(np.asarray(read_genotypes(tmp_path / "a.bgen")).T, [[0.75, np.nan, 2]] * 2)


@pytest.mark.parametrize("compression", [None, "zlib", "zstd"])
def test_a_damaged_bgen_file_is_refused_by_name_or_gives_dosages(tmp_path, compression):
    with bgen.BgenWriter(path := tmp_path / "a.bgen", 3, samples=list("abc"), compression=compression) as writer:
        writer.add_variant("v", "rs", "1", 1, ["A", "C"], np.eye(3))
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match=r"a\.bgen"):
            read_genotypes(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 5]) + whole[place + 1 :])
        try:
            assert not (np.abs(np.asarray(read_genotypes(path)) - 1) > 1).any()
        except ValueError as error:
            assert "a.bgen" in str(error)  # noqa: PT017
