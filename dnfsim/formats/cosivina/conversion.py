"""From a cosivina architecture to a `Network`, in which everything updates at once."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core import paths
from dnfsim.core.axes import Axes
from dnfsim.core.connection import Connection
from dnfsim.core.errors import ModelError
from dnfsim.core.model import Model
from dnfsim.core.network import Network
from dnfsim.core.part import Part, PartMoment
from dnfsim.core.random import normal
from dnfsim.core.schedule import at_first, schedules_in
from dnfsim.engine.run import Snapshot
from dnfsim.fields.field import Field
from dnfsim.formats.cosivina.architecture import Architecture
from dnfsim.formats.cosivina.clock import share_of_multiples, window_steps
from dnfsim.formats.cosivina.dynamics import NeuralField, SingleNodeDynamics
from dnfsim.formats.cosivina.element import Element, Step
from dnfsim.formats.cosivina.shapes import DIRECTIONS, Shape, shaped, trimmed

_FIELD_SIGNALS = {"activation": "state", "h": "rest"}


def _shape(axes: Axes) -> Shape:
    sizes = {axis.name[0]: axis.size for axis in axes}
    return trimmed(tuple(sizes.get(direction, 1) for direction in DIRECTIONS))


class ElementPart(Part):
    """A cosivina element other than a field, as a part. Its parameters keep their names.

    Its ports are `input`, `input2` and so on, and its outputs are its components. Its state, if it has one, is its
    main component.
    """

    element: Element = eqx.field(metadata={"in_path": False})
    sources: tuple[Axes, ...] = eqx.field(static=True)
    components: tuple[tuple[str, Axes], ...] = eqx.field(static=True)
    clock: tuple[float, float] = eqx.field(static=True)
    noisy: bool = eqx.field(static=True)
    has_state: bool = eqx.field(static=True)

    def ports(self) -> dict[str, Axes]:
        return {port(i): axes for i, axes in enumerate(self.sources)}

    def outputs(self) -> dict[str, Axes]:
        return {"output": self.axes} | {name: axes for name, axes in self.components if name not in ("state", "input")}

    def noise_levels(self) -> dict[str, float]:
        return dict.fromkeys(self.element.noise_levels if self.noisy else (), 0.0)

    def stimuli(self) -> list[str]:
        return list(self.element.stimuli)

    def is_memory(self) -> bool:
        return self.element.is_memory

    def initial_state(self) -> jax.Array | None:
        if not self.has_state:
            return None
        values = 0.0 if self.element.only_records else self.element.initial().get(self.element.main, 0.0)
        return shaped(values, _shape(self.axes)).reshape(self.shape)

    def derive(self, varied: frozenset[str]) -> Any:
        return self.element.derive([_shape(axes) for axes in self.sources], varied)

    def rate(self, now: PartMoment) -> jax.Array:
        return self.element.rate(self._step(now)).reshape(self.shape)

    def signal(self, name: str, now: PartMoment) -> jax.Array:
        name = name if name in dict(self.components) else self.element.main
        known = self.element.constants(now.derived)
        if now.state is not None:
            known |= self.element.from_state(now.state.reshape(_shape(self.axes)))
        values = known[name] if name in known else self.element.from_inputs(self._step(now))[name]
        axes = dict(self.components)[name]
        return shaped(values, _shape(axes)).reshape([axis.size for axis in axes])

    def jump_times(self) -> list[jax.Array]:
        return [] if (windows := self.element.windows()) is None else list(self._edges(windows))

    def _edges(self, windows: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A step of cosivina's sees the time at its end, so an input acts from one step before its window."""
        first, last = window_steps(windows, *self.clock)
        return (first - 1) * self.clock[1], last * self.clock[1]

    def _step(self, now: PartMoment) -> Step:
        def noise(shape: Shape) -> jax.Array:
            return normal(now.key, shape) / math.sqrt(now.dt) if self.noisy else jnp.zeros(shape)

        inputs = [now.input(port(i)).reshape(_shape(axes)) for i, axes in enumerate(self.sources)]
        own = {} if now.state is None else {self.element.main: now.state.reshape(_shape(self.axes))}
        every = functools.partial(share_of_multiples, *self.clock)
        return Step(
            inputs, own, now.derived, self.clock[1], lambda windows: now.during(*self._edges(windows)), every, noise
        )


