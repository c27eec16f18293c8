"""Whether the iterative solver's tests hold their level: in a cohort, and in a panel of large families.

With a .bed file, whose family IDs must group siblings, it simulates traits with 500 loci on the odd chromosomes, or
none, and describes the tests on the even ones. Without, it simulates 30,000 progeny of 60 crosses and polygenic traits.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from _panels import large_families, print_table, rate
from scipy import stats
from scipy.cluster.vq import kmeans2

import skgwas
from skgwas.covariance import Products

# The variances of the loci and of the family, beside 0.05 from ancestry, and the share of cases.
TRAITS = {
    "no locus": (0, 0.05, None),
    "500 loci": (0.5, 0.05, None),
    "500 loci, and 40% from the family": (0.3, 0.4, None),
    "500 loci, 1% cases": (0.5, 0.05, 0.01),
}


def scaled(values: np.ndarray, variance: float) -> np.ndarray:
    return values * np.sqrt(variance / values.var())


def levels(p_values: list[np.ndarray]) -> dict[str, str]:
    p = np.concatenate(p_values)
    p = p[~np.isnan(p)]
    tails = {f"p < {level:g}": f"{np.sum(p < level)} of {level * len(p):.0f}" for level in (1e-3, 1e-4, 1e-5)}
    return {"mean chi-squared": f"{stats.chi2.isf(p, 1).mean():.3f}", **tails}


def cohort(options: argparse.Namespace) -> None:
    X, table = skgwas.read_genotypes(options.bed), {}
    family, squares = pd.factorize(X.pedigree["family"])[0], X.matrix.statistics.sum_of_squares
    ancestry = kmeans2(Products.of(X.matrix, "vanraden").leading(2).vectors, 3, minit="++", rng=0)[1]
    odd = X.markers["chromosome"].astype(int).to_numpy() % 2 == 1
    for kind, (name, (genetic, shared, prevalence)) in enumerate(TRAITS.items()):
        found = []
        for number in range(options.traits):
            generator, effects = np.random.default_rng([options.seed, kind, number]), np.zeros(X.shape[1])
            causal = generator.choice(np.flatnonzero(odd & (squares > 0)), 500, replace=False)
            effects[causal] = generator.normal(size=500) / np.sqrt(squares[causal])
            y = scaled(X.matrix.dot(effects), genetic) + scaled(generator.normal(size=3)[ancestry], 0.05)
            y += scaled(generator.normal(size=len(X))[family], shared)
            y += scaled(generator.normal(size=len(X)), 0.95 - genetic - shared)
            y = y if prevalence is None else y > np.quantile(y, 1 - prevalence)
            found.append(skgwas.MarkerScan().fit(X, y).results_["p_value"].to_numpy()[~odd])
        table[name] = levels(found)
    print_table("The tests on chromosomes without a locus", table, ["trait"])


def families(options: argparse.Namespace) -> None:
    X, found, hits = large_families(np.random.default_rng(0)), [], 0
    for number in range(options.traits):
        generator = np.random.default_rng([options.seed, number])
        y = scaled(X.matrix.dot(generator.normal(size=X.shape[1])), 1) + generator.normal(size=len(X))
        model = skgwas.ILSBL().fit(X, y)
        found.append(model.scan_["p_value"].to_numpy())
        hits += len(model.loci_) > 0
    cells = {model.solver_: {"traits with a locus": rate(hits, options.traits, 0.05), **levels(found)}}
    print_table("Polygenic traits in large families", cells, ["solver"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bed", type=Path, nargs="?")
    parser.add_argument("--traits", type=int, default=30)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    (cohort if options.bed else families)(options)
