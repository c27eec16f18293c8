"""Terms bound to the training samples: their covariance there, and how it extends to new samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
import pandas as pd

from skgwas._kernels import blocks
from skgwas._stats import cholesky, eigh, eigh_of_product, leading_eigh
from skgwas._text_type import TEXT
from skgwas.covariance._estimation import REPAIR, ROUNDING, cross_product, gaussian, kinship_features, marker_scales
from skgwas.covariance._matrices import Dense, Levels, Matrix, Spectrum
from skgwas.covariance._memory import require_memory_for_kinship
from skgwas.covariance._products import Products
from skgwas.covariance._recent import remembered
from skgwas.genotypes import Genotypes, MarkerMatrix, positions_by_id

# What the solver needs, or how many leading components are enough.
Form = Literal["spectrum", "dense", "products"] | int
Predictor = Callable[[Genotypes], np.ndarray]


def _in_form(values: np.ndarray, form: Form) -> Spectrum | Dense:
    if form in ("dense", "products"):
        return Dense(values)
    eigenvalues, vectors = eigh(values) if isinstance(form, str) else leading_eigh(values, form)
    return Spectrum(eigenvalues.clip(0), vectors)


def _centre_and_scale(values: np.ndarray) -> float:
    """Double-centre in place, and return what then gave a mean diagonal of 1."""
    values -= values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    if (divisor := float(values.diagonal().mean())) <= 0:
        raise ValueError("The kinship is constant, or holds distances rather than similarities.")
    values /= divisor
    return divisor


@dataclass(frozen=True, eq=False)
class Kinship(ABC):
    """K. For a genetic term it is centred, and has a mean diagonal of 1."""

    matrix: Matrix
    is_genetic = True

    @property
    def is_inherited(self) -> bool:
        """Whether it belongs to a breeding value."""
        return self.is_genetic

    @abstractmethod
    def predictor(self, genome: Genotypes, vector: np.ndarray) -> Predictor:
        """What gives K(new, training) @ `vector`, where `genome` is the training samples'."""

    @abstractmethod
    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        """The kinship of `genome`'s samples with the training samples, and with themselves."""

    def without(self, genome: MarkerMatrix, columns: np.ndarray) -> "Kinship":
        """The same term from all the markers of `genome` but `columns`."""
        return self


@dataclass(frozen=True, eq=False)
class MarkerEffects:
    """K(new, training) @ v as effects of the markers, which spares a model its training genotypes."""

    method: str
    effects: list[np.ndarray]
    centres: list[np.ndarray]

    def __call__(self, genome: Genotypes) -> np.ndarray:
        parts = zip(kinship_features(genome.matrix, self.method), self.effects, self.centres, strict=True)
        return np.sum([feature.dot(effects, centres) for feature, effects, centres in parts], axis=0)


