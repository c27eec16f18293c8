"""Which samples are copies of one individual."""

import numpy as np

from skgwas._kernels import blocks
from skgwas.genotypes._matrix import MarkerMatrix

_TOLERANCE = 0.04
_SKETCH_MARKERS, _SORTS, _NEIGHBOURS, _CANDIDATES = 128, 32, 4, 6
_CHECKED_MARKERS = 1024
_FEWEST_SHARED, _LEAST_SHARE = 20, 0.05
_PROBES, _RANDOM_PAIRS = 256, 60
_CHANCE_PAIRS = 0.1


def _spread(weights: np.ndarray, count: int) -> np.ndarray:
    """At most `count` markers from all over the genome, each with a chance in proportion to its weight."""
    if np.count_nonzero(weights) <= count:
        return np.flatnonzero(weights)
    total = np.cumsum(weights)
    return np.unique(np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count))


def _bits(mask: np.ndarray) -> np.ndarray:
    """Markers by samples, as words by samples."""
    padded = np.zeros((mask.shape[1], _SKETCH_MARKERS), bool)
    padded[:, : len(mask)] = mask.T
    return np.packbits(padded, axis=1).view(np.uint64).T


def _candidates(matrix: MarkerMatrix, weights: np.ndarray) -> np.ndarray:
    """Pairs that nearly agree at a few markers. Copies lie side by side in some of many sortings by those markers."""
    n, columns = matrix.shape[0], _spread(weights, _SKETCH_MARKERS)
    means = matrix.statistics.mean[columns, None]
    # Between whole numbers of copies, or for other values half a standard deviation from the mean.
    middles = means if matrix.dosage_range is None else np.rint(means)
    steps = np.sqrt(matrix.statistics.sum_of_squares[columns, None] / n) / 2 if matrix.dosage_range is None else 0.5
    (high, low, called), tops, bottoms = np.empty((3, len(columns), n), bool), middles + steps, middles - steps
    for at in matrix.column_blocks(len(columns)):
        values = matrix.values(columns[at])
        high[at], low[at], called[at] = values > tops[at], values < bottoms[at], ~np.isnan(values)
    planes, codes = np.array([_bits(high), _bits(low), _bits(called)]), np.subtract(high, low, dtype=np.float32)
    generator, found = np.random.default_rng(0), []
    digits = 0.33 ** generator.random((_SORTS, len(columns))).argsort().clip(max=40).astype(np.float32)
    for sorts in blocks(_SORTS, 2**16 // n):
        order = (digits[sorts] @ codes).argsort().ravel()
        in_order = planes.take(order, axis=2)
        for gap in range(1, min(_NEIGHBOURS + 1, n)):
            a, b = in_order[..., gap:], in_order[..., :-gap]
            called = a[2] & b[2]
            differing = np.add(*np.bitwise_count(((a[0] ^ b[0]) | (a[1] ^ b[1])) & called))
            shared = np.add(*np.bitwise_count(called))
            at = np.flatnonzero((differing <= shared // 10) & (shared > 3))
            found.append((order[at], order[at + gap], (differing[at] + 0.5) / shared[at]))
    first, second, distance = map(np.concatenate, zip(*found, strict=True))
    # Each sample keeps its nearest few, which is enough to link up a group of any size.
    keys, at = np.unique(np.r_[first * n + second, second * n + first], return_index=True)
    first, second = np.divmod(keys[np.lexsort((np.tile(distance, 2)[at], keys // n))], n)
    kept = (np.arange(len(first)) - np.searchsorted(first, first) < _CANDIDATES) & (first != second)
    return np.array(np.divmod(np.unique((np.minimum(first, second) * n + np.maximum(first, second))[kept]), n))


def _distances(matrix: MarkerMatrix, pairs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each pair's squared difference as a share of two unrelated samples', or NaN if they share too few calls."""
    rows, places = np.unique(pairs, return_inverse=True)
    (first, second), statistics = places.reshape(pairs.shape), matrix.statistics[columns]
    variances = statistics.sum_of_squares / statistics.n_called
    scales = 1 / variances if matrix.dosage_range is None else np.ones(len(columns))
    sums = np.zeros((3, len(first)))
    weights = np.array([scales, 2 * variances * scales, np.ones(len(columns))], np.float32)
    for cut in blocks(len(columns), max(2**17 // len(first), 16)):
        centred = matrix.take(rows, columns[cut]).values(np.arange(cut.stop - cut.start)) - statistics.mean[cut, None]
        values = np.ascontiguousarray(centred.T, np.float32)
        differences = np.square(values[first] - values[second])
        sums[1:] += weights[1:, cut] @ (differences >= 0).T.astype(np.float32)
        sums[0] += np.fmax(differences, 0) @ weights[0, cut]
    squares, expected, shared = sums
    enough = shared >= max(_FEWEST_SHARED, _LEAST_SHARE * len(columns))
    return np.divide(squares, expected, out=np.full(len(first), np.nan), where=enough)


def _tells_apart(matrix: MarkerMatrix, rows: np.ndarray, weights: np.ndarray) -> bool:
    """Whether two such samples are unlikely to agree at every marker. A marker counts less if it is in LD."""
    probes = matrix.take(rows[_spread(np.ones(len(rows)), _PROBES)], _spread(weights, _PROBES))
    n, statistics = probes.shape[0], probes.statistics
    centred = probes.centred(np.arange(probes.shape[1])) / np.sqrt(statistics.sum_of_squares + 1e-300)[:, None]
    unexplained = np.linalg.cholesky(centred @ centred.T + 1e-6 * np.eye(len(centred))).diagonal() ** 2
    unexplained = (unexplained - (1 - statistics.n_called / n)).clip(0)  # a missing call is no information
    agreement = (np.abs(centred - centred[:, np.random.default_rng(0).permutation(n)]) < 0.5 / n**0.5).mean(axis=1)
    return bool(unexplained @ -np.log(agreement.clip(0.35)) > np.log(len(rows) ** 2 / 2 / _CHANCE_PAIRS))


def _first_of_group(n: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    groups = np.arange(n)
    while (groups[first] != groups[second]).any():
        np.minimum.at(groups, np.r_[groups[first], groups[second]], np.r_[groups[second], groups[first]])
        while (groups != groups[groups]).any():
            groups = groups[groups]
    return groups


def identical_groups(matrix: MarkerMatrix, tolerance: float = _TOLERANCE) -> np.ndarray:
    """A number for each sample, the same for samples with the same genotypes, counted from 0 in their order.

    Two samples are the same if, where both have calls, their squared difference is at most `tolerance` times that of
    unrelated samples. The default allows for about 1% of wrong calls in each. Nothing is grouped if the markers are
    so few, or in such LD, that distinct individuals would match by chance. Time and memory are linear in the samples.
    """
    groups, variances = np.arange(matrix.shape[0]), matrix.statistics.sum_of_squares
    weights = np.sign(variances) if matrix.dosage_range is None else variances
    if np.count_nonzero(weights) < _FEWEST_SHARED:
        return groups
    pairs = _candidates(matrix, weights)
    if not pairs.size:
        return groups
    columns, varying = _spread(np.sign(weights), _CHECKED_MARKERS), np.flatnonzero(weights)
    others = np.random.default_rng(0).integers(len(groups), size=(2, _RANDOM_PAIRS))
    others, distances = np.split(_distances(matrix, np.hstack([others, pairs]), columns), [_RANDOM_PAIRS])
    if len(others := others[others > 0]):  # where lineages differ far more than their members, those are no copies
        tolerance *= min(5 * np.quantile(others, 0.15), 1)
    # Every marker has a say in a close decision, which thus does not depend on their order.
    close = (distances <= 1.6 * tolerance) & (distances >= tolerance / 2)
    if len(columns) < len(varying) and close.any():
        distances[close] = _distances(matrix, pairs[:, close], varying)
    rows, found = np.unique(_first_of_group(len(groups), *pairs[:, distances <= tolerance]), return_inverse=True)
    return found if len(rows) < len(groups) and _tells_apart(matrix, rows, weights) else groups
