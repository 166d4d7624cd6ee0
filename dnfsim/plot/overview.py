"""A first look at what a run recorded, or a sweep found."""

import math

import xarray as xr
from matplotlib.figure import Figure

from dnfsim.plot.fields import activation_map
from dnfsim.plot.results import regimes, sweep_curves, sweep_map
from dnfsim.plot.units import time_courses


def overview(data: xr.Dataset) -> Figure:
    """A panel for each recording: units against time, one axis over time, or else the last moment."""
    recordings = [values.squeeze([d for d in values.dims[1:] if values.sizes[d] == 1]) for values in data.values()]
    recordings = [abs(values) if values.dtype.kind == "c" else values for values in recordings if "time" in values.dims]
    columns = math.ceil(math.sqrt(len(recordings)))
    rows = math.ceil(len(recordings) / columns)
    figure = Figure(figsize=(4.5 * columns, 3.2 * rows), layout="constrained")
    for number, values in enumerate(recordings, 1):
        ax, values = figure.add_subplot(rows, columns, number), values.sortby("time")
        if values.ndim == 1:
            ax.plot(values["time"], values)
            ax.set(xlabel="time")
        elif values.ndim <= 3 and (named := [d for d in values.dims if values[d].dtype.kind in "UO"]):
            time_courses(values.transpose("time", named[0], ...), ax)
        else:
            last = values.isel(time=-1)
            activation_map(values if values.ndim == 2 else last.max(last.dims[:-2]), ax)
        ax.set_title(str(values.name), parse_math=False)
    return figure


def sweep_figure(data: xr.DataArray) -> Figure:
    """A map over two parameters: of regimes, or of a measure's mean over any repeats. For hysteresis, two curves."""
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    if data.dtype.kind in "UO":
        regimes(data, figure.add_subplot())
    elif "direction" in data.dims:
        sweep_curves(data, figure.add_subplot())
    else:
        sweep_map(data.mean("repeat") if "repeat" in data.dims else data, figure.add_subplot())
    return figure
