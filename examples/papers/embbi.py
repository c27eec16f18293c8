"""The emBBI paper's two simulations: one locus with 10% of the variance, and fifty with 1% each."""

import argparse

import numpy as np
import pandas as pd
from _design import simulate

import skgwas
from skgwas import metrics

EXPERIMENTS = {"one locus": {97: 0.1}, "fifty loci": dict.fromkeys(range(97, 10_000, 200), 0.01)}
WHOLE_GENOME = {
    "emBB": skgwas.EMBayesB(),
    "emBL": skgwas.EMBayesLasso(),
    "emBA": skgwas.EMBayesA(),
    "emML": skgwas.EMRidge(prior_df=0),
    "emRR": skgwas.EMRidge(),
}
PUBLISHED = """
Published, over 100 replicates: every method has almost 100% power for the one locus, and over 90% for the
fifty. emBBI's and emBB's effects have much the smallest errors, then emBL's, emBA's, emML's and emRR's.

Differences: the 200 screened markers were chosen for fitting the trait, so emBayesB keeps most of them and
they share a true locus's effect. Our emBBI's estimates are thus worse than emBB's, and its LOD rule both
misses loci and reports markers with no effect, which the paper does not count. Confirmation does neither.
A locus with 1% of the variance needs thousands of samples, so at 500 nothing finds most of the fifty.
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replicates", type=int, default=2)
parser.add_argument("--samples", type=int, default=500)
options, rows = parser.parse_args(), []
for experiment, shares in EXPERIMENTS.items():
    for seed in range(options.replicates):
        X, y, truth = simulate(options.samples, shares, 2, seed)
        for rule in ("paper", "confirm"):
            model = skgwas.EMBBI(significance=rule).fit(X, y)
            estimates = model.candidates_["estimate"].reindex(truth.index, fill_value=0)
            scores = [score(X, model.loci_, truth) for score in (metrics.power, metrics.false_discovery_rate)]
            rows.append([experiment, f"emBBI, {rule}", np.mean((estimates - truth["beta"]) ** 2), *scores])
        for method, model in WHOLE_GENOME.items():
            error = np.mean((model.fit(X, y).coef_[truth.index] - truth["beta"]) ** 2)
            rows.append([experiment, method, error, np.nan, np.nan])
table = pd.DataFrame(rows, columns=["experiment", "method", "effect MSE", "power", "false share"])
print(f"{options.replicates} replicates of {options.samples} samples")
print(table.groupby(["experiment", "method"], sort=False).mean().to_string(float_format="{:.2f}".format, na_rep=""))
print(PUBLISHED)
