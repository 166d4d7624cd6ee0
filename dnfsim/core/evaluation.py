"""The signals of a network at one moment. Each is worked out once for a whole stack, when something asks for it."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes, describe, shape_of
from dnfsim.core.connection import Connection
from dnfsim.core.errors import ModelError, blame, suggestion
from dnfsim.core.model import Moment
from dnfsim.core.part import Part, PartMoment
from dnfsim.core.rows import Row, rows_of, together, totals
from dnfsim.core.stacks import Stack

_ARRIVALS = "/arrivals"


class _Wanted(Exception):
    """A stacked part has asked for a signal, which must be worked out for all of them outside its own code."""


class Evaluation:
    """`now.derived` has the stacks, and `now.state` may be stacked or not."""

    def __init__(self, connections: Mapping[str, Connection], now: Moment) -> None:
        self._connections, self._now, self.state = connections, now, rows_of(now.state)
        self._stacks: dict[str, Stack] = {name: stack for stack in now.derived.values() for name in stack.names}
        self._values: dict[tuple[str, str], Any] = {}
        self._pending: dict[tuple[str, str], str] = {}

    @functools.cached_property
    def _into(self) -> dict[str, list[str]]:
        found = collections.defaultdict(list)
        for name, link in self._connections.items():
            found[link.port].append(name)
        return found

    def row(self, signal: str) -> Row:
        """One signal."""
        name, _, component = signal.partition("/")
        stack = self._stacks[name]
        if not component and name not in self._connections:
            component = stack.module.main_signal() if name in self.state else "output"
        if component == "state":
            return self.state[name]
        return Row(self._of(stack, component), stack.names.index(name) if stack.names[1:] else None)

    def apply(self, stack: Stack, function: Callable[[Part, PartMoment], Any]) -> Any:
        """A function's results for a stack of parts."""
        shared = {field.name: getattr(self._now, field.name) for field in dataclasses.fields(Moment)}
        state = self._of(stack, "state") if stack.names[0] in self.state else None
        given: dict[str, Any] = {}

        def one(part: Part, derived: Any, number: Any, state: Any, given: dict[str, Any]) -> Any:
            def read(component: str) -> Any:
                if not stack.names[1:]:
                    return self._of(stack, component)
                if component not in given:
                    raise _Wanted(component)
                return given[component]

            own = {"state": state, "derived": derived, "name": stack.names[0], "number": number, "read": read}
            return function(part, PartMoment(**shared | own, read_arrivals=lambda port: list(read(port + _ARRIVALS))))

        with blame(stack.names[0], stack.module):
            while True:
                try:
                    return stack.map(one, state, given)
                except _Wanted as wanted:
                    component = wanted.args[0]
                given[component] = self._of(stack, component)

    def _of(self, stack: Stack, component: str) -> Any:
        key, signal = (stack.names[0], component), f"{stack.names[0]}/{component}".removesuffix(_ARRIVALS).rstrip("/")
        if key in self._pending:
            loop = " <- ".join([*list(self._pending.values())[list(self._pending).index(key) :], signal])
            raise ModelError(f"it depends on itself with no state between: {loop}. Put a Field or Node in the loop.")
        if key not in self._values:
            self._pending[key] = signal
            self._values[key] = self._compute(stack, component)
            del self._pending[key]
        return self._values[key]

    def _compute(self, stack: Stack, component: str) -> Any:
        module, port = stack.module, component.removesuffix(_ARRIVALS)
        if isinstance(module, Connection):
            with blame(stack.names[0], module):
                sources = zip(*(self._connections[name].signals for name in stack.names), strict=True)
                read = [together(list(map(self.row, signals))) for signals in sources]
                if module.delay is not None:
                    read[0] = self._now.delayed(f"{stack.names[0]}.delay", read[0], module.delay)
                return stack.map(lambda _, transmit, __, *values: transmit(*values), *read)
        if component == "state":
            return together([self.state[name] for name in stack.names])
        if (axes := module.outputs().get(component)) is not None:
            return self.apply(stack, lambda part, now: on_axes(part.signal(component, now), axes, component))
        if port not in module.ports():
            raise ModelError(f"it has no port {port!r}. {suggestion(port, module.ports())}")
        terms = [list(map(self.row, self._into[f"{name}/{port}"])) for name in stack.names]
        shape = shape_of(module.ports()[port])
        if port == component:
            return totals(terms, shape)
        nothing = Row(jnp.zeros(shape))
        return [together([own[i] if own[i:] else nothing for own in terms]) for i in range(max(map(len, terms)))]


def on_axes(values: Any, axes: Axes, what: str) -> jax.Array:
    """What a part has given, checked and spread over its axes."""
    if values is None:
        raise ModelError(f"its {what} is None. Return a value, and define initial_state if it has a rate.")
    shape, wanted = jnp.shape(values), shape_of(axes)
    if len(shape) > len(wanted) or any(n not in (1, m) for n, m in zip(shape[::-1], wanted[::-1], strict=False)):
        raise ModelError(
            f"its {what} has shape {shape}, but {describe(axes)} needs {wanted}. Check the shapes of its parameters."
        )
    return jnp.broadcast_to(jnp.asarray(values, dtype=float), wanted)
