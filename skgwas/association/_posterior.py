"""The posterior over a trait's loci: how many there are, where, and how large, beside the polygenic term."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skgwas._kernels import kernels, run_parallel
from skgwas._stats import normal_deviate
from skgwas.association._shortlist import shortlist
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import MarkerTests, NullModel, Projection, ResidualMarkers

_CHAINS, _SWEEPS, _BURN_IN = 2, 330, 30
_GRID_POINTS, _SPARE_SLOTS = 7, 24
# An effect's variance as a share of the trait's, times the number of samples, and how common such effects are.
EFFECT_SIZES, _EFFECT_SHARES = np.array([8.0, 24.0, 100.0]), np.array([0.55, 0.4, 0.05])
LINKED_R2 = 0.3  # a marker with this much LD counts as finding a locus
_FURTHEST_FALL = 0.4
_LD_PROBES, _PROBE_R2 = 200, 0.1
# The prior on the number of loci is negative binomial, with this ratio and a size between these.
_COUNT_RATIO, _COUNT_SIZES, _SIZE_PER_STRETCH = 0.7, (2.0, 12.0), 0.028


def cautious(shares: np.ndarray) -> np.ndarray:
    """Shares of the draws as probabilities. Half the odds allow for traits with fewer loci than the prior expects."""
    return np.minimum(shares / (2 - shares), 0.99)


def linked_r2(X: Genotypes, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Squared correlations, with 0 between chromosomes."""
    chromosomes = X.places[0]
    return np.square(X.matrix.correlations(rows, columns)) * np.equal.outer(chromosomes[rows], chromosomes[columns])


@dataclass(frozen=True)
class Posterior:
    """`draws` has a row of loci for each draw, as positions in `columns` or -1. `effects` are the posterior means."""

    X: Genotypes
    columns: np.ndarray
    draws: np.ndarray
    effects: np.ndarray

    def signals(self, first: Any = ()) -> Iterator[tuple[int, float]]:
        """Column numbers, and the share of the draws in which each is in LD with a locus of its own.

        After the markers `first` comes always the likeliest one. Each takes from every draw the locus that it
        accounts for.
        """
        uses = np.bincount(self.draws.ravel() + 1, minlength=len(self.columns) + 1)[1:]
        markers, uses = np.append(self.columns, first).astype(np.intp), np.pad(uses, (0, len(first)))
        r2 = np.hstack([self._r2, linked_r2(self.X, self.columns, markers[len(self.columns) :])])
        r2, draws = np.pad(r2, ((0, 1), (0, 0))), self.draws.copy()  # an empty slot is linked to nothing
        linked, held = (r2 >= LINKED_R2).astype(np.float32), np.zeros((len(draws), len(r2)), np.float32)
        np.add.at(held, (np.arange(len(draws))[:, None], draws), 1)
        counts, free = held @ linked, np.ones(len(markers), dtype=bool)
        n_draws = np.count_nonzero(counts, axis=0)
        for lead in range(len(self.columns), len(self.columns) + len(markers)):
            shares = n_draws * free / len(draws)
            if lead >= len(markers):
                if not shares.any():
                    return
                # Of the markers that do nearly as well, the one that the draws themselves hold most often.
                rivals = (shares >= 0.97 * shares.max()) & (linked[shares.argmax()] > 0)
                lead = int(np.argmax(rivals * (1 + uses)))
            yield int(markers[lead]), float(shares[lead])
            rows = np.flatnonzero(counts[:, lead])
            slots, before = r2[draws[rows], lead].argmax(axis=1), counts[rows]
            counts[rows] = after = before - linked[draws[rows, slots]]
            n_draws -= np.count_nonzero(before > 0, axis=0) - np.count_nonzero(after > 0, axis=0)
            draws[rows, slots] = -1
            free &= markers != markers[lead]

    @cached_property
    def _r2(self) -> np.ndarray:
        return linked_r2(self.X, self.columns, self.columns)


