"""Every estimator over kinds of input and through each interface, to find the cells that stand out.

Each job prints a grid of seconds. Where an estimator has no peer, the plain cell of its row is the yardstick.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd
from harness import Bench, grid, main
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skgwas
from skgwas.datasets import make_genotypes, make_trait

REGION_MODELS = ("FunctionalSCADRegressor", "PCLogistic", "PLSLogistic")
REGION_MARKERS = 100
ESTIMATORS = (
    *("MarkerFilter", "LDPruner", "KinshipWhitener", "MarkerScan", "ILSBL", "EMBBI", "FASTmrEMMA"),
    *("LassoScreen", "MarginalScreen", "RidgeScreen", "MutualInfoScreen", "PenalizedRegressor"),
    *("SparseBayesRegressor", "EMBayesA", "EMBayesB", "EMBayesLasso", "EMRidge", "EmpiricalBayesRegressor"),
    *("MixedModelRegressor", "GenomicPredictor", "PolygenicScore", "EnsembleGWAS", "RegionScan", *REGION_MODELS),
)
PLAIN = (600, 20_000)


@cache
def make_input(kind: str) -> tuple[skgwas.Genotypes, np.ndarray]:
    shape = {"small": (100, 500), "wide": (150, 200_000), "tall": (4000, 300)}.get(kind, PLAIN)
    options = {"20% missing": {"missing_rate": 0.2}, "inbred": {"inbred": True, "fst": 0.3}}.get(kind, {})
    X = make_genotypes(*shape, **options, random_state=11)
    y = make_trait(X, kind=kind if kind in ("skewed", "binary") else "normal", random_state=11)[0].to_numpy()
    if kind == "rare":
        generator = np.random.default_rng(11)
        X = skgwas.Genotypes(generator.binomial(2, generator.beta(0.5, 50, shape[1]), shape), X.samples, X.markers)
    elif kind == "dosages":
        X = skgwas.Genotypes(0.9 * np.asarray(X) + 0.1, X.samples, X.markers)
    return X, y


INPUTS = ("plain", "small", "wide", "tall", "20% missing", "inbred", "rare", "dosages", "skewed", "binary")
INTERFACES: dict[str, Callable[[skgwas.Genotypes], object]] = {
    "Genotypes": lambda X: X,
    "float64, C": lambda X: np.ascontiguousarray(X),
    "float64, F": lambda X: np.asarray(X),
    "float32": lambda X: np.ascontiguousarray(X, np.float32),
    "int8": lambda X: np.ascontiguousarray(X, np.int8),
    "DataFrame": lambda X: pd.DataFrame(np.asarray(X), X.samples, X.markers["marker"]),
}


def case(name: str, kind: str) -> tuple[object, skgwas.Genotypes, np.ndarray]:
    X, y = make_input(kind)
    if name in REGION_MODELS:
        X, y = X[:, :REGION_MARKERS], y > np.median(y) if "Logistic" in name else y
    return getattr(skgwas, name)(), X, y


def time_use(bench: Bench, model: object, X: object, y: np.ndarray) -> float:
    """Fit, then predict or transform."""

    def use() -> None:
        fresh = X
        if isinstance(X, skgwas.Genotypes):
            fresh = X[:, ::-1][:, ::-1]  # a view with no kinship of its own yet
            vars(fresh.matrix).pop("statistics", None)
        fitted = clone(model).fit(fresh, y)
        (fitted.predict if hasattr(fitted, "predict") else fitted.transform)(fresh)

    with warnings.catch_warnings(action="ignore"):
        return bench.time_briefly(use)


def inputs(bench: Bench) -> Iterator[str]:
    rows = ((f"`{name}`", [time_use(bench, *case(name, kind)) for kind in INPUTS]) for name in ESTIMATORS)
    return grid("seconds, as `Genotypes`", INPUTS, rows)


def interfaces(bench: Bench) -> Iterator[str]:
    def row(name: str) -> list[float]:
        model, X, y = case(name, "plain")
        seconds = [time_use(bench, model, convert(X), y) for convert in INTERFACES.values()]
        seconds.append(time_use(bench, make_pipeline(model), X, y))
        search = GridSearchCV(model, {}, scoring=lambda *_: 0, cv=2)
        return [*seconds, time_use(bench, search, X, y)]

    columns = [*INTERFACES, "Pipeline", "two-fold GridSearchCV"]
    return grid("seconds, on the plain input", columns, ((f"`{name}`", row(name)) for name in ESTIMATORS))


JOBS = (inputs, interfaces)

if __name__ == "__main__":
    main(__doc__, *JOBS)
