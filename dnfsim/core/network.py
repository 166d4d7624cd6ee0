"""Parts and connections, joined into one vector field."""

import collections
import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis, as_names, describe, locate, shape_of
from dnfsim.core.checks import check_values
from dnfsim.core.connection import Connection
from dnfsim.core.errors import ModelError, blame, suggestion
from dnfsim.core.foresight import knowing
from dnfsim.core.limits import WORKING_COPIES, require_memory
from dnfsim.core.model import Flow, Moment, State, first_moment
from dnfsim.core.part import Part, PartMoment
from dnfsim.core.paths import below
from dnfsim.core.repeatable import require_repeatable

_USE_KEY = "Use jax.random.normal(now.key, self.shape)."


class Network(Flow):
    """Named parts and the connections between them. All parts update at once, under any solver.

    A name starts the paths of its parameters (`u.tau`, `drive.strength`) and its signals. The signal `u`
    is the part's state, or its output if it has no state. `u/state`, `u/output` and `u/input` are explicit.
    A connection's name stands for what it delivers.

    Args:
        parts: Parts by name, as a mapping or as pairs.
        connections: Connections by name, likewise.
    """

    parts: dict[str, Part] = eqx.field(metadata={"in_path": False})
    connections: dict[str, Connection] = eqx.field(metadata={"in_path": False})

    def __init__(
        self,
        parts: Mapping[str, Part] | Iterable[tuple[str, Part]],
        connections: Mapping[str, Connection] | Iterable[tuple[str, Connection]] = (),
    ) -> None:
        self.learned = None
        self.parts = _by_name(parts, Part, taken=())
        self.connections = _by_name(connections, Connection, taken=self.parts)

    def __check_init__(self) -> None:
        object.__setattr__(self, "connections", collections.OrderedDict(self.connections))  # JAX sorts a plain dict
        check_values(self)
        _check_axes(self)
        require_memory({name: math.prod(shape_of(p.state_axes())) for name, p in self.parts.items()}, WORKING_COPIES)
        with knowing(()):  # a model may build a network while it is derived, and this is no part of its run
            jax.eval_shape(lambda: _try_out(self))

    def initial_state(self) -> State:
        state = {}
        for name, part in self.parts.items():
            with blame(name, part):
                initial = part.initial_state()
                if initial is not None:
                    state[name] = _on_axes(initial, part.state_axes(), "initial state")
        return state

    def derive(self, varied: frozenset[str]) -> dict[str, Any]:
        derived = {}
        for name, part in self.parts.items():
            with blame(name, part):
                derived[name] = part.derive(below(varied, name))
        signals = self.signals()
        for name, link in self.connections.items():
            with blame(name, link):
                source = signals[self._known(_source(link.source), signals, "source")]
                gate = signals[self._known(_source(link.gate), signals, "gate")] if link.gate else ()
                derived[name] = link.derive(source, signals[name], gate, below(varied, name))
        return derived

    def signals(self) -> dict[str, Axes]:
        stateful = jax.eval_shape(self.initial_state)
        ports = {f"{n}/{port}": axes for n, part in self.parts.items() for port, axes in part.ports().items()}
        signals = dict(ports)
        for name, part in self.parts.items():
            signals |= {f"{name}/{output}": axes for output, axes in part.outputs().items()}
            if name in stateful:
                signals[f"{name}/state"] = part.state_axes()
            signals[name] = signals[f"{name}/{part.main_signal() if name in stateful else 'output'}"]
        for name, link in self.connections.items():
            with blame(name, link):
                signals[name] = ports[self._known(_target(link.target), ports, "target")]
        return signals

    def observe(self, now: Moment, name: str) -> jax.Array:
        return _Evaluation(self, now).read(name)

    def rate(self, now: Moment) -> State:
        evaluation = _Evaluation(self, now)
        rates = {}
        for name in now.state:
            part = self.parts[name]
            with blame(name, part):
                rates[name] = _on_axes(part.rate(evaluation.moment(name)), part.state_axes(), "rate")
        return rates

    def noise(self, now: Moment) -> State:
        evaluation = _Evaluation(self, now)
        draws = {}
        for name in now.state:
            part = self.parts[name]
            with blame(name, part):
                draw = part.draw_noise(evaluation.moment(name))
                if draw is not None:
                    draws[name] = _on_axes(draw, part.state_axes(), "noise")
        return draws

    def confine(self, state: State) -> State:
        return {name: self.parts[name].confine(values) for name, values in state.items()}

    def encode(self, path: str, texts: Sequence[str]) -> tuple[Self, np.ndarray]:
        name, _, inside = path.partition(".")
        if name not in self.parts:
            return super().encode(path, texts)
        self.get(path)
        with blame(name, self.parts[name]):
            return self, self.parts[name].encode(inside, texts)

    def links(self) -> list[tuple[str, str, float]]:
        ends = [(link.source, link.target, float(np.mean(link.strength))) for link in self.connections.values()]
        ends += [(link.gate, link.target, 0.0) for link in self.connections.values() if link.gate]
        return [(source.partition("/")[0], target.partition("/")[0], sign) for source, target, sign in ends]

    def memory(self) -> list[str]:
        return [name for name in jax.eval_shape(self.initial_state) if self.parts[name].is_memory()]

    def jump_times(self) -> list[jax.Array]:
        return [times for part in self.parts.values() for times in part.jump_times()]

    def _known(self, signal: str, known: Mapping[str, Axes], role: str) -> str:
        part, _, component = signal.partition("/")
        if part not in self.parts:
            raise ModelError(f"its {role} {part!r} is not a part. {suggestion(part, self.parts)}")
        if signal not in known:
            own = [name for name in known if name.startswith(f"{part}/")]
            raise ModelError(f"its {role} {part!r} has no {component!r}. {suggestion(signal, own)}")
        return signal


