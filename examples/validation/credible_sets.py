"""How often credible sets hold the planted marker, and whether enrichment holds its level, on real genotypes.

A reported locus is true if it has an r2 of 0.3 or more with a planted marker on its chromosome.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from study import REAL, load, planted_count

import skgwas
from skgwas import annotation
from skgwas.datasets import make_trait
from skgwas.io import read_gene_sets, read_ontology
from skgwas.metrics import match_loci

FLOWERING = ["GO:0010228", "GO:0048510", "GO:2000028", "GO:0009909", "GO:0010048"]


def coverage(data: Path, panel: str, n_traits: int, seed: int) -> str:
    X, rows = load(data, panel, common=True), []
    for number in range(n_traits):
        y, truth = make_trait(X, n_loci=planted_count(panel), random_state=[seed, number])
        model = skgwas.ILSBL().fit(X, y)
        loci, members = model.loci_, model.credible_sets_
        for column, tagged in match_loci(X, loci, truth).iterrows():
            if tagged.any():
                locus, planted = loci.loc[column], truth.loci[tagged]
                held = members.index[members["locus"] == locus["marker"]].isin(planted.index).any()
                far = (planted["position"] - locus["position"]).abs().min() > 250_000
                rows.append((held, far, column in planted.index, locus["credible_set_size"]))
    held, far, exact, sizes = np.array(rows).T
    shares = " | ".join(f"{values.mean():.1%}" for values in (held, exact, far))
    return f"| {panel} | {len(rows)} | {shares} | {np.median(sizes):g} |"


def enrichment(data: Path, n_sets: int, seed: int) -> list[str]:
    markers, folder = load(data, "Arabidopsis", common=True).markers, data / "annotation"
    genes, generator = skgwas.read_genes(folder / "tair10_genes.tsv"), np.random.default_rng(seed)
    ontology = read_ontology(folder / "go_isa_2024-01-17.obo.gz")
    sets = annotation.GeneSets(read_gene_sets(folder / "ath_gene2go.tsv.gz"), genes, ontology)
    flowering = skgwas.read_genes(folder / "ath_flowering_genes_from_GO.tsv")
    inside = annotation.genes_near(markers, flowering, 0).reset_index(names="column")

    def outcomes(loci: pd.DataFrame) -> tuple[bool, bool, bool]:
        table = annotation.enrichment(loci, sets, markers)
        n_tested = np.sum(sets.members.sum(axis=1) >= 5)
        found = table["term"][table["p_adjusted"] <= 0.05]
        return len(found) > 0, found.isin(FLOWERING).any(), (table["p_fisher"] <= 0.05 / n_tested).any()

    lines = []
    for n_random, n_planted in ((5, 0), (20, 0), (100, 0), (0, 10), (10, 10)):
        rows = []
        for _ in range(n_sets if not n_planted else n_sets // 4):
            planted = inside.sample(frac=1, random_state=generator).drop_duplicates("gene")["column"][:n_planted]
            columns = np.union1d(generator.choice(len(markers), n_random), planted).astype(int)
            rows.append(outcomes(markers.loc[columns]))
        shares = " | ".join(f"{share:.1%}" for share in np.mean(rows, axis=0))
        lines.append(f"| {n_random} | {n_planted} | {len(rows)} | {shares} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("SKGWAS_DATA"))
    parser.add_argument("--traits", type=int, default=200, help="simulated traits per panel")
    parser.add_argument("--sets", type=int, default=200, help="random sets of loci per row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.traits:
        print("| panel | true loci | set holds the planted marker | locus is it | it is past 250 kb | median size |")
        print("|---" * 6 + "|")
        for panel in REAL:
            print(coverage(options.data, panel, options.traits, options.seed), flush=True)
    if options.sets:
        print("\n| random loci | in flowering genes | sets | any term | a flowering term | any by Fisher, Bonferroni |")
        print("|---" * 6 + "|", *enrichment(options.data, options.sets, options.seed), sep="\n")


if __name__ == "__main__":
    main()
