"""Each command as a whole process, over the kinds of input of sweep.py. Needs JanusX and PANICLE for the last row."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from gwas import peer_commands
from harness import Bench, grid, main, panel_files
from sweep import INPUTS, make_input

import skgwas

KINDS = [kind for kind in INPUTS if kind != "dosages"]  # a .bed file holds none
TRAITS = "P.bed P.pheno.tsv --out out"
COMMANDS = {
    "run": f"run {TRAITS}",
    "qc": "qc P.bed --out out",
    "predict": f"predict {TRAITS} --no-plots",
    "regions": f"regions {TRAITS} --no-plots",
    "run --no-plots": f"run {TRAITS} --no-plots",
}


def whole_commands(bench: Bench) -> Iterator[str]:
    ours = {name: [sys.executable, "-m", "skgwas", *words.split()] for name, words in COMMANDS.items()}
    peers = [command for name, command in peer_commands(bench, "P").items() if "mixed" not in name]
    rows: dict[str, list[float]] = {}
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as folder:
            (X, y), prefix = make_input(kind), Path(folder, "P")
            skgwas.write_bed(X, prefix)
            pd.Series(y, X.samples.rename("id"), name="trait").to_csv(f"{prefix}.pheno.tsv", sep="\t")
            times = [bench.time_process(c, panel_files(prefix), repeats=1).seconds for c in [*ours.values(), *peers]]
        labels = [*(f"`skgwas {name}`" for name in ours), "the fastest FarmCPU or BLINK"]
        for label, seconds in zip(labels, [*times[: len(ours)], min(times[len(ours) :])], strict=True):
            rows.setdefault(label, []).append(seconds)
    return grid("seconds", KINDS, rows.items())


JOBS = (whole_commands,)

if __name__ == "__main__":
    main(__doc__, *JOBS)
