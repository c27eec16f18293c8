"""What the figures share."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, SKY, VERMILLION, GREEN, ORANGE, PURPLE = (
    "#0072B2",
    "#56B4E9",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
)
GREY = "#666666"
LOG_P_LABEL = r"$-\log_{10} p$"


def prepare_axes(ax: Axes | None, size: tuple[float, float], title: str | None = None) -> Axes:
    """`ax`, or new axes, in the house style. The title is plain text, whatever it holds."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    if title is not None:
        ax.set_title(title, parse_math=False)
    return ax


def visible_points(x: np.ndarray, y: np.ndarray, columns: int = 1500, rows: int = 300) -> np.ndarray:
    """One point for each cell of a grid finer than the dots, which draws the same picture as all of them."""
    if len(x) <= 5000:
        return np.arange(len(x))
    column = ((x - x.min()) * ((columns - 1) / (np.ptp(x) or 1))).astype(np.intp)
    row = ((y - y.min()) * ((rows - 1) / (np.ptp(y) or 1))).astype(np.intp)
    owner = np.full(columns * rows, -1)
    owner[column * rows + row] = np.arange(len(x))
    return owner[owner >= 0]


def save_figure(path: Path, draw: Callable[[Axes], object], size: tuple[float, float]) -> None:
    """Draw on new axes and save them, without touching pyplot's global state."""
    figure = Figure(figsize=size, dpi=200, layout="constrained")
    draw(figure.add_subplot())
    figure.savefig(path)
