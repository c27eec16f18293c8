"""A kinship as a model holds it: decomposed on the training samples, and extended to new ones."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from skgwas._kernels import blocks
from skgwas.genotypes import Genotypes, MarkerMatrix, positions_by_id
from skgwas.mixed_model._decompositions import eigh, eigh_of_product, leading_eigh
from skgwas.mixed_model._kinship import (
    REPAIR,
    ROUNDING,
    as_square,
    cross_product,
    gaussian,
    kinship_features,
    marker_scales,
)
from skgwas.mixed_model._memory import require_memory_for_kinship
from skgwas.mixed_model._recent import remembered


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues in ascending order, and eigenvectors as columns, of a double-centred kinship."""

    values: np.ndarray
    vectors: np.ndarray


def _decompose(matrix: np.ndarray) -> Spectrum:
    values, vectors = eigh(matrix)
    if values[0] < -ROUNDING * max(values[-1], np.sqrt(len(values))):
        raise ValueError(f"The kinship has a negative eigenvalue ({values[0]:.3g}). {REPAIR}")
    return Spectrum(values.clip(0), vectors)


@dataclass(frozen=True)
class MarkerScore:
    """K(new, training) @ v as effects of the markers, which spares a model its training genotypes."""

    method: str
    effects: list[np.ndarray]
    centres: list[np.ndarray]

    def __call__(self, genome: Genotypes) -> np.ndarray:
        parts = zip(kinship_features(genome.matrix, self.method), self.effects, self.centres, strict=True)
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
        features, scales = kinship_features(genome.matrix, self.method), marker_scales(genome.matrix, self.method)
        weights = (1 if scales is None else scales**2) / self.divisor
        effects = [weights * feature.transposed_dot(vector) for feature in features]
        return MarkerScore(self.method, effects, [feature.statistics.mean for feature in features])

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        """The kinship of `genome`'s samples with the training samples, and with themselves."""
        pairs = zip(kinship_features(training, self.method), kinship_features(genome.matrix, self.method), strict=True)
        parts = [ours.cross_gram(theirs, marker_scales(training, self.method)) for ours, theirs in pairs]
        between, own = (np.sum(part, axis=0) / self.divisor for part in zip(*parts, strict=True))
        return between, own


@dataclass(frozen=True)
class GaussianKernel:
    """The double-centred Gaussian kernel between new samples and the `training` samples, which it keeps."""

    training: MarkerMatrix
    linear_divisor: float
    squares: np.ndarray
    means: np.ndarray
    divisor: float

    def extend(self, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        products, squares = (part / self.linear_divisor for part in self.training.cross_gram(genome.matrix))
        between = gaussian(products, squares, self.squares)
        means = between.mean(axis=1) - self.means.mean() / 2
        between -= means[:, None] + self.means - self.means.mean() / 2
        return between / self.divisor, (1 - 2 * means) / self.divisor


@dataclass(frozen=True)
class KernelScore:
    """K(new, training) @ v for a kinship that is not linear in the markers."""

    kernel: GaussianKernel
    vector: np.ndarray

    def __call__(self, genome: Genotypes) -> np.ndarray:
        return np.concatenate([self.kernel.extend(genome[rows])[0] @ self.vector for rows in blocks(len(genome), 4096)])


@dataclass(frozen=True)
class GaussianKinship:
    kernel: GaussianKernel
    spectrum: Spectrum

    def score(self, genome: Genotypes, vector: np.ndarray) -> KernelScore:
        return KernelScore(self.kernel, vector)

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        return self.kernel.extend(genome)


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


def _fit_supplied(matrix: pd.DataFrame, genome: Genotypes) -> SuppliedKinship:
    training = _kinship_rows(matrix.index, genome)
    require_memory_for_kinship(len(training))
    values = matrix.to_numpy(np.float64)[np.ix_(training, training)]
    if not np.isfinite(values).all():
        raise ValueError("The kinship has missing or infinite values.")
    if (asymmetry := np.abs(values - values.T).max()) > ROUNDING * np.abs(values).max():
        raise ValueError(f"The kinship is not symmetric: two entries differ by {asymmetry:.3g}. {REPAIR}")
    values = (values + values.T) / 2
    return SuppliedKinship(matrix, training, _centre_and_scale(values), _decompose(values))


def _centre_and_scale(values: np.ndarray) -> float:
    """Double-centre in place, and return what then gave a mean diagonal of 1."""
    values -= values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    if (divisor := float(values.diagonal().mean())) <= 0:
        raise ValueError("The kinship is constant, or holds distances rather than similarities.")
    values /= divisor
    return divisor


Kinship = MarkerKinship | GaussianKinship | SuppliedKinship
Score = MarkerScore | KernelScore | SampleScore


def _fit_from_few_markers(matrix: MarkerMatrix, method: str, n_leading: int | None) -> MarkerKinship:
    """The kinship's rank is then low, and it need not be formed."""
    every, scales = np.arange(matrix.shape[1]), marker_scales(matrix, method)
    rows = np.vstack([feature.centred(every) for feature in kinship_features(matrix, method)])
    rows = rows if scales is None else rows * scales[:, None]
    divisor = float(np.vdot(rows, rows)) / matrix.shape[0]
    values, vectors = eigh_of_product(rows, n_leading)
    return MarkerKinship(method, divisor, Spectrum(values / divisor, vectors))


def _fit_from_markers(matrix: MarkerMatrix, method: str, n_leading: int | None) -> Kinship:
    few = (2 if method == "ibs" else 1) * matrix.shape[1] <= matrix.shape[0] / (1 if n_leading else 3)
    if few and method != "gaussian" and matrix.statistics.sum_of_squares.any():
        return _fit_from_few_markers(matrix, method, n_leading)
    values, divisor = cross_product(matrix, method)
    if method != "gaussian":
        spectrum = Spectrum(*leading_eigh(values, n_leading)) if n_leading else _decompose(values)
        return MarkerKinship(method, divisor, spectrum)
    squares = values.diagonal().copy()
    values = gaussian(values, squares, squares)
    kernel = GaussianKernel(matrix, divisor, squares, values.mean(axis=0), _centre_and_scale(values))
    return GaussianKinship(kernel, _decompose(values))


def fit_kinship(genome: Genotypes, choice: str | pd.DataFrame, n_leading: int | None = None) -> Kinship:
    """Decompose the kinship of `genome`'s samples. Traits that share a matrix share the work.

    With `n_leading`, the spectrum may hold only that many of the largest eigenvalues.
    """
    if not isinstance(choice, str):
        return _fit_supplied(as_square(choice), genome)
    matrix, key = genome.matrix, ("kinship", choice, n_leading)
    if key not in matrix.cache:
        if n_leading is None:
            require_memory_for_kinship(len(genome))
        fit = partial(_fit_from_markers, matrix, choice, n_leading)
        # A Gaussian kinship holds its genotypes, which must not outlive their owner.
        matrix.cache[key] = (
            fit() if choice == "gaussian" else remembered(matrix, key, fit, lambda made: made.spectrum.vectors.nbytes)
        )
    return matrix.cache[key]
