"""The comparison models against BGLR and each other.

Needs Rscript with BGLR, and the rice panel (--data).
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import PEER_SCRIPTS, Bench, Row, Timing, main

import skgwas


def em_models(bench: Bench) -> Iterator[Row]:
    def load() -> tuple:
        folder = bench.data / "rice44k"
        trait = skgwas.read_phenotypes(folder / "phenotypes.tsv")["Plant_height"]
        return skgwas.align(skgwas.read_genotypes(folder / "rice413_filled"), trait)

    X, y = load()
    with tempfile.TemporaryDirectory() as folder:
        np.asarray(X).T.tofile(Path(folder, "x"))
        y.to_numpy().tofile(Path(folder, "y"))
        peer = Timing(float(bench.output([bench.program("Rscript"), PEER_SCRIPTS / "bglr.R", folder, len(y)])))
    for cls in (skgwas.EMRidge, skgwas.EMBayesA, skgwas.EMBayesB, skgwas.EMBayesLasso):
        ours = bench.time_call(lambda cls=cls: cls().fit(*load()))
        yield Row(f"`{cls.__name__}` on rice", ours, {"BGLR BayesB": peer})


def own_methods(bench: Bench) -> Iterator[Row]:
    def fit(model: object, panel: str) -> Timing:
        return bench.time_call(lambda: model.fit(*bench.load(panel)))

    yield Row(
        "SCAD on S, five-fold",
        fit(skgwas.PenalizedRegressor("scad"), "S"),
        {"our lasso": fit(skgwas.PenalizedRegressor(), "S")},
    )
    yield Row("`EMBBI` on M", fit(skgwas.EMBBI(), "M"), {"our ILSBL": fit(skgwas.ILSBL(), "M")})


JOBS = (em_models, own_methods)

if __name__ == "__main__":
    main(__doc__, *JOBS)
