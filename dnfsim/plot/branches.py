"""Bifurcation diagrams."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.plot.fields import titled

_MARKS = {"fold": ("o", "#d55e00"), "hopf": ("s", "#009e73"), "cusp": ("^", "#d55e00"), "branch point": ("x", "0.3")}
_COLOUR = "#0072b2"


def bifurcations(data: xr.Dataset, measure: str | None = None, ax: Axes | None = None) -> Axes:
    """What `continuation` gave: a measure along the branch, solid where that is stable; or the folds in two parameters.

    Args:
        data: The result.
        measure: By default the first. Of one with several sites, the highest is drawn.
        ax: Where to draw.
    """
    if not isinstance(data, xr.Dataset) or "bifurcation" not in data:
        raise ModelError("These data hold no branch. Pass what continuation gave.")
    ax, kinds = ax or plt.gca(), data["bifurcation"].values
    across, *others = (data[name] for name, own in data.coords.items() if own.dims == ("point",) and name != "curve")
    if "curve" in data.coords:
        up, title = others[0], "folds"
        for number in np.unique(data["curve"]):
            ax.plot(across[data["curve"] == number], up[data["curve"] == number], color=_COLOUR)
        kinds = np.where(kinds == "fold", "", kinds)
    else:
        up, title = _measure(data, measure), None
        kinds = np.where(data["branch_point"], "branch point", kinds)
        steps = _stable_steps(data)
        for name, style, own in (("stable", "-", steps), ("unstable", "--", ~steps)):
            if own.any():
                ax.plot(*(_pieces(each.values, own) for each in (across, up)), style, color=_COLOUR, label=name)
    for kind, (marker, colour) in _MARKS.items():
        if (own := kinds == kind).any():
            ax.plot(across[own], up[own], marker, color=colour, markersize=5, label=kind.replace("hopf", "Hopf"))
    if keys := {str(line.get_label()): line for line in ax.get_legend_handles_labels()[0]}:  # once for several branches
        ax.legend(keys.values(), keys, fontsize="small")
    return titled(ax, across.name, up.name, title)


def _measure(data: xr.Dataset, name: Any) -> xr.DataArray:
    name = next(iter(data.data_vars)) if name is None else name
    if name not in data:
        raise ModelError(f"The branch has no measure {name!r}. {suggestion(name, map(str, data.data_vars))}")
    sites = [each for each in data[name].dims if each != "point"]
    return data[name].max(sites).rename(f"max:{name}") if sites else data[name]


def _stable_steps(data: xr.Dataset) -> np.ndarray:
    """A step between a stable point and a bifurcation is stable too."""
    stable = data["stable"].values
    return stable[:-1] | stable[1:]


def _pieces(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A line through only some of the steps. It is unbroken along them, so that its dashes show."""
    padded = np.pad(steps, 1)
    points = np.where(padded[:-1] | padded[1:], values, np.nan)
    return np.insert(points, np.flatnonzero(~steps) + 1, np.nan)
