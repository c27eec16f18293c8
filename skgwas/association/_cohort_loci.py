"""A cohort's loci. Its LD is short, so each stretch of the genome is a small problem of its own.

The posterior needs only the stretch's scores and correlations, and so no more memory for more samples.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from skgwas._kernels import blocks, run_parallel
from skgwas._stats import normal_deviate
from skgwas.association._findings import SUGGESTED, Findings, locus_table, peaks, reported
from skgwas.association._fine_mapping import describe_loci
from skgwas.association._posterior import EFFECT_SIZES, Posterior, cautious, draw_loci, tail_discounts
from skgwas.association._shortlist import without_near_copies
from skgwas.association._significance import ByPosterior
from skgwas.association._tables import marker_table
from skgwas.genotypes import Genotypes, PackedMatrix, along_chromosomes
from skgwas.mixed_model import MarkerTests, NullModel, ResidualMarkers, chromosome_models, scan

_LEAST_Z_SQUARED, _COPIES_KB = 5.0, 250
_MOST_CANDIDATES, _MOST_PEAKS = 256, 16  # in one stretch
_SAMPLES_AT_FULL_SIZE = 200_000  # a stretch's loci are held decoded, so more samples get shorter ones
_SWEEPS, _SPARE_SLOTS = 180, 6
_COUNT_SIZE = 12.0
_STREAMED_VALUES = 2**23  # dosages that a reader still has at hand for the second product


@dataclass(frozen=True)
class _Stretch:
    """Its `columns`, of which the positions `chosen` are loci. `posterior` counts markers as those do."""

    columns: np.ndarray
    chosen: np.ndarray
    posterior: Posterior | None = None


def _stretches(columns: np.ndarray, is_marked: np.ndarray, z: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Runs of `columns` with up to `most` marked ones each. Cuts go where the signal is weakest, to spare the peaks."""
    places = np.flatnonzero(is_marked[columns])
    if len(places) > most:
        cuts = np.arange(places[len(places) // 4], places[-(len(places) // 4)]) + 1
        sums, reach = np.append(0, np.cumsum(z[columns] ** 2)), max(len(cuts) // 16, 3)
        cut = cuts[np.argmin(sums.take(cuts + reach, mode="clip") - sums.take(cuts - reach, mode="clip"))]
        yield from _stretches(columns[:cut], is_marked, z, most)
        yield from _stretches(columns[cut:], is_marked, z, most)
    elif len(places):
        yield columns


def _all_stretches(X: Genotypes, marked: np.ndarray, z: np.ndarray, most: int) -> list[np.ndarray]:
    is_marked, most = np.isin(np.arange(len(z)), marked), int(most * np.clip(_SAMPLES_AT_FULL_SIZE / len(X), 0.25, 1))
    return [run for columns in along_chromosomes(*X.places) for run in _stretches(columns, is_marked, z, most)]


def _scan(X: Genotypes, null: NullModel) -> tuple[MarkerTests, np.ndarray]:
    """Each marker's test, and its score in standard deviations, which unlike t is linear in the marker."""
    parts, order, z = [], [], []
    for columns, model in chromosome_models(null, X):
        is_packed = isinstance(X[:, columns[:1]].matrix, PackedMatrix)
        for cut in blocks(len(columns), len(columns) if is_packed else _STREAMED_VALUES // len(X)):
            parts.append(tests := scan(model, matrix := X[:, columns[cut]].matrix))
            order.append(columns[cut])
            if model.family.has_noise_variance:
                z.append(
                    tests.beta * np.sqrt(model.marker_variances(matrix) / (model.noise_variance * model.inflation))
                )
            else:
                z.append(np.sign(tests.beta) * normal_deviate(tests.log_p_wald))
    back = np.argsort(np.concatenate(order))
    return MarkerTests.concatenate(parts)[back], np.nan_to_num(np.concatenate(z)[back])


def _tables(
    X: Genotypes,
    null: NullModel,
    stretches: list[_Stretch],
    table: Callable[[Genotypes, NullModel, _Stretch], pd.DataFrame],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The loci and their credible sets. `table` gives a stretch's loci from its genotypes and its model."""
    stretches, parts, n_regions = [each for each in stretches if len(each.chosen)], [], 0
    if not stretches:
        none = np.zeros(0, np.intp)
        return describe_loci(X[:, :1], null, locus_table(X, null, none, MarkerTests.concatenate([])))
    for columns, model in chromosome_models(null, X, np.array([each.columns[0] for each in stretches])):
        for stretch in (each for each in stretches if X.places[0][each.columns[0]] == X.places[0][columns[0]]):
            view = X[:, stretch.columns] if stretch.posterior is None else stretch.posterior.X
            loci, members = describe_loci(view, model, table(view, model, stretch))
            loci["region"] += n_regions
            n_regions = loci["region"].max()
            parts.append([part.set_axis(stretch.columns[part.index]) for part in (loci, members)])
    loci, members = map(pd.concat, zip(*parts, strict=True))
    return loci.sort_index(), members


def cohort_peaks(X: Genotypes, null: NullModel, level: float) -> Findings:
    """The markers under Bonferroni's threshold, thinned by LD."""
    tests, z = _scan(X, null)
    chosen, candidates, suggestive, threshold = peaks(X, tests, level)
    runs = _all_stretches(X, chosen, z, _MOST_PEAKS)
    stretches = [_Stretch(run, np.flatnonzero(np.isin(run, chosen))) for run in runs]

    def table(view: Genotypes, model: NullModel, stretch: _Stretch) -> pd.DataFrame:
        return locus_table(view, model, stretch.chosen, tests[stretch.columns[stretch.chosen]])

    return Findings(*_tables(X, null, stretches, table), candidates, suggestive, tests, threshold, null)


def _posterior(view: Genotypes, basis: np.ndarray, z: np.ndarray, priors: np.ndarray, count_size: float) -> Posterior:
    """Of a stretch, among the markers whose `priors` are not 0."""
    listed = np.flatnonzero(priors)
    listed = listed[np.argsort(-np.abs(z[listed]).astype(np.float32), kind="stable")]
    markers, signs = ResidualMarkers(view.matrix.take(columns=listed), basis), np.sign(z[listed])
    gram = np.ones((1, len(listed) + 1, len(listed) + 1))
    gram[0, :-1, :-1] = markers.correlations(np.arange(len(listed))) * np.outer(signs, signs)
    gram[0, -1, :-1] = gram[0, :-1, -1] = np.abs(z[listed])
    variances = np.append(EFFECT_SIZES[:-1], max(EFFECT_SIZES[-1], z[listed[0]] ** 2))
    n_slots = min(_SPARE_SLOTS + int(np.sum(z[listed] ** 2 > EFFECT_SIZES[0])), len(listed))
    draws, means = draw_loci((gram, np.zeros(1), np.inf), priors[listed], variances, count_size, n_slots, _SWEEPS)
    return Posterior(view, listed, draws, means * signs)


def cohort_loci(X: Genotypes, null: NullModel, fdr: float) -> Findings:
    """The signals with high posterior odds, provided that some marker passes Bonferroni's threshold."""
    tests, z = _scan(X, null)
    threshold = fdr / max(n_tests := int(np.count_nonzero(z)), 1)
    pool = tests.ranking(max(int(np.sum(z**2 > _LEAST_Z_SQUARED)), SUGGESTED))
    if not len(pool):
        raise ValueError("No marker varies among these samples, once the covariates are allowed for.")
    listed, weights = without_near_copies(X, pool, z[pool] ** 2, _COPIES_KB)
    priors = np.bincount(listed, weights * tail_discounts(tests[listed]), len(z))
    basis, least_odds = np.linalg.qr(null.projection.fixed.rows.T)[0], ByPosterior.later / fdr
    has_loci = tests.log_p[pool[0]] <= np.log(threshold)

    def search(columns: np.ndarray) -> tuple[_Stretch, pd.Series]:
        share = len(columns) / n_tests
        posterior = _posterior(X[:, columns], basis, z[columns], priors[columns] / len(columns), _COUNT_SIZE * share)
        signals = pd.Series(dict(takewhile(lambda signal: signal[1] > 0.02, posterior.signals())), dtype=float)
        passing = np.logical_and.accumulate(signals.to_numpy() >= least_odds / (1 + least_odds)) & has_loci
        at = signals.index.to_numpy(np.intp)
        return _Stretch(columns, at[passing], posterior), signals.set_axis(columns[at])

    runs = _all_stretches(X, listed, z, _MOST_CANDIDATES)
    stretches, signals = zip(*run_parallel(search, runs), strict=True)
    alone = [own for own, stretch in zip(signals, stretches, strict=True) if not len(stretch.chosen)]
    shares = pd.concat([signals[0][:0], *alone]).nlargest(SUGGESTED)
    at = shares.index.to_numpy(np.intp)
    others = [marker_table(X, at, tests[at]).assign(locus_probability=cautious(shares.to_numpy()))]

    def table(view: Genotypes, model: NullModel, stretch: _Stretch) -> pd.DataFrame:
        assert stretch.posterior is not None
        loci, next_best = reported(model, tests[stretch.columns], stretch.posterior, stretch.chosen, 2)
        others.append(next_best.set_axis(stretch.columns[next_best.index]))
        return loci

    loci, credible_sets = _tables(X, null, list(stretches), table)
    if loci.empty:
        loci.insert(loci.columns.get_loc("region"), "locus_probability", np.zeros(0))
    best = np.union1d(loci.index, pool[:1])
    candidates = marker_table(X, best, tests[best]).assign(reported=np.isin(best, loci.index))
    suggestive = pd.concat(others).nlargest(SUGGESTED, "locus_probability")
    return Findings(loci, credible_sets, candidates, suggestive, tests, threshold, null)
