"""How well reported loci agree with the causal ones, allowing for linkage disequilibrium."""

from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes import as_genotypes


def _columns(loci: Any) -> np.ndarray:
    loci = getattr(loci, "loci", loci)
    return np.asarray(loci.index if isinstance(loci, pd.DataFrame) else loci, dtype=np.intp)


def match_loci(X: Any, reported: Any, causal: Any, min_r2: float = 0.3) -> pd.DataFrame:
    """Whether each reported marker (rows) tags each causal one (columns).

    A marker tags another on the same chromosome if their squared correlation is at least `min_r2`.
    `reported` and `causal` are column numbers of `X`, marker tables indexed by them, or a `Truth`.
    """
    X, reported, causal = as_genotypes(X), _columns(reported), _columns(causal)
    chromosomes = [X.marker_rows(columns)["chromosome"].to_numpy() for columns in (reported, causal)]
    linked = (X.matrix.correlations(reported, causal) ** 2 >= min_r2 - 1e-12) & np.equal.outer(*chromosomes)
    return pd.DataFrame(linked.astype(bool), index=reported, columns=causal)
