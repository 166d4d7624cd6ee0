"""A few sliders, which show whichever parameters a search finds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import Div, NumericInput, Slider, TextInput

from dnfsim.core.errors import DnfsimError
from dnfsim.explorer.live import Live

_SHOWN = 16


def text(content: str = "", **options: Any) -> Any:
    """A line that shows its content as it is, and never as HTML or mathematics."""
    return Div(text=content, render_as_text=True, disable_math=True, **options)


class _Row:
    """A name, a slider, and a box for any value, also beyond the slider's ends."""

    def __init__(self, live: Live, tell: Callable[[str], None]) -> None:
        self._live, self._tell, self._path = live, tell, ""
        self._name = text(width=190, margin=(7, 4, 0, 5), styles={"overflow-wrap": "anywhere"})
        self._slider: Any = Slider(start=0, end=1, value=0, show_value=False, width=130, margin=(5, 8))
        self._box: Any = NumericInput(mode="float", width=80, margin=1, placeholder="infinite")
        self._slider.on_change("value", lambda _, old, new: self._change(new, self._box))
        self._box.on_change("value", lambda _, old, new: self._change(new, self._slider))
        self.layout = row(self._name, self._slider, self._box, css_classes=["parameter"])

    def show(self, path: str) -> None:
        """Stand for a parameter, or hide if the path is empty."""
        self._path, self.layout.visible = "", bool(path)  # what follows is no change by the user
        if path:
            value, (low, high, step) = self._live.value(path), self._live.scale(path)
            self._name.text, self._box.value = path, value if np.isfinite(value) else None
            self._slider.update(start=low, end=high, step=step, value=float(np.clip(value, low, high)))
        self._path = path

    def _change(self, value: float | None, other: Any) -> None:
        path, self._path = self._path, ""
        if not path:
            return
        try:
            self._live.set(path, np.inf if value is None else float(f"{value:.12g}"))
            self._tell("")
        except DnfsimError as error:
            self._tell(str(error))
            other = self._slider
        if other is self._slider:
            self.show(path)
        else:
            self._box.value, self._path = self._live.value(path), path


def sliders(live: Live, tell: Callable[[str], None]) -> Any:
    """The search box with its sliders. `tell` shows a message."""
    known, count = live.adjustable(), text()
    # Those of the parts with a state come first.
    owners = {name.partition("/")[0]: place for place, name in enumerate(live.shown)}
    known.sort(key=lambda path: owners.get(path.partition(".")[0], len(live.shown)))
    rows = [_Row(live, tell) for _ in known[:_SHOWN]]
    search = TextInput(placeholder=f"Search {len(known):,} parameters", width=420, css_classes=["search"])

    def find(words: str) -> None:
        found = [path for path in known if all(word in path.casefold() for word in words.casefold().split())]
        for each, path in zip(rows, found + [""] * len(rows), strict=False):
            each.show(path)
        count.text = f"{len(found) - len(rows):,} more: type to find them." if len(found) > len(rows) else ""
        count.text = count.text if found else "No parameter has that in its name."

    search.on_change("value_input", lambda _, old, new: find(new))
    find("")
    return column(search, *(each.layout for each in rows), count)
