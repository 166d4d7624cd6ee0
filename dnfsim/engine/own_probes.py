"""A user's functions of a `View`, traced by themselves. That takes a moment, and spares tracing the whole run."""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes, shape_of
from dnfsim.core.model import Model
from dnfsim.core.parameters import Tree
from dnfsim.engine.devices import state_shapes
from dnfsim.engine.packing import pack
from dnfsim.engine.probes import Function, Probe, View
from dnfsim.engine.tracing import Code, code_of


class TracedFunction(Probe):
    """What a function does with the signals that it reads."""

    code: Code = eqx.field(static=True)
    names: tuple[str, ...] = eqx.field(static=True)
    constants: list[Any]

    def __call__(self, view: View) -> jax.Array:
        return self.code(self.constants, [view[name] for name in self.names])


class _Given(View):
    def __init__(self, signals: Mapping[str, Axes], read: Callable[[str], jax.Array]) -> None:
        self._signals, self._read = signals, read

    def _observe(self, name: str) -> jax.Array:
        return self._read(name)


def with_functions_traced(probes: Tree, model: Model) -> Tree:
    """Any tree that holds probes. Only our own models are known to give what their `signals` say."""

    def is_function(node: Any) -> bool:
        return isinstance(node, Function)

    if not any(map(is_function, jax.tree.leaves(probes, is_leaf=is_function))) or not pack(model).layout.is_closed:
        return probes
    signals, state = model.signals(), state_shapes(model)

    def traced(function: Function) -> TracedFunction:
        read: dict[str, jax.ShapeDtypeStruct] = {}

        def zeros(name: str) -> jax.Array:
            values = jnp.zeros(shape_of(signals[name]), state[name].dtype if name in state else float)
            read[name] = jax.ShapeDtypeStruct(values.shape, values.dtype)
            return values

        def apply(values: list[jax.Array]) -> jax.Array:
            return jnp.asarray(
                function.function(_Given(signals, dict(zip(read, values, strict=True)).__getitem__)), float
            )

        jax.eval_shape(lambda: function(_Given(signals, zeros)))
        code, constants = code_of(apply, list(read.values()))
        return TracedFunction(code, tuple(read), constants)

    return jax.tree.map(lambda node: traced(node) if is_function(node) else node, probes, is_leaf=is_function)