@dataclass(frozen=True, eq=False)
class MarkerKinship(Kinship):
    """The cross-product of the training samples' markers, or of a coding of them, over `divisor`."""

    method: str
    divisor: float

    @property
    def is_inherited(self) -> bool:
        return self.method != "dominance"

    @classmethod
    def fit(cls, genome: MarkerMatrix, method: str, form: Form) -> Self:
        if form == "products":
            return cls(products := Products.of(genome, method), method, products.divisor)
        n_features = (2 if method == "ibs" else 1) * genome.shape[1]
        few = form != "dense" and n_features <= genome.shape[0] / (3 if form == "spectrum" else 1)
        if few and method != "dominance" and genome.statistics.sum_of_squares.any():
            # The rank is then low, and the kinship need not be formed.
            every, scales = np.arange(genome.shape[1]), marker_scales(genome, method)
            rows = np.vstack([feature.centred(every) for feature in kinship_features(genome, method)])
            rows = rows if scales is None else rows * scales[:, None]
            divisor = float(np.vdot(rows, rows)) / genome.shape[0]
            values, vectors = eigh_of_product(rows, None if isinstance(form, str) else form)
            return cls(Spectrum(values / divisor, vectors), method, divisor)
        values, divisor = cross_product(genome, method)
        return cls(_in_form(values, form), method, divisor)

    def predictor(self, genome: Genotypes, vector: np.ndarray) -> MarkerEffects:
        features, scales = kinship_features(genome.matrix, self.method), marker_scales(genome.matrix, self.method)
        weights = (1 if scales is None else scales**2) / self.divisor
        effects = [weights * feature.transposed_dot(vector) for feature in features]
        return MarkerEffects(self.method, effects, [feature.statistics.mean for feature in features])

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        pairs = zip(kinship_features(training, self.method), kinship_features(genome.matrix, self.method), strict=True)
        parts = [ours.cross_gram(theirs, marker_scales(training, self.method)) for ours, theirs in pairs]
        between, own = (np.sum(part, axis=0) / self.divisor for part in zip(*parts, strict=True))
        return between, own

    def without(self, genome: MarkerMatrix, columns: np.ndarray) -> Kinship:
        if isinstance(self.matrix, Products):
            return self.fit(
                genome.take(columns=np.delete(np.arange(genome.shape[1]), columns)), self.method, "products"
            )
        rest, removed = cross_product(genome.take(columns=columns), self.method)
        if removed > (1 - 1e-6) * self.divisor:
            raise ValueError("The other chromosomes have no marker that varies, so they give no kinship.")
        rest *= -removed / self.divisor
        rest += self.matrix.dense()
        rest /= 1 - removed / self.divisor
        return type(self)(Dense(rest), self.method, self.divisor - removed)


@dataclass(frozen=True, eq=False)
class _GaussianKernel:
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


@dataclass(frozen=True, eq=False)
class KernelEffects:
    """K(new, training) @ `vector`, for the Gaussian kernel."""

    kernel: _GaussianKernel
    vector: np.ndarray

    def __call__(self, genome: Genotypes) -> np.ndarray:
        return np.concatenate([self.kernel.extend(genome[rows])[0] @ self.vector for rows in blocks(len(genome), 4096)])


@dataclass(frozen=True, eq=False)
class GaussianKinship(Kinship):
    kernel: _GaussianKernel

    @classmethod
    def fit(cls, genome: MarkerMatrix, form: Form) -> Self:
        values, divisor = cross_product(genome, "vanraden")
        squares = values.diagonal().copy()
        values = gaussian(values, squares, squares)
        kernel = _GaussianKernel(genome.owned(), divisor, squares, values.mean(axis=0), _centre_and_scale(values))
        return cls(_in_form(values, form), kernel)

    def predictor(self, genome: Genotypes, vector: np.ndarray) -> Predictor:
        return KernelEffects(self.kernel, vector)

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        return self.kernel.extend(genome)

    def without(self, genome: MarkerMatrix, columns: np.ndarray) -> Kinship:
        return self.fit(genome.take(columns=np.delete(np.arange(genome.shape[1]), columns)), "dense")


def marker_kinship(genome: MarkerMatrix, method: str, form: Form) -> Kinship:
    """Traits and folds that share their genotypes share the work."""
    # These two hold genotypes, which must not outlive their models.
    if method == "gaussian":
        return GaussianKinship.fit(genome, form)
    if form == "products":
        return MarkerKinship.fit(genome, method, form)
    if form == "spectrum":
        require_memory_for_kinship(genome.shape[0])
    fit = partial(MarkerKinship.fit, genome, method, form)
    return remembered(genome, ("kinship", method, form), fit, lambda made: made.matrix.nbytes)


def _kinship_rows(samples: pd.Index, genome: Genotypes) -> np.ndarray:
    if not genome.has_sample_ids:
        raise ValueError(
            "A supplied kinship is looked up by sample ID, but X has none. "
            "Pass Genotypes(values, samples=ids) or a DataFrame indexed by ID."
        )
    return positions_by_id(samples, genome.samples, "the kinship")


@dataclass(frozen=True, eq=False)
class SampleEffects:
    """The genetic value of each sample of a supplied kinship, by its ID."""

    values: pd.Series

    def __call__(self, genome: Genotypes) -> np.ndarray:
        return self.values.to_numpy()[_kinship_rows(self.values.index, genome)]


