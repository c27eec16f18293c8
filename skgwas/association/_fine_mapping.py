"""Where each locus's causal marker may be: its proxies, its interval, its credible set and its region."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skgwas._kernels import blocks
from skgwas._text_type import TEXT
from skgwas.genotypes import Genotypes
from skgwas.mixed_model import NullModel, ScoresBeside

_LINKED_R2, _MOST_LINKED = 0.1, 5000
_REGION_R2 = 0.2
_COVERAGE = 0.95
_PROXY_R2, _PERFECT_R2 = 0.8, 1 - 1e-9
_TIED = 1e-3  # the markers' variances have single precision
_SUMMARY = {
    "interval_start": np.int64,
    "interval_end": np.int64,
    "credible_set_size": np.int64,
    "probability": np.float64,
    "n_proxies": np.int64,
    "perfect_proxies": TEXT,
    "proxies": TEXT,
}


@dataclass(frozen=True)
class Neighbours:
    """The `columns` in LD with a locus: their r2 with it, raw and under the null model, and their fits in its place."""

    columns: np.ndarray
    r2: np.ndarray
    residual_r2: np.ndarray
    log_likelihoods: np.ndarray


def nearest_linked(X: Genotypes, markers: np.ndarray, r2: np.ndarray, column: int) -> np.ndarray:
    """The positions among `markers` of those in LD with `column`, by their `r2`, which is set to 1 for itself."""
    r2[markers == column] = 1
    near = np.flatnonzero(r2 >= _LINKED_R2)
    distances = np.abs(X.places[1][markers[near]] - X.places[1][column])
    return np.sort(near[np.lexsort((markers[near] != column, distances, -r2[near].round(9)))[:_MOST_LINKED]])


def _linked_markers(
    X: Genotypes, columns: np.ndarray, usable: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each of `columns`: its number, the `usable` markers on its chromosome in LD with it, and their r2."""
    chromosomes, squares = X.places[0], X.matrix.statistics.sum_of_squares
    for chromosome in np.unique(chromosomes[columns]):
        numbers, markers = np.flatnonzero(chromosomes[columns] == chromosome), np.flatnonzero(chromosomes == chromosome)
        matrix, lengths = X.matrix.take(columns=markers), np.where(usable[markers], squares[markers], np.inf)
        for cut in blocks(len(numbers), 2**22 // len(markers)):
            products = matrix.transposed_dot(X.matrix.centred(columns[numbers[cut]]).T)
            for number, row in zip(numbers[cut], products.T, strict=True):
                r2 = np.minimum(np.square(row) / (lengths * squares[column := columns[number]]), 1)
                near = nearest_linked(X, markers, r2, column)
                yield number, markers[near], r2[near]


def _regions(X: Genotypes, stretches: list[np.ndarray]) -> np.ndarray:
    """Numbers from 1 along the genome, one for each chain of `stretches` of markers whose spans overlap."""
    chromosomes, positions = X.places
    # Column numbers break ties, or all unplaced loci would be one region.
    ends = [each[np.argsort(positions[each], kind="stable")[[0, -1]]] for each in stretches]
    places = [[(chromosomes[column], positions[column], column) for column in pair] for pair in ends]
    regions, count, end = np.zeros(len(places), dtype=np.int64), 0, None
    for number in sorted(range(len(places)), key=lambda number: places[number][0]):
        first, last = places[number]
        count += end is None or first > end
        regions[number], end = count, max(end or last, last)
    return regions


def _credible_set(probabilities: np.ndarray) -> np.ndarray:
    """The positions of the most probable markers that reach the coverage, best first, with their ties."""
    order = np.argsort(-probabilities, kind="stable")
    last = order[np.searchsorted(np.cumsum(probabilities[order]), _COVERAGE)]
    return order[probabilities[order] >= probabilities[last] * (1 - _TIED)]


def describe_loci(
    X: Genotypes, null: NullModel, loci: pd.DataFrame, fits: Callable[[int, np.ndarray], np.ndarray] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add each locus's region, proxies, interval and 95% credible set.

    Each marker of its chromosome with an r2 of 0.1 or more stands in for the locus in turn, beside the other loci,
    and the likelihoods of these models are normalised. That assumes one causal marker per locus, among those typed.
    Loci share a region if their stretches of LD overlap, apart from the LD that the null model explains.

    Parameters
    ----------
    X : Genotypes of shape (n_samples, n_markers)
    null : NullModel
        The model under which the loci were found.
    loci : DataFrame
        A marker table indexed by column number.
    fits : callable, optional
        For markers with several effects: the log-likelihoods of some columns in place of the locus of a row number.

    Returns
    -------
    loci : DataFrame
        With `region`; `interval_start` and `interval_end`, which span the credible set and the proxies;
        `credible_set_size`; the marker's own `probability`; and `n_proxies`, `proxies` (r2 of 0.8 or more,
        strongest first) and `perfect_proxies`, whose names are joined by commas.
    credible_sets : DataFrame
        One row per member, indexed by column number: `locus` (its marker's name), `marker`, `chromosome`,
        `position`, `r2` with the locus, and `probability`.
    """
    columns, variances = loci.index.to_numpy(np.intp), null.marker_variances(X.matrix)
    linked, neighbours = sorted(_linked_markers(X, columns, variances > 0), key=lambda found: found[0]), []
    if len(columns):
        scores = ScoresBeside(null, X.matrix, null.projection.features(X.matrix.centred(columns)))
        all_products = scores.products(all_near := np.unique(np.concatenate([near for _, near, _ in linked])))
    for number, near, r2 in linked:
        products = all_products[np.searchsorted(all_near, near)]
        log_likelihoods = scores(near, products, number).log_likelihoods() if fits is None else fits(number, near)
        residual_r2 = products[:, number] ** 2 / (variances[near] * variances[columns[number]]).clip(1e-300)
        neighbours.append(Neighbours(near, r2, residual_r2, log_likelihoods))
    return described(X, loci, neighbours)


def described(X: Genotypes, loci: pd.DataFrame, neighbours: list[Neighbours]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of `describe_loci`, from each locus's `neighbours`."""
    columns = loci.index.to_numpy(np.intp)
    summaries, members, proxies, stretches = [], [np.zeros((4, 0))], [columns[:0]], []
    for column, found in zip(columns, neighbours, strict=True):
        near, r2, log_likelihoods = found.columns, found.r2, found.log_likelihoods
        stretches.append(near[(found.residual_r2 >= _REGION_R2) | (near == column)])
        own = np.searchsorted(near, column)
        log_likelihoods[r2 >= _PERFECT_R2] = log_likelihoods[own]
        probabilities = np.exp(log_likelihoods - log_likelihoods.max())
        probabilities /= probabilities.sum()

        credible = _credible_set(probabilities)
        members.append(
            np.array([np.full(len(credible), column), near[credible], r2[credible], probabilities[credible]])
        )
        linked = np.flatnonzero((r2 >= _PROXY_R2) & (near != column))
        linked = linked[np.argsort(-r2[linked].round(9), kind="stable")]
        span = X.places[1][near[[own, *credible, *linked]]]
        proxies += [near[linked[r2[linked] >= _PERFECT_R2]], near[linked]]
        summaries.append((span.min(), span.max(), len(credible), probabilities[own], len(linked)))

    leads, members_at, r2, probabilities = np.hstack(members)
    leads, at = leads.astype(np.intp), members_at.astype(np.intp)
    markers = X.marker_rows(np.concatenate([at, leads, *proxies]))
    names = np.split(markers["marker"].to_numpy(object), np.cumsum([len(part) for part in (at, leads, *proxies)]))
    listed = [",".join(part) or None for part in names[3:-1]]
    fields = [*(zip(*summaries, strict=True) if summaries else [()] * 5), listed[::2], listed[1::2]]
    summary = {name: pd.array(list(v), dtype=kind) for (name, kind), v in zip(_SUMMARY.items(), fields, strict=True)}
    credible_sets = {
        "locus": pd.array(names[1], dtype=TEXT),
        **{name: markers[name].array[: len(at)] for name in ("marker", "chromosome", "position")},
        "r2": r2,
        "probability": probabilities,
    }
    return loci.assign(region=_regions(X, stretches), **summary), pd.DataFrame(credible_sets, index=at)
