"""Pictures of sweeps."""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from dnfsim.plot.fields import label, require_dimensions
from dnfsim.sweeping.regimes import REGIMES

_COLOURS = ("#f0f0f0", "#56b4e9", "#0072b2", "#e69f00", "#cc79a7", "#000000")  # Okabe & Ito's, for colour-blind readers


def sweep_map(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """One measure over two swept parameters. Runs that failed stay blank."""
    require_dimensions(data, 2)
    ax = ax or plt.gca()
    across, up = data.dims
    data = data.sortby([across, up])
    ax.figure.colorbar(ax.pcolormesh(data[across], data[up], data.T), ax=ax, label=data.name)
    ax.set(xlabel=label(data, across), ylabel=label(data, up))
    return ax


def regimes(data: xr.Dataset | xr.DataArray, ax: Axes | None = None) -> Axes:
    """What `regime_map` found over two parameters. With repeats, each point shows its most frequent regime."""
    regime = data["regime"] if isinstance(data, xr.Dataset) else data
    votes = xr.concat([regime == name for name in REGIMES], "kind")
    codes = (votes.sum("repeat") if "repeat" in votes.dims else votes).argmax("kind")
    assert isinstance(codes, xr.DataArray)
    require_dimensions(codes, 2)
    ax = ax or plt.gca()
    across, up = codes.dims
    codes = codes.sortby([across, up])
    ax.pcolormesh(codes[across], codes[up], codes.T, cmap=ListedColormap(_COLOURS), vmin=-0.5, vmax=len(REGIMES) - 0.5)
    keys = [Patch(facecolor=_COLOURS[i], edgecolor="0.5", label=REGIMES[i]) for i in np.unique(codes)]
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel=label(codes, across), ylabel=label(codes, up))
    return ax
