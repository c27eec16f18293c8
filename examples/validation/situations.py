"""How often a trait with no locus gets one, or a region, when the trait is far from normal and evenly noisy.

Each trait starts from a polygenic value and normal noise, each with a variance of 1.
"""

import argparse
import os
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from _panels import load, print_table, rate
from joblib import Parallel, delayed
from scipy import special
from scipy.cluster.vq import kmeans2

import skgwas

MOST_MARKERS = 10_000


@dataclass
class Draw:
    """`group` marks one of the panel's five main populations, and `relatives` a sample and its nearest 14.

    `axis` is the first principal component, standardised.
    """

    X: skgwas.Genotypes
    rng: np.random.Generator
    genes: np.ndarray
    noise: np.ndarray
    group: np.ndarray
    relatives: np.ndarray
    axis: np.ndarray

    @property
    def y(self) -> np.ndarray:
        return self.genes + self.noise

    def covariate(self, values: np.ndarray) -> np.ndarray:
        self.X = self.X.with_covariates(pd.DataFrame({"covariate": values}))
        return values

    def integers(self, count: int) -> np.ndarray:
        return self.rng.integers(count, size=len(self.noise))

    def normal(self) -> np.ndarray:
        return self.rng.normal(size=len(self.noise))


def two_arrays(d: Draw) -> np.ndarray:
    """A third of the samples lack a third of the markers, have 0.5% of the others badly called, and lie higher."""
    batch, values = d.integers(3) == 0, np.array(d.X)
    values[np.outer(batch, d.rng.random(values.shape[1]) < 0.005) & (d.rng.random(values.shape) < 0.5)] = 2
    values[np.outer(batch, d.rng.random(values.shape[1]) < 1 / 3)] = np.nan
    d.X = skgwas.Genotypes(values, d.X.samples, d.X.markers)
    return d.y + 1.5 * batch


SITUATIONS = {
    "normal": lambda d: d.y,
    "one population's noise doubled": lambda d: d.genes + d.noise * (1 + d.group),
    "one population's noise tripled": lambda d: d.genes + d.noise * (1 + 2 * d.group),
    "one population twice as wide": lambda d: d.y + d.group * (d.y - d.y[d.group].mean()),
    "skewed, with a strong covariate": lambda d: np.exp(d.y / 1.4) + 4 * d.covariate(d.normal()),
    "seven in ten are zero": lambda d: np.maximum(d.y - 0.7, 0),
    "scores from 0 to 3": lambda d: np.digitize(d.y, [0.5, 1.5, 2.5]),
    "counts": lambda d: d.rng.poisson(np.exp(0.8 * d.genes)),
    "heavy tails": lambda d: d.genes + d.rng.standard_t(3, len(d.y)),
    "two slipped decimal points": lambda d: (100 + 8 * d.y) * np.where(d.rng.permutation(len(d.y)) < 2, 10, 1),
    "population means, far apart": lambda d: d.y - 5 * d.group,
    "one sex three times as noisy": lambda d: d.genes + d.noise * (1 + 2 * d.covariate(d.integers(2))),
    "means of 1 to 8 plots, with no weights": lambda d: d.genes + 2 * d.noise / np.sqrt(1 + d.integers(8) * ~d.group),
    "the top third censored": lambda d: np.minimum(d.y, np.quantile(d.y, 2 / 3)),
    "percentages, piled at both ends": lambda d: np.rint(100 * special.expit(2.5 * d.y)),
    "sites that multiply the trait": lambda d: (5 + d.y) * np.array([1, 3, 0.5, 2])[d.covariate(d.integers(4))],
    "two modes, from an unrecorded sex": lambda d: d.y + 6 * d.integers(2),
    "15 relatives four times as noisy": lambda d: d.genes + d.noise * (1 + 3 * d.relatives),
    "a disease of 8% that rises with age": lambda d: d.y + d.covariate(d.normal()) > 2.45,
    "two arrays, with a batch effect": two_arrays,
    "a cline along the main axis of structure": lambda d: d.y + 3 * np.tanh(2 * d.axis),
    "a disease that is common in one population": lambda d: d.y + 1.5 * d.group > 2,
    "noise that grows with the polygenic value": lambda d: d.genes + d.noise * np.exp(d.genes / 2),
    "a tenth of the records in inches": lambda d: (20 + d.y) / np.where(d.integers(10), 1, 2.54),
    "15 relatives share an environment": lambda d: d.y + 2 * d.relatives,
}


@cache
def structure(data: Path, panel: str) -> tuple[skgwas.Genotypes, np.ndarray, np.ndarray, np.ndarray]:
    X = load(data, panel, False)
    X = skgwas.MarkerFilter(0.01).fit_transform(X[:, :: -(-X.shape[1] // MOST_MARKERS)])
    kinship = skgwas.kinship(X).to_numpy()
    components = np.linalg.eigh(kinship)[1][:, -4:]
    populations = np.arange(len(X)) // 60 if panel == "NAM" else kmeans2(components, 5, minit="++", rng=0)[1]
    return X, populations, kinship, components[:, -1] / components[:, -1].std()


def count_findings(options, panel: str, situation: str) -> np.ndarray:
    """How many of the traits get a locus, and how many a region."""
    (X, populations, kinship, axis), found = structure(options.data, panel), np.zeros(2, dtype=int)
    warnings.filterwarnings("ignore", "Samples that add no evidence")
    for number in range(options.traits):
        rng = np.random.default_rng([options.seed, list(SITUATIONS).index(situation), number])
        genes, nearest = X.matrix.dot(rng.normal(size=X.shape[1])), np.argsort(-kinship[rng.integers(len(X))])[:15]
        group, relatives = populations == rng.choice(np.unique(populations)), np.isin(range(len(X)), nearest)
        draw = Draw(X, rng, genes / genes.std(), rng.normal(size=len(X)), group, relatives, axis)
        y = np.asarray(SITUATIONS[situation](draw), dtype=float)
        found[0] += len(skgwas.ILSBL().fit(draw.X, y).loci_) > 0
        found[1] += skgwas.RegionScan(regions=100 if X.shape[1] > 2000 else 25).fit(draw.X, y).get_support().any()
    return found


def main(options: argparse.Namespace) -> None:
    cells = [(panel, situation) for panel in options.panels for situation in options.situations]
    counts, table = Parallel(options.jobs)(delayed(count_findings)(options, *cell) for cell in cells), {}
    for (panel, situation), found in zip(cells, counts, strict=True):
        table.setdefault(situation, {})[panel] = ", ".join(rate(hits, options.traits, 0.05) for hits in found)
    print_table("Null traits with a locus, and with a region", table, ["trait"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("SKGWAS_DATA"), help="folder of the real panels")
    parser.add_argument("--panels", nargs="+", default=["rice", "Arabidopsis", "inbred", "F2", "NAM"])
    parser.add_argument("--situations", nargs="+", default=list(SITUATIONS))
    parser.add_argument("--traits", type=int, default=400)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--jobs", type=int, default=-1)
    import situations  # so that workers import these functions, and keep their panels loaded

    situations.main(parser.parse_args())
