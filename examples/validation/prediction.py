"""Held-out R2 on the rice panel, pooled over five folds, where the fold is the row number modulo 5.

Usage: prediction.py DATA_FOLDER [PREFIX], where PREFIX is a simulated panel with PREFIX.pheno.tsv.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import skgwas

FOUR = ["Plant_height", "Florets_per_panicle", "Brown_rice_seed_length", "Amylose_content"]
MODELS = [skgwas.GenomicPredictor(), skgwas.MixedModelRegressor()]
EM_MODELS = [skgwas.EMRidge(), skgwas.EMRidge(0), skgwas.EMBayesA(), skgwas.EMBayesB(), skgwas.EMBayesLasso()]


def held_out_r2(model, genotypes: skgwas.Genotypes, trait) -> float:
    X, y = skgwas.align(genotypes, trait)
    return r2_score(y, cross_val_predict(model, X, y, cv=PredefinedSplit(genotypes.samples.get_indexer(y.index) % 5)))


def main(data: str, *prefixes: str) -> None:
    folder = Path(data, "rice44k")
    rice, traits = skgwas.read_genotypes(folder / "rice413_filled"), skgwas.read_phenotypes(folder / "phenotypes.tsv")
    for model in MODELS + EM_MODELS:
        scores = {"four traits": [held_out_r2(model, rice, traits[name]) for name in FOUR]}
        if model in MODELS:
            scores["the other traits"] = [
                held_out_r2(model, rice, trait) for _, trait in traits.drop(columns=FOUR).items()
            ]
            for prefix in prefixes:
                trait = skgwas.read_phenotypes(f"{prefix}.pheno.tsv")["trait"]
                scores[Path(prefix).name] = [held_out_r2(model, skgwas.read_genotypes(prefix), trait)]
        print(model, "; ".join(f"{name} {np.mean(values):.4f}" for name, values in scores.items()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
