"""The ILSBL paper's two simulations: one locus with 10% of the variance, and five with 2% to 10%."""

import argparse

import pandas as pd
from _design import simulate

import skgwas
from skgwas import metrics

EXPERIMENTS = {"one locus": {97: 0.1}, "five loci": {97: 0.02, 2000: 0.05, 4000: 0.05, 6000: 0.08, 8000: 0.1}}
PUBLISHED = """
Published, over 100 replicates and mostly as figures: ILSBL and SCAD have the most power, ILSBL's false
positive rate is about 2e-4 and SCAD's twice that or more, and under the tenfold background power at the
5% locus falls below 30%.

Differences: the paper passes the lasso's and SCAD's markers through a likelihood-ratio test, whereas here
every non-zero effect counts, so their false positive rates are higher. Its tenfold background must be larger
than ours, which it does not define. Confirmation, our default, is not in the paper.
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replicates", type=int, default=2)
parser.add_argument("--samples", type=int, default=500)
options, rows = parser.parse_args(), []
for experiment, shares in EXPERIMENTS.items():
    for background in (2, 10):
        for seed in range(options.replicates):
            X, y, truth = simulate(options.samples, shares, background, seed)
            found = {
                "ILSBL, published rule": skgwas.ILSBL(significance="paper").fit(X, y).loci_,
                "ILSBL, confirmed": skgwas.ILSBL().fit(X, y).loci_,
            }
            for penalty in ("lasso", "scad"):
                found[penalty] = pd.DataFrame({"beta": skgwas.PenalizedRegressor(penalty).fit(X, y).coef_}).query(
                    "beta != 0"
                )
            for method, loci in found.items():
                scores = [
                    score(X, loci, truth)
                    for score in (metrics.power, metrics.false_positive_rate, metrics.effect_error)
                ]
                rows.append([experiment, background, method, *scores])
table = pd.DataFrame(rows, columns=["experiment", "background", "method", "power", "false positive rate", "effect MSE"])
print(f"{options.replicates} replicates of {options.samples} samples")
print(table.groupby(["experiment", "background", "method"], sort=False).mean().to_string(float_format="{:.2g}".format))
print(PUBLISHED)
