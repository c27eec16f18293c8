"""Screening before the split makes noise look predictable. Screening inside each fold does not.

The study of screen-and-learner ensembles reports a test R2 of 0.89 for LDL cholesterol in PennCATH, with
an elastic net and SVR. Its screen saw the test samples. This runs that recipe and ours side by side.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVR

import skgwas
from skgwas import EnsembleGWAS, LassoScreen, PolygenicScore
from skgwas.datasets import make_genotypes

FOLDS = KFold(5, shuffle=True, random_state=0)
LDL_MEAN, LDL_SD = 105, 35  # about those of LDL in mg/dL, since the published penalty depends on the units
PUBLISHED = {
    ("published, LDL, 1,282 x 69,902", "screen, then split"): (0.89, 8.67),
    ("published, LDL, 1,282 x 69,902", "polygenic score after that screen"): (0.56, np.nan),
}


def side_by_side(X: skgwas.Genotypes, y: np.ndarray) -> dict[str, tuple[float, float]]:
    """The same screen, learner and folds. Only the place of the screen differs."""
    # The paper keeps about one marker in 14.
    screen, learner = LassoScreen(0.0033, 0.5, max_markers=X.shape[1] // 14), SVR(kernel="linear", C=0.001)
    chosen = np.asarray(screen.fit_transform(X, y))  # the leak
    leaky = y.mean() + y.std() * cross_val_predict(learner, chosen, (y - y.mean()) / y.std(), cv=FOLDS)
    honest = EnsembleGWAS(screen, learner, FOLDS, n_pcs=0).fit(X, y)
    return {
        "screen, then split": (r2_score(y, leaky), mean_absolute_error(y, leaky)),
        "split, then screen": (honest.cv_r2_, honest.cv_mae_),
    }


def at_defaults(X: skgwas.Genotypes, y: np.ndarray) -> dict[str, tuple[float, float]]:
    ensemble, score = EnsembleGWAS(cv=FOLDS).fit(X, y), cross_val_predict(PolygenicScore(cv=3, n_pcs=0), X, y, cv=FOLDS)
    baseline = ensemble.cv_predictions_["baseline"]
    return {
        "EnsembleGWAS()": (ensemble.cv_r2_, ensemble.cv_mae_),
        "PolygenicScore": (r2_score(y, score), mean_absolute_error(y, score)),
        "principal components alone": (ensemble.cv_baseline_r2_, mean_absolute_error(y, baseline)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="simulate the paper's size, 1,282 x 70,000")
    parser.add_argument("--data", type=Path, default=os.environ.get("SKGWAS_DATA"), help="folder that holds penncath/")
    arguments = parser.parse_args()
    n_samples, n_markers = (1282, 70_000) if arguments.full else (400, 22_000)
    X = make_genotypes(n_samples, n_markers, n_populations=1, block_size=2)
    noise = np.random.default_rng(1).normal(LDL_MEAN, LDL_SD, n_samples)
    results = {f"pure noise, {n_samples:,} x {n_markers:,}": side_by_side(X, noise)}
    if arguments.data is not None:
        folder = arguments.data / "penncath"
        traits = skgwas.read_phenotypes(folder / "phenotypes.tsv")
        X, ldl = skgwas.align(skgwas.read_genotypes(folder / "penncath_lite"), traits["ldl"])
        ldl = ldl.to_numpy(float)
        results[f"LDL, {len(X):,} x {X.shape[1]:,}"] = side_by_side(X, ldl) | at_defaults(X, ldl)
    rows = PUBLISHED | {(data, recipe): row for data, table in results.items() for recipe, row in table.items()}
    print(pd.DataFrame(rows, index=["R2", "MAE"]).T.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
