"""Which markers fail quality control, and why."""

from numbers import Real

import numpy as np
import pandas as pd

from skgwas.genotypes import Genotypes


def marker_failures(X: Genotypes, min_maf: float = 0.01, min_call_rate: float = 0.0) -> pd.Categorical:
    """For each marker the first reason to drop it, or a missing value if there is none."""
    for name, value, most in (("min_maf", min_maf, 0.5), ("min_call_rate", min_call_rate, 1)):
        if not isinstance(value, Real) or not 0 <= float(value) <= most:
            raise ValueError(f"{name} must lie between 0 and {most}, not {value!r}.")
    statistics, frequency = X.matrix.statistics, X.matrix.allele_frequency()
    # The margins keep a marker exactly at a threshold, whichever allele is counted.
    failures = {
        "low call rate": statistics.n_called < min_call_rate * len(X) - 1e-9,
        "no variance": statistics.sum_of_squares == 0,
        "rare allele": np.minimum(frequency, 1 - frequency) < min_maf - 1e-12,
    }
    codes = np.select(list(failures.values()), list(range(len(failures))), -1)
    return pd.Categorical.from_codes(codes, list(failures))
