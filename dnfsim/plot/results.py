"""Pictures of sweeps and fits."""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dnfsim.fitting.fit import Fit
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


def loss_curve(result: Fit, ax: Axes | None = None) -> Axes:
    """The loss at each evaluation of a fit."""
    ax = ax or plt.gca()
    ax.plot(result.history, ".", color="0.6", label="tried")
    ax.plot(np.fmin.accumulate(result.history), label="best so far")
    ax.legend()
    ax.set(xlabel="evaluation", ylabel="loss", yscale="log" if result.loss > 0 else "linear")
    return ax
