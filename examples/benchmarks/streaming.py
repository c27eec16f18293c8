"""The CPU time and peak memory of a scan of streamed dosages, beside plink2's, on files that plink2 simulates.

It needs plink2 on the PATH, Linux, and about 2 GB in TMPDIR.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import skgwas
from skgwas.mixed_model import Formula, fit_null, score_test


def scan(path: str) -> None:
    """In stretches that are small enough to be read once. Markers with missing calls differ: plink2 drops samples."""
    X, y = skgwas.read_genotypes(path), pd.read_table("d.psam")["PHENO1"].to_numpy()
    null, step = fit_null(X[:, :10], y, Formula.of(None)), 2**24 // len(X)
    np.save(
        "log_p", np.hstack([score_test(null, X[:, at : at + step].matrix).log_p for at in range(0, X.shape[1], step)])
    )


def cost(*command: str) -> str:
    _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise RuntimeError(f"{command} failed.")
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1e6:.2f} GB"


def plink2(arguments: str) -> str:
    return cost("plink2", *arguments.split(), "--threads", "1", "--silent")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markers", nargs="*", type=int, default=[20_000, 80_000])
    parser.add_argument("--scan", help=argparse.SUPPRESS)
    if (arguments := parser.parse_args()).scan:
        return scan(arguments.scan)
    script, sources = (
        str(Path(__file__).resolve()),
        {"d.pgen": "--pfile d", "d.bgen": "--bgen d.bgen ref-first --sample d.sample"},
    )
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print("| file | markers | skgwas | plink2 | largest difference in log10 p |\n" + "|---" * 5 + "|")
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for n_markers in arguments.markers:
            plink2(f"--dummy 10000 {n_markers} dosage-freq=0.9 scalar-pheno --seed 1 --out d")
            plink2("--pfile d --export bgen-1.3 bits=8 ref-first --out d")
            for name, source in sources.items():
                costs = cost(sys.executable, script, "--scan", name), plink2(f"{source} --glm allow-no-covars --out p")
                theirs = pd.read_table("p.PHENO1.glm.linear", usecols=["OBS_CT", "P"])
                gaps = (np.load("log_p.npy") / np.log(10) - np.log10(theirs["P"]))[theirs["OBS_CT"] == 10_000]
                print(f"| `{name[1:]}` | {n_markers:,} | {' | '.join(costs)} | {gaps.abs().max():.4f} |", flush=True)


if __name__ == "__main__":
    main()
