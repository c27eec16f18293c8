"""Thinning a scan to one marker for each group in linkage disequilibrium."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skgwas._kernels import blocks, kernels, run_parallel
from skgwas.genotypes import Genotypes, MarkerMatrix, PackedMatrix, as_genotypes

_UNMAPPED_SPACING = 1000
_COMPARED_AT_ONCE = 256


def _windows(X: Genotypes, columns: np.ndarray, window_kb: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`columns` sorted along the genome, and where each one's window starts and stops among them."""
    chromosomes, positions = (part[columns] for part in X.places)
    if not X.has_marker_names or not (positions > 0).any() or X.markers["chromosome"].eq("0").all():
        positions = _UNMAPPED_SPACING * columns
    order = np.lexsort((positions, chromosomes))
    starts, stops, first = [], [], 0
    for along in np.split(positions[order].astype(np.float64), np.flatnonzero(np.diff(chromosomes[order])) + 1):
        starts.append(first + np.searchsorted(along, along - 1000 * window_kb, side="right"))
        stops.append(first + np.searchsorted(along, along + 1000 * window_kb, side="left"))
        first += len(along)
    return columns[order], np.concatenate(starts), np.concatenate(stops)


def _listed_linkage(matrix: MarkerMatrix, bounds: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Any:
    """Every pair in reach, as a bit each: for dosages, one large product costs less than those of the leads alone."""

    def scaled(first: int, last: int) -> np.ndarray:
        return matrix.centred(np.arange(first, last)) / bounds[first:last, None]

    def compare(cut: slice) -> np.ndarray:
        first, last, own = starts[cut.start], stops[cut.stop - 1], scaled(cut.start, cut.stop)
        linked = np.empty((len(own), max(last - first, 0)), dtype=bool)
        for part in blocks(linked.shape[1], _COMPARED_AT_ONCE):
            linked[:, part] = np.abs(own @ scaled(first + part.start, first + part.stop).T) >= 1
        return np.packbits(linked, axis=1, bitorder="little")

    cuts = blocks(len(bounds), _COMPARED_AT_ONCE)
    tables = run_parallel(compare, cuts)
    widths = np.concatenate([np.full(len(table), 8 * table.shape[1]) for table in tables])
    firsts = np.repeat(starts[::_COMPARED_AT_ONCE], _COMPARED_AT_ONCE)[: len(bounds)]
    return kernels.ListedLinkage(np.concatenate([table.ravel() for table in tables]), widths.cumsum() - widths - firsts)


def lead_markers(X: Genotypes, log_p: np.ndarray, max_log_p: float, window_kb: float, max_r2: float) -> np.ndarray:
    """`clump` on the logarithms of the p-values, which do not underflow."""
    if not isinstance(window_kb, Real) or not float(window_kb) >= 0:
        raise ValueError(f"window_kb must be 0 or more, not {window_kb!r}.")
    if not isinstance(max_r2, Real) or not 0 < float(max_r2) <= 1:
        raise ValueError(f"max_r2 must be above 0 and at most 1, not {max_r2!r}.")
    columns = np.flatnonzero((log_p <= max_log_p) & (X.matrix.statistics.sum_of_squares > 0))
    if not len(columns):
        return columns
    along, starts, stops = _windows(X, columns, window_kb)
    matrix = X.matrix.take(columns=along)
    bounds = np.sqrt(np.sqrt(max_r2 * (1 - 1e-11)) * matrix.statistics.sum_of_squares)
    if isinstance(matrix, PackedMatrix):
        centres = matrix.statistics.mean - matrix.lowest
        linkage = kernels.PackedLinkage(matrix.packed, matrix.columns, len(X), centres, bounds)
    else:
        linkage = _listed_linkage(matrix, bounds, starts, stops)
    # Ties, as in perfect LD, go to the first along the chromosome, whatever the order of the columns.
    ranked, free = np.argsort(log_p[along].astype(np.float32), kind="stable"), np.ones(len(along), dtype=np.uint8)
    leads = [linkage.take_leads(ranked[cut], starts, stops, free) for cut in blocks(len(ranked), 4096)]
    return along[ranked[np.concatenate(leads)]]


def log_p_values(p_values: Any) -> np.ndarray:
    """Natural logarithms of an array of p-values, or of those in a marker table."""
    if isinstance(p_values, pd.DataFrame):
        if "neg_log_10_p_value" in p_values:
            return -np.log(10) * p_values["neg_log_10_p_value"].to_numpy(np.float64)
        if "p_value" not in p_values:
            raise ValueError("The table has no column p_value.")
        p_values = p_values["p_value"]
    p_values = np.asarray(p_values, dtype=np.float64)
    if (wrong := p_values[(p_values < 0) | (p_values > 1)]).size:
        raise ValueError(f"A p-value must lie between 0 and 1, not {wrong[0]:g}.")
    with np.errstate(divide="ignore"):
        return np.log(p_values)


def clump(X: Any, p_values: Any, max_p: float = 1.0, window_kb: float = 250, max_r2: float = 0.1) -> np.ndarray:
    """Take the best marker, drop its neighbours in linkage disequilibrium, and repeat.

    Parameters
    ----------
    X : Genotypes, DataFrame or array of shape (n_samples, n_markers)
        Without a map, the markers count as 1 kb apart in column order.
    p_values : array of shape (n_markers,) or marker table
        NaN leaves a marker out. A table, such as `MarkerScan.results_`, is indexed by column number.
    max_p : float, default=1
        The largest p-value that a lead marker may have.
    window_kb : float, default=250
        A clump reaches the markers that are nearer than this, on either side.
    max_r2 : float, default=0.1
        The squared correlation of mean-imputed genotypes from which a neighbour is dropped.

    Returns
    -------
    ndarray
        The lead markers' column numbers, best first.
    """
    X, log_p = as_genotypes(X), log_p_values(p_values)
    if isinstance(p_values, pd.DataFrame):
        if not p_values.index.isin(range(X.shape[1])).all():
            raise ValueError("The table must be indexed by the markers' column numbers in X.")
        log_p = pd.Series(log_p, p_values.index).reindex(range(X.shape[1])).to_numpy()
    if log_p.shape != (X.shape[1],):
        raise ValueError(f"There are {X.shape[1]:,} markers, but the p-values have shape {log_p.shape}.")
    return lead_markers(X, log_p, log_p_values([max_p])[0], window_kb, max_r2)
