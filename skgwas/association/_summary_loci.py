"""One chromosome's loci in a cohort, from scores and correlations alone, so that more samples need no more memory."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from skgwas._kernels import blocks
from skgwas._stats import log_t_tail, row_products
from skgwas.association._fine_mapping import Neighbours, described, nearest_linked
from skgwas.association._tables import marker_table
from skgwas.covariance import LANES
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import MarkerTests, NullModel, ResidualMarkers

_LEAST_Z_SQUARED = 6.6  # given the other loci, which is a p-value of 0.01
_ROUNDING = 1e-5


class SummaryModel:
    """`X` has the chromosome, `tests` its markers' own tests, and `z` their scores in standard deviations.

    Loci are positions in `columns`. Correlations are those that the fixed effects, with the orthonormal `basis`, leave.
    """

    def __init__(self, X: Genotypes, basis: np.ndarray, tests: MarkerTests, z: np.ndarray, columns: np.ndarray) -> None:
        self._X, self._tests, self._z, self._columns = X, tests, z, columns
        markers, self._r = ResidualMarkers(X.matrix, basis), np.empty((X.shape[1], len(columns)))
        for cut in blocks(len(columns), LANES):
            vectors = markers.apart(X.matrix.centred(columns[cut]).T * markers.scales[columns[cut]])
            self._r[:, cut] = X.matrix.transposed_dot(vectors) * markers.scales[:, None]

    def _inverse(self, loci: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self._r[np.ix_(self._columns[loci], loci)] + _ROUNDING * np.eye(len(loci)))

    def needed(self, loci: np.ndarray) -> np.ndarray:
        """`loci` less those that the others explain, as when two stretches have found the same one."""
        while len(loci) > 1:
            inverse = self._inverse(loci)
            z_squared = np.square(inverse @ self._z[self._columns[loci]]) / inverse.diagonal()
            if z_squared.min() > _LEAST_Z_SQUARED:
                break
            loci = np.delete(loci, z_squared.argmin())
        return loci

    def test_jointly(self, loci: np.ndarray) -> MarkerTests:
        """Each one's test given the others. A locus in LD with none keeps its own."""
        inverse, own, z = self._inverse(loci), self._tests[self._columns[loci]], self._z[self._columns[loci]]
        beta, error = own.beta * (inverse @ z) / z, own.standard_error * np.sqrt(inverse.diagonal())
        log_p = log_t_tail(beta / error, len(self._X))
        return MarkerTests(beta, error, log_p, log_p)

    def _neighbours(self, loci: np.ndarray) -> Iterator[Neighbours]:
        inverse, scores = self._inverse(loci), self._z[self._columns[loci]]
        for own, locus in zip(inverse, loci, strict=True):
            r2 = np.square(self._r[:, locus]) * (self._z != 0)
            r2[r2 > 1 - _ROUNDING] = 1
            near = nearest_linked(self._X, np.arange(len(r2)), r2, self._columns[locus])
            products = self._r[np.ix_(near, loci)]
            slopes = products @ inverse - np.outer(products @ own, own / own[loci == locus])  # on the other loci
            left = 1 - row_products(slopes, products)
            z_squared = np.square(self._z[near] - slopes @ scores) / np.where(left > 10 * _ROUNDING, left, np.inf)
            yield Neighbours(near, r2[near], r2[near], z_squared / 2)

    def tables(
        self, null: NullModel, loci: np.ndarray, tests: MarkerTests, **more: np.ndarray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The loci with these `tests` and `more` columns, and their credible sets."""
        columns, slope = self._columns[loci], 1 if null.family.has_noise_variance else null.covariance.weights.mean()
        squares = np.square(slope * tests.beta) * self._X.matrix.statistics.sum_of_squares[columns]
        shares = squares / max(len(null.y) * null.y.var(), squares.sum())
        table = marker_table(self._X, columns, tests).assign(variance_explained=shares, **more)
        return described(self._X, table, list(self._neighbours(loci)))
