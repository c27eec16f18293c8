"""How often a method reports a locus for a null trait, and what it finds when loci are planted.

The traits are simulated on the real Arabidopsis and rice genotypes. Null traits use every marker,
however rare. Traits with loci use the markers with a minor allele frequency above 0.05, and a
reported marker is true if it has an r2 of 0.3 or more with a causal one on its chromosome.
"""

import argparse
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import skgwas
from skgwas.datasets import make_trait
from skgwas.metrics import match_loci

PANELS = {"Arabidopsis": ("atwell/atwell", 5), "rice": ("rice44k/rice413_filled", 10)}
NULL_KINDS = ("normal", "skewed", "binary", "shuffled")


@cache
def load(data: Path, panel: str) -> tuple[skgwas.Genotypes, skgwas.Genotypes, pd.DataFrame]:
    prefix = data / PANELS[panel][0]
    X = skgwas.read_genotypes(prefix)
    return (
        X,
        skgwas.MarkerFilter(0.05).fit_transform(X),
        skgwas.read_phenotypes(prefix.with_name("phenotypes.tsv")),
    )


def null_trait_has_locus(model, data: Path, panel: str, kind: str, seed: list[int]) -> bool:
    X, _, traits = load(data, panel)
    if kind == "shuffled":
        X, y = skgwas.align(X, traits.iloc[:, seed[-1] % traits.shape[1]])
        y = np.random.default_rng(seed).permutation(y.to_numpy())
    else:
        y = make_trait(X, n_loci=0, polygenic_variance=0.5, kind=kind, random_state=seed)[0]
    return len(model.fit(X, y).loci_) > 0


def true_and_false_loci(model, data: Path, panel: str, seed: list[int]) -> tuple[int, int]:
    X = load(data, panel)[1]
    y, truth = make_trait(X, n_loci=PANELS[panel][1], random_state=seed)
    matches = match_loci(X, model.fit(X, y).loci_, truth)
    return matches.any(axis=0).sum(), (~matches.any(axis=1)).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("SKGWAS_DATA"))
    parser.add_argument("--method", default="ILSBL")
    parser.add_argument("--significance", default="confirm")
    parser.add_argument("--traits", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    model, size = getattr(skgwas, options.method)(significance=options.significance), options.traits

    def repeat(function, *arguments, stream: int) -> np.ndarray:
        calls = (delayed(function)(model, options.data, *arguments, [options.seed, stream, i]) for i in range(size))
        return np.array(Parallel(options.jobs)(calls))

    print(f"| method | panel | {' | '.join(NULL_KINDS)} | true loci | false loci |\n|{'---|' * 8}")
    for panel in PANELS:
        cells = []
        for stream, kind in enumerate(NULL_KINDS):
            hits = repeat(null_trait_has_locus, panel, kind, stream=stream).sum()
            holds = stats.binomtest(hits, size, 0.05, alternative="greater").pvalue >= 0.01
            cells.append(f"{hits / size:.1%}" + ("" if holds else " (above 5%)"))
        counts = repeat(true_and_false_loci, panel, stream=len(NULL_KINDS))
        cells += [
            f"{mean:.2f} ± {error:.2f}" for mean, error in zip(counts.mean(axis=0), stats.sem(counts), strict=True)
        ]
        print(f"| {options.method} | {panel} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