def _source(name: str) -> str:
    return name if "/" in name else f"{name}/output"


def _target(name: str) -> str:
    return name if "/" in name else f"{name}/input"


class _Evaluation:
    """The signals of a network at one moment. Each is worked out once, when something asks for it."""

    def __init__(self, network: Network, now: Moment) -> None:
        self.network, self.now = network, now
        self.values: dict[str, jax.Array] = {}
        self.pending: list[str] = []

    def moment(self, name: str) -> PartMoment:
        shared = {field.name: getattr(self.now, field.name) for field in dataclasses.fields(Moment)}
        return PartMoment(
            **shared | {"state": self.now.state.get(name), "derived": self.now.derived[name]},
            name=name,
            read=lambda component: self.read(f"{name}/{component}"),
            read_arrivals=lambda port: self._arrivals(f"{name}/{port}"),
        )

    def _arrivals(self, port: str) -> list[jax.Array]:
        return [self.read(name) for name, link in self.network.connections.items() if _target(link.target) == port]

    def read(self, signal: str) -> jax.Array:
        if signal in self.pending:
            loop = " <- ".join([*self.pending[self.pending.index(signal) :], signal])
            raise ModelError(f"it depends on itself with no delay: {loop}. Put a Field or Node in the loop.")
        if signal not in self.values:
            self.pending.append(signal)
            self.values[signal] = self._compute(signal)
            self.pending.pop()
        return self.values[signal]

    def _compute(self, signal: str) -> jax.Array:
        connections = self.network.connections
        if signal in connections:
            link = connections[signal]
            with blame(signal, link):
                gating = self.read(_source(link.gate)) if link.gate else None
                return self.now.derived[signal](self.read(_source(link.source)), gating)
        name, _, component = signal.partition("/")
        part = self.network.parts[name]
        if not component:
            return self.read(f"{name}/{part.main_signal() if name in self.now.state else 'output'}")
        if component == "state":
            return self.now.state[name]
        with blame(name, part):
            if component in part.outputs():
                output = part.signal(component, self.moment(name))
                return _on_axes(output, part.outputs()[component], component)
            if component not in part.ports():
                raise ModelError(f"it has no port {component!r}. {suggestion(component, part.ports())}")
            return sum(self._arrivals(signal), jnp.zeros(shape_of(part.ports()[component])))


def _on_axes(values: Any, axes: Axes, what: str) -> jax.Array:
    if values is None:
        raise ModelError(f"its {what} is None. Return a value, and define initial_state if it has a rate.")
    shape, wanted = jnp.shape(values), shape_of(axes)
    if len(shape) > len(wanted) or any(n not in (1, m) for n, m in zip(shape[::-1], wanted[::-1], strict=False)):
        raise ModelError(
            f"its {what} has shape {shape}, but {describe(axes)} needs {wanted}. Check the shapes of its parameters."
        )
    return jnp.broadcast_to(jnp.asarray(values, dtype=float), wanted)


def _by_name(items: Any, kind: type, taken: Iterable[str]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for pair in items.items() if isinstance(items, Mapping) else items:
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise ModelError(f"Every {kind.__name__} needs a name. Pass a dict, such as {{'name': ...}}.")
        name, item = pair
        if not name or set(name) & set("./:[]"):
            raise ModelError(f"{name!r} cannot be a name. Choose one with none of . / : [ ] in it.")
        if name in named or name in taken:
            raise ModelError(f"The name {name!r} is used twice. Give each part and connection its own.")
        if not isinstance(item, kind):
            raise ModelError(f"{name!r} is a {type(item).__name__}, but should be a {kind.__name__}.")
        named[name] = item
    return named


def _check_axes(network: Network) -> None:
    """One name means one axis throughout a network."""
    first: dict[str, tuple[Axis, str]] = {}
    for name, part in network.parts.items():
        with blame(name, part):
            for axes in (part.axes, part.state_axes(), *part.ports().values(), *part.outputs().values()):
                locate(axes, as_names(axes))
                for axis in axes:
                    other, owner = first.setdefault(axis.name, (axis, name))
                    if other != axis:
                        raise ModelError(
                            f"its axis {axis} differs from {other} in {owner!r}. "
                            "Use one Axis for both, or name them differently."
                        )


def _try_out(network: Network) -> None:
    """Work everything out once, so that a mistake shows when the network is built."""
    now = first_moment(network)
    evaluation = _Evaluation(network, now)
    for signal in network.signals():
        evaluation.read(signal)
    network.rate(now)
    network.noise(now)
    for name, part in network.parts.items():
        if not type(part).__module__.startswith("dnfsim."):
            with blame(name, part):
                require_repeatable(functools.partial(_step_of, part, evaluation.moment(name)), _USE_KEY)


def _step_of(part: Part, now: PartMoment) -> Any:
    dynamics = () if now.state is None else (part.rate(now), part.draw_noise(now))
    return dynamics, [part.signal(output, now) for output in part.outputs()]
