"""Many traits in one command: against JanusX, with and without the report, and against one trait.

Needs JanusX (`jx` in --peers) and the real panels (--data). The runs of 107 traits write 2 GB each.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from harness import Bench, Row, Timing, main, panel_files

import skgwas
from skgwas.datasets import make_trait

PEER_STEP = 36  # JanusX runs every 36th trait


def _run(bench: Bench, files: list[Path], *options: object) -> Timing:
    """`files` are a PLINK file set and a table of traits."""
    command = [sys.executable, "-m", "skgwas", "run", files[0].name, files[-1].name, "--out", "out", *options]
    return bench.time_process(command, files, repeats=1)


def _janusx(bench: Bench, files: list[Path], traits: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        traits.to_csv(table := Path(folder, "some.tsv"), sep="\t", na_rep="NA")
        command = [bench.program("jx"), "gwas", "-bfile", files[0].stem, "-p", table.name, "-t", bench.threads]
        return bench.time_process([*command, "-farmcpu", "-q", 3], [*files[:3], table], repeats=1).seconds


def arabidopsis(bench: Bench) -> Iterator[Row]:
    if bench.data is None:
        raise SystemExit("The Arabidopsis panel is needed: pass --data, or set SKGWAS_DATA.")
    files = [*panel_files(bench.data / "atwell/atwell")[:3], bench.data / "atwell/phenotypes.tsv"]
    traits = skgwas.read_phenotypes(files[-1])
    some = traits.iloc[:, ::PEER_STEP]
    one, several = _janusx(bench, files, some.iloc[:, :1]), _janusx(bench, files, some)
    # Its start-up counts once, and only the time for each further trait is scaled.
    scaled = one + (several - one) * (traits.shape[1] - 1) / (some.shape[1] - 1)
    peer = {f"JanusX FarmCPU, scaled from 1 and {some.shape[1]} traits": Timing(scaled)}
    tables = _run(bench, files, "--no-plots")
    yield Row(f"{traits.shape[1]} Arabidopsis traits, `--no-plots`", tables, peer)
    report = _run(bench, files)
    yield Row("the same with plots and the report", report, {"without them": tables})


def same_samples(bench: Bench) -> Iterator[Row]:
    files, X = panel_files(bench.panel("M")), bench.load("M")[0]
    traits = pd.DataFrame({f"trait{seed}": make_trait(X, n_loci=10, random_state=seed)[0] for seed in range(20)})
    with tempfile.TemporaryDirectory() as folder:
        traits.to_csv(table := Path(folder, "twenty.tsv"), sep="\t")
        files = [*files[:3], table]
        one = _run(bench, files, "--no-plots", "--trait", "trait0")
        yield Row("20 traits on M, `--no-plots`", _run(bench, files, "--no-plots"), {"one trait": one})


JOBS = (arabidopsis, same_samples)

if __name__ == "__main__":
    main(__doc__, *JOBS)
