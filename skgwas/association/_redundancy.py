"""How many markers share one test, which Bonferroni's rule counts many times over.

The chance that any of M markers passes is the sum, over the markers, of the chance that it passes
times E[1 / N], where N counts the markers that pass with it. A marker may therefore use the level
alpha / (M * E[1 / N]), and the chance of any false finding is still alpha. For m copies of one
marker that is m * alpha / M, and for a marker in LD with none it is Bonferroni's level.

That bound sets the level of a trait's first locus. Later ones are held to a share of false loci, not
to a chance of any, and use the larger E[N], whose false share is established by simulation.
"""

from functools import cached_property

import numpy as np
from scipy import special

from skgwas.mixed_model import Design

MOST_COPIES = 100
_LEAST_CORRELATION = 0.6  # leaving out weaker neighbours only makes the level stricter
_DRAWS = 128


class Redundancy:
    """Of the markers of `design`, under the null and at the two-sided `level`."""

    def __init__(self, design: Design, level: float) -> None:
        self._design, self._level = design, level

    @cached_property
    def _noise(self) -> np.ndarray:
        """Draws whose products with raw markers are null statistics, which spares whitening each neighbour."""
        draws = np.random.default_rng(0).standard_normal((_DRAWS, self._design.n_samples))
        return self._design.null.projection.whiten_transposed(draws).T

    def copies(self, columns: np.ndarray) -> np.ndarray:
        """1 / E[1 / N] and E[N], as two columns."""
        design, level = self._design, self._level
        if not design.null.covariance.is_exact:  # it cannot whiten, and Bonferroni's own level is safe
            return np.ones((len(columns), 2))
        bound, scales = -special.ndtri(level / 2), design.inverse_scales / np.sqrt(design.n_samples)
        linked, products = design.large_products(
            design.rows(columns) * scales[columns, None], scales, _LEAST_CORRELATION
        )
        passing = -special.ndtri(level / 2 * (np.arange(_DRAWS) + 0.5) / _DRAWS)
        copies = np.ones((len(columns), 2))
        for number, column in enumerate(columns):
            sizes = np.abs(products[:, number]) * (linked != column)
            near = np.flatnonzero(sizes > _LEAST_CORRELATION)
            near = near[np.argsort(-sizes[near], kind="stable")[: MOST_COPIES - 1]]
            if not len(near):
                continue
            markers = np.append(column, linked[near])
            statistics = design.matrix.centred(markers) @ self._noise * scales[markers, None]
            correlations = products[near, number, None]
            own_part = statistics[1:] - correlations * statistics[0]
            # Using each draw with both signs makes the result the same whichever allele is counted.
            counts = [1 + np.sum(np.abs(correlations * passing + sign * own_part) > bound, axis=0) for sign in (1, -1)]
            copies[number] = 1 / np.mean(1 / np.array(counts)), np.mean(counts)
        return copies
