"""Pictures of fits. Data are points, and the model is lines."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.fitting.result import Fit
from dnfsim.fitting.uncertainty.simulated import predictions
from dnfsim.plot.units import legend

_OWN = ["measure", "series", "at", "observed", "predicted"]
_MOST_LABELS = 12


def loss_curve(result: Fit, ax: Axes | None = None) -> Axes:
    """The loss at each evaluation of a fit."""
    ax = ax or plt.gca()
    ax.plot(result.history, ".", color="0.6", label="tried")
    ax.plot(np.fmin.accumulate(result.history), label="best so far")
    ax.legend()
    ax.set(xlabel="evaluation", ylabel="loss", yscale="log" if np.nanmin(result.history) > 0 else "linear")
    return ax


def fit_check(table: Fit | pd.DataFrame, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
    """The data as points and the model as lines, against time, report or the first column.

    Args:
        table: A fit, or what `predictions` gave for it.
        ax: Where to draw.
        measure: Such as `"RT (ms)"`; by default the first. Of two proportions, only the second is drawn.
    """
    table = predictions(table) if isinstance(table, Fit) else table
    measures, by = table["measure"].unique(), [column for column in table if column not in _OWN]
    measure = measures[0] if measure is None else measure
    if measure not in measures:
        raise ModelError(f"There is no measure {measure!r}. {suggestion(measure, measures)}")
    rows, ax = table[table["measure"] == measure], ax or plt.gca()
    if measure == "proportion" and by and rows["series"].nunique() == 2:
        rows = rows[rows["series"] == rows["series"].iloc[1]]
    across = "at" if rows["at"].notna().any() else by.pop(0) if by else "series"
    curves = rows.groupby(["measure"] if across == "series" else ["series", *by], sort=False)
    for number, (_, own) in enumerate(curves):
        ax.plot(own[across], own["observed"], "o", color=f"C{number}", markersize=4)
    for number, (_, own) in enumerate(curves):
        ax.plot(
            own[across],
            own["predicted"],
            "-" if len(own) > 1 and across != "series" else "_",
            color=f"C{number}",
            markersize=20,
        )
    series = rows["series"].unique()
    if 1 < len(curves) <= _MOST_LABELS:
        words = [[label[0], *map(_named, by, label[1:])] for label, _ in curves]
        legend(ax, [", ".join(map(str, own[len(series) == 1 :])) for own in words])
    density = measure.startswith("density")  # its one series says what it is the density of
    names = {"at": series[0] if density else table.attrs.get("at", ""), "series": ""}
    ax.set_xlabel(names.get(str(across), str(across)), parse_math=False)
    ax.set_ylabel(measure + f": {series[0]}" * (len(series) == 1 and not density), parse_math=False)
    return ax


def _named(column: object, value: object) -> str:
    return f"{column} {value:g}" if isinstance(value, float) else f"{column} {value}"


def fit_figure(table: pd.DataFrame) -> Figure:
    """A panel for each measure of what `predictions` gave."""
    measures = table["measure"].unique()
    figure = Figure(figsize=(8, 3.2 * len(measures)), layout="constrained")
    for number, measure in enumerate(measures, 1):
        fit_check(table, figure.add_subplot(len(measures), 1, number), measure=measure)
    figure.suptitle("Points: data. Lines: model.", fontsize="medium")
    return figure


def recovery(table: pd.DataFrame) -> Figure:
    """A panel for each parameter in what `recover` gave. Intervals that miss the truth are red."""
    parameters = table.groupby("parameter", sort=False)
    columns = min(len(parameters), 3)
    rows = math.ceil(len(parameters) / columns)
    figure = Figure(figsize=(3.6 * columns, 2.8 * rows), layout="constrained")
    for number, (name, own) in enumerate(parameters, 1):
        ax, colours = figure.add_subplot(rows, columns, number), np.where(own["covers"], "C0", "C3")
        across = "true" if own["true"].nunique() > 1 else "data set"
        ax.plot(*own.sort_values(across)[[across, "true"]].to_numpy().T, color="0.6")
        ax.vlines(own[across], own["low"], own["high"], colours.tolist(), linewidth=1)
        ax.scatter(own[across], own["estimate"], 10, colours)
        ax.set(xlabel=across, ylabel="estimate")
        ax.set_title(
            f"{name}\n{own['covers'].sum()} of {len(own)} cover the truth", fontsize="medium", parse_math=False
        )
    return figure
