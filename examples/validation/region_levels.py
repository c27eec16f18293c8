"""The false-positive rates of the region tests and of the logistic scan, on traits that no marker affects.

A level holds unless a one-sided binomial test at 0.01 puts the rate above it. The exit status is 1 if one fails.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import skgwas
from skgwas import FunctionalSCADRegressor, Genotypes, PCLogistic, PLSLogistic, RegionScan
from skgwas.association import logistic_scan
from skgwas.datasets import make_region, make_trait

LEVELS = (0.05, 0.01, 0.001)
SETTINGS = {  # variants, latent LD, and whether a covariate follows both the markers and the trait
    "weak LD": ("common", 0.2, False),
    "strong LD": ("common", 0.95, False),
    "rare variants": ("rare", 0.5, False),
    "confounder": ("common", 0.6, True),
}
REGIONS_PER_TRAIT = 50


def null_panel(setting: str, n_samples: int, n_markers: int, seed: int) -> tuple[Genotypes, np.ndarray]:
    """Regions side by side, which share a trait to save time, and what the confounder adds to that trait."""
    variants, ld, confounded = SETTINGS[setting]
    generator = np.random.default_rng(seed)
    X = make_region(n_samples, REGIONS_PER_TRAIT * n_markers, variants, ld, random_state=generator)
    if not confounded:
        return X, np.zeros(n_samples)
    # Two populations, whose allele frequencies are drawn independently.
    population, other = np.arange(n_samples) % 2, make_region(*X.shape, variants, ld, random_state=generator)
    X = Genotypes(np.where(population[:, None], np.asarray(X), np.asarray(other)))
    return X.with_covariates(population), 1.5 * (population - 0.5)


def null_trait(kind: str, shift: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    if kind in ("normal", "skewed"):
        y = shift + generator.normal(size=len(shift))
        return np.exp(y) if kind == "skewed" else y
    return generator.random(len(shift)) < special.expit(shift + special.logit(0.5 if kind == "balanced" else 0.1))


def simulated(estimator: object, kind: str, setting: str, shape: tuple[int, int], n_draws: int) -> np.ndarray:
    generator, found = np.random.default_rng(1), []
    # This level makes the scan allow PLS 1,999 null outcomes, so that p can fall under 0.001.
    scan = RegionScan(estimator, shape[1], kinship=None, alpha=0.005 * REGIONS_PER_TRAIT)
    while sum(map(len, found)) < n_draws:
        if len(found) % 10 == 0:
            X, shift = null_panel(setting, *shape, seed=len(found))
        y = null_trait(kind, shift, generator)
        if isinstance(estimator, PLSLogistic):
            estimator.set_params(random_state=len(found))
        results = logistic_scan(X, y) if estimator is None else scan.fit(X, y).results_
        found.append(results["p_value"].dropna())
    return np.concatenate(found)[:n_draws]


def simulations(name: str, n_draws: int) -> Iterator[tuple[str, np.ndarray]]:
    estimator, kinds, shape = {
        "functional": (FunctionalSCADRegressor(), ("normal", "skewed"), (500, 40)),
        "pc": (PCLogistic(), ("balanced", "one case in ten"), (500, 10)),
        "pls": (PLSLogistic(), ("balanced",), (200, 5)),
        "markers": (None, ("balanced", "one case in ten"), (500, 5)),
    }[name]
    for setting in SETTINGS:
        for kind in kinds:
            yield f"{name}, {setting}, {kind}", simulated(estimator, kind, setting, shape, n_draws)


def rice(data: Path, n_draws: int) -> Iterator[tuple[str, np.ndarray]]:
    """Traits that are half polygenic. Each gives every tenth region, as neighbours are far from independent."""
    X = skgwas.read_genotypes(data / "rice44k" / "rice413_filled")
    X = X[:, np.abs(X.matrix.allele_frequency() - 0.5) < 0.49]
    members = skgwas.regions.define_regions(X, 100)[1]
    for kind, estimator in [("normal", None), ("skewed", None), ("binary", None), ("binary", PLSLogistic())]:
        found: list[pd.Series] = []
        while sum(map(len, found)) < n_draws:
            y = make_trait(X, 0, polygenic_variance=0.5, kind=kind, random_state=len(found))[0]
            scan = RegionScan(estimator, members[len(found) % 10 :: 10], alpha=0.2).fit(X, y)
            found.append(scan.results_["p_value"].dropna())
        yield f"rice, {kind}, {type(scan.estimator_).__name__}", np.concatenate(found)[:n_draws]


def main() -> int:
    names = ["functional", "pc", "pls", "markers", "rice"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=names, help=f"any of: {', '.join(names)}")
    parser.add_argument("--draws", type=int, default=10_000)
    parser.add_argument("--data", type=Path, default=os.environ.get("SKGWAS_DATA"), help="folder of the real panels")
    arguments, failed = parser.parse_args(), False
    if "rice" in arguments.tests and arguments.data is None:
        parser.error("rice needs --data")
    print("| test | " + " | ".join(f"p <= {level}" for level in LEVELS) + " |\n|---|---|---|---|")
    for name in arguments.tests:
        for label, p in rice(arguments.data, arguments.draws) if name == "rice" else simulations(name, arguments.draws):
            cells = []
            for level in LEVELS:
                hits = int(np.sum(p <= level * (1 + 1e-9)))
                holds = stats.binomtest(hits, len(p), level, alternative="greater").pvalue >= 0.01
                cells.append(f"{hits / len(p):.4f}" + ("" if holds else " (too high)"))
                failed |= not holds
            print(f"| {label} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
