"""Pictures of sweeps."""

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.axes import Axes

from dnfsim.plot.fields import label, require_dimensions


def sweep_map(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """One measure over two swept parameters. Runs that failed stay blank."""
    require_dimensions(data, 2)
    ax = ax or plt.gca()
    across, up = data.dims
    data = data.sortby([across, up])
    ax.figure.colorbar(ax.pcolormesh(data[across], data[up], data.T), ax=ax, label=data.name)
    ax.set(xlabel=label(data, across), ylabel=label(data, up))
    return ax
