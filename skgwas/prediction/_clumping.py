"""Thinning a scan to one marker for each group in linkage disequilibrium."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skgwas._kernels import kernels
from skgwas.genotypes import Genotypes, PackedMatrix, as_genotypes

_UNMAPPED_SPACING = 1000


def _windows(X: Genotypes, columns: np.ndarray, window_kb: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order that sorts `columns` along the genome, and where each one's window starts and stops in it."""
    markers = X.marker_rows(columns)
    chromosomes, positions = pd.factorize(markers["chromosome"])[0], markers["position"].to_numpy(np.float64)
    if (markers["chromosome"] == "0").all() or not (positions > 0).any():
        positions = _UNMAPPED_SPACING * columns.astype(np.float64)
    order = np.lexsort((positions, chromosomes))
    starts, stops = np.zeros((2, len(columns)), dtype=np.intp)
    first = 0
    for members in np.split(order, np.flatnonzero(np.diff(chromosomes[order])) + 1):
        along = positions[members]
        starts[members] = first + np.searchsorted(along, along - 1000 * window_kb, side="right")
        stops[members] = first + np.searchsorted(along, along + 1000 * window_kb, side="left")
        first += len(members)
    return order, starts, stops


def lead_markers(X: Genotypes, log_p: np.ndarray, max_log_p: float, window_kb: float, max_r2: float) -> np.ndarray:
    """`clump` on the logarithms of the p-values, which do not underflow."""
    if not isinstance(window_kb, Real) or not float(window_kb) >= 0:
        raise ValueError(f"window_kb must be 0 or more, not {window_kb!r}.")
    if not isinstance(max_r2, Real) or not 0 < float(max_r2) <= 1:
        raise ValueError(f"max_r2 must be above 0 and at most 1, not {max_r2!r}.")
    matrix, squares = X.matrix, X.matrix.statistics.sum_of_squares
    columns = np.flatnonzero((log_p <= max_log_p) & (squares > 0))
    order, starts, stops = _windows(X, columns, window_kb)
    along, places, free = columns[order], np.argsort(order), np.ones(len(columns), dtype=bool)
    centres = matrix.statistics.mean - getattr(matrix, "lowest", 0)

    def products(lead: int, others: np.ndarray) -> np.ndarray:
        if isinstance(matrix, PackedMatrix):
            return kernels.lead_products(matrix.packed, matrix.columns, len(X), centres, lead, others)
        return matrix.take(columns=others).transposed_dot(matrix.centred(np.array([lead]))[0])

    leads = []
    # Ties, as in perfect LD, go to the first along the chromosome, whatever the order of the columns.
    for number in np.lexsort((places, log_p[columns].astype(np.float32))).tolist():
        if free[places[number]]:
            leads.append(lead := columns[number])
            free[places[number]] = False
            near = starts[number] + free[starts[number] : stops[number]].nonzero()[0]
            if len(near):
                others = along[near]
                free[near] = products(lead, others) ** 2 < (max_r2 - 1e-12) * squares[lead] * squares[others]
    return np.array(leads, dtype=np.intp)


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
