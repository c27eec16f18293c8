"""A .bed file larger than this machine's memory, which is written to --panels and removed again. Needs plink2."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from harness import Bench, Row, Timing, main

import skgwas
from skgwas.datasets import make_genotypes, make_trait

SAMPLES, PHENOTYPED, TILE = 100_000, 3000, 5000
BUDGET_GB = 0.25
SCAN = """
import skgwas
X, y = skgwas.align(skgwas.read_genotypes("P"), skgwas.read_phenotypes("all.tsv")["trait"])
assert skgwas.MarkerScan("linear").fit(X, y).get_support()[{causal}].all()
"""


def write_panel(folder: Path) -> tuple[int, list[int]]:
    """One simulated tile of markers, again and again with its samples rotated. The last holds the loci."""
    tile = make_genotypes(SAMPLES, TILE, n_chromosomes=1, n_populations=1)
    skgwas.write_bed(tile, folder / "P")
    n_tiles = int(1.1 * psutil.virtual_memory().total / tile.matrix.packed.nbytes) + 1
    with (folder / "P.bed").open("r+b") as bed, (folder / "P.bim").open("w") as bim:
        bed.seek(3)
        for number in range(n_tiles):
            bed.write(np.roll(tile.matrix.packed, 7 * (n_tiles - 1 - number), axis=1))
            markers = range(number * TILE, (number + 1) * TILE)
            bim.writelines(f"1\tm{marker}\t0\t{100 * marker + 1}\tA\tG\n" for marker in markers)
    y, truth = make_trait(tile, polygenic_variance=0)
    y.rename_axis("IID").to_csv(folder / "all.tsv", sep="\t")
    y.to_frame().set_index([y.index, y.index]).rename_axis(["FID", "IID"]).to_csv(folder / "plink.tsv", sep="\t")
    y[:PHENOTYPED].rename_axis("IID").to_csv(folder / "some.tsv", sep="\t")
    return n_tiles * TILE, (truth.loci.index + (n_tiles - 1) * TILE).tolist()


def time_own_memory(command: list, folder: Path) -> Timing:
    """With the peak of the memory that is the process's own, since the system drops mapped pages at will."""
    start, peak = time.perf_counter(), 0
    environment = os.environ | {"SKGWAS_MEMORY_GB": str(BUDGET_GB)}
    with psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command} failed.")
    return Timing(time.perf_counter() - start, peak / 1e9)


def larger_than_memory(bench: Bench) -> Iterator[Row]:
    bench.panels.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=bench.panels) as name:
        folder = Path(name)
        n_markers, causal = write_panel(folder)
        file = f"{SAMPLES:,} x {n_markers:,} ({(folder / 'P.bed').stat().st_size / 1e9:.0f} GB)"
        run = [sys.executable, *["-m", "skgwas", "run", "P.bed", "some.tsv", "--no-plots", "--out", "out"]]
        yield Row(f"`skgwas run` on {PHENOTYPED:,} samples of {file}", time_own_memory(run, folder), {})
        assert (folder / "out/trait/loci.tsv").read_text().count("\n") > 3
        plink = [bench.program("plink2"), *["--bfile", "P", "--pheno", "plink.tsv", "--glm", "allow-no-covars"]]
        ours = time_own_memory([sys.executable, "-c", SCAN.format(causal=causal)], folder)
        peer = Timing(time_own_memory(plink, folder).seconds)  # its launcher hides its memory
        yield Row('`MarkerScan("linear")` on all of it', ours, {"plink2 --glm": peer})


JOBS = (larger_than_memory,)

if __name__ == "__main__":
    main(__doc__, *JOBS)
