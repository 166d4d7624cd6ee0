"""Pictures of sweeps."""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from dnfsim.plot.fields import label, require_dimensions, titled
from dnfsim.plot.units import legend
from dnfsim.sweeping.hysteresis import DIRECTION, DIRECTIONS
from dnfsim.sweeping.regimes import REGIMES, regimes_in

# Okabe & Ito's, for colour-blind readers
_COLOURS = ("#f0f0f0", "#56b4e9", "#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00", "#f0e442", "#000000")
_STYLES: dict[str | None, str] = dict(zip(DIRECTIONS, (">-", "<--"), strict=True))


def sweep_map(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """One measure over two swept parameters. Runs that failed stay blank."""
    data = require_dimensions(data, 2)
    ax = ax or plt.gca()
    across, up = data.dims
    data = data.sortby([across, up])
    mesh = ax.pcolormesh(data[across], data[up], data.T, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax).set_label(str(data.name), parse_math=False)
    return titled(ax, label(data, across), label(data, up), None)


def sweep_curves(data: xr.DataArray, ax: Axes | None = None) -> Axes:
    """One measure along the first swept parameter, with a line for each value of any second.

    Over repeats, a line is their mean, within a band from their 10th to their 90th percentile. With hysteresis,
    triangles point the way that each line was swept, and the way down is dashed.
    """
    within = [name for name in ("repeat", DIRECTION) if isinstance(data, xr.DataArray) and name in data.dims]
    data = require_dimensions(data, max(min(np.ndim(data) - len(within), 2), 1) + len(within))
    for dimension in set(data.dims) & {"condition", "point"}:  # if one path sets it, that is its name
        paths = [name for name, own in data.coords.items() if own.dims == (dimension,) and name != dimension]
        data = data.swap_dims({dimension: paths[0]}) if len(paths) == 1 else data
    ax, names = ax or plt.gca(), [name for name in data.dims if name not in ("repeat", DIRECTION)]
    carried = data[DIRECTION].attrs.get("path") if DIRECTION in data.coords else None
    across, *others = sorted(names, key=lambda name: name != carried)
    data, labels = data.sortby(across), []
    for curves in data.transpose(others[0], ...) if others else [data]:
        colour, value = None, curves[others[0]].item() if others else None
        name = f"{others[0]} = {value:g}" if isinstance(value, float | int) else value
        for own in curves.transpose(DIRECTION, ...) if DIRECTION in data.dims else [curves]:
            way = own[DIRECTION].item() if DIRECTION in own.coords else None
            mean = own.mean("repeat") if "repeat" in own.dims else own
            colour = ax.plot(own[across], mean, _STYLES.get(way, ".-"), color=colour)[0].get_color()
            if "repeat" in own.dims:
                ax.fill_between(own[across], *own.quantile([0.1, 0.9], "repeat"), color=colour, alpha=0.2, lw=0)
            labels.append(", ".join(str(each) for each in (name, way) if each is not None))
    if any(labels):
        legend(ax, labels)
    return titled(ax, label(data, across), data.name, None)


def regimes(data: xr.Dataset | xr.DataArray, ax: Axes | None = None) -> Axes:
    """What `regime_map` found over two parameters. With repeats, each point shows its most frequent regime."""
    regime = regimes_in(data) if isinstance(data, xr.Dataset) else data
    votes = xr.concat([regime == name for name in REGIMES], "kind")
    codes = (votes.sum("repeat") if "repeat" in votes.dims else votes).argmax("kind")
    assert isinstance(codes, xr.DataArray)
    codes = require_dimensions(codes, 2)
    ax = ax or plt.gca()
    across, up = codes.dims
    codes = codes.sortby([across, up])
    ax.pcolormesh(codes[across], codes[up], codes.T, cmap=ListedColormap(_COLOURS), vmin=-0.5, vmax=len(REGIMES) - 0.5)
    keys = [Patch(facecolor=_COLOURS[i], edgecolor="0.5", label=REGIMES[i]) for i in np.unique(codes)]
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return titled(ax, label(codes, across), label(codes, up), None)
