"""One live picture for each kind of signal. Names from a model are always plain text."""

import collections
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from bokeh.models import ColorBar, ColumnDataSource, LinearColorMapper, PlainText, Range1d
from bokeh.plotting import figure

from dnfsim.core.axes import Axis, Categories
from dnfsim.explorer.live import Live

View = tuple[Any, Callable[[], None]]
"""A plot, and what brings it up to date."""

_UNITS, _HISTORY, _MOST_PIXELS = 10, 400, 256
_PALETTE = [matplotlib.colors.to_hex(colour) for colour in matplotlib.colormaps["RdBu_r"](np.linspace(0, 1, 128))]


def view(live: Live, name: str) -> View:
    """The picture that suits a signal's axes."""
    axes = [axis for axis in dict(live.run.axes)[name] if axis.size > 1]

    def read(signal: str = name) -> np.ndarray:
        values = np.asarray(live.run[signal], np.float32)
        return np.nan_to_num(values, nan=0, posinf=0, neginf=0).reshape([n for n in values.shape if n > 1])

    named = [i for i, axis in enumerate(axes) if isinstance(axis, Categories)]
    if named and (len(axes) == 1 or axes[named[0]].size > 64 or len(axes) > 2):
        return _units(name, axes[named[0]], lambda: np.moveaxis(read(), named[0], 0))
    if len(axes) > 1:
        return _image(name, axes[-2:], lambda: read().reshape(-1, axes[-2].size, axes[-1].size).max(0))
    if not axes:
        return _history(name, live, read)
    owner = name.removesuffix("/activation")
    others = {other: f"{owner}/{other}" for other in ("input", "output") if f"{owner}/{other}" in live.run.values}
    return _lines(name, axes[0], lambda: {"activation": read()} | {k: read(signal) for k, signal in others.items()})


def _label(axis: Axis) -> str:
    return f"{axis.name} ({axis.unit})" if axis.unit else axis.name


def _plot(title: str, across: str, up: str, **options: Any) -> Any:
    plot: Any = figure(width=440, height=270, tools="", toolbar_location=None, **options)
    plot.title.text = PlainText(title)
    plot.xaxis.axis_label, plot.yaxis.axis_label = PlainText(across), PlainText(up)
    plot.axis.minor_tick_line_color = None
    plot.axis.axis_label_text_font_style, plot.grid.visible = "normal", False
    return plot


def _widen(span: Any, values: np.ndarray) -> None:
    """An axis only grows, and by more than it must, so that it does not flicker."""
    low, high = float(values.min()), float(values.max())
    if low < span.start or high > span.end:
        spare = 0.2 * (max(high, span.end) - min(low, span.start))
        span.update(
            start=low - spare if low < span.start else span.start, end=high + spare if high > span.end else span.end
        )


def _lines(name: str, axis: Axis, read: Callable[[], dict[str, np.ndarray]]) -> View:
    source = ColumnDataSource({"site": axis.sites} | read())
    plot = _plot(name, _label(axis), "", x_range=Range1d(*axis.sites[[0, -1]]), y_range=Range1d(-0.1, 1.1))
    plot.hspan(y=[0], color="silver")
    styles = {
        "input": ("#009e73", "dashed", 1.5),
        "output": ("#d55e00", "solid", 1.5),
        "activation": ("#0072b2", "solid", 2.5),
    }
    for key, (colour, dash, width) in ((key, style) for key, style in styles.items() if key in source.data):
        style = {"color": colour, "line_dash": dash, "line_width": width}
        plot.line("site", key, source=source, **style)
        # A legend of the live line itself would be rebuilt at every frame.
        plot.line(axis.sites[:1], [0], legend_label=key, **style)
    plot.legend.update(orientation="horizontal", padding=0, margin=0, border_line_color=None)
    plot.add_layout(plot.legend[0], "above")

    def update() -> None:
        values = read()
        source.data.update(values)
        _widen(plot.y_range, np.array(list(values.values())))

    return plot, update


def _history(name: str, live: Live, read: Callable[[], np.ndarray]) -> View:
    source = ColumnDataSource({"time": [], "value": []})
    points = collections.deque[tuple[float, float]](maxlen=_HISTORY)
    plot = _plot(name, "time", "activation", y_range=Range1d(-0.1, 1.1))
    plot.hspan(y=[0], color="silver")
    plot.line("time", "value", source=source, color="#0072b2", line_width=2.5)

    def update() -> None:
        if points and live.time <= points[-1][0]:
            points.clear()
        points.append((live.time, float(read())))
        source.data = dict(zip(("time", "value"), np.array(points).T.copy(), strict=True))
        _widen(plot.y_range, read())

    return plot, update


def _image(name: str, axes: list[Axis], read: Callable[[], np.ndarray]) -> View:
    up, across = axes
    source = ColumnDataSource({"image": []})
    colours = LinearColorMapper(palette=_PALETTE, low=-0.5, high=0.5)
    x, y = (Range1d(a.sites[0] - a.spacing / 2, a.sites[-1] + a.spacing / 2) for a in (across, up))
    plot = _plot(name, _label(across), _label(up), x_range=x, y_range=y)
    plot.image(
        "image",
        x.start,
        y.start,
        across.size * across.spacing,
        up.size * up.spacing,
        source=source,
        color_mapper=colours,
    )
    plot.add_layout(ColorBar(color_mapper=colours, width=10), "right")
    for side, axis in ((plot.xaxis, across), (plot.yaxis, up)):
        if isinstance(axis, Categories):
            sites = list(range(0, axis.size, -(-axis.size // 16)))
            side.update(ticker=sites, major_label_overrides={i: PlainText(axis.labels[i]) for i in sites})

    def update() -> None:
        values = read()[:: -(-up.size // _MOST_PIXELS), :: -(-across.size // _MOST_PIXELS)]
        source.data = {"image": [np.ascontiguousarray(values)]}
        if (reach := float(np.abs(values).max())) > colours.high:
            colours.update(low=-1.3 * reach, high=1.3 * reach)

    return plot, update


def _units(name: str, axis: Axis, read: Callable[[], np.ndarray]) -> View:
    """The most active units, each at its best copy."""
    count, source = min(axis.size, _UNITS), ColumnDataSource({"place": [], "value": [], "label": []})
    plot = _plot(name, "activation", _label(axis), x_range=Range1d(-0.3, 1.0), y_range=Range1d(count - 0.4, -0.6))
    plot.yaxis.ticker = []
    plot.hbar("place", 0.8, right="value", source=source, color="#9ccbea")
    plot.text(0, "place", "label", source=source, x_offset=5, text_baseline="middle", text_font_size="13px")

    def update() -> None:
        values = read().reshape(axis.size, -1).max(1)
        top = np.arange(count) if axis.size == count else np.argsort(-values, kind="stable")[:count]
        source.data = {
            "place": np.arange(count, dtype=np.int32),
            "value": values[top],
            "label": axis.coordinates[top].tolist(),
        }
        _widen(plot.x_range, values[top])

    return plot, update
