"""Kinship: estimating it, decomposing it, and extending it to new samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg

from skgwas.genotypes import Genotypes, MarkerMatrix, as_genotypes, positions_by_id
from skgwas.mixed_model._memory import require_memory_for_kinship

METHODS = ("vanraden", "standardized", "ibs")
# Kinship files are often rounded to a few decimals, which leaves noise of about this relative size.
_ROUNDING = 1e-3
_REPAIR = "Repair it with skgwas.repair_kinship, or with --repair-kinship on the command line."


def _features(matrix: MarkerMatrix, method: str) -> list[MarkerMatrix]:
    """Once centred, each kinship is the sum of these matrices' cross-products."""
    if method not in METHODS:
        raise ValueError(f"kinship must be one of {', '.join(METHODS)} or a labelled matrix, not {method!r}.")
    return [matrix, matrix.homozygosity()] if method == "ibs" else [matrix]


def _scales(matrix: MarkerMatrix, method: str) -> np.ndarray | None:
    if method != "standardized":
        return None
    squares = matrix.statistics.sum_of_squares
    return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)


def _cross_product(matrix: MarkerMatrix, method: str) -> tuple[np.ndarray, float]:
    """The centred kinship with a mean diagonal of 1, and what it was divided by."""
    require_memory_for_kinship(matrix.shape[0])
    first, *others = _features(matrix, method)
    if not matrix.statistics.sum_of_squares.any():
        raise ValueError("No marker varies among these samples, so their kinship is undefined.")
    total = first.gram(_scales(matrix, method))
    for feature in others:
        total += feature.gram()
    divisor = float(total.diagonal().mean())
    total /= divisor
    return total, divisor


def _identity_by_state(matrix: MarkerMatrix) -> np.ndarray:
    # With x in [-1, 1] and h = |x|, two hard calls differ by h + h' - hh' - xx'.
    centred, divisor = _cross_product(matrix, "ibs")
    low, high = matrix.dosage_range or (0, 2)
    radius, homozygosity = (high - low) / 2, matrix.homozygosity()
    x, h = matrix.statistics.mean - (low + radius), homozygosity.statistics.mean - radius
    shifts = matrix.dot(x) + homozygosity.dot(h) + (x @ x + h @ h) / 2
    return 0.5 + (centred * divisor + shifts + shifts[:, None]) / (2 * radius**2 * matrix.shape[1])


def kinship(X: Any, method: str = "vanraden") -> pd.DataFrame:
    """Estimate the relatedness of every pair of samples.

    Parameters
    ----------
    X : Genotypes, DataFrame or array of shape (n_samples, n_markers)
    method : {"vanraden", "standardized", "ibs"}
        "vanraden" is the cross-product of the mean-imputed, centred markers, scaled to a mean diagonal
        of 1. "standardized" first divides each marker by its standard deviation. "ibs" is the mean of
        1 - |g - g'| / 2, with its expected value where a call is missing or uncertain.

    Returns
    -------
    DataFrame of shape (n_samples, n_samples), labelled by sample ID.
    """
    X = as_genotypes(X)
    values = _identity_by_state(X.matrix) if method == "ibs" else _cross_product(X.matrix, method)[0]
    return pd.DataFrame(values, index=X.samples, columns=X.samples, copy=False)


def repair_kinship(matrix: pd.DataFrame) -> pd.DataFrame:
    """The nearest symmetric matrix without negative eigenvalues."""
    values = _square(matrix).to_numpy(np.float64)
    eigenvalues, vectors = scipy.linalg.eigh((values + values.T) / 2)
    return pd.DataFrame((vectors * eigenvalues.clip(0)) @ vectors.T, index=matrix.index, columns=matrix.index)


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues in ascending order, and eigenvectors as columns, of a double-centred kinship."""

    values: np.ndarray
    vectors: np.ndarray


def _decompose(matrix: np.ndarray) -> Spectrum:
    values, vectors = scipy.linalg.eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
    if values[0] < -_ROUNDING * max(values[-1], np.sqrt(len(values))):
        raise ValueError(f"The kinship has a negative eigenvalue ({values[0]:.3g}). {_REPAIR}")
    return Spectrum(values.clip(0), vectors)


@dataclass(frozen=True)
class MarkerScore:
    """K(new, training) @ v as effects of the markers, which spares a model its training genotypes."""

    method: str
    effects: list[np.ndarray]
    centres: list[np.ndarray]

    def __call__(self, genome: Genotypes) -> np.ndarray:
        parts = zip(_features(genome.matrix, self.method), self.effects, self.centres, strict=True)
        return np.sum([feature.dot(effects, centres) for feature, effects, centres in parts], axis=0)


@dataclass(frozen=True)
class SampleScore:
    """K(new, training) @ v for every sample of a supplied kinship."""

    samples: pd.Index
    values: np.ndarray

    def __call__(self, genome: Genotypes) -> np.ndarray:
        return self.values[_kinship_rows(self.samples, genome)]


@dataclass(frozen=True)
class MarkerKinship:
    """A kinship estimated from the training samples' markers."""

    method: str
    divisor: float
    spectrum: Spectrum

    def score(self, genome: Genotypes, vector: np.ndarray) -> MarkerScore:
        features, scales = _features(genome.matrix, self.method), _scales(genome.matrix, self.method)
        weights = (1 if scales is None else scales**2) / self.divisor
        effects = [weights * feature.transposed_dot(vector) for feature in features]
        return MarkerScore(self.method, effects, [feature.statistics.mean for feature in features])

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        """The kinship of `genome`'s samples with the training samples, and with themselves."""
        pairs = zip(_features(training, self.method), _features(genome.matrix, self.method), strict=True)
        parts = [ours.cross_gram(theirs, _scales(training, self.method)) for ours, theirs in pairs]
        between, own = (np.sum(part, axis=0) / self.divisor for part in zip(*parts, strict=True))
        return between, own


