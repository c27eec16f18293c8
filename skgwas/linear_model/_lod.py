"""LOD scores from least-squares refits."""

import numpy as np

from skgwas.mixed_model import COLLINEAR, Design, independent_rows

_NEGLIGIBLE_EFFECT = 1e-4
_MOST_TESTED = 200


def lod_scores(design: Design, y: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """(n / 2) log10 of the residual sum of squares without each marker, over that with all of them.

    Markers with an effect are refitted, the largest first, up to 200 or half the degrees of freedom.
    Perfectly correlated ones count as one and share their score.
    """
    sizes = np.abs(coef) * np.sqrt(design.sum_of_squares)
    columns = np.flatnonzero(sizes > _NEGLIGIBLE_EFFECT * np.linalg.norm(y))
    columns = columns[np.argsort(-sizes[columns].astype(np.float32), kind="stable")[:_MOST_TESTED]]
    scores = np.zeros(design.n_markers)
    if not len(columns):
        return scores
    gram = design.gram(columns)
    lengths = np.sqrt(gram.diagonal())
    correlations = gram / np.outer(lengths, lengths)
    values, vectors = np.linalg.eigh(correlations)
    fitted = np.flatnonzero(independent_rows(vectors * np.sqrt(values.clip(0))))[: max(design.dof // 2, 1)]
    inverse = np.linalg.inv(correlations[np.ix_(fitted, fitted)])
    tested = Design(design.matrix.take(columns=columns[fitted]), design.background)
    products = tested.transposed_dot(y) / lengths[fitted]
    effects = inverse @ products
    rest = max(y @ y - effects @ products, 1e-13 * (y @ y))
    lod = design.n_samples / 2 * np.log10(1 + effects**2 / inverse.diagonal() / rest)
    scores[columns] = (correlations[:, fitted] ** 2 > 1 - COLLINEAR) @ lod
    return scores
