"""A cosivina architecture as a discrete model: its elements update one after another, in place."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError, blame
from dnfsim.core.model import DiscreteModel, Moment, State
from dnfsim.core.paths import below
from dnfsim.core.random import named_key, normal
from dnfsim.formats.cosivina.clock import window_steps
from dnfsim.formats.cosivina.element import Element, Shape, Source, Step
from dnfsim.formats.cosivina.sources import NormalNoise
from dnfsim.formats.cosivina.wiring import Wiring, wire


class _Derived(NamedTuple):
    wiring: Wiring
    own: dict[str, Any]
    constants: dict[Source, jax.Array]


def _name(source: Source) -> str:
    return "/".join(source)


def _previous(source: Source) -> str:
    return f"{source[0]}/previous {source[1]}"


def shaped(values: Any, shape: Shape) -> jax.Array:
    """A component's values as a matrix of its shape."""
    return jnp.broadcast_to(jnp.asarray(values, dtype=float), shape)


class Architecture(DiscreteModel):
    """What `load` makes of a cosivina file.

    A path is `LABEL.PARAM` and a signal is `LABEL/COMPONENT`, in the file's own words. A label alone is a
    field's activation, or another element's main component. Every signal has rows and columns.

    The state holds only what the next step cannot do without. Other components are worked out again
    when something looks at them, so that they cost nothing otherwise.

    Attributes:
        elements: By label.
        order: The labels in update order.
        deltaT: The step.
        tZero: The time at the start.
    """

    elements: dict[str, Element] = eqx.field(metadata={"in_path": False})
    order: tuple[str, ...] = eqx.field(static=True)
    deltaT: float = eqx.field(static=True, default=1.0)
    tZero: float = eqx.field(static=True, default=0.0)

    def __check_init__(self) -> None:
        if not (0 < self.deltaT < math.inf and math.isfinite(self.tZero)):
            raise ModelError(f"deltaT is {self.deltaT} and tZero is {self.tZero}. Give a step above 0, and a time.")
        check_values(self)
        self.wiring()

    def ordered(self) -> dict[str, Element]:
        """The elements in update order."""
        return {label: self.elements[label] for label in self.order}

    def wiring(self) -> Wiring:
        """Shapes, axes and what is stored."""
        return wire(self.ordered())

    def clock(self) -> tuple[float, float]:
        return self.tZero, self.deltaT

    def main_state(self) -> list[str]:
        dynamic = {label: e for label, e in self.ordered().items() if e.persistent and not isinstance(e, NormalNoise)}
        return [_name((label, element.main)) for label, element in dynamic.items()]

    def memory(self) -> list[str]:
        return [_name((label, element.main)) for label, element in self.ordered().items() if element.is_memory]

    def links(self) -> list[tuple[str, str, float]]:
        """Between stimuli and dynamic elements. Kernels, sums and the like are part of the links that they lie on."""
        shown = {label for label, element in self.elements.items() if element.persistent or not element.inputs}
        shown -= {label for label in shown if isinstance(self.elements[label], NormalNoise)}

        def sources(label: str, sign: float, passed: frozenset[str]) -> Iterator[tuple[str, float]]:
            for source in (source for source, _ in self.elements[label].inputs if source not in passed):
                if source in shown:
                    yield source, sign
                else:
                    gain = float(np.sign(np.mean(getattr(self.elements[source], "amplitude", 1.0))))
                    yield from sources(source, sign * gain, passed | {source})

        targets = [label for label in self.order if label in shown]
        return list(dict.fromkeys((s, t, sign) for t in targets for s, sign in sources(t, 1.0, frozenset())))

    def signals(self) -> dict[str, Axes]:
        wiring = self.wiring()
        axes = {shape: wiring.axes(shape) for shape in set(wiring.shapes.values())}
        mains = {label: axes[wiring.shapes[label, element.main]] for label, element in self.ordered().items()}
        return mains | {_name(source): axes[shape] for source, shape in wiring.shapes.items()}

    def initial_state(self) -> State:
        wiring = self.wiring()
        state = {_name(source): self._initial(source, wiring) for source in wiring.stored}
        state |= {_previous(source): self._initial(source, wiring) for source in wiring.delayed}
        return state | {f"{label}/parameters": self._triggers(label) for label in self._refreshable(wiring)}

    def derive(self, varied: frozenset[str]) -> _Derived:
        wiring, own, constants = self.wiring(), {}, {}
        for label, element in self.ordered().items():
            with blame(label, element):
                own[label] = element.derive([wiring.shapes[s] for s in element.inputs], below(varied, label))
                for name, values in element.constants(own[label]).items():
                    constants[label, name] = shaped(values, wiring.shapes[label, name])
        return _Derived(wiring, own, constants)

    def step(self, now: Moment) -> State:
        wiring = now.derived.wiring
        values = now.derived.constants | {source: now.state[_name(source)] for source in wiring.stored}
        number = self._steps_taken(now) + 1
        for label in self.order:
            values |= self._update(label, values.__getitem__, now, number)
        previous = {_previous(source): now.state[_name(source)] for source in wiring.delayed}
        return now.state | previous | {_name(source): values[source] for source in wiring.stored}

    def observe(self, now: Moment, name: str) -> jax.Array:
        label, _, component = name.rpartition("/")
        wiring, number = now.derived.wiring, self._steps_taken(now)
        wanted = (label, component) if (label, component) in wiring.shapes else (name, self.elements[name].main)
        values = now.derived.constants | {source: now.state[_name(source)] for source in wiring.stored}

        def current(source: Source) -> jax.Array:
            if source not in values:
                earlier = self.order[: self.order.index(source[0])]

                def as_it_was_read(s: Source) -> jax.Array:
                    return current(s) if s[0] in earlier or s in now.derived.constants else now.state[_previous(s)]

                again = self._update(source[0], as_it_was_read, now, number)[source]
                values[source] = jnp.where(number > 0, again, self._initial(source, wiring))
            return values[source]

        return shaped(current(wanted), wiring.shapes[wanted])

    def resume(self, now: Moment) -> State:
        """cosivina updates a kernel or timed stimulus at once when its shape changes."""
        wiring, state, number = now.derived.wiring, dict(now.state), self._steps_taken(now)

        def current(source: Source) -> jax.Array:
            return state[_name(source)] if source in wiring.stored else now.derived.constants[source]

        for label in self._refreshable(wiring):
            changed = jnp.any(state[f"{label}/parameters"] != self._triggers(label))
            state[f"{label}/parameters"] = self._triggers(label)
            for source, values in self._update(label, current, now, number).items():
                if source in wiring.stored:
                    state[_name(source)] = jnp.where(changed, values, state[_name(source)])
        return state

    def _steps_taken(self, now: Moment) -> jax.Array:
        return jnp.round((now.time - self.tZero) / self.deltaT)

    def _initial(self, source: Source, wiring: Wiring) -> jax.Array:
        element = self.elements[source[0]]
        return shaped(element.initial().get(source[1], 0.0), element.stored_shape(wiring.shapes[source]))

    def _refreshable(self, wiring: Wiring) -> list[str]:
        stored = {label for label, _ in wiring.stored}
        return [label for label in self.order if label in stored and self.elements[label].refreshed_by]

    def _triggers(self, label: str) -> jax.Array:
        element = self.elements[label]
        return jnp.concatenate([jnp.ravel(getattr(element, name)) for name in element.refreshed_by])

    def _update(
        self, label: str, read: Callable[[Source], jax.Array], now: Moment, number: jax.Array
    ) -> Mapping[Source, jax.Array]:
        """One element's components after its update in the step with that number."""
        element = self.elements[label]

        def within(windows: jax.Array) -> jax.Array:
            first, last = window_steps(windows, self.tZero, self.deltaT)
            return ((first <= number) & (number <= last)).astype(float)

        def noise(shape: Shape) -> jax.Array:
            return normal(named_key(now.key, label), shape) / math.sqrt(self.deltaT)

        own = {name: now.state[_name((label, name))] for name in element.persistent}
        shapes = now.derived.wiring.shapes
        inputs = [shaped(read(source), shapes[source]) for source in element.inputs]
        with blame(label, element):
            updated = element.update(Step(inputs, own, now.derived.own[label], self.deltaT, within, noise))
            return {(label, name): shaped(v, element.stored_shape(shapes[label, name])) for name, v in updated.items()}