@dataclass(frozen=True, eq=False)
class SuppliedKinship(Kinship):
    """A labelled `table`, centred and scaled on its `training` rows."""

    table: pd.DataFrame
    training: np.ndarray
    divisor: float

    @classmethod
    def fit(cls, table: pd.DataFrame, genome: Genotypes, form: Form) -> Self:
        training = _kinship_rows(table.index, genome)
        require_memory_for_kinship(len(training))
        values = table.to_numpy(np.float64)[np.ix_(training, training)]
        if not np.isfinite(values).all():
            raise ValueError("The kinship has missing or infinite values.")
        if (asymmetry := np.abs(values - values.T).max()) > ROUNDING * np.abs(values).max():
            raise ValueError(f"The kinship is not symmetric: two entries differ by {asymmetry:.3g}. {REPAIR}")
        values = (values + values.T) / 2
        divisor = _centre_and_scale(values)
        if form in ("dense", "products") and _is_definite(values + 1e-9 * np.eye(len(values))):
            return cls(Dense(values), table, training, divisor)
        eigenvalues, vectors = eigh(values)
        if eigenvalues[0] < -ROUNDING * max(eigenvalues[-1], np.sqrt(len(vectors))):
            raise ValueError(f"The kinship has a negative eigenvalue ({eigenvalues[0]:.3g}). {REPAIR}")
        return cls(Spectrum(eigenvalues.clip(0), vectors), table, training, divisor)

    def predictor(self, genome: Genotypes, vector: np.ndarray) -> Predictor:
        weights = np.bincount(self.training, vector - vector.mean(), minlength=len(self.table))
        values = self.table.to_numpy(np.float64) @ weights / self.divisor
        return SampleEffects(pd.Series(values - values[self.training].mean(), self.table.index))

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        values, rows = self.table.to_numpy(np.float64), _kinship_rows(self.table.index, genome)
        means = values[:, self.training].mean(axis=1)
        means -= means[self.training].mean() / 2
        between = values[np.ix_(rows, self.training)] - means[rows, None] - means[self.training]
        return between / self.divisor, (values[rows, rows] - 2 * means[rows]) / self.divisor


def _is_definite(values: np.ndarray) -> bool:
    try:
        cholesky(values)
    except np.linalg.LinAlgError:
        return False
    return True


def level_names(column: pd.Series) -> pd.Series:
    """3 and 3.0 are one level, whatever type a table of new samples has."""
    return column.map("{:.15g}".format) if pd.api.types.is_numeric_dtype(column) else column.astype(TEXT)


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """The effect of each level of the covariate that `values` is named after. Any other level has none."""

    values: pd.Series

    def __call__(self, genome: Genotypes) -> np.ndarray:
        name = self.values.name
        if genome.covariates is None or name not in genome.covariates:
            raise ValueError(f"The model was fitted with the factor {name!r}, but X does not carry that covariate.")
        return self.values.reindex(level_names(genome.covariates[name]), fill_value=0.0).to_numpy()


@dataclass(frozen=True, eq=False)
class FactorKinship(Kinship):
    matrix: Levels
    levels: pd.Index
    is_genetic = False

    @classmethod
    def fit(cls, genome: Genotypes, column: str) -> Self:
        assert genome.covariates is not None
        codes, levels = pd.factorize(level_names(genome.covariates[column]))
        if not 1 < len(levels) < len(codes):
            problem = "only one level" if len(levels) == 1 else "a level of its own for every sample"
            raise ValueError(f"The random factor {column!r} has {problem}, so its variance cannot be estimated.")
        return cls(Levels(codes), levels.rename(column))

    def predictor(self, genome: Genotypes, vector: np.ndarray) -> Predictor:
        effects = pd.Series(np.bincount(self.matrix.codes, vector), self.levels, name=self.levels.name)
        return LevelEffects(effects)

    def extend(self, training: MarkerMatrix, genome: Genotypes) -> tuple[np.ndarray, np.ndarray]:
        assert genome.covariates is not None
        codes = self.levels.get_indexer(level_names(genome.covariates[self.levels.name]))
        return np.equal.outer(codes, self.matrix.codes).astype(np.float64), np.ones(len(codes))
