"""Each estimator against its nearest counterpart in scikit-learn, on plain arrays of floats."""

import warnings
from collections.abc import Iterator

import numpy as np
from harness import Bench, grid, main
from sklearn import cluster, decomposition, linear_model, svm
from sklearn import feature_selection as selection
from sklearn.base import clone, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import skgwas

SHAPES = ((100, 50), (200, 2000), (1000, 200), (2000, 500))
LASSO = selection.SelectFromModel(linear_model.LassoCV())
BEST_200 = selection.SelectKBest(selection.f_regression, k=200)
ARD, LOGISTIC = linear_model.ARDRegression(), linear_model.LogisticRegression()


class PLSScores(PLSRegression):
    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


def gaussian_process(kernel: kernels.Kernel) -> GaussianProcessRegressor:
    return GaussianProcessRegressor(1.0 * kernel + kernels.WhiteKernel())


def with_components(selector: object, learner: object, grid: dict) -> GridSearchCV:
    """As our prediction models do, it fits ten principal components and a screen inside each of five folds."""
    return GridSearchCV(make_pipeline(make_union(decomposition.PCA(10), selector), learner), grid)


SIZES = {"featureunion__selectkbest__k": [1, 2, 5, 10, 20, 50, 100, 200, 500, "all"]}
ELASTIC_NET = selection.SelectFromModel(linear_model.ElasticNetCV())
PAIRS = [
    (skgwas.MarkerFilter(), "VarianceThreshold", selection.VarianceThreshold()),
    (skgwas.LDPruner(), "FeatureAgglomeration", cluster.FeatureAgglomeration()),
    (skgwas.KinshipWhitener(), "KernelPCA", decomposition.KernelPCA()),
    (skgwas.MarginalScreen(), "SelectKBest", BEST_200),
    (skgwas.MutualInfoScreen(), "mutual_info_regression", selection.SelectKBest(selection.mutual_info_regression)),
    (skgwas.LassoScreen(), "LassoCV", LASSO),
    (skgwas.RidgeScreen(), "RidgeCV", selection.SelectFromModel(linear_model.RidgeCV())),
    (skgwas.PenalizedRegressor("elastic_net"), "ElasticNetCV", linear_model.ElasticNetCV()),
    (skgwas.FunctionalSCADRegressor(), "LassoCV", linear_model.LassoCV()),
    (skgwas.EMRidge(), "BayesianRidge", linear_model.BayesianRidge()),
    (skgwas.EMBayesLasso(), "LassoCV", linear_model.LassoCV()),
    (skgwas.EMBayesA(), "ARDRegression", ARD),
    (skgwas.EMBayesB(), "ARDRegression", ARD),
    (skgwas.SparseBayesRegressor(), "ARDRegression", ARD),
    (skgwas.EmpiricalBayesRegressor(), "ARDRegression", ARD),
    (skgwas.MixedModelRegressor(), "linear Gaussian process", gaussian_process(kernels.DotProduct(0, "fixed"))),
    (skgwas.GenomicPredictor(), "RBF Gaussian process", gaussian_process(kernels.RBF(30))),
    (skgwas.PCLogistic(), "PCA, LogisticRegression", make_pipeline(decomposition.PCA(0.8), LOGISTIC)),
    (skgwas.PLSLogistic(), "PLSRegression, LogisticRegression", make_pipeline(PLSScores(3), LOGISTIC)),
    (skgwas.MarkerScan("linear"), "SelectFwe", selection.SelectFwe(selection.f_regression)),
    (skgwas.ILSBL(), "KernelPCA; LassoCV, ARDRegression", [decomposition.KernelPCA(), make_pipeline(LASSO, ARD)]),
    (
        skgwas.EMBBI(),
        "KernelPCA; SelectKBest, ARDRegression",
        [decomposition.KernelPCA(), make_pipeline(BEST_200, ARD)],
    ),
    (skgwas.FASTmrEMMA(), "the same", [decomposition.KernelPCA(), make_pipeline(BEST_200, ARD)]),
    (
        skgwas.PolygenicScore(),
        "PCA, ten sizes of SelectKBest, Ridge",
        with_components(BEST_200, linear_model.Ridge(), SIZES),
    ),
    (skgwas.EnsembleGWAS(), "PCA, ElasticNetCV, SVR", with_components(ELASTIC_NET, svm.SVR(), {})),
]


def dense_arrays(bench: Bench) -> Iterator[str]:
    generator, known = np.random.default_rng(0), {}
    arrays = [generator.normal(size=shape) for shape in SHAPES]
    traits = [X[:, :5].sum(axis=1) + 2 * generator.normal(size=len(X)) for X in arrays]

    def seconds(model: object, X: np.ndarray, y: np.ndarray) -> float:
        if isinstance(model, list):
            return sum(seconds(part, X, y) for part in model)
        if (key := (repr(model), X.shape)) not in known:
            model, y = clone(model), y > 0 if is_classifier(model) else y
            with warnings.catch_warnings(action="ignore"):
                known[key] = bench.time_briefly(lambda: model.fit(X, y))
        return known[key]

    rows = (
        (
            f"`{type(ours).__name__}`: {name}",
            [seconds(theirs, *data) / seconds(ours, *data) for data in zip(arrays, traits, strict=True)],
        )
        for ours, name, theirs in PAIRS
    )
    return grid("scikit-learn's time over ours", [f"{n:,} x {p:,}" for n, p in SHAPES], rows)


JOBS = (dense_arrays,)

if __name__ == "__main__":
    main(__doc__, *JOBS)
