"""Variational sweeps over all the markers, for several fits at once and with no matrix over the samples."""

from dataclasses import dataclass

import numpy as np

from skgwas._kernels import blocks, kernels, run_parallel
from skgwas.genotypes import MarkerMatrix, memory_budget

_BLOCK, _MOST_BLOCKS = 96, 16
_SAMPLES_PER_MARKER = 8  # with more markers in one step, their chance correlations would make it overshoot
_LEAST_LEFT = 1e-3


@dataclass(frozen=True)
class Priors:
    """Mixtures of normals, a column for each fit. The `variances` ascend, in units of a squared standard error."""

    weights: np.ndarray
    variances: np.ndarray

    def __getitem__(self, fits: np.ndarray) -> "Priors":
        return Priors(*(np.ascontiguousarray(part[:, fits]) for part in (self.weights, self.variances)))


class ResidualMarkers:
    """The markers with the orthonormal columns of `basis` taken out, lazily, and scaled to a length of 1."""

    def __init__(self, matrix: MarkerMatrix, basis: np.ndarray) -> None:
        self.matrix, self.basis, squares = (
            matrix,
            basis.astype(np.float32, copy=False),
            matrix.statistics.sum_of_squares,
        )
        self._loadings = matrix.transposed_dot(self.basis)
        left = squares - np.square(self._loadings).sum(axis=1)
        self.scales = 1 / np.sqrt(np.where(left > _LEAST_LEFT * squares, left, np.inf))

    def apart(self, vectors: np.ndarray) -> np.ndarray:
        vectors = vectors.astype(np.float32)
        vectors -= self.basis @ (self.basis.T @ vectors)
        return vectors

    def correlations(self, columns: np.ndarray) -> np.ndarray:
        loadings, scales = self._loadings[columns], self.scales[columns]
        return (self.matrix.marker_gram(columns) - loadings @ loadings.T) * np.outer(scales, scales)

    def products(self, columns: np.ndarray, vectors: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """Of markers with `vectors`, whose products with the basis are `fitted`."""
        raw = self.matrix.take(columns=columns).transposed_dot(vectors)
        return (raw - self._loadings[columns] @ fitted) * self.scales[columns, None]

    def sums(self, columns: np.ndarray, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The markers times `effects` before the basis is taken out, and their products with it."""
        effects = (effects * self.scales[columns, None]).astype(np.float32)
        return self.matrix.take(columns=columns).dot(effects), self._loadings[columns].T @ effects


class Sweeper:
    """`order` has the markers along the genome.

    A block's markers are updated in turn, from their correlations. Each step takes blocks that lie far apart, which can
    then share its two products.
    """

    def __init__(self, markers: ResidualMarkers, order: np.ndarray) -> None:
        self.markers, self.order = markers, order[markers.scales[order] > 0]
        cuts = blocks(len(self.order), _BLOCK)
        together = np.clip(min(len(markers.basis) // (_SAMPLES_PER_MARKER * _BLOCK), len(cuts) // 4), 1, _MOST_BLOCKS)
        n_steps = -(-len(cuts) // together)
        self._steps = [[self.order[cut] for cut in cuts[step::n_steps]] for step in range(n_steps)]
        keeps = 4 * _BLOCK * len(self.order) <= memory_budget() / 4
        self._kept = run_parallel(self._grams, self._steps) if keeps else None

    def _grams(self, step: list[np.ndarray]) -> list[np.ndarray]:
        return run_parallel(lambda columns: self.markers.correlations(columns).astype(np.float32), step)

    def sweep(self, priors: Priors, residuals: np.ndarray, effects: np.ndarray, left_out: np.ndarray) -> None:
        """Update `residuals` and `effects`, which have a column for each fit and noise with a variance of 1.

        `left_out` has for each marker the fit that must do without it, or -1.
        """
        shrinkages = priors.variances / (1 + priors.variances)
        log_weights = np.log(priors.weights.clip(1e-30)) - np.log1p(priors.variances) / 2
        fitted = np.zeros((self.markers.basis.shape[1], effects.shape[1]))
        for number, step in enumerate(self._steps):
            columns = np.concatenate(step)
            scores, own = self.markers.products(columns, residuals, fitted), effects[columns]
            changes, out = np.empty_like(own), left_out[columns]
            grams = self._grams(step) if self._kept is None else self._kept[number]
            for gram, cut in zip(grams, blocks(len(columns), _BLOCK), strict=True):
                kernels.update_mixture(gram, log_weights, shrinkages, out[cut], scores[cut], own[cut], changes[cut])
            effects[columns] = own
            sums, loadings = self.markers.sums(columns, changes)
            residuals -= sums
            fitted -= loadings
        residuals -= self.markers.basis @ fitted.astype(np.float32)
