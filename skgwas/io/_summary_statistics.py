"""Summary statistics in the GWAS Catalog's format, GWAS-SSF."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from skgwas.io._atomic import atomic_file
from skgwas.io._results import write_table
from skgwas.io._text import FilePath

_NO_VALUE = "#NA"
_STATISTICS = ["beta", "standard_error", "effect_allele_frequency", "p_value"]


def _chromosomes(names: pd.Series) -> pd.Series:
    """The format numbers chromosomes, with 23 to 25 for human X, Y and MT. Other species keep their names."""
    codes, distinct = pd.factorize(names)
    short = pd.Series(distinct).str.replace(r"(?i)^chr0*(\d+|X|Y|MT?)$", r"\1", regex=True)
    if pd.to_numeric(short, errors="coerce").max() == 22:
        short = short.replace({"X": "23", "Y": "24", "MT": "25", "M": "25"})
    return (short if short.is_unique else pd.Series(distinct)).take(codes).set_axis(names.index)


def _with_blanks_marked(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna(_NO_VALUE) if column.isna().any() else column


def write_summary_statistics(marker_table: pd.DataFrame, path: FilePath, n: int | np.ndarray | None = None) -> None:
    """Write the tested markers in the columns of the GWAS Catalog's summary statistics format.

    Parameters
    ----------
    marker_table : DataFrame
        Such as `MarkerScan.results_`. Markers with no p-value are left out.
    path : str or Path
        Replaced if it exists, and gzipped if it ends in .gz.
    n : int or array of length n_markers, optional
        The number of samples.
    """
    needed = ["marker", "chromosome", "position", "effect_allele", "other_allele", *_STATISTICS]
    if absent := [name for name in needed if name not in marker_table]:
        raise ValueError(f"Summary statistics need the columns {', '.join(absent)}, which a scan's results have.")
    table = marker_table if n is None else marker_table.assign(n=n)
    table = table[table["p_value"].notna()].reset_index(drop=True)
    chromosomes, p_values = _chromosomes(table["chromosome"]), table["p_value"]
    if "neg_log_10_p_value" in table and (tiny := p_values < 1e-300).any():  # too small for a float
        powers = -table["neg_log_10_p_value"][tiny]
        text = [f"{10 ** (power % 1):.4f}e{power // 1:.0f}" if np.isfinite(power) else "0" for power in powers]
        p_values = p_values.astype("str").mask(tiny, pd.Series(text, powers.index))
    out = table[["effect_allele", "other_allele", *_STATISTICS]].assign(p_value=p_values)
    out.insert(0, "chromosome", chromosomes)
    out.insert(1, "base_pair_location", table["position"])
    if (is_rsid := table["marker"].str.fullmatch(r"rs\d+")).any():
        out["rsid"] = table["marker"].where(is_rsid)
    if n is not None:
        out["n"] = table["n"]
    out["marker"] = table["marker"]
    out = pd.DataFrame({name: _with_blanks_marked(column) for name, column in out.items()})

    path = Path(path).expanduser()
    with atomic_file(path) as written:
        write_table(out, written)
        if path.suffix == ".gz":
            written.write_bytes(gzip.compress(written.read_bytes(), 1))
