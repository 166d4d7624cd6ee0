"""From a request to its jaxpr.

A request that holds any of the user's own code is traced at every call, since that code may now read other values.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np

from dnfsim.engine.identity import Identity, identity
from dnfsim.engine.packing import Layout, pack, unpack

Result = TypeVar("Result")

_KEPT = 32
"""JAX keeps what it has made of a function for as long as that lives, so only this many of each sort do."""


@dataclasses.dataclass(frozen=True)
class Traced:
    """A function of a packed tree's numbers, and of any further arrays.

    Attributes:
        key: Equal for those that give the same results for arguments of the same shapes.
    """

    jitted: Any
    constants: list[Any]
    key: Hashable

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(self.constants, *arguments)

    def shapes(self, *arguments: Any) -> Any:
        """Those of the result."""
        return self.jitted.eval_shape(self.constants, *arguments)

    def identity(self, numbers: Any, *rest: Any) -> Identity:
        """Of the function, and of the tree's numbers too."""
        return identity((self.jitted.trace(self.constants, numbers, *rest).jaxpr, self.constants, numbers))


def traced(function: Callable[..., Any], layout: Layout, numbers: Any, *rest: Any) -> Traced:
    """`function(tree, *rest)`, for arrays of these shapes."""
    if layout.is_closed:
        return Traced(_closed(function, layout), [], (function, layout))
    code, constants = code_of(_unpacking(function, layout), [], numbers, *rest)
    return Traced(_open(code), constants, (code.identity, code.results, identity(constants)))


@dataclasses.dataclass(frozen=True)
class Code:
    """A traced function, which no longer depends on anything in Python. Equal ones do the same."""

    identity: Identity
    results: Any
    jaxpr: Any = dataclasses.field(compare=False)

    def __call__(self, constants: list[Any], *arguments: Any) -> Any:
        typed = [
            own if own.dtype == var.aval.dtype else own.astype(var.aval.dtype)
            for own, var in zip(constants, self.jaxpr.constvars, strict=True)
        ]
        return jax.tree.unflatten(self.results, jax.core.eval_jaxpr(self.jaxpr, typed, *jax.tree.leaves(arguments)))


def code_of(function: Callable[..., Any], *arguments: Any) -> tuple[Code, list[Any]]:
    """For arrays of these shapes; and copies of the arrays that it read."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    constants = [each if isinstance(each, jax.Array) else np.array(each) for each in closed.consts]
    return Code(identity(closed.jaxpr), jax.tree.structure(shapes), closed.jaxpr), constants


def compiled(function: Callable[..., Result]) -> Callable[..., Result]:
    """Like `jax.jit`, for arguments that are any trees."""

    @functools.wraps(function)
    def applied(arguments: tuple[Any, ...]) -> Result:
        return function(*arguments)

    @functools.wraps(function)
    def call(*arguments: Any) -> Result:
        layout, numbers = pack(arguments)
        return traced(applied, layout, numbers)(numbers)

    return call


def _unpacking(function: Callable[..., Any], layout: Layout) -> Callable[..., Any]:
    def run(_: list[Any], numbers: Any, *rest: Any) -> Any:
        # An accelerator would round a user's own products to TF32 or bfloat16.
        with jax.default_matmul_precision(jax.config.values["jax_default_matmul_precision"] or "highest"):
            return function(unpack(layout, numbers), *rest)

    run.__name__ = function.__name__
    return run


@functools.lru_cache(maxsize=_KEPT)
def _closed(function: Callable[..., Any], layout: Layout) -> Callable[..., Any]:
    return jax.jit(_unpacking(function, layout))


@functools.lru_cache(maxsize=_KEPT)
def _open(code: Code) -> Callable[..., Any]:
    return jax.jit(lambda constants, *arguments: code(constants, *arguments))
