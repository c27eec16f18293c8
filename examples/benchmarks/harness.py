"""What the benchmarks share: panels, timers, peers and the table of results."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import skgwas
from skgwas.datasets import make_genotypes, make_trait

PEER_SCRIPTS = Path(__file__).parent / "peers"
PANELS = {  # samples, markers and the share of missing calls
    "S": (2_000, 10_000, 0),
    "M": (2_000, 200_000, 0),
    "Mm": (2_000, 200_000, 0.02),
    "W": (300, 1_000_000, 0),
    "L": (10_000, 500_000, 0),
    "XW": (300, 10_000_000, 0),
}
HEADING = "| job | skgwas | peers | ratio to the fastest |\n|---|---|---|---|"
AVX2 = {"SKGWAS_SIMD": "avx2", "OPENBLAS_CORETYPE": "Haswell"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float | None = None


@dataclass(frozen=True)
class Row:
    """One job, timed for skgwas and for each peer in the same run."""

    job: str
    ours: Timing
    peers: dict[str, Timing]

    def cells(self) -> list[str]:
        peers = "; ".join(f"{name} {_describe(timing)}" for name, timing in self.peers.items())
        fastest = min((timing.seconds for timing in self.peers.values()), default=None)
        ratio = "" if fastest is None else _ratio(fastest / self.ours.seconds)
        return [self.job, _describe(self.ours), peers, ratio]


def _ratio(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}x"


def _describe(timing: Timing) -> str:
    return f"{timing.seconds:.3g} s" + ("" if timing.gigabytes is None else f", {timing.gigabytes:.2f} GB")


@dataclass(frozen=True)
class Bench:
    """Where the panels and peers are, and how to time things. Each time is the best of `repeats`."""

    panels: Path
    peers: str
    data: Path | None
    repeats: int
    threads: int

    def panel(self, name: str) -> Path:
        """The prefix of a PLINK file set with PREFIX.pheno.tsv, simulated first if it is not there.

        `name` is in PANELS, or else a shape such as 500x20000.
        """
        prefix = self.panels / name
        if not Path(f"{prefix}.pheno.tsv").exists():
            n_samples, n_markers, missing_rate = PANELS.get(name) or (*map(int, name.split("x")), 0)
            self.panels.mkdir(parents=True, exist_ok=True)
            X = make_genotypes(n_samples, n_markers, 10, 4, 0.05, 100, missing_rate=missing_rate)
            skgwas.write_bed(X, prefix)
            make_trait(X, n_loci=10)[0].rename_axis("id").to_csv(f"{prefix}.pheno.tsv", sep="\t")
        return prefix

    def load(self, name: str) -> tuple[skgwas.Genotypes, pd.Series]:
        """The panel, freshly opened so that nothing is cached, and its trait."""
        prefix = self.panel(name)
        return skgwas.align(skgwas.read_genotypes(prefix), skgwas.read_phenotypes(f"{prefix}.pheno.tsv")["trait"])

    def program(self, name: str) -> str:
        """A peer's executable, from the --peers folders or else the PATH."""
        found = shutil.which(name, path=self.peers + os.pathsep + os.environ["PATH"])
        if found is None:
            raise SystemExit(f"{name} was not found. Install it, and add its folder to --peers.")
        return found

    def time_call(self, work: Callable[[], object], repeats: int | None = None) -> Timing:
        seconds = []
        for _ in range(repeats or self.repeats):
            skgwas.clear_cache()
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
        return Timing(min(seconds))

    def time_briefly(self, work: Callable[[], object]) -> float:
        """The seconds of the best of up to 20 runs, as many as fit in a third of a second."""
        seconds: list[float] = []
        while sum(seconds) < 1 / 3 and len(seconds) < 20:
            seconds.append(self.time_call(work, 1).seconds)
        return min(seconds)

    def time_process(
        self,
        command: list,
        links: Iterable[Path] = (),
        env: dict[str, str] | None = None,
        repeats: int | None = None,
    ) -> Timing:
        """Time a whole process in an empty folder that holds `links`, so that it finds no cache files."""
        timings, links = [], list(links)
        for _ in range(repeats or self.repeats):
            with tempfile.TemporaryDirectory() as folder:
                for file in links:
                    _link(file, Path(folder, file.name))
                # A process started from this one would inherit its peak memory.
                launcher = [sys.executable, "-S", PEER_SCRIPTS.parent / "measure.py", *command]
                timings.append(Timing(*map(float, self.output(launcher, env, folder).split())))
        return min(timings, key=lambda timing: timing.seconds)

    def output(self, command: list, env: dict[str, str] | None = None, folder: str | None = None) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(words, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
        return done.stdout


def _link(file: Path, target: Path) -> None:
    try:
        target.hardlink_to(file)  # some peers follow symbolic links, and cache beside the original
    except OSError:
        shutil.copyfile(file, target)


def panel_files(prefix: Path) -> list[Path]:
    return [Path(f"{prefix}.{suffix}") for suffix in ("bed", "bim", "fam", "pheno.tsv")]


def markdown_table(rows: Iterable[Row] | Iterable[str]) -> Iterable[str]:
    """A job yields either rows, which get the usual heading, or the lines of a table of its own."""
    for number, row in enumerate(rows):
        if isinstance(row, Row) and not number:
            yield HEADING
        yield row if isinstance(row, str) else f"| {' | '.join(row.cells())} |"


def grid(corner: str, columns: Iterable[str], rows: Iterable[tuple[str, list[float]]]) -> Iterable[str]:
    columns = list(columns)
    yield f"| {corner} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}"
    for name, values in rows:
        yield f"| {name} | {' | '.join(f'{value:.2g}' if value < 10 else f'{value:,.0f}' for value in values)} |"


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--panels",
        type=Path,
        default=Path("build/panels"),
        help="folder of panels; absent ones are simulated",
    )
    parser.add_argument("--peers", default="", help="folders with the peers' programs, separated as in PATH")
    parser.add_argument("--data", type=Path, default=os.environ.get("SKGWAS_DATA"), help="folder of the real panels")
    parser.add_argument("--repeats", type=int, default=3)
    return parser


def make_bench(arguments: argparse.Namespace) -> Bench:
    data = arguments.data and arguments.data.absolute()
    return Bench(arguments.panels.absolute(), arguments.peers, data, arguments.repeats, os.cpu_count() or 1)


def main(description: str | None, *jobs: Callable[[Bench], Iterable[Row] | Iterable[str]]) -> None:
    """Run a benchmark file's jobs, or those named on its command line, and print a Markdown table."""
    parser = argument_parser(description)
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(job.__name__ for job in jobs)}")
    arguments = parser.parse_args()
    chosen = [job for job in jobs if not arguments.jobs or job.__name__ in arguments.jobs]
    for job in chosen:
        for line in markdown_table(job(make_bench(arguments))):
            print(line, flush=True)
