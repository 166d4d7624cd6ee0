"""Pictures of fields. Each function draws on the matplotlib axes given, or the current ones, and returns them."""

from typing import Any

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm

from dnfsim.core.errors import ModelError


def label(data: xr.DataArray, dimension: object) -> str:
    """A dimension's name, with its unit if it has one."""
    unit = data[dimension].attrs.get("units")
    return f"{dimension} ({unit})" if unit else str(dimension)


def titled(ax: Axes, across: object, up: object, title: object) -> Axes:
    """The axes with their labels, which stay text: matplotlib would take `$` for mathematics."""
    ax.set_xlabel(str(across), parse_math=False)
    ax.set_ylabel(str(up), parse_math=False)
    ax.set_title("" if title is None else str(title), parse_math=False)
    return ax


def require_dimensions(data: xr.DataArray, count: int) -> xr.DataArray:
    """The data with that many dimensions. Any more must have size 1, as a cosivina field's rows do."""
    if not isinstance(data, xr.DataArray):
        raise ModelError("Plots take labelled data. Pass to_xarray(run)[name], or one measure of a sweep.")
    data = data.squeeze([d for d in data.dims if data.sizes[d] == 1][: max(data.ndim - count, 0)])
    if data.ndim != count:
        raise ModelError(
            f"{data.name!r} has the dimensions {data.dims}, but this plot takes {count}. "
            "Choose along the others with .sel(...), or average over them with .mean(...)."
        )
    return data


def profile(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Activation along one axis, with the part above threshold filled."""
    data = require_dimensions(data, 1)
    ax = ax or plt.gca()
    sites = data[data.dims[0]]
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.plot(sites, data)
    ax.fill_between(sites, data, where=(data > 0).to_numpy().tolist(), interpolate=True, alpha=0.3)
    return titled(ax, label(data, data.dims[0]), "activation", data.name)


def snapshot(data: xr.Dataset, field: str, ax: Axes | None = None) -> Axes:
    """A field at one moment, with its input (dashed) and its output (on the right), if those were kept too.

    Args:
        data: A run's values at one time, such as `to_xarray(run).sel(time=100)`.
        field: The name of the activation. The others are `FIELD/input` and `FIELD/output`.
        ax: Where to draw.
    """
    if not isinstance(data, xr.Dataset) or field not in data:
        raise ModelError(f"The data have no {field!r}. Pass to_xarray(run) at one time, having recorded it.")
    data, owner = data.squeeze(), field.removesuffix("/activation")
    ax = profile(data[field], ax)
    lines, sites = {"activation": ax.lines[-1]}, data[data[field].dims[0]]
    if f"{owner}/input" in data:
        (lines["input"],) = ax.plot(sites, data[f"{owner}/input"], "--", color="C2")
    if f"{owner}/output" in data:
        right = ax.twinx()
        (lines["output"],) = right.plot(sites, data[f"{owner}/output"], color="C3", linewidth=1)
        right.set(ylabel="output", ylim=(-0.05, 1.35 * max(float(data[f"{owner}/output"].max()), 1)))
    ax.margins(y=0.25)
    ax.legend(
        lines.values(),
        lines,
        frameon=False,
        loc="upper center",
        ncols=3,
        fontsize="small",
        columnspacing=0.8,
        handlelength=1.4,
    )
    return ax


def _colours(data: xr.DataArray) -> dict[str, Any]:
    return {"cmap": "RdBu_r", "norm": TwoSlopeNorm(0, min(float(data.min()), -1.0), max(float(data.max()), 1.0))}


def activation_map(data: xr.DataArray, ax: Axes | None = None, *, marginals: bool = False) -> Axes:
    """Activation over time and one axis, or over two axes. Red is above threshold.

    With `marginals`, the highest activation along each axis is drawn above and beside it.
    """
    data = require_dimensions(data, 2)
    ax, (across, up) = ax or plt.gca(), data.dims
    mesh = ax.pcolormesh(data[across], data[up], data.T, rasterized=True, **_colours(data))
    titled(ax, label(data, across), label(data, up), None if marginals else data.name)
    if marginals:
        top, side = ax.inset_axes((0, 1.04, 1, 0.22), sharex=ax), ax.inset_axes((1.07, 0, 0.2, 1), sharey=ax)
        top.plot(data[across], data.max([up]))
        side.plot(data.max([across]), data[up])
        top.axhline(0, color="0.6", linewidth=0.8)
        side.axvline(0, color="0.6", linewidth=0.8)
        titled(top, "", "max", data.name).tick_params(labelbottom=False)
        titled(side, "max", "", None).tick_params(labelleft=False)
    place: dict[str, Any] = {"cax": ax.inset_axes((1.31, 0, 0.04, 1))} if marginals else {"ax": ax}
    ax.figure.colorbar(mesh, label="activation", **place).ax.set_yscale("linear")
    return ax


def animation(data: xr.DataArray, ax: Axes | None = None, *, fps: float = 25) -> FuncAnimation:
    """A field on one or two axes, with a frame for each recorded time.

    It returns the animation, which `.save("u.gif")` writes and `.to_jshtml()` shows in a notebook.
    """
    data = require_dimensions(data, 3 if isinstance(data, xr.DataArray) and data.squeeze().ndim > 2 else 2)
    if "time" not in data.dims:
        raise ModelError(f"{data.name!r} has no time to run through. Record it, in place of measuring it.")
    ax, course = ax or plt.gca(), data.transpose("time", ...)
    if data.ndim == 3:
        mesh = activation_map(course[0], ax).collections[-1]
        mesh.set_clim(_colours(data)["norm"].vmin, _colours(data)["norm"].vmax)
    else:
        ax.axhline(0, color="0.6", linewidth=0.8)
        (line,) = ax.plot(course[course.dims[1]], course[0])
        titled(ax, label(data, course.dims[1]), "activation", None).set_ylim(
            float(data.min()) - 1, float(data.max()) + 1
        )

    def show(frame: int) -> list[Any]:
        if data.ndim == 3:
            mesh.set_array(course[frame].T)
        else:
            line.set_ydata(course[frame])
        return [ax.set_title(f"{data.name}, time {float(course['time'][frame]):g}", parse_math=False)]

    figure: Any = ax.get_figure(root=True)
    return FuncAnimation(figure, show, len(course), interval=1000 / fps)
