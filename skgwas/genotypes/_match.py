"""Bringing new samples' markers into the order and allele coding that a model was fitted on."""

import logging
import warnings
import zlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes._dense import DenseMatrix
from skgwas.genotypes._genotypes import Genotypes
from skgwas.genotypes._joined import JoinedMatrix
from skgwas.genotypes._labels import examples
from skgwas.genotypes._matrix import MarkerMatrix
from skgwas.genotypes._packed import PackedMatrix
from skgwas.genotypes._streamed import StreamedMatrix, is_streamed
from skgwas.genotypes._variants import Matches, Relation, locate_markers

logger = logging.getLogger(__name__)
_IDENTITY = ["marker", "effect_allele", "other_allele"]
_RARE_STRAND_FLIPS = 0.01
_FEW_SAMPLES = 5
ONLY_VARIANT_SITES = (
    "The file seems to list only the sites at which its samples differ from the reference, so the absent markers "
    "are not average. Call the samples at all of the model's markers or, if the model's other_allele is always "
    "the reference, use skgwas score with --absent other-allele."
)


def note_origin(X: Genotypes) -> Genotypes:
    """Mark a file that names no alleles. Its own subsets count the same ones, but another file may not."""
    if pd.isna(X.markers["effect_allele"].iloc[0]) and X.markers["effect_allele"].isna().all():
        X.markers.attrs["origin"] = zlib.crc32("\n".join(X.samples.tolist()).encode())
    return X


def _recode_copy(matrix: MarkerMatrix, rows: np.ndarray, swapped: np.ndarray, at: Any = slice(None)) -> MarkerMatrix:
    copy = matrix.take(columns=rows[at]).owned()
    return _recode(copy, np.where(rows[at] < 0, -1, np.arange(copy.shape[1])), swapped[at])


def _recode(matrix: MarkerMatrix, rows: np.ndarray, swapped: np.ndarray) -> MarkerMatrix:
    if is_streamed(matrix):
        return StreamedMatrix(partial(_recode_copy, matrix, rows, swapped), (matrix.shape[0], len(rows)))
    if isinstance(matrix, JoinedMatrix) and matrix.is_packed:
        return _recode_copy(matrix, rows, swapped)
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
    """Refuse genotypes on another scale than the model's. A table with only 0s and 1s fits several."""
    if wanted is not None and (coding := X.matrix.dosage_range) not in (None, wanted):
        means, is_certain = X.matrix.statistics.mean, X.markers["other_allele"].notna().any()
        if ((means < wanted[0]) | (means > wanted[1])).any() or (is_certain and coding and coding[0] == wanted[0]):
            ours, theirs = ("{} to {}".format(*bounds) for bounds in (wanted, coding))
            raise ValueError(f"These genotypes are coded from {theirs}, but the model's from {ours}. Code them alike.")


def _sign_of_other_alleles(old: np.ndarray, new: np.ndarray, n: int) -> str | None:
    """What shows, in allele frequencies, that `n` new samples count other alleles than the old ones."""
    from scipy import special

    known = np.isfinite(old + new)
    old, new = old[known].clip(1e-3, 1 - 1e-3), new[known]
    for rare, fresh, kind in ((old, new, "minor"), (1 - old, 1 - new, "major")):
        n_expected = special.ndtr((rare - 0.5) / np.sqrt(rare * (1 - rare) / (2 * n))).sum()
        if n >= 10 and n_expected > 15 and fresh.max() <= 0.5:
            return f"the counted allele is always their own {kind} allele"
    rare, fresh = np.minimum(old, 1 - old), np.where(old < 0.5, new, 1 - new)
    telling = rare < 0.3
    n_mirrored = np.sum(fresh[telling] > 0.7)
    n_expected = special.bdtrc(np.floor(0.7 * n), n, rare[telling]).sum()  # if the samples were inbred
    if n_mirrored > n_expected + 0.1 * telling.sum() + 4 * np.sqrt(n_expected) + 2:
        return f"at {n_mirrored:,} markers the model's rare allele is their common one"
    return None


def _require_same_alleles(X: Genotypes, wanted: pd.DataFrame, old: np.ndarray, new: np.ndarray) -> None:
    """Where one of the two names no alleles, only the frequencies can show that they count different ones."""
    is_named = [table["effect_allele"].notna().any() for table in (X.markers, wanted)]
    if X.markers.attrs.get("origin") == wanted.attrs.get("origin") and is_named[0] == is_named[1]:
        return
    if sign := _sign_of_other_alleles(old, new, len(X)):
        raise ValueError(
            f"The new samples seem to count other alleles than the model: {sign}, and the files do not both name their "
            "alleles. Give both as VCF, HapMap or PLINK files. If they do count the same alleles, pass --same-alleles "
            "(in Python, predict from np.asarray(X), with the model's markers in their order)."
        )


