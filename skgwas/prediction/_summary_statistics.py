"""Bringing another study's effects onto these markers and alleles."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes import Genotypes, examples, locate_markers
from skgwas.prediction._clumping import log_p_values

logger = logging.getLogger(__name__)
# Ours first, then the names in GWAS-SSF and PLINK files.
_NAMES = {
    "marker": ("marker", "rsid", "snp", "id", "variant_id"),
    "chromosome": ("chromosome", "chr", "#chrom"),
    "position": ("position", "base_pair_location", "bp", "pos"),
    "effect_allele": ("effect_allele", "a1"),
    "other_allele": ("other_allele", "a2", "omitted"),
    "beta": ("beta",),
    "odds_ratio": ("odds_ratio", "or"),
    "p_value": ("p_value", "p"),
    "neg_log_10_p_value": ("neg_log_10_p_value",),
}
_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def _standard_columns(given: Any) -> pd.DataFrame:
    if not isinstance(given, pd.DataFrame):
        raise ValueError(f"summary_statistics must be a DataFrame, not {type(given).__name__}.")
    present = {str(name).strip().lower(): column for name, column in given.items() if column.notna().any()}
    found = {ours: next((name for name in names if name in present), None) for ours, names in _NAMES.items()}
    table = pd.DataFrame({ours: present[name].to_numpy() for ours, name in found.items() if name})
    for choices in (["marker"], ["effect_allele"], ["beta", "odds_ratio"], ["p_value", "neg_log_10_p_value"]):
        if not any(name in table for name in choices):
            raise ValueError(
                f"The summary statistics need a column {' or '.join(choices)}, but have {examples(given.columns, 12)}."
            )
    for name in table.columns.intersection(["beta", "odds_ratio", "p_value", "neg_log_10_p_value"]):
        numbers = pd.to_numeric(table[name], errors="coerce")
        if len(wrong := table[name][numbers.isna() & table[name].notna() & ~table[name].isin(["NA", ".", ""])]):
            raise ValueError(f"The summary statistics' {name} holds {examples(wrong)}, which is not a number.")
        table[name] = numbers
    if "beta" not in table:
        table["beta"] = np.log(table["odds_ratio"].where(table["odds_ratio"] > 0))
    absent = {"chromosome": "0", "position": 0, "other_allele": None}
    table = table.assign(**{name: value for name, value in absent.items() if name not in table})
    table = table.astype(dict.fromkeys(["marker", "chromosome", "effect_allele", "other_allele"], "str"))
    return table[np.isfinite(table["beta"]) & table["effect_allele"].notna()].reset_index(drop=True)


def _other_strand(markers: pd.DataFrame) -> pd.DataFrame:
    alleles = {name: markers[name].str.upper().replace(_COMPLEMENT) for name in ("effect_allele", "other_allele")}
    return markers.assign(**alleles)


def match_summary_statistics(X: Genotypes, statistics: Any, same_strand: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each marker of `X`, the effect of its counted allele and its log p-value, or NaN."""
    table = _standard_columns(statistics)
    if table.empty:
        raise ValueError("No row of the summary statistics has both an effect and its allele.")
    if not X.has_marker_names or X.markers["effect_allele"].isna().all():
        raise ValueError("Summary statistics are matched by marker name and allele, which X does not have.")
    rows, swapped = locate_markers(X.markers, table)
    flipped = ambiguous = np.zeros(X.shape[1], dtype=bool)
    if not same_strand:
        complement = _other_strand(X.markers)
        other_rows, other_swapped = locate_markers(complement, table)
        flipped = (rows < 0) & (other_rows >= 0)
        rows, swapped = np.where(flipped, other_rows, rows), np.where(flipped, other_swapped, swapped)
        # An A/T or C/G marker reads the same on the other strand, but with the sign of its effect reversed.
        ambiguous = (rows >= 0) & (complement["effect_allele"] == X.markers["other_allele"].str.upper()).to_numpy()
    matched = (rows >= 0) & ~ambiguous
    counts = (
        f"{matched.sum():,} of {X.shape[1]:,} markers match the summary statistics ({np.sum(swapped & matched):,} "
        f"with swapped alleles, {flipped.sum():,} on the other strand); {ambiguous.sum():,} A/T and C/G markers "
        "are left out, unless same_strand=True"
    )
    if not matched.any():
        raise ValueError(
            f"{counts}. X has {examples(X.markers['marker'])}; the statistics have {examples(table['marker'])}."
        )
    logger.info(counts)
    beta = table["beta"].to_numpy(np.float64)[rows] * np.where(swapped, -1, 1)
    return np.where(matched, beta, np.nan), np.where(matched, log_p_values(table)[rows], np.nan)
