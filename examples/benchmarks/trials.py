"""Several traits or environments in one model: against GEMMA, and against the line means of a large trial.

Needs `gemma` (in --peers or on the path) and, for the soybean trial, the real panels (--data).
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Bench, Row, Timing, main, panel_files

from skgwas.datasets import make_trait


def _run(bench: Bench, files: list[Path], *options: str) -> Timing:
    command = [sys.executable, "-m", "skgwas", "run", files[0].name, files[-1].name, "--out", "out", "--no-plots"]
    return bench.time_process([*command, *options], files, repeats=1)


def write_four_traits(bench: Bench, folder: Path) -> list[Path]:
    """The panel's own trait plus another one each, as a table with IDs and as the bare one that GEMMA reads."""
    X, shared = bench.load("M")
    traits = pd.DataFrame({f"trait{seed}": shared + make_trait(X, random_state=seed)[0] for seed in range(1, 5)})
    np.savetxt(folder / "bare.txt", traits)
    traits.to_csv(folder / "four.tsv", sep="\t")
    return [*panel_files(bench.panel("M"))[:3], folder / "bare.txt", folder / "four.tsv"]


def four_traits(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        files = write_four_traits(bench, Path(folder))
        gemma = [bench.program("gemma"), "-bfile", "M", "-p", "bare.txt", "-outdir", folder, "-o", "gemma"]
        kinship = bench.time_process([*gemma, "-gk", 1], files, repeats=1)
        scan = bench.time_process(
            [*gemma, "-k", f"{folder}/gemma.cXX.txt", "-lmm", 3, "-n", 1, 2, 3, 4], files, repeats=1
        )
        peer = {"GEMMA's kinship and score test": Timing(kinship.seconds + scan.seconds, scan.gigabytes)}
        yield Row("four traits on M, `--joint`", _run(bench, files, "--joint"), peer)


def soybean(bench: Bench) -> Iterator[Row]:
    if bench.data is None:
        raise SystemExit("The soybean trial is needed: pass --data, or set SKGWAS_DATA.")
    files = [*panel_files(bench.data / "soynam/soynam")[:3], bench.data / "soynam/pheno_long.csv.gz"]
    means = _run(bench, files, "--trait", "yield", "--replicates", "adjust", "--factor", "environ")
    every = _run(bench, files, "--trait", "yield", "--environment", "environ")
    yield Row("SoyNAM's yield, `--environment`", every, {"its line means": means})


JOBS = (four_traits, soybean)

if __name__ == "__main__":
    main(__doc__, *JOBS)
