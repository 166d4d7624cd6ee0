"""Pictures of named units, such as words and phonemes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dnfsim.plot.fields import require_dimensions


def legend(ax: Axes, labels: list[str]) -> None:
    """Names the last lines drawn. Matplotlib would hide a label like `_Ken`, and take `$` for mathematics."""
    has_room = ax.figure.figure.get_layout_engine() is not None  # else a legend beside the axes is cut off
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if has_room else {}
    box = ax.legend(ax.lines[-len(labels) :], [" "] * len(labels), frameon=False, **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def time_courses(data: xr.DataArray, ax: Axes | None = None, *, top: int = 8) -> Axes:
    """The units that become most active, over time.

    Where each unit has copies along a third dimension, as along TRACE's slices, its best copy is shown, and
    numbered after an `@`. To choose the units or the slice yourself, select them first with `.sel(...)`.
    """
    copies = isinstance(data, xr.DataArray) and data.ndim == 3
    data = require_dimensions(data, 2 + copies)
    ax = ax or plt.gca()
    peaks = data.values.max(0).reshape(data.shape[1], -1)
    labels = []
    for unit in np.argsort(-peaks.max(1), kind="stable")[:top]:
        best = peaks[unit].argmax()
        ax.plot(data[data.dims[0]], data[:, unit, best] if copies else data[:, unit])
        labels.append(f"{data[data.dims[1]].values[unit]}" + (f" @{best}" if copies else ""))
    legend(ax, labels)
    ax.set(xlabel="cycle", ylabel="activation")
    ax.set_title(str(data.name), parse_math=False)
    return ax


def trace_figure(data: xr.Dataset, title: str) -> Figure:
    """The words and the phonemes of one run of TRACE."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for ax, layer in zip(figure.subplots(1, 2), ("word", "phoneme"), strict=True):
        time_courses(data[layer], ax, top=10)
    figure.suptitle(title, parse_math=False)
    return figure


def items_figure(table: pd.DataFrame) -> Figure:
    """The mean time course for each role, in each condition of what `run_items` gave."""
    conditions = table[table["status"] == "ok"].groupby("condition", sort=False)
    figure = Figure(figsize=(10, 3.2 * len(conditions)), layout="constrained")
    panels = figure.subplots(len(conditions), 2, squeeze=False, sharey="col")
    for row, (condition, rows) in zip(panels, conditions, strict=True):
        for ax, column in zip(row, ("activation", "probability"), strict=True):
            means = rows.pivot_table(column, "cycle", "role").reindex(columns=table["role"].unique())
            ax.plot(means.index.astype(int), means)
            ax.set(xlabel="cycle", ylabel=column)
            ax.set_title(str(condition), parse_math=False)
        legend(row[1], list(means.columns))
    return figure