def _count_size(X: Genotypes, null: NullModel, tests: MarkerTests) -> float:
    """How many loci the prior expects, which grows with the number of independent stretches in the genome.

    A cross has so few that a dozen loci could stand in for its polygenic term, and a bold prior would let them.
    """
    tested = np.argsort(tests.log_p)[: np.sum(~np.isnan(tests.log_p))]  # an order that the file's does not change
    probes = tested[np.unique((np.arange(_LD_PROBES) + 0.5) * len(tested) // _LD_PROBES).astype(np.intp)]
    if null.covariance.is_exact:
        gram = null.projection.gram(null.projection.features(X.matrix.centred(probes)).entered)
    else:
        gram = ResidualMarkers(
            X.matrix.take(columns=probes), np.linalg.qr(null.projection.fixed.rows.T)[0]
        ).correlations(np.arange(len(probes)))
    linked = gram**2 >= _PROBE_R2 * np.outer(gram.diagonal(), gram.diagonal())
    n_linked = np.sum(linked & np.equal.outer(*[X.places[0][probes]] * 2)) - len(probes)
    return float(np.clip(_SIZE_PER_STRETCH * len(probes) ** 2 / max(n_linked, 1e-9), *_COUNT_SIZES))


def _ratio_grid(null: NullModel) -> np.ndarray:
    """Ratios at which the genetic terms have evenly spaced shares of the variance, up to a little over their own."""
    ratios = null.covariance.ratios
    genetic = np.array([kinship.is_genetic for kinship in null.background.kinships], dtype=bool)
    if not genetic.any():
        return ratios[None]
    rest = null.family.latent_variance + ratios[~genetic].sum()
    share = ratios[genetic].sum() / (ratios[genetic].sum() + rest)
    shares = (np.arange(_GRID_POINTS) + 0.2) / (_GRID_POINTS - 0.8) * min(share + 3 / np.sqrt(len(null.y)), 0.995)
    totals = rest * shares / (1 - shares)
    return np.where(genetic, np.outer(totals, ratios / max(ratios[genetic].sum(), 1e-300)), ratios)


def tail_discounts(tests: MarkerTests) -> np.ndarray:
    """Where a marker's score has a heavier tail than the normal one, it is so much less evidence."""
    return np.exp(-(normal_deviate(tests.log_p_wald) ** 2 - normal_deviate(tests.log_p) ** 2).clip(0, 600) / 2)


def draw_loci(
    likelihood: tuple[np.ndarray, np.ndarray, float],
    priors: np.ndarray,
    variances: np.ndarray,
    count_size: float,
    n_slots: int,
    n_sweeps: int = _SWEEPS,
) -> tuple[np.ndarray, np.ndarray]:
    """The draws and the mean effects. `likelihood` has the kernel's first three arguments."""
    others, dof = np.arange(n_slots), likelihood[2]
    model = *likelihood, priors, variances, _EFFECT_SHARES, _COUNT_RATIO * (others + count_size) / (n_slots - others)

    def run_chain(seed: int) -> tuple[np.ndarray, np.ndarray]:
        generator, shape = np.random.default_rng(seed), (n_sweeps, n_slots)
        randoms = np.stack([generator.random(shape), generator.standard_normal(shape)], axis=2)
        by_sweep = np.column_stack([generator.random(n_sweeps), generator.chisquare(min(dof, 1e9), n_sweeps)])
        draws, effects = np.empty(shape, np.int32), np.empty(shape)
        kernels.sample_loci(*model, randoms, by_sweep, draws, effects)
        return draws[_BURN_IN:], effects[_BURN_IN:]

    draws, effects = map(np.vstack, zip(*run_parallel(run_chain, range(_CHAINS)), strict=True))
    return draws, np.bincount(draws.ravel() + 1, effects.ravel(), len(priors) + 1)[1:] / len(draws)


def sample_posterior(X: Genotypes, null: NullModel, tests: MarkerTests, proposed: np.ndarray) -> Posterior:
    """`tests` are the scan's under `null`, and `proposed` the markers that a method has put forward."""
    listed, n_samples = shortlist(X, null, tests, proposed), len(X)
    lengths = np.sqrt(X.matrix.statistics.sum_of_squares[listed.columns])
    # The order and the signs are the data's, so that those of the file change no draw.
    scores = listed.features.entered @ null.dual / lengths
    order = np.lexsort((listed.columns, -np.abs(scores).astype(np.float32)))
    columns, scales = listed.columns[order], (np.where(scores < 0, -1, 1) * np.sqrt(n_samples) / lengths)[order]

    entered = np.vstack([listed.features.entered[order] * scales[:, None], null.fit.working.entered])
    priors = listed.weights[order] * tail_discounts(tests[columns]) / np.sum(~np.isnan(tests.log_p))
    trait_variance = null.noise_variance * (null.family.latent_variance + null.covariance.ratios.sum())
    variances = trait_variance * EFFECT_SIZES / n_samples
    variances[-1] = max(variances[-1], 0.25 * trait_variance)
    n_slots = max(_SPARE_SLOTS + 2 * len(listed.loci), 3 * len(listed.loci))
    n_slots = min(n_slots, max(null.projection.dof // 4, 1), len(columns))
    dof = null.projection.dof if null.family.has_noise_variance else np.inf
    grid = _ratio_grid(null)
    if not null.covariance.is_exact:
        # Each point costs a solution for every candidate, and many samples rule out those far from the estimate.
        least = _FURTHEST_FALL * null.given(listed.loci).covariance.ratios.sum()
        grid = grid[min(np.searchsorted(grid.sum(axis=1), least), len(grid) - 1) :]
    grams, log_determinants = np.empty((len(grid), len(entered), len(entered))), np.empty(len(grid))
    for point, ratios in enumerate(grid):
        projection = Projection(null.covariance.with_ratios(ratios), null.projection.fixed)
        grams[point], log_determinants[point] = projection.gram(entered), projection.log_determinant()
    draws, means = draw_loci((grams, log_determinants, dof), priors, variances, _count_size(X, null, tests), n_slots)
    return Posterior(X, columns, draws, means * scales)
