"""Pictures of fields. Each function draws on the matplotlib axes given, or the current ones, and returns them."""

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm

from dnfsim.core.errors import ModelError


def label(data: xr.DataArray, dimension: object) -> str:
    """A dimension's name, with its unit if it has one."""
    unit = data[dimension].attrs.get("units")
    return f"{dimension} ({unit})" if unit else str(dimension)


def require_dimensions(data: xr.DataArray, count: int) -> None:
    """Raise unless the data have that many dimensions."""
    if not isinstance(data, xr.DataArray):
        raise ModelError("Plots take labelled data. Pass to_xarray(run)[name], or one measure of a sweep.")
    if data.ndim != count:
        raise ModelError(
            f"{data.name!r} has the dimensions {data.dims}, but this plot takes {count}. "
            "Choose along the others with .sel(...), or average over them with .mean(...)."
        )


def profile(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Activation along one axis, with the part above threshold filled."""
    require_dimensions(data, 1)
    ax = ax or plt.gca()
    sites = data[data.dims[0]]
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.plot(sites, data)
    ax.fill_between(sites, data, where=(data > 0).to_numpy().tolist(), interpolate=True, alpha=0.3)
    ax.set(xlabel=label(data, data.dims[0]), ylabel="activation", title=data.name)
    return ax


def activation_map(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Activation over time and one axis, or over two axes. Red is above threshold."""
    require_dimensions(data, 2)
    ax = ax or plt.gca()
    across, up = data.dims
    norm = TwoSlopeNorm(0, min(float(data.min()), -1.0), max(float(data.max()), 1.0))
    mesh = ax.pcolormesh(data[across], data[up], data.T, cmap="RdBu_r", norm=norm)
    ax.figure.colorbar(mesh, ax=ax, label="activation").ax.set_yscale("linear")
    ax.set(xlabel=label(data, across), ylabel=label(data, up), title=data.name)
    return ax
