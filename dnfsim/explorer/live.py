"""A model that runs one step at a time while its parameters change."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from dnfsim.core import paths
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError
from dnfsim.core.model import DiscreteModel, Flow, Model
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.devices import footprint
from dnfsim.engine.execute import execute
from dnfsim.engine.packing import Layout, pack
from dnfsim.engine.programs import program_for
from dnfsim.engine.protocol import Protocol, plan
from dnfsim.engine.run import Run, Snapshot, Status
from dnfsim.engine.simulate import as_key, as_start
from dnfsim.engine.tracing import traced
from dnfsim.formats.files import save

_MOST_ELEMENTS = 16
_DELAY_STEPS = 250


class Scale(NamedTuple):
    """What a slider covers."""

    low: float
    high: float
    step: float


def _step(request: tuple[Model, Protocol, jax.Array], start: Snapshot) -> Run:
    model, protocol, key = request
    return execute(model, protocol, start, key, frozenset())


class Live:
    """Every step is the same compiled program, whatever the values.

    Attributes:
        model: With the values as they are now.
        run: The last step.
        shown: The signals that can be drawn.
        saved: The files that have been written.
    """

    def __init__(self, model: Model, seed: int, backend: Choice = "auto") -> None:
        self.model, self.shown, self._backend = model, model.main_state(), backend
        self.saved: list[Path] = []
        signals = model.signals()
        # A field on one axis is drawn with its input and output.
        lines = [name for name in self.shown if sum(axis.size > 1 for axis in signals[name]) == 1]
        others = [f"{name.removesuffix('/activation')}/{other}" for name in lines for other in ("input", "output")]
        self._measured = [*dict.fromkeys([*self.shown, *(name for name in others if name in signals)])]
        delays = model.delays() if isinstance(model, Flow) else {}
        own = [path for path in self.adjustable() if paths.among(path, delays)]
        self._longest = {path: max(self.scale(path).high, _DELAY_STEPS * model.clock()[1]) for path in own}
        self._protocol = plan(model, model.clock()[1], measure=self._measured, values=self._longest)
        self._key = as_key(seed)
        self.reset()
        # It is traced only here, since a model with parts of the user's own would be at every step.
        layout, numbers = pack((model, self._protocol, self._key))
        self._program = self._program_for(layout, numbers, self.run.final)
        self._program.placed(numbers)  # compiles before the page opens

    def reset(self) -> None:
        """Go back to the start, with the values as they are now."""
        layout, numbers = pack((self.model, dataclasses.replace(self._protocol, steps=0), self._key))
        program = self._program_for(layout, numbers, start := as_start(None))
        self.run = program(program.placed(numbers), start)

    def _program_for(self, layout: Layout, numbers: Any, start: Snapshot) -> Any:
        chosen = backend_for(self._backend).for_runs(1, footprint(self.model))
        return program_for(traced(_step, layout, numbers, start), numbers, start, chosen)

    def advance(self, steps: int) -> None:
        """Take some steps."""
        numbers = self._program.placed(pack((self.model, self._protocol, self._key)).numbers)
        for _ in range(steps):
            self.run = self._program(numbers, self.run.final)

    @property
    def time(self) -> float:
        """In the model's own units."""
        return self.model.clock()[0] + int(self.run.final.step) * self.model.clock()[1]

    @property
    def status(self) -> Status:
        """Of the last step."""
        return Status(int(self.run.status))

    def adjustable(self) -> list[str]:
        """The path of every single number, and of each element of a small array."""
        found = []
        for path, value in self.model.parameters().items():
            if np.size(value) == 1:
                found.append(path)
            elif np.size(value) <= _MOST_ELEMENTS:
                found += [f"{path}[{', '.join(map(str, index))}]" for index in np.ndindex(value.shape)]
        return found

    def value(self, path: str) -> float:
        """A parameter's value now."""
        return float(np.ravel(self.model.get(path))[0])

    def set(self, path: str, value: float) -> None:
        """Change a parameter. If the value is not allowed, this raises and changes nothing."""
        if value > self._longest.get(path, np.inf):
            raise ModelError(f"{path} can be {self._longest[path]:g} at most here. Save, and set it before exploring.")
        changed = self.model.set({path: value})
        check_values(changed, step=0.0 if isinstance(changed, DiscreteModel) else changed.clock()[1])
        self.model = changed

    def scale(self, path: str) -> Scale:
        """A range around the value, within what is allowed."""
        entry, value = paths.resolve(paths.entries(self.model), path)[0], self.value(path)
        if entry.most is not None:
            return Scale(0, entry.most, 1)
        if entry.kind == "probability":
            return Scale(0, 1, 0.001)
        reach = 3 * abs(value) if 0 < abs(value) < np.inf else 100.0 if entry.kind in ("time", "limit") else 10.0
        step = float(10 ** np.floor(np.log10(reach / 200)))
        lowest = {
            "real": -reach,
            None: -reach,
            "positive": step,
            "divisor": step,
            "time constant": min(self.model.clock()[1], value),
        }
        return Scale(min(lowest.get(entry.kind, 0.0), value), reach, step)

    def save(self, path: Path) -> Path:
        """Write the model with its values as they are now, under a name that is not taken."""
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        free = next(each for each in itertools.chain([path], numbered) if not each.exists())
        save(self.model, free)
        self.saved.append(free)
        return free
