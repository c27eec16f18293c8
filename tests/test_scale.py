"""Searches, memory budgets, clusters and interruptions."""

import os
import signal
import subprocess
import sys
import time

import cloudpickle
import distributed
import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import skgwas
from skgwas.cli._main import cli
from skgwas.covariance import _kinships
from skgwas.datasets import make_genotypes, make_trait
from skgwas.feature_selection import _ranking
from skgwas.genotypes import PackedMatrix, _cluster


def whitened_pipeline():
    return make_pipeline(skgwas.KinshipWhitener(), skgwas.LassoScreen(), skgwas.SparseBayesRegressor())


def count_calls(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def test_a_search_decomposes_and_screens_each_fold_once(panel, monkeypatch):
    X, y = np.asarray(panel[0]), panel[1]
    calls = [count_calls(monkeypatch, _kinships, "eigh"), count_calls(monkeypatch, _ranking, "fit_path")]
    search = GridSearchCV(whitened_pipeline(), {"sparsebayesregressor__tau": [0, -0.5, -1]}, cv=3, refit=False).fit(
        X, y
    )
    assert list(map(len, calls)) == [3, 3]
    skgwas.clear_cache()
    assert search.cv_results_["mean_test_score"][2] == pytest.approx(
        cross_val_score(whitened_pipeline(), X, y, cv=3).mean()
    )


def test_nothing_is_shared_after_two_calls_are_swapped(panel, monkeypatch):
    X, y = np.asarray(panel[0]), panel[1]
    calls = count_calls(monkeypatch, _kinships, "eigh")
    skgwas.KinshipWhitener().fit(X, y)
    rows = [np.nanargmin(X[:, 700]), np.nanargmax(X[:, 700])]
    X[rows, 700] = X[rows[::-1], 700]
    skgwas.KinshipWhitener().fit(X, y)
    assert len(calls) == 2


def test_subsets_past_the_memory_budget_are_mapped_from_disk(panel, monkeypatch):
    X, y, _ = panel
    expected = skgwas.FASTmrEMMA().fit(X[::-1], y[::-1]).scan_
    skgwas.clear_cache()
    monkeypatch.setenv("SKGWAS_MEMORY_GB", "0.00001")
    subset = X[::-1]
    assert isinstance(subset.matrix.packed.base, np.memmap)
    pd.testing.assert_frame_equal(skgwas.FASTmrEMMA().fit(subset, y[::-1]).scan_, expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a sparse file")
def test_kernels_reach_past_four_billion_bytes(tmp_path, instruction_set):
    small = make_genotypes(400, 70, missing_rate=0.05).matrix
    packed = np.memmap(tmp_path / "huge", np.uint8, "w+", shape=(45_000_000, 100))
    packed[-70:] = small.packed
    far, vector = PackedMatrix(np.asarray(packed), 400, np.arange(len(packed) - 70, len(packed))), np.arange(400.0)
    assert_array_equal(far.gram(), small.gram())
    assert_array_equal(far.transposed_dot(vector), small.transposed_dot(vector))
    assert_array_equal(far.dot(vector[:70]), small.dot(vector[:70]))
    assert_array_equal(far.take(np.arange(9)).centred(np.arange(70)), small.take(np.arange(9)).centred(np.arange(70)))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_the_command_in_the_middle_of_a_decomposition():
    script = (
        "import signal, numpy as np; from skgwas._stats import eigh; from skgwas.cli import _main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it\n"
        "A = np.random.rand(7000, 7000)\n"
        "_main.cli = lambda **_: (print(flush=True), eigh(A), print('finished'))\n"
        "_main.main()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
        assert process.stdout.read() == b""  # Python's own handler would have raised, after the call


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    folder, X = tmp_path_factory.mktemp("cluster"), make_genotypes(300, 40_000, missing_rate=0.01)
    skgwas.write_bed(X, folder / "panel")
    traits = pd.DataFrame({f"y{seed}": make_trait(X, 2, random_state=seed)[0] for seed in range(3)})
    traits.to_csv(folder / "traits.csv")
    return folder, traits


def test_a_cluster_gives_the_local_result_without_being_sent_genotypes(client, on_disk, monkeypatch):
    folder, y = on_disk[0], on_disk[1]["y0"][10:]
    local = skgwas.ILSBL().fit(skgwas.read_genotypes(folder / "panel")[10:], y)
    skgwas.clear_cache()
    sent, submit = [], type(client).submit

    def measuring_submit(self, function, *arguments, **options):
        sent.append(len(cloudpickle.dumps(options["tasks"])))
        return submit(self, function, *arguments, **options)

    monkeypatch.setattr(type(client), "submit", measuring_submit)
    with joblib.parallel_config("dask"):
        remote = skgwas.ILSBL().fit(skgwas.read_genotypes(folder / "panel")[10:], y)
    assert len(sent) == 12  # four blocks each for the kinship, the scores and their variances
    assert max(sent[:4]) < (folder / "panel.bed").stat().st_size / 4 / 5  # column numbers, not a block's calls
    assert remote.loci_.index.equals(local.loci_.index)
    assert_allclose(remote.scan_["p_value"], local.scan_["p_value"], rtol=1e-4)


def test_a_cluster_multiplies_by_a_kinship_that_is_never_formed(client, on_disk):
    X, rows = skgwas.read_genotypes(on_disk[0] / "panel"), np.random.default_rng(0).normal(size=(3, 300))
    with joblib.parallel_config("dask"):
        remote = skgwas.covariance.Products.of(X.matrix, "standardized").matmat(rows)
    assert_allclose(remote, rows @ skgwas.kinship(X, "standardized").to_numpy(), atol=1e-4)


def test_a_worker_killed_in_mid_run_loses_nothing(client, on_disk, tmp_path):
    def gram_after_one_death(matrix):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return matrix.gram()
        os.kill(os.getpid(), signal.SIGKILL)

    matrix = skgwas.read_genotypes(on_disk[0] / "panel").matrix
    with joblib.parallel_config("dask"):
        total = sum(_cluster.map_marker_blocks(matrix, gram_after_one_death))
    assert (tmp_path / "died").exists()
    assert_allclose(total, matrix.gram(), atol=1e-7)


def test_the_command_line_sends_traits_to_a_scheduler(client, on_disk, tmp_path):
    inputs = ["run", str(on_disk[0] / "panel.bed"), str(on_disk[0] / "traits.csv"), "--no-plots", "--out"]
    assert CliRunner().invoke(cli, [*inputs, str(tmp_path / "local")], catch_exceptions=False).exit_code == 0
    with distributed.get_task_stream(client) as stream:
        remote = [*inputs, str(tmp_path / "remote"), "--scheduler", client.scheduler.address]
        assert CliRunner().invoke(cli, remote, catch_exceptions=False).exit_code == 0
    assert any("run_in_worker" in str(task["key"]) for task in stream.data)
    for name in on_disk[1]:
        pd.testing.assert_frame_equal(
            *(pd.read_table(tmp_path / side / name / "loci.tsv") for side in ("local", "remote"))
        )
