"""A large sample's populations, and how far its LD reaches, from a few passes over the genotypes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skgwas.covariance import LANES, Products, Spectrum
from skgwas.genotypes import Genotypes, along_chromosomes
from skgwas.mixed_model._sweeps import ResidualMarkers

_CLEAR = 1.3  # times the smallest of the leading eigenvalues
_LEAST_SPREAD = 0.08  # normal loadings have a third, and those of one stretch of LD its share of the genome
_NEAR = 0.05  # of a chromosome's markers


@dataclass(frozen=True, eq=False)
class Structure:
    """`components` tell the populations apart.

    Within those, `far_share` is how much of a marker's LD is with distant parts of its chromosome. Markers on
    different chromosomes correlate through relatives: `relatives` is how many siblings each would do as much.
    """

    components: Spectrum
    far_share: float
    relatives: float

    @classmethod
    def of(cls, genome: Genotypes, kinship: Products) -> Self:
        leading = kinship.leading(LANES)
        squares = np.square(genome.matrix.transposed_dot(leading.vectors.astype(np.float32)))
        spread = squares.mean(axis=0) ** 2 / np.square(squares).mean(axis=0)
        kept = (leading.values > _CLEAR * leading.values[-1]) & (spread > _LEAST_SPREAD)
        components = Spectrum(leading.values[kept], leading.vectors[:, kept])
        return cls(components, *_reach(genome, components))


def memberships(components: Spectrum) -> np.ndarray:
    """As rows, which samples belong to each of the clusters that the components show, but for the first.

    A component has noise from the markers themselves. In very many samples that leaves enough of two distinct
    populations' difference for markers to pick up, whereas the clusters have none.
    """
    points = components.vectors
    if not points.size:
        return points.T
    centres = points.mean(axis=0, keepdims=True)

    def distances() -> np.ndarray:
        return np.square(centres).sum(axis=1) - 2 * points @ centres.T

    for count in range(2, points.shape[1] + 2):  # k-means, with each new centre where the samples are furthest from one
        gaps = distances().min(axis=1) + np.square(points).sum(axis=1)
        centres = np.vstack([centres, points[np.argpartition(gaps, -(rank := 1 + len(gaps) // 200))[-rank]]])
        for _ in range(6):
            members = distances().argmin(axis=1) == np.arange(count)[:, None]
            centres = members @ points / members.sum(axis=1, keepdims=True).clip(1)
    return members[1:].astype(np.float64)


def common_markers(genome: Genotypes, count: int) -> np.ndarray:
    """Column numbers, evenly spaced along the genome among the half of the markers that vary most."""
    order, squares = np.concatenate(along_chromosomes(*genome.places)), genome.matrix.statistics.sum_of_squares
    order = order[squares[order] >= np.median(squares[squares > 0])]
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]


def _reach(genome: Genotypes, components: Spectrum) -> tuple[float, float]:
    basis = np.linalg.qr(np.column_stack([np.ones(len(genome)), components.vectors]))[0]
    markers, probes = ResidualMarkers(genome.matrix, basis), common_markers(genome, LANES)
    vectors = markers.apart(genome.matrix.centred(probes).T * markers.scales[probes])
    r2, chromosomes = np.square(genome.matrix.transposed_dot(vectors).T * markers.scales), genome.places[0]
    places = np.empty(genome.shape[1])
    for columns in along_chromosomes(*genome.places):
        places[columns] = np.arange(len(columns)) / len(columns)
    own, usable = chromosomes[probes, None] == chromosomes, markers.scales > 0
    if not (~own & usable).any():
        return 1.0, 0.0
    excess = (r2 - (unlinked := r2[~own & usable].mean())) * (own & usable)
    far_share = excess[np.abs(places - places[probes, None]) > _NEAR].sum() / excess.sum()
    return float(np.clip(far_share, 0, 1)), float(max(4 * (unlinked * len(genome) - 1), 0))