def find_markers(
    X: Genotypes, wanted: pd.DataFrame, frequencies: np.ndarray | None = None, same_strand: bool = False
) -> Matches:
    """Where `X` has the `wanted` markers. If the two are on different strands, A/T and C/G markers cannot be told.

    `frequencies` are those of the wanted markers, and serve to check markers whose alleles are not named.
    """
    if X.markers[_IDENTITY].equals(wanted[_IDENTITY]):  # even if names repeat
        is_unnamed = wanted["effect_allele"].isna().to_numpy()
        matches = Matches(np.arange(len(wanted)), np.where(is_unnamed, Relation.UNNAMED, Relation.SAME))
    else:
        matches = locate_markers(wanted, X.markers)
    flipped = matches.are(Relation.OTHER_STRAND)
    if same_strand:
        matches = matches.without(flipped)
    elif flipped.sum() > _RARE_STRAND_FLIPS * np.sum(matches.rows >= 0):
        matches = matches.without(matches.are(Relation.PALINDROME))
    elif flipped.any():  # a lone allele that does not fit is then more likely a third one
        matches = matches.without(flipped & wanted["other_allele"].isna().to_numpy())
    if frequencies is not None and (unnamed := matches.are(Relation.UNNAMED)).any():
        _require_same_alleles(X, wanted, frequencies[unnamed], X.matrix.allele_frequency()[matches.rows[unnamed]])
    return matches


def find_weights(X: Genotypes, weights: pd.DataFrame, same_strand: bool) -> Matches:
    """`find_markers` for a table of weights. A harmonised one has places on two assemblies, and either may fit."""
    tables = [weights]
    if "reported_position" in weights and not weights["reported_position"].equals(weights["position"]):
        tables.append(weights.assign(chromosome=weights["reported_chromosome"], position=weights["reported_position"]))
    candidates = (find_markers(X, table, same_strand=same_strand) for table in tables)
    return max(candidates, key=lambda matches: np.sum(matches.rows >= 0))


def lists_only_variant_sites(X: Genotypes, matches: Matches) -> bool:
    """Whether a few samples' file leaves out the markers at which they all have the reference, as VCF files do."""
    if len(X) > _FEW_SAMPLES or X.matrix.dosage_range is None:
        return False
    least, rows = 20 * len(X) ** 2, matches.rows[matches.rows >= 0]
    rows = rows if len(rows) >= least else np.arange(X.shape[1])
    rows = rows[X.markers["other_allele"].notna().to_numpy()[rows]]
    # A gVCF file shows a few such markers, where its blocks happen to start.
    return len(rows) >= least and np.mean(X.matrix.allele_frequency()[rows] == 0) < 0.05 ** len(X)


def describe_absent(wanted: pd.DataFrame, matches: Matches, needed: np.ndarray) -> str:
    """What to say of the markers of the mask `needed` that were not found."""
    absent = needed & (matches.rows < 0)
    text = (
        f"{absent.sum():,} of the model's {needed.sum():,} markers are not in these genotypes "
        f"with the same alleles, by name or by position: {examples(wanted['marker'][absent])}."
    )
    if (matches.relations[absent] & Relation.PALINDROME).any():
        n_flipped = matches.are(Relation.OTHER_STRAND).sum()
        text += f" That includes the A/T and C/G markers, since {n_flipped:,} others are on the opposite strand."
    return text


def with_markers(X: Genotypes, wanted: pd.DataFrame, matches: Matches) -> Genotypes:
    """`X` with the `wanted` markers and their alleles. Absent ones become missing calls."""
    rows, swapped = matches.rows, matches.are(Relation.SWAPPED)
    if is_view := (rows >= 0).all() and not swapped.any():
        X = X[:, rows]
        if _has_same_markers(X, wanted):
            return X
    matrix = X.matrix if is_view else _recode(X.matrix, rows, swapped)
    matched = Genotypes(matrix, X.samples if X.has_sample_ids else None, wanted)
    matched.covariates, matched.weights, matched.attachment = X.covariates, X.weights, X.attachment
    return matched


def _has_same_markers(X: Genotypes, wanted: pd.DataFrame) -> bool:
    same_origin = X.markers.attrs.get("origin") == wanted.attrs.get("origin")
    return X.markers is wanted or (same_origin and X.markers[_IDENTITY].equals(wanted[_IDENTITY]))


def match_markers(
    X: Genotypes, wanted: pd.DataFrame, frequencies: np.ndarray | None = None, needed: np.ndarray | None = None
) -> Genotypes:
    """`with_markers` as `find_markers` finds them, unless most of the mask `needed` are absent. None needs all."""
    if _has_same_markers(X, wanted):
        return X
    matches, needed = find_markers(X, wanted, frequencies), np.ones(len(wanted), bool) if needed is None else needed
    if n_absent := np.sum(needed & (matches.rows < 0)):
        shortfall = describe_absent(wanted, matches, needed)
        if lists_only_variant_sites(X, matches):
            raise ValueError(f"{shortfall} {ONLY_VARIANT_SITES}")
        if 2 * n_absent > needed.sum():
            raise ValueError(f"{shortfall} The names here look like {examples(X.markers['marker'])}.")
        warnings.warn(f"{shortfall} They take their training means.", stacklevel=2)
    counts = np.sum([matches.rows >= 0, matches.are(Relation.SWAPPED), matches.are(Relation.OTHER_STRAND)], axis=1)
    logger.info("Matched %d markers, %d of them with swapped alleles and %d on the opposite strand", *counts)
    return with_markers(X, wanted, matches)
