"""The simulation that the ILSBL and emBBI papers share."""

import numpy as np
import pandas as pd

from skgwas import Genotypes


def simulate(n_samples: int, shares: dict[int, float], background: float, seed: int):
    """10,000 independent markers, a mean and a residual variance of 10, and loci with the given shares.

    The papers do not define their "k times" polygenic background. Here its variance is k, against the
    residual's 10, and the loci's shares are of the whole variance.
    """
    generator = np.random.default_rng(seed)
    X = Genotypes(generator.binomial(2, generator.uniform(0.1, 0.5, 10_000), (n_samples, 10_000)))
    total = (10 + background) / (1 - sum(shares.values()))
    columns = np.array(list(shares))
    beta = np.sqrt(total * np.array(list(shares.values())) * n_samples / X.matrix.statistics.sum_of_squares[columns])
    polygenic = X.matrix.dot(generator.normal(size=X.shape[1]))
    y = 10 + beta @ X.matrix.centred(columns) + polygenic * np.sqrt(background) / polygenic.std()
    return X, y + generator.normal(0, np.sqrt(10), n_samples), pd.DataFrame({"beta": beta}, index=columns)