def _with_state(architecture: Architecture) -> set[str]:
    """The elements with dynamics, and those that close a loop by a step's delay alone, as a running sum does."""
    elements = architecture.ordered()
    stateful = {name.rpartition("/")[0] for name in architecture.main_state()}
    stateful |= {label for label, element in elements.items() if element.only_records}

    def reaches(label: str, goal: str, seen: set[str]) -> bool:
        if label in stateful or label in seen:
            return False
        seen.add(label)
        return any(source == goal or reaches(source, goal, seen) for source, _ in elements[label].inputs)

    for label in reversed(elements):  # in a loop, the last element is the one that is read a step late
        if reaches(label, label, set()):
            stateful.add(label)
    return stateful


def port(number: int) -> str:
    """The port for an element's input, counted from 0."""
    return f"input{number + 1}" if number else "input"


def _part_name(label: str) -> str:
    return re.sub(r"[./:\[\]]", "_", label)


def network_names(architecture: Architecture, names: Iterable[str]) -> dict[str, str]:
    """What any paths, signals and labels among these are called after `to_network`."""
    known = {}
    for label, element in architecture.elements.items():
        name, is_field = _part_name(label), isinstance(element, NeuralField)
        known[label] = name
        known |= {
            f"{label}/{own}": f"{name}/{_FIELD_SIGNALS.get(own, own) if is_field else own}"
            for own in at_first(element).declared()
        }
        known |= {
            f"{label}.{own}": f"{name}.{'resting_level' if is_field and own == 'h' else own}"
            for own in paths.entries(element)
        }
    parts = (re.fullmatch(r"(-?(?:(?:max|min|mean|sum):)?)(.*?)(\[[\d, ]+\])?", name) for name in names)
    return {each[0]: each[1] + known[each[2]] + (each[3] or "") for each in parts if each and each[2] in known}


def to_network(architecture: Model, *, noise: bool = True) -> Network:
    """An imported architecture as a `Network`, which runs under any solver and takes parts of your own.

    Fields become `Field`s, so `h` becomes `resting_level`. Other elements keep their parameters' names.
    Sizes of 1 are dropped, time starts at 0, and any of `. / : [ ]` in a label becomes `_`.

    Args:
        architecture: What `load` made of a cosivina file.
        noise: If false, noise elements stay silent, as an adaptive solver needs.
    """
    if not isinstance(architecture, Architecture):
        raise ModelError(f"to_network takes an imported cosivina file, not a {type(architecture).__name__}.")
    schedules, start = schedules_in(architecture), architecture.tZero
    from_zero = {path: dataclasses.replace(own, times=own.times - start) for path, own in schedules.items()}
    wiring, elements = architecture.wiring(), paths.swapped(architecture, from_zero).ordered()
    names = {label: _part_name(label) for label in elements}
    axes = {source: tuple(a for a in wiring.axes(shape) if a.size > 1) for source, shape in wiring.shapes.items()}
    parts: list[tuple[str, Part]] = []
    connections, stateful = [], _with_state(architecture)
    for label, element in elements.items():
        name, one_port = names[label], isinstance(element, NeuralField | SingleNodeDynamics)
        if isinstance(element, NeuralField):
            part: Part = Field(axes[label, "output"], tau=element.tau, resting_level=element.h, beta=element.beta)
        else:
            sources = ((),) if one_port else tuple(axes[source] for source in element.inputs)
            components = tuple((own, axes[label, own]) for own in at_first(element).declared())
            part = ElementPart(
                axes[label, element.main], element, sources, components, architecture.clock(), noise, label in stateful
            )
        parts.append((name, part))
        for i, (source, component) in enumerate(element.inputs):
            renamed = _FIELD_SIGNALS if isinstance(elements[source], NeuralField) else {}
            signal = f"{names[source]}/{renamed.get(component, component)}"
            target = name if one_port else f"{name}/{port(i)}"
            connections.append((f"{name} input {i + 1}", Connection(signal, target)))
    network = Network(parts, connections)
    learned = {}
    for key, values in (architecture.learned or {}).items():
        label, _, component = key.rpartition("/")
        if key in architecture.main_state():
            learned[names[label]] = values.reshape([axis.size for axis in axes[label, component]])
    return network.having_learned(Snapshot(learned), learned) if learned else network
