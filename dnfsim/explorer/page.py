"""The explorer's page: controls, pictures and the diagram."""

import base64
import io
from pathlib import Path
from typing import Any

from bokeh.layouts import column, row
from bokeh.models import Button, ColumnDataSource, CustomJS, Div, MultiSelect, Plot, Range1d, Spinner, Text, Toggle

from dnfsim.core.errors import DnfsimError
from dnfsim.engine.run import Status
from dnfsim.explorer.live import Live
from dnfsim.explorer.sliders import sliders, text
from dnfsim.explorer.views import View, view
from dnfsim.plot.diagram import architecture_figure

_FIRST_VIEWS = 4

# The browser says which frame it is drawing, and the server keeps just ahead of that, so frames never pile up.
_ASK = "const frame = cb_obj.tags; requestAnimationFrame(() => { asked.tags = frame })"
_AHEAD = 2
_DIAL_FRAMES = 8  # drawing the time costs the browser nearly as much as drawing a field


def diagram(live: Live) -> str:
    """The architecture, as an HTML image."""
    architecture_figure(live.model).savefig(picture := io.BytesIO(), format="png", dpi=100)
    data = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="The architecture of the model" src="data:image/png;base64,{data}">'


def _dial(clock: Any) -> Any:
    """The time, on a canvas: a change of ordinary text would lay the whole page out again at every frame."""
    plot: Any = Plot(width=160, height=40, x_range=Range1d(0, 1), y_range=Range1d(-1, 1), toolbar_location=None)
    plot.outline_line_color = None
    plot.add_glyph(clock, Text(x=0, y=0, text="time", text_baseline="middle", text_font_size="13px"))
    return plot


class Page:
    """One browser tab's widgets. All tabs share the running model."""

    def __init__(self, live: Live, out: Path, title: str, image: str) -> None:
        self._live, self._out = live, out
        self._views: list[View] = []
        self._play: Any = Toggle(label="Play", button_type="primary", width=70)
        self._speed: Any = Spinner(value=1, low=1, high=100, step=1, mode="int", width=65)
        self._message = text(css_classes=["message"])
        self._clock = ColumnDataSource({"time": [""]}, name="clock", tags=[0])
        self._asked = text(visible=False, tags=[0])
        self._pictures: Any = row(styles={"flex-wrap": "wrap"}, sizing_mode="stretch_width")
        self._chosen: Any = MultiSelect(title="Show (Ctrl-click for several)", options=live.shown, size=4, width=420)

        self._play.on_change("active", lambda _, old, new: self._toggled(new))
        self._clock.js_on_change("tags", CustomJS(args={"asked": self._asked}, code=_ASK))
        self._asked.on_change("tags", lambda _, old, new: self._frame())
        self._chosen.on_change("value", lambda _, old, new: self._show(new))
        self._chosen.value = live.shown[:_FIRST_VIEWS]
        buttons = []
        for label, action in (("Step", self._step), ("Reset", self._reset), ("Save", self._save)):
            buttons.append(Button(label=label, width=60))
            buttons[-1].on_click(action)
        heading = text(title, styles={"font-size": "17px", "font-weight": "bold"})
        controls = row(self._play, *buttons, self._speed, text("steps a frame", align="center"), _dial(self._clock))
        right = column(
            self._pictures,
            Div(text=image, styles={"overflow": "auto"}, sizing_mode="stretch_width"),
            sizing_mode="stretch_width",
        )
        body = row(column(self._chosen, sliders(live, self._tell)), right, sizing_mode="stretch_width")
        self.root = column(heading, controls, self._message, body, self._asked, sizing_mode="stretch_width", margin=10)

    def _tell(self, message: str) -> None:
        self._message.text = message

    def _show(self, names: list[str]) -> None:
        self._views = [view(self._live, name) for name in names if name in self._live.shown]
        self._pictures.children = [plot for plot, _ in self._views]
        self._draw()

    def _draw(self) -> None:
        if self._live.status != Status.OK:
            self._play.active = False
            self._tell("The run diverged. Weaken the excitation or lengthen a time constant, and press Reset.")
            return
        for _, update in self._views:
            update()
        if not self._play.active or self._clock.tags[0] % _DIAL_FRAMES == 0:
            self._clock.data = {"time": [f"time {self._live.time:.10g}"]}

    def _toggled(self, playing: bool) -> None:
        self._play.label = "Pause" if playing else "Play"
        self._draw()
        self._frame()

    def _frame(self) -> None:
        while self._play.active and self._clock.tags[0] - self._asked.tags[0] < _AHEAD:
            self._clock.tags = [self._clock.tags[0] + 1]
            self._live.advance(min(max(int(self._speed.value or 1), 1), 100))
            self._draw()

    def _step(self) -> None:
        self._play.active = False
        self._live.advance(1)
        self._draw()

    def _reset(self) -> None:
        self._live.reset()
        self._tell("")
        self._show(self._chosen.value)  # afresh, so that the axes shrink again

    def _save(self) -> None:
        try:
            self._tell(f"Saved as {self._live.save(self._out).resolve()}")
        except DnfsimError as error:
            self._tell(str(error))
