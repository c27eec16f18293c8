"""The SFDAT paper's power experiment, and how well the sparse fit finds a stretch of effects.

Power is at 0.01, for 2,000 samples and 900 markers, five of them causal with effects ln(3) |log10 MAF| / 2.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from skgwas import FunctionalSCADRegressor, metrics
from skgwas.datasets import make_region

PUBLISHED = {  # Table 1: SFDAT, OLS
    ("common", 0.0): (0.274, 0.293),
    ("common", 0.2): (1.0, 1.0),
    ("low", 0.0): (0.203, 0.237),
    ("low", 0.2): (0.999, 0.999),
    ("rare", 0.0): (0.039, 0.108),
    ("rare", 0.2): (0.318, 0.438),
    ("mixed", 0.0): (0.034, 0.089),
    ("mixed", 0.2): (0.993, 0.995),
}
NOTE = """
The figures agree only loosely. The paper smooths the genotypes too and uses a fixed grid of penalties, and its
"LD 0.2" is taken here as an exchangeable latent correlation. BIC zeroes a weak region altogether, so our
penalised statistic has far less power than the published one. `p_value` is the OLS column."""


def power(variants: str, ld: float, replicates: int, generator: np.random.Generator) -> np.ndarray:
    X, found = make_region(2000, 900, variants, ld, exchangeable=True, random_state=generator), []
    frequencies = X.matrix.allele_frequency()
    for _ in range(replicates):
        causal = generator.choice(np.flatnonzero(frequencies), 5, replace=False)
        y = np.asarray(X[:, causal]) @ (np.log(3) * -np.log10(frequencies[causal]) / 2) + generator.normal(size=2000)
        test = FunctionalSCADRegressor().association_test(X, y)
        found.append([stats.f.sf(test.penalized_statistic, test.df, 1999 - test.df), test.p_value])
    return np.mean(np.array(found) <= 0.01, axis=0)


def recovery(generator: np.random.Generator) -> dict[str, float]:
    """A fifth of 200 independent markers explain 10% of the variance."""
    Z, effects = np.asarray(make_region(2100, 200, random_state=generator)), np.zeros(200)
    effects[generator.integers(161) + np.arange(40)] = 1
    effects *= np.sqrt(0.1 / (Z @ effects).var())
    model = FunctionalSCADRegressor(43).fit(Z[:2000], Z[:2000] @ effects + np.sqrt(0.9) * generator.normal(size=2000))
    return {
        "share of the stretch kept": metrics.discovery_length(effects, model.coef_) / 40,
        "CSR": metrics.correct_selection_rate(effects, model.coef_),
        **dict(zip(("ISE0", "ISE1"), metrics.integrated_squared_error(effects, model.coef_), strict=True)),
        "PMSE": metrics.prediction_mean_squared_error(Z[2000:] @ effects, model.predict(Z[2000:])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    replicates, generator = parser.parse_args().replicates, np.random.default_rng(0)
    rows = [[*cell, *power(*cell, replicates, generator), *published] for cell, published in PUBLISHED.items()]
    columns = ["variants", "LD", "SFDAT", "OLS", "published SFDAT", "published OLS"]
    print(pd.DataFrame(rows, columns=columns).to_string(index=False), NOTE, "\nWith 43 splines:", sep="\n")
    print(pd.DataFrame([recovery(generator) for _ in range(replicates)]).mean().to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
