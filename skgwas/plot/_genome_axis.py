"""Laying chromosomes end to end."""

import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

_MOST_LABELS = 40
_GAP = 0.006


def natural_key(name: str) -> list[str | int]:
    """Sorts chr2 before chr10."""
    return [int(part) if number % 2 else part.lower() for number, part in enumerate(re.split(r"(\d+)", name))]


class GenomeAxis:
    """Chromosomes in natural order. When they are many, the small ones are pooled at the end."""

    def __init__(self, markers: pd.DataFrame) -> None:
        extents = markers.groupby("chromosome", sort=False)["position"].agg(["min", "max", "size"])
        extents = extents.loc[sorted(extents.index, key=natural_key)]
        self._first = extents["min"].clip(lower=0).astype(float)
        widths = (extents["max"] - self._first).clip(lower=1)
        pooled = pd.Series(False, index=extents.index)
        if len(extents) > _MOST_LABELS:
            pooled = (widths.rank(method="first", ascending=False) >= _MOST_LABELS) | (widths < 0.005 * widths.sum())
        widths = pd.concat([widths[~pooled], widths[pooled]])
        n_labelled = int((~pooled).sum())
        self._band = pd.Series(np.minimum(np.arange(len(widths)), n_labelled), index=widths.index)
        self._gap = _GAP * widths.sum()
        self._start = widths.cumsum() - widths + self._gap * self._band
        self._end = self._start + widths
        self._labels = [*widths.index[:n_labelled], *(["other"] if pooled.any() else [])]

    def place(self, markers: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's x coordinate, and the number of its labelled band."""
        codes, names = pd.factorize(markers["chromosome"])
        offsets = (self._start[names] - self._first[names]).to_numpy()
        return offsets[codes] + markers["position"].to_numpy().clip(0), self._band[names].to_numpy()[codes]

    def label(self, ax: Axes) -> None:
        middles = (self._start.groupby(self._band).min() + self._end.groupby(self._band).max()) / 2
        crowded = sum(len(label) + 1 for label in self._labels) > 90
        ax.set_xticks(middles, self._labels, parse_math=False, rotation=90 if crowded else 0)
        ax.tick_params(axis="x", length=0)
        ax.set(xlabel="Chromosome", xlim=(-self._gap, self._end.max() + self._gap))

    def shade(self, ax: Axes) -> None:
        """Tint every other chromosome, for plots whose colours mean something else."""
        starts, ends = self._start.groupby(self._band).min(), self._end.groupby(self._band).max()
        for start, end in zip(starts.iloc[1::2], ends.iloc[1::2], strict=True):
            ax.axvspan(start - self._gap / 2, end + self._gap / 2, color="#EEEEEE", linewidth=0, zorder=0)
