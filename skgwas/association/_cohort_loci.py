"""A cohort's loci. Its LD is short, so each stretch of the genome is a small problem of its own."""

from itertools import takewhile

import numpy as np
import pandas as pd

from skgwas._kernels import blocks, run_parallel
from skgwas._stats import normal_deviate
from skgwas.association._findings import SUGGESTED, Findings, peaks
from skgwas.association._posterior import EFFECT_SIZES, Posterior, cautious, draw_loci, tail_discounts
from skgwas.association._shortlist import without_near_copies
from skgwas.association._significance import ByPosterior
from skgwas.association._summary_loci import SummaryModel
from skgwas.association._tables import marker_table
from skgwas.genotypes import Genotypes, PackedMatrix, along_chromosomes
from skgwas.mixed_model import MarkerTests, NullModel, ResidualMarkers, chromosome_models, scan

_LEAST_Z_SQUARED, _COPIES_KB = 5.0, 250
_STRETCH, _MARGIN = 320, 64  # candidates; those in the margins keep a locus next door from showing here
_SWEEPS, _SPARE_SLOTS, _COUNT_SIZE, _LEAST_SHARE = 180, 6, 12.0, 0.02
_STREAMED_VALUES = 2**23  # dosages that a reader still has at hand for the second product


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


def _joined(parts: list[tuple[np.ndarray, pd.DataFrame, pd.DataFrame]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The loci and the credible sets, from those of each chromosome and its column numbers."""
    loci, members, n_regions = [], [], 0
    for columns, own, sets in [part for part in parts if len(part[1])] or parts[:1]:
        loci.append(own.set_axis(columns[own.index]).assign(region=own["region"].to_numpy() + n_regions))
        members.append(sets.set_axis(columns[sets.index]))
        n_regions += own["region"].nunique()
    return pd.concat(loci).sort_index(), pd.concat(members)


def _basis(null: NullModel) -> np.ndarray:
    return np.linalg.qr(null.projection.fixed.rows.T)[0].astype(np.float32)


def cohort_peaks(X: Genotypes, null: NullModel, level: float) -> Findings:
    """The markers under Bonferroni's threshold, thinned by LD."""
    (tests, z), basis, parts = _scan(X, null), _basis(null), []
    chosen, candidates, suggestive, threshold = peaks(X, tests, level)
    for number, columns in enumerate(along_chromosomes(*X.places)):
        if len(own := np.flatnonzero(np.isin(columns, chosen))) or not number:
            model = SummaryModel(X[:, columns], basis, tests[columns], z[columns], own)
            parts.append((columns, *model.tables(null, np.arange(len(own)), tests[columns[own]])))
    return Findings(*_joined(parts), candidates, suggestive, tests, threshold, null)


def _signals(X: Genotypes, basis: np.ndarray, z: np.ndarray, priors: np.ndarray, count_size: float) -> pd.Series:
    """Each signal's share of the draws, in a stretch of which `X` has the candidates, the best first."""
    columns, signs = np.arange(len(z)), np.sign(z)
    gram = np.ones((1, len(z) + 1, len(z) + 1))
    gram[0, :-1, :-1] = ResidualMarkers(X.matrix, basis).correlations(columns) * np.outer(signs, signs)
    gram[0, -1, :-1] = gram[0, :-1, -1] = np.abs(z)
    variances = np.append(EFFECT_SIZES[:-1], max(EFFECT_SIZES[-1], z[0] ** 2))
    n_slots = min(_SPARE_SLOTS + int(np.sum(z**2 > EFFECT_SIZES[0])), len(z))
    posterior = Posterior(
        X, columns, *draw_loci((gram, np.zeros(1), np.inf), priors, variances, count_size, n_slots, _SWEEPS)
    )
    return pd.Series(dict(takewhile(lambda signal: signal[1] > _LEAST_SHARE, posterior.signals())), dtype=float)


def _all_signals(X: Genotypes, basis: np.ndarray, tests: MarkerTests, z: np.ndarray) -> pd.Series:
    """By column number."""
    pool = tests.ranking(max(int(np.sum(z**2 > _LEAST_Z_SQUARED)), SUGGESTED))
    listed, weights = without_near_copies(X, pool, z[pool] ** 2, _COPIES_KB)
    priors = np.bincount(listed, weights * tail_discounts(tests[listed]), len(z))

    def search(task: tuple[np.ndarray, np.ndarray, slice]) -> pd.Series:
        columns, places, core = task
        wide = slice(max(core.start - _MARGIN, 0), core.stop + _MARGIN)
        n_markers = np.diff(np.r_[0, places[1:], len(columns)])[wide].sum()  # that these candidates were the best of
        at = columns[places[wide]]
        at = at[np.argsort(-np.abs(z[at]).astype(np.float32), kind="stable")]
        shares = _signals(X[:, at], basis, z[at], priors[at] / n_markers, _COUNT_SIZE * n_markers / len(z))
        shares.index = at[shares.index.to_numpy(np.intp)]
        return shares[shares.index.isin(columns[places[core]])]

    marked = [(columns, np.flatnonzero(priors[columns])) for columns in along_chromosomes(*X.places)]
    tasks = [(columns, places, core) for columns, places in marked for core in blocks(len(places), _STRETCH)]
    return pd.concat(run_parallel(search, tasks))


def cohort_loci(X: Genotypes, null: NullModel, fdr: float) -> Findings:
    """The signals with high posterior odds, provided that some marker passes Bonferroni's threshold."""
    (tests, z), basis, parts, others = _scan(X, null), _basis(null), [], []
    if not z.any():
        raise ValueError("No marker varies among these samples, once the covariates are allowed for.")
    shares, best, threshold = _all_signals(X, basis, tests, z), tests.ranking(1), fdr / int(np.count_nonzero(z))
    passes = (shares * fdr >= ByPosterior.later * (1 - shares)) & (tests.log_p[best[0]] <= np.log(threshold))
    chosen, next_best = shares.index[passes], shares[~passes].nlargest(SUGGESTED).index
    for number, columns in enumerate(along_chromosomes(*X.places)):
        own = np.flatnonzero(np.isin(columns, chosen.union(next_best)))
        if not len(own) and number:
            continue
        view, chances = X[:, columns], cautious(shares[columns[own]].to_numpy())
        model, is_chosen = SummaryModel(view, basis, tests[columns], z[columns], own), np.isin(columns[own], chosen)
        loci = model.needed(np.flatnonzero(is_chosen))
        parts.append((columns, *model.tables(null, loci, model.test_jointly(loci), locus_probability=chances[loci])))
        weak = np.flatnonzero(~is_chosen)
        given = MarkerTests.concatenate([model.test_jointly(np.append(loci, each))[-1:] for each in weak])
        others.append(marker_table(X, columns[own[weak]], given).assign(locus_probability=chances[weak]))
    table, credible_sets = _joined(parts)
    listed = np.union1d(table.index, best)
    candidates = marker_table(X, listed, tests[listed]).assign(reported=np.isin(listed, table.index))
    suggestive = pd.concat(others).sort_values("locus_probability", ascending=False, kind="stable")
    return Findings(table, credible_sets, candidates, suggestive, tests, threshold, null)
