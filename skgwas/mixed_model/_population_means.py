"""Populations whose means lie further apart than the polygenic term can account for.

Selection or a shared environment moves a whole population. Under one variance for every direction of the kinship, the
markers that tell that population apart would then look like loci. A real locus has evidence within populations too.
"""

import numpy as np

from skgwas._stats import independent_rows, log_f_tail, row_products
from skgwas.genotypes import Genotypes, MarkerMatrix, along_chromosomes
from skgwas.mixed_model._null_model import NullModel
from skgwas.mixed_model._projection import Features, Projection

_COUNTS, _SAMPLES_PER_COMPONENT = (5, 12), 25
_LEVEL, _WORTH_REFITTING = 0.025, 0.3
_AGREEMENT, _MOST_MARKERS = 0.5, 40_000
_LABEL_SHARE, _MOST_LABELS = 0.9, 32


def _log_p(null: NullModel, components: Features, judge: NullModel) -> float:
    """That the `components` have only their polygenic variance, when the variances are those of `judge`."""
    projection = Projection(judge.covariance, null.projection.fixed)
    gram = projection.gram(np.vstack([components.entered, null.fit.working.entered]))
    statistic = gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[-1, :-1]) / judge.noise_variance
    return float(log_f_tail(statistic / len(components), len(components), np.inf)[0])


def _outlying(null: NullModel, leading: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The `usable` ones of the first few rows of `leading`, if the trait varies too much along them."""
    best, least = leading[:0], np.log(_LEVEL)
    for count in sorted({min(2 + count, len(leading)) for count in _COUNTS}):
        components = null.projection.features(leading[:count][usable[:count]])
        if not len(components) or (log_p := _log_p(null, components, null)) > np.log(_WORTH_REFITTING):
            continue
        # Such means inflate the polygenic variance, which would hide them.
        if null.family.has_noise_variance:
            log_p = 0 if (given := null.given(components)).is_explained else _log_p(null, components, given)
        if log_p < least:
            best, least = components.rows, log_p
    return best


def _are_populations(genome: Genotypes, components: np.ndarray) -> np.ndarray:
    """Whether the two halves of the genome agree on each. In a cross, components are stretches of LD, and so loci."""
    order = np.concatenate(along_chromosomes(*genome.places))[:: -(-genome.shape[1] // _MOST_MARKERS)]
    halves = (genome.matrix.take(columns=half) for half in np.array_split(order, 2))
    first, second = (half.dot(half.transposed_dot(components.T)).T for half in halves)
    return row_products(first, second) > _AGREEMENT * np.sqrt(row_products(first, first) * row_products(second, second))


def _labels(matrix: MarkerMatrix, fixed: np.ndarray) -> np.ndarray:
    """As rows, markers whose every call the rows of `fixed` predict, so that they only say which population it is."""
    basis, squares = np.linalg.qr(fixed.T)[0], matrix.statistics.sum_of_squares
    scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    columns, products = matrix.large_products(basis.astype(np.float32), scales, np.sqrt(_LABEL_SHARE / len(fixed)))
    shares, first = np.unique(-row_products(products, products).round(6), return_index=True)  # without copies
    columns = columns[first[-shares > _LABEL_SHARE][:_MOST_LABELS]]
    markers = matrix.centred(columns)
    errors = np.abs(markers - markers @ basis @ basis.T).max(axis=1, initial=0)
    return markers[errors < np.ptp(markers, axis=1) / 4]


def population_rows(null: NullModel, genome: Genotypes) -> np.ndarray:
    """What to add to the fixed effects: for most traits nothing, and else the kinship's leading components.

    Those only estimate the populations, and a marker that is fixed between two would be credited with the rest.
    """
    fixed, most = null.projection.fixed.rows, min(_COUNTS[-1], null.projection.dof // _SAMPLES_PER_COMPONENT)
    kinship = next((each for each in null.background.kinships if each.is_inherited), None)
    if kinship is None or not most or genome.shape[1] < 2:
        return fixed[:0]
    components = kinship.matrix.leading(most).vectors.T * np.sqrt(len(null.y))
    # Admixed samples need not lie on the straight line between two populations' means.
    leading = np.vstack([components[:1] ** 2, components[:1] ** 3, components])
    usable = independent_rows(np.vstack([fixed, leading]))[len(fixed) :]
    if len(rows := _outlying(null, leading, usable)) and not (real := _are_populations(genome, components)).all():
        rows = _outlying(null, leading, usable & np.append(real[[0, 0]], real))
    if not len(rows):
        return rows
    labels = _labels(genome.matrix, fixed := np.vstack([fixed, rows]))
    return np.vstack([rows, labels[independent_rows(np.vstack([fixed, labels]))[len(fixed) :]][: len(rows)]])
