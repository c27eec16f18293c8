"""Bringing new samples' markers into the order and allele coding that a model was fitted on."""

import logging
import warnings

import numpy as np
import pandas as pd

from skgwas.genotypes._dense import DenseMatrix
from skgwas.genotypes._genotypes import Genotypes
from skgwas.genotypes._labels import examples, is_among
from skgwas.genotypes._matrix import MarkerMatrix
from skgwas.genotypes._packed import PackedMatrix

logger = logging.getLogger(__name__)
_IDENTITY = ["marker", "effect_allele", "other_allele"]
_NO_ALLELE = ["0", "."]


def _keys(markers: pd.DataFrame, ambiguous: pd.Index) -> pd.Series:
    """Names, with the place and alleles added to those that do not identify one marker."""
    keys, vague = markers["marker"].copy(), is_among(pd.Index(markers["marker"]), ambiguous)
    rows = markers[vague].fillna({"effect_allele": "", "other_allele": ""})
    effect, other = rows["effect_allele"], rows["other_allele"]
    alleles = (effect + "/" + other).where(effect < other, other + "/" + effect)
    keys[vague] = rows["marker"] + " " + rows["chromosome"] + ":" + rows["position"].astype(str) + " " + alleles
    return keys


def locate_markers(wanted: pd.DataFrame, offered: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted marker, its row in `offered` (-1 if absent) and whether the alleles are swapped."""
    names = (wanted["marker"], offered["marker"])
    ambiguous = pd.Index(pd.concat([name[name.duplicated()] for name in names]))
    offered_keys = _keys(offered, ambiguous).reset_index(drop=True).drop_duplicates(keep=False)
    found = pd.Index(offered_keys).get_indexer(_keys(wanted, ambiguous))
    rows = np.append(offered_keys.index, -1)[found]
    theirs = offered.take(rows).reset_index(drop=True)

    def agree(ours: str, their: str) -> np.ndarray:
        # PLINK writes 0 for an allele that the file's samples do not have.
        a, b = wanted[ours].reset_index(drop=True).str.upper(), theirs[their].str.upper()
        return (a.isna() | b.isna() | a.isin(_NO_ALLELE) | b.isin(_NO_ALLELE) | (a == b)).to_numpy()

    same = agree("effect_allele", "effect_allele") & agree("other_allele", "other_allele")
    swapped = ~same & agree("effect_allele", "other_allele") & agree("other_allele", "effect_allele")
    return np.where(same | swapped, rows, -1), swapped & (rows >= 0)


def _recode(matrix: MarkerMatrix, rows: np.ndarray, swapped: np.ndarray) -> MarkerMatrix:
    if isinstance(matrix, PackedMatrix):
        packed = matrix.packed[matrix.columns[rows]]
        calls = packed[swapped]
        homozygous = ~(calls ^ (calls >> 1)) & 0x55
        packed[swapped] = calls ^ (3 * homozygous)
        packed[rows < 0] = 0x55
        return PackedMatrix(packed, matrix.shape[0], lowest=matrix.lowest)
    values = matrix.values(rows)
    if swapped.any():
        if matrix.dosage_range is None:
            raise ValueError("Some markers count the other allele, but their values are not dosages.")
        values[swapped] = sum(matrix.dosage_range) - values[swapped]
    values[rows < 0] = np.nan
    return DenseMatrix(values.T, matrix.dosage_range)


def require_coding(X: Genotypes, wanted: tuple[int, int] | None) -> None:
    """Refuse -1/0/1 for a model of 0/1/2, and the reverse. A few samples with only 0s and 1s fit either."""
    if wanted is not None and (coding := X.matrix.dosage_range) not in (None, wanted):
        means = X.matrix.statistics.mean
        if ((means < wanted[0]) | (means > wanted[1])).any():
            ours, theirs = ("{} to {}".format(*bounds) for bounds in (wanted, coding))
            raise ValueError(f"These genotypes are coded from {theirs}, but the model's from {ours}. Code them alike.")


def match_markers(X: Genotypes, wanted: pd.DataFrame) -> Genotypes:
    """`X` with the `wanted` markers, matched by name and allele. Absent ones become missing calls."""
    if X.markers is wanted or X.markers[_IDENTITY].equals(wanted[_IDENTITY]):
        return X
    rows, swapped = locate_markers(wanted, X.markers)
    absent = wanted["marker"][rows < 0]
    shortfall = (
        f"{len(absent):,} of the model's {len(wanted):,} markers are not in these genotypes "
        f"under the same name and alleles: {examples(absent)}."
    )
    if 2 * len(absent) > len(wanted):
        raise ValueError(f"{shortfall} The names here look like {examples(X.markers['marker'])}.")
    if len(absent):
        warnings.warn(f"{shortfall} They take their training means.", stacklevel=2)
    logger.info("Matched %d markers, %d of them with swapped alleles", len(wanted) - len(absent), swapped.sum())
    if not len(absent) and not swapped.any():
        return X[:, rows]
    matched = Genotypes(_recode(X.matrix, rows, swapped), X.samples if X.has_sample_ids else None, wanted)
    matched.covariates, matched.attachment = X.covariates, X.attachment
    return matched
