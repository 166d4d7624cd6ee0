"""A diagram of what feeds what in a model."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dnfsim.core.model import Model

_COLOURS = {1: "#0072b2", -1: "#d55e00", 0: "0.55"}


def _rows(model: Model) -> list[list[str]]:
    """Names by their distance from what has no input. Each lies near those that feed it."""
    links = [link[:2] for link in model.links() if link[0] != link[1]]
    left = list(dict.fromkeys(name for link in model.links() for name in link[:2])) or model.main_state()
    rows: list[list[str]] = []
    places: dict[str, float] = {}
    while left:
        fed = {name: [places[a] for a, b in links if b == name and a in places] for name in left}
        unfed = [name for name in left if all(b != name for _, b in links)]
        reached = [name for name in left if fed[name]]
        # One that is fed by another in the same row waits, unless they feed each other.
        ready = [n for n in reached if not any(b == n and a in reached and (b, a) not in links for a, b in links)]
        row = unfed or sorted(ready or reached, key=lambda name: float(np.mean(fed[name]))) or left[:1]
        places |= {name: (i + 0.5) / len(row) for i, name in enumerate(row)}
        rows, left = [*rows, row], [name for name in left if name not in row]
    return rows


def _wrapped(rows: Sequence[list[str]]) -> list[list[str]]:
    widest = max(6, round(1.2 * sum(map(len, rows)) ** 0.5))
    return [row[first : first + widest] for row in rows for first in range(0, len(row), widest)]


def architecture(model: Model, ax: Axes | None = None) -> Axes:
    """The parts as boxes, with inputs at the top. Blue arrows excite, red ones inhibit, and grey ones gate or are off.

    The colour follows the sign of a connection's strength, and not that of its weights or kernel.
    """
    ax, rows, boxes = ax or plt.gca(), _wrapped(_rows(model)), {}
    dynamic = {name.partition("/")[0] for name in model.main_state()}
    loops = {source for source, target, _ in model.links() if source == target}
    for depth, row in enumerate(rows):
        for i, name in enumerate(row):
            box = {
                "boxstyle": "round,pad=0.4",
                "facecolor": "#e3f0f9" if name in dynamic else "white",
                "edgecolor": "0.4",
            }
            text = textwrap.fill(name, 16) + " \N{CLOCKWISE OPEN CIRCLE ARROW}" * (name in loops)
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": "small", "parse_math": False, "zorder": 3}
            boxes[name] = ax.text((i + 0.5) / len(row), depth, text, bbox=box, **style)
    for source, target, strength in (link for link in model.links() if link[0] != link[1]):
        arrow = {
            "arrowstyle": "-|>",
            "color": _COLOURS[int(np.sign(strength))],
            "connectionstyle": f"arc3,rad={0.3 if strength < 0 else 0.15}",
            "patchA": boxes[source].get_bbox_patch(),
            "patchB": boxes[target].get_bbox_patch(),
            "alpha": 1.0 if len(boxes) < 30 else 0.4,
        }
        # The arrows are drawn after the boxes, whose size is only known then.
        ax.annotate("", boxes[target].get_position(), boxes[source].get_position(), arrowprops=arrow, zorder=4)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def architecture_figure(model: Model) -> Figure:
    """The diagram at a size that suits it."""
    rows = _wrapped(_rows(model))
    figure = Figure(figsize=(max(1.45 * max(map(len, rows)), 3.5), 0.7 * len(rows)))
    architecture(model, figure.add_axes((0, 0, 1, 1)))
    return figure
