"""How different files spell chromosomes, and the column that holds them."""

import numpy as np
import pandas as pd

CHROMOSOME_NAMES = ("chromosome", "chr", "chrom", "seqid", "seqname", "seqnames", "chromosomescaffoldname", "contig")


def chromosome_keys(names: pd.Series) -> np.ndarray:
    """Spellings that are the same for `Chr1`, `chr01` and `1`."""
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    keys = pd.Index(distinct).astype("str").fillna("").str.strip().str.lower()
    keys = keys.str.replace(r"^(?:chromosome|chrom|chr)?[ _.-]?0*(.)", r"\1", regex=True)
    return keys.to_numpy(object)[codes]
