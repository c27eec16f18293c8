"""The comparison models against BGLR and each other, and small dense arrays against scikit-learn.

Needs Rscript with BGLR, and the rice panel (--data).
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PEER_SCRIPTS, Bench, Row, Timing, main
from sklearn import feature_selection, linear_model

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


def dense_arrays(bench: Bench) -> Iterator[Row]:
    pairs = [
        (skgwas.LassoScreen(), feature_selection.SelectFromModel(linear_model.LassoCV())),
        (skgwas.PenalizedRegressor("elastic_net"), linear_model.ElasticNetCV()),
        (skgwas.SparseBayesRegressor(), linear_model.ARDRegression()),
        (skgwas.EMRidge(), linear_model.BayesianRidge()),
        (skgwas.MarginalScreen(10), feature_selection.SelectKBest(feature_selection.f_regression)),
        (skgwas.MarkerFilter(), feature_selection.VarianceThreshold()),
    ]
    generator = np.random.default_rng(0)
    for shape in ((100, 50), (2000, 500)):
        X = generator.normal(size=shape)
        y = X[:, :5].sum(axis=1) + 2 * generator.normal(size=len(X))
        for pair in pairs:
            ours, theirs = (bench.time_call(lambda m=model, X=X, y=y: m.fit(X, y), 5) for model in pair)
            names = [type(getattr(model, "estimator", model)).__name__ for model in pair]
            yield Row(f"`{names[0]}`, {shape[0]:,} x {shape[1]} floats", ours, {names[1]: theirs})


def interfaces(bench: Bench) -> Iterator[Row]:
    X, y = bench.load("S")
    values, y = np.asarray(X), y.to_numpy()
    kinds = {
        "float64, C order": np.ascontiguousarray(values),
        "float64, Fortran order": values,
        "float32": values.astype(np.float32, order="C"),
        "int8": values.astype(np.int8, order="C"),
        "a DataFrame": pd.DataFrame(values, X.samples, X.markers["marker"]),
        "dense dosages": 0.9 * values + 0.1,
    }
    packed = {"`Genotypes`": bench.time_call(lambda: skgwas.ILSBL().fit(*bench.load("S")), 2)}
    for name, kind in kinds.items():
        yield Row(f"`ILSBL` on S as {name}", bench.time_call(lambda X=kind: skgwas.ILSBL().fit(X, y), 2), packed)


JOBS = (em_models, own_methods, dense_arrays, interfaces)

if __name__ == "__main__":
    main(__doc__, *JOBS)