@dataclass(frozen=True)
class SuppliedKinship:
    """A labelled matrix, centred and scaled on its `training` rows."""

    matrix: pd.DataFrame
    training: np.ndarray
    divisor: float
    spectrum: Spectrum

    def score(self, genome: Genotypes, vector: np.ndarray) -> SampleScore:
        weights = np.bincount(self.training, vector - vector.mean(), minlength=len(self.matrix))
        values = self.matrix.to_numpy(np.float64) @ weights / self.divisor
        return SampleScore(self.matrix.index, values - values[self.training].mean())

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        values, rows = self.matrix.to_numpy(np.float64), _kinship_rows(self.matrix.index, genome)
        means = values[:, self.training].mean(axis=1)
        means -= means[self.training].mean() / 2
        between = values[np.ix_(rows, self.training)] - means[rows, None] - means[self.training]
        return between / self.divisor, (values[rows, rows] - 2 * means[rows]) / self.divisor


def _kinship_rows(samples: pd.Index, genome: Genotypes) -> np.ndarray:
    if not genome.has_sample_ids:
        raise ValueError(
            "A supplied kinship is looked up by sample ID, but X has none. "
            "Pass Genotypes(values, samples=ids) or a DataFrame indexed by ID."
        )
    return positions_by_id(samples, genome.samples, "the kinship")


def _square(matrix: Any) -> pd.DataFrame:
    """A supplied kinship with its columns in the order of its rows."""
    if not isinstance(matrix, pd.DataFrame):
        raise ValueError(
            f"kinship must be one of {', '.join(METHODS)}, or a DataFrame labelled by sample ID so that it "
            f"can follow the rows through cross-validation, not {type(matrix).__name__}."
        )
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"The kinship must be square, but has shape {matrix.shape}.")
    if matrix.columns.equals(matrix.index) or isinstance(matrix.columns, pd.RangeIndex):
        return matrix
    return matrix.iloc[:, positions_by_id(matrix.columns, matrix.index.astype(str), "the kinship's columns")]


def _fit_supplied(matrix: pd.DataFrame, genome: Genotypes) -> SuppliedKinship:
    training = _kinship_rows(matrix.index, genome)
    require_memory_for_kinship(len(training))
    values = matrix.to_numpy(np.float64)[np.ix_(training, training)]
    if not np.isfinite(values).all():
        raise ValueError("The kinship has missing or infinite values.")
    if (asymmetry := np.abs(values - values.T).max()) > _ROUNDING * np.abs(values).max():
        raise ValueError(f"The kinship is not symmetric: two entries differ by {asymmetry:.3g}. {_REPAIR}")
    values = (values + values.T) / 2
    values -= values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    if (divisor := float(values.diagonal().mean())) <= 0:
        raise ValueError("The kinship is constant, or holds distances rather than similarities.")
    values /= divisor
    return SuppliedKinship(matrix, training, divisor, _decompose(values))


def fit_kinship(genome: Genotypes, choice: str | pd.DataFrame) -> MarkerKinship | SuppliedKinship:
    """Decompose the kinship of `genome`'s samples. Traits that share a matrix share the work."""
    if not isinstance(choice, str):
        return _fit_supplied(_square(choice), genome)
    cache = genome.matrix.cache
    if ("kinship", choice) not in cache:
        values, divisor = _cross_product(genome.matrix, choice)
        cache["kinship", choice] = MarkerKinship(choice, divisor, _decompose(values))
    return cache["kinship", choice]
