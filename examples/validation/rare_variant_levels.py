"""The false-positive rates of the burden test, SKAT and SKAT-O in sibships, on traits that are half polygenic.

Each gene is new, with 30 variants whose frequencies run from one founder's haplotype to 0.01. The rates at 0.05 and
0.01 come from genes that are all tested. For those further out, a rough normal test picks the genes that can reach
them: it passes any with p under 0.0005, and the real tests only ever raise a normal p-value.
"""

import argparse
import sys

import numpy as np
from scipy import special, stats

from skgwas import Genotypes, RegionScan
from skgwas.mixed_model import Formula, NullModel, null_for_tests
from skgwas.regions import SKAT

N_SIBS, N_VARIANTS = 4, 30
TRAITS = ["normal", "skewed", "skewed, unranked", "5% cases", "1% cases"]
NEAR, FAR = (0.05, 0.01), (1e-4, 1e-5)
PATTERNS = (np.arange(2**N_SIBS)[:, None] >> np.arange(N_SIBS)) & 1  # which sibs inherit a parent's haplotype


def sibships(n_families: int, n_markers: int, generator: np.random.Generator) -> Genotypes:
    parents = generator.random((2, 2, n_families, 1, n_markers)) < generator.uniform(0.1, 0.5, n_markers)
    passed = generator.random((2, n_families, N_SIBS, n_markers)) < 0.5
    return Genotypes(np.where(passed, *parents).sum(axis=0).reshape(-1, n_markers))


def null_model(X: Genotypes, trait: str, generator: np.random.Generator) -> NullModel:
    genetic, age = X.matrix.dot(generator.normal(size=X.shape[1])), generator.normal(size=len(X))
    y = genetic / genetic.std() + generator.normal(size=len(X)) + 0.5 * age
    if "cases" in trait:
        y = 1.0 * (y > np.quantile(y, 1 - int(trait[0]) / 100))
    y = np.exp(y / y.std()) if "skewed" in trait else y
    return null_for_tests(X.with_covariates(age), y, Formula.of(), auto_rank="unranked" not in trait)


def null_genes(n_genes: int, n_families: int, generator: np.random.Generator) -> tuple[np.ndarray, ...]:
    """For each copy of an allele among the parents: its variant, its family, and the sibs who inherit it."""
    copies = np.exp(generator.uniform(0, np.log(0.04 * n_families), n_genes * N_VARIANTS)).astype(int)
    variants = np.repeat(np.arange(len(copies)), copies)
    return variants, generator.integers(0, n_families, len(variants)), generator.integers(0, 2**N_SIBS, len(variants))


def may_be_far_out(null: NullModel, precision: np.ndarray, genes: tuple[np.ndarray, ...]) -> np.ndarray:
    (variants, families, patterns), n = genes, len(null.y)
    residuals = null.covariance.leave(null.dual).reshape(-1, N_SIBS) / np.sqrt(null.noise_variance)
    per_copy = residuals @ PATTERNS.T, np.einsum("pi,fij,pj->fp", PATTERNS, precision, PATTERNS)
    scores, variances = (np.bincount(variants, each[families, patterns]).reshape(-1, N_VARIANTS) for each in per_copy)
    counts = np.bincount(variants, PATTERNS.sum(axis=1)[patterns]).reshape(-1, N_VARIANTS)
    weights = (1 - counts / (2 * n)) ** 24
    # The intercept takes its part of the burden's variance.
    spread = (weights**2 * variances).sum(axis=1) * (1 - (counts.sum(axis=1) / n).clip(0, 0.5))
    scores, variances = weights * scores, weights**2 * variances
    least = np.ones(len(scores))
    for share in (0, 0.04, 0.25, 1):
        statistic = (1 - share) * np.square(scores).sum(axis=1) + share * scores.sum(axis=1) ** 2
        mean = (1 - share) * variances.sum(axis=1) + share * spread
        squares = (1 - share**2) * np.square(variances).sum(axis=1) + (share * spread) ** 2
        least = np.minimum(least, special.chdtrc(mean**2 / squares, statistic * mean / squares))
    return np.flatnonzero(least < 5e-4)


def p_values(null: NullModel, X: Genotypes, genes: tuple[np.ndarray, ...], chosen: np.ndarray) -> np.ndarray:
    variants, families, patterns = (each[np.isin(genes[0] // N_VARIANTS, chosen)] for each in genes)
    columns = np.searchsorted(chosen, variants // N_VARIANTS) * N_VARIANTS + variants % N_VARIANTS
    calls = np.zeros((len(chosen) * N_VARIANTS, len(X) // N_SIBS, N_SIBS), np.int8)
    np.add.at(calls, (columns, families), PATTERNS[patterns])
    rare = Genotypes(calls.reshape(-1, len(X)).T.clip(0, 2)).with_null(null, X)
    results = RegionScan(SKAT(), N_VARIANTS).fit(rare, null.response).results_
    return results[["p_burden", "p_skat", "p_value"]].to_numpy()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traits", nargs="*", default=TRAITS, help=f"any of: {'; '.join(TRAITS)}")
    parser.add_argument("--families", type=int, default=500)
    parser.add_argument("--draws", type=int, default=10, help="traits of each kind")
    parser.add_argument("--near", type=int, default=300, help="genes for each trait that are all tested")
    parser.add_argument("--far", type=int, default=50_000, help="genes for each trait that are first screened")
    parser.add_argument("--seed", type=int, default=0)
    arguments, failed = parser.parse_args(), False
    generator, n_families = np.random.default_rng(arguments.seed), arguments.families
    X, own = sibships(n_families, 4000, generator), np.arange(n_families)
    print("| trait | test | " + " | ".join(f"{level:g}" for level in NEAR + FAR) + " |\n" + "|---" * 6 + "|")
    for trait in arguments.traits:
        near, far = [], [np.zeros((0, 3))]
        for _ in range(arguments.draws):
            null, genes = null_model(X, trait, generator), null_genes(arguments.far, n_families, generator)
            precision = null.project(np.eye(len(X))).reshape(n_families, N_SIBS, n_families, N_SIBS)[own, :, own]
            near.append(p_values(null, X, genes, np.arange(arguments.near)))
            if len(chosen := may_be_far_out(null, precision, genes)):
                far.append(p_values(null, X, genes, chosen))
        for column, test in enumerate(["burden", "SKAT", "SKAT-O"]):
            cells = []
            for level in NEAR + FAR:
                found, n_genes = (near, arguments.near) if level in NEAR else (far, arguments.far)
                hits, total = int(np.sum(np.vstack(found)[:, column] <= level)), n_genes * arguments.draws
                holds = stats.binomtest(hits, total, level, alternative="greater").pvalue >= 0.01
                cells.append(f"{hits / total / level:.2f} ({hits})" + ("" if holds else " too high"))
                failed |= not holds
            print(f"| {trait} | {test} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
