"""The real and simulated genotypes of the validation scripts, and how their tables are printed."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import skgwas
from skgwas.datasets import make_genotypes

REAL = {"Arabidopsis": "atwell/atwell", "rice": "rice44k/rice413_filled"}
N_CHROMOSOMES, MARKERS_EACH = 10, 100


def _mapped(values: np.ndarray) -> skgwas.Genotypes:
    each = values.shape[1] // N_CHROMOSOMES
    chromosome, number = np.divmod(np.arange(values.shape[1]), each)
    markers = pd.DataFrame({"chromosome": chromosome + 1, "position": (number + 1) * (200_000_000 // each)})
    return skgwas.Genotypes(values, [f"s{row}" for row in range(len(values))], markers)


def _gametes(generator, n: int, morgans: float, n_founders: int = 2, each: int = MARKERS_EACH) -> np.ndarray:
    """Which founder each marker comes from, on chromosomes with `morgans` changes of founder."""
    switches = generator.random((n, N_CHROMOSOMES, each)) < morgans / each
    steps = switches * generator.integers(1, n_founders, switches.shape)
    return ((steps.cumsum(axis=2) + generator.integers(n_founders, size=(n, N_CHROMOSOMES, 1))) % n_founders).reshape(
        n, -1
    )


def f2(generator) -> skgwas.Genotypes:
    return _mapped(_gametes(generator, 250, 1) + _gametes(generator, 250, 1))


def recombinant_inbreds(generator) -> skgwas.Genotypes:
    return _mapped(2 * _gametes(generator, 200, 2))


def multi_parent(generator) -> skgwas.Genotypes:
    founders = generator.random((8, 400 * N_CHROMOSOMES)) < generator.uniform(0.15, 0.85, 400 * N_CHROMOSOMES)
    return _mapped(2 * np.take_along_axis(founders, _gametes(generator, 400, 4, 8, 400), axis=0))


def nested_families(generator) -> skgwas.Genotypes:
    """As such files are released, a marker is missing in the families where it does not segregate, and some are bad."""
    family, values = np.arange(10).repeat(60), 2.0 * _gametes(generator, 600, 2)
    values[(generator.random((10, 1000)) < 0.01)[family] & (generator.random(values.shape) < 0.5)] = 2
    values[(generator.random((10, 1000)) < 0.25)[family]] = np.nan
    return _mapped(values)


def large_families(generator) -> skgwas.Genotypes:
    """Sixty crosses of outbred parents, with 500 progeny each."""
    parents = generator.random((60, 2, 2, 200 * N_CHROMOSOMES)) < generator.uniform(0.1, 0.9, 200 * N_CHROMOSOMES)
    gametes = [[np.where(_gametes(generator, 500, 1, each=200), *parent) for parent in pair] for pair in parents]
    return _mapped(np.sum(gametes, axis=1, dtype=np.int8).reshape(30_000, -1))


SIMULATED = {
    "outbred": lambda _: make_genotypes(500, 20_000, fst=0.05, missing_rate=0.01),
    "inbred": lambda _: make_genotypes(300, 20_000, fst=0.3, inbred=True),
    "F2": f2,
    "RIL": recombinant_inbreds,
    "MAGIC": multi_parent,
    "NAM": nested_families,
}


@cache
def load(data: Path, panel: str, common: bool) -> skgwas.Genotypes:
    """If `common`, only the markers with a minor allele frequency of 0.05 or more."""
    if common:
        return skgwas.MarkerFilter(0.05).fit_transform(load(data, panel, False))
    return skgwas.read_genotypes(data / REAL[panel]) if panel in REAL else SIMULATED[panel](np.random.default_rng(0))


def rate(hits: int, trials: int, level: float) -> str:
    """Starred if a one-sided binomial test at 0.01 puts it above `level`."""
    above = trials and stats.binomtest(int(hits), trials, level, alternative="greater").pvalue < 0.01
    return f"{hits / max(trials, 1):.1%}" + "\\*" * bool(above)


def print_table(title: str, cells: dict, labels=("panel", "method")) -> None:
    table = pd.DataFrame.from_dict(cells, orient="index").fillna("").reset_index(names=list(labels))
    print(f"\n{title}\n\n| {' | '.join(table.columns)} |\n|{'---|' * table.shape[1]}")
    print("\n".join(f"| {' | '.join(row)} |" for row in table.to_numpy()), flush=True)
