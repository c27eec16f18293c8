"""Figures that compare several environments or traits."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skgwas.plot._style import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILLION, add_legend, prepare_axes, shortened

_STYLES = list(zip((BLUE, VERMILLION, GREEN, ORANGE, PURPLE), "osD^v", strict=True))
_MOST_NUMBERED = 12


def effects_by_column(loci: pd.DataFrame, title: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the five strongest loci's effects in each environment, trait or level, with their 95% intervals.

    Parameters
    ----------
    loci : DataFrame
        With `marker`, `p_value`, and `beta_NAME` and `standard_error_NAME` for each column, as `MultiTraitGWAS.loci_`.
    title : str, optional
    ax : Axes, optional

    Examples
    --------
    >>> import pandas as pd
    >>> from skgwas import plot
    >>> effects = {"beta_dry": 0.5, "standard_error_dry": 0.1, "beta_wet": 0.0, "standard_error_wet": 0.1}
    >>> ax = plot.effects_by_column(pd.DataFrame([{"marker": "m1", "p_value": 1e-8, **effects}]))
    """
    names = [name.removeprefix("beta_") for name in loci if name.startswith("beta_")]
    shown, ax, handles = loci.nsmallest(len(_STYLES), "p_value"), prepare_axes(ax, (7.5, 4.2), title), []
    for number, ((_, locus), (colour, shape)) in enumerate(zip(shown.iterrows(), _STYLES, strict=False)):
        effects, errors = (
            locus[[f"{kind}_{name}" for name in names]].to_numpy(float) for kind in ("beta", "standard_error")
        )
        places = np.arange(len(names)) + 0.14 * (number - (len(shown) - 1) / 2)
        handles += [ax.errorbar(places, effects, 1.96 * errors, fmt=shape, color=colour, markersize=4, linewidth=1)[0]]
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_xticks(range(len(names)), shortened(names, 20), rotation=45, ha="right", parse_math=False)
    ax.set(xlim=(-0.5, len(names) - 0.5), ylabel="Effect of one allele")
    add_legend(ax, handles, shortened(shown["marker"], 25), loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def correlation_heatmap(correlations: pd.DataFrame, title: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the correlations between environments or traits.

    Parameters
    ----------
    correlations : DataFrame
        Square, as `genetic_correlations_`.
    title : str, optional
    ax : Axes, optional

    Examples
    --------
    >>> import pandas as pd
    >>> from skgwas import plot
    >>> ax = plot.correlation_heatmap(pd.DataFrame([[1, 0.6], [0.6, 1]], ["dry", "wet"], ["dry", "wet"]))
    """
    values, names, ax = (
        correlations.to_numpy(float),
        shortened(correlations.index, 20),
        prepare_axes(ax, (5.2, 4.4), title),
    )
    ax.figure.colorbar(ax.imshow(values, "RdBu", vmin=-1, vmax=1), ax=ax, label="Correlation")
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize="small", parse_math=False)
    ax.set_yticks(range(len(names)), names, fontsize="small", parse_math=False)
    for (row, column), value in np.ndenumerate(values) if len(names) <= _MOST_NUMBERED else ():
        colour = "white" if abs(value) > 0.6 else "black"
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=6 + 3 * (len(names) < 7))
    return ax
