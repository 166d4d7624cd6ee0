"""From a jaxpr to the graph. Calls are written out, and a primitive that has no rule becomes a call to XLA."""

import collections
import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from dnfsim.fusion import control, elementwise, keys, primitives, windows
from dnfsim.fusion.arrays import clip, constant, full, part, reduce, undefined, where
from dnfsim.fusion.graph import BOOL, Array, Unsupported, current, leaf, live
from dnfsim.fusion.indexing import identity

_CALLS = {"jit", "closed_call", "eval_jaxpr", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint"}
_UNCHANGED = {"copy", "stop_gradient", "name", "optimization_barrier", "device_put", "random_wrap", "random_unwrap"}
_WRITTEN_IN_JAX = {  # Equinox's, in the stages of Diffrax's solvers
    *("unvmap_all", "unvmap_any", "unvmap_max", "nonbatchable", "nondifferentiable_backward"),
    *("select_if_vmap", "maybe_set", "vprim"),
}
_HINTS = {  # parameters that change no result of ours
    *("sharding", "out_sharding", "weak_type", "accuracy", "precision", "impl"),
    *("indices_are_sorted", "unique_indices", "update_consts"),
}
_TYPES = {np.dtype(name) for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")}
_MOST_CALLS = 12
"""Each call to XLA is compiled by itself. With more, XLA had better have the whole program."""
_GENERATOR = "threefry2x32"
RULES: dict[str, Callable[..., Any]] = elementwise.RULES | primitives.RULES | windows.RULES | keys.RULES


def is_key(value: Any) -> bool:
    """Whether an array, or its type, is of random keys."""
    dtype = getattr(value, "dtype", BOOL)
    return not isinstance(dtype, np.dtype) and jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


def plain(value: Any) -> Any:
    """An array, with the words of its keys if it has any."""
    return jax.random.key_data(value) if is_key(value) else value


def typed(value: Any, aval: Any) -> Any:
    """The reverse of `plain`."""
    if aval.dtype == jax.dtypes.float0:
        return np.zeros(aval.shape, aval.dtype)
    return jax.random.wrap_key_data(value, impl=_GENERATOR) if is_key(aval) else value


def as_result(values: Any, aval: Any) -> Any:
    """A node's elements, in the shape and type of an output."""
    return typed(values.reshape((*aval.shape, 2) if is_key(aval) else aval.shape), aval)


def room_for(aval: Any) -> Array:
    """An array that has the shape and type in which such a value is kept."""
    if is_key(aval):
        if aval.dtype != _default_key():
            raise Unsupported(f"random keys of the type {aval.dtype}")
        return undefined((*aval.shape, 2), keys.WORD)
    return undefined(aval.shape, BOOL if aval.dtype == jax.dtypes.float0 else aval.dtype)


@functools.cache
def _default_key() -> Any:
    return jax.eval_shape(lambda: jax.random.key(0, impl=_GENERATOR)).dtype


def translate(jaxpr: Any) -> list[Array]:
    """The outputs of a closed jaxpr, from nodes of the kind "input"."""
    outputs = _evaluate(jaxpr, *_inputs([room_for(aval) for aval in jaxpr.in_avals]))
    calls = {node.detail: node.scope for node in live(outputs) if isinstance(node.detail, control.Call)}
    for call, scope in calls.items():
        if scope.parent or len(calls) > _MOST_CALLS:
            raise Unsupported(f"the primitive {call.name!r}" + " inside a loop or a branch" * bool(scope.parent))
    return outputs


def _inputs(likes: Sequence[Array]) -> list[Array]:
    """A node has the numbers of its arguments. Single numbers of one type share one, so that stacking them is free."""
    groups = collections.defaultdict(list)
    for number, like in enumerate(likes):
        groups[number if like.shape else like.dtype.name].append(number)
    found: dict[int, Array] = {}
    for numbers in groups.values():
        like = likes[numbers[0]]
        together = leaf("input", like.dtype, (len(numbers), *like.shape), numbers)
        found |= {number: part(together, 0, place) for place, number in enumerate(numbers)}
    return [found[number] for number in range(len(likes))]


def _evaluate(closed: Any, *arguments: Array) -> list[Array]:
    jaxpr = getattr(closed, "jaxpr", closed)
    if jaxpr.effects:
        raise Unsupported("side effects, such as printing")
    consts = [_constant(v, var.aval) for v, var in zip(getattr(closed, "consts", ()), jaxpr.constvars, strict=True)]
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*consts, *arguments], strict=True))

    def read(var: Any) -> Array:
        return _constant(var.val, var.aval) if isinstance(var, Literal) else known[var]

    for equation in jaxpr.eqns:
        known.update(zip(equation.outvars, _equation(equation, list(map(read, equation.invars))), strict=True))
    return list(map(read, jaxpr.outvars))


def _constant(value: Any, aval: Any) -> Array:
    if isinstance(value, jax.core.Tracer):
        raise Unsupported("a jit, vmap or grad of your own")
    if aval.dtype == jax.dtypes.float0:
        return full(aval.shape, False, BOOL)
    if is_key(aval):
        return constant(np.asarray(plain(value), room_for(aval).dtype))
    return constant(np.asarray(value, aval.dtype))


def _equation(equation: Any, operands: list[Array]) -> Sequence[Array]:
    name, params = equation.primitive.name, equation.params
    if name in _CALLS:
        return _evaluate(params["jaxpr" if "jaxpr" in params else "call_jaxpr"], *operands)
    if name in _WRITTEN_IN_JAX:
        written = jax.make_jaxpr(functools.partial(equation.primitive.impl, **params))
        return _evaluate(written(*(var.aval for var in equation.invars)), *operands)
    likes = [room_for(var.aval) for var in equation.outvars]
    if name in _UNCHANGED:
        return operands
    if name in ("empty", "empty2") or all(0 in like.shape for like in likes):
        return [full(like.shape, 0, like.dtype) for like in likes]
    if name in _CONTROL:
        return _CONTROL[name](operands, likes, **params)
    if name in RULES and all(each.dtype in _TYPES for each in (*operands, *likes)):
        with contextlib.suppress(Unsupported, TypeError):  # a newer JAX may have a parameter that the rule lacks
            return [each.broadcast(like.shape) for each, like in zip(_by_rule(equation, operands), likes, strict=True)]
    return control.call(name, jax.jit(functools.partial(_bind, equation)), operands, likes)


def _by_rule(equation: Any, operands: list[Array]) -> Sequence[Array]:
    name, keyed = equation.primitive.name, [is_key(var.aval) for var in equation.invars]

    params = {key: value for key, value in equation.params.items() if key not in _HINTS}

    def results(operands: list[Array]) -> Sequence[Array]:
        made = RULES[name](*operands, **params)
        return [made] if isinstance(made, Array) else made

    if name in keys.RULES or not any(keyed):
        return results(operands)
    if not is_key(equation.outvars[0].aval) or equation.params.get("fill_value") is not None:
        raise Unsupported
    # Keys can only be moved about, which is done to each of their words.
    words = zip(*[keys.words(a) if key else [a, a] for a, key in zip(operands, keyed, strict=True)], strict=True)
    return [keys.joined(pair) for pair in zip(*map(results, map(list, words)), strict=True)]


def _bind(equation: Any, *arguments: Any) -> list[Any]:
    pairs = zip(arguments, equation.invars, strict=True)
    made = equation.primitive.bind(*(typed(value, var.aval) for value, var in pairs), **equation.params)
    return list(map(plain, made if equation.primitive.multiple_results else [made]))


def _scan(operands: list[Array], likes: list[Array], jaxpr: Any, length: int, reverse: bool, **more: Any) -> Any:
    if "ft_in" in more:  # since JAX 0.11
        fixed, carried, _ = map(len, more["ft_in"].unpack())
    else:
        fixed, carried = more["num_consts"], more["num_carry"]
    body = functools.partial(_evaluate, jaxpr, *operands[:fixed])
    firsts, rows = operands[fixed : fixed + carried], operands[fixed + carried :]
    return control.scan(length, firsts, rows, likes[carried:], body, reverse)


def _while(
    operands: list[Array], _: Any, cond_nconsts: int, body_nconsts: int, cond_jaxpr: Any, body_jaxpr: Any
) -> Any:
    """Under `vmap` there can be a test for each run. The loop then goes on while any holds, for just those runs."""
    fixed = cond_nconsts + body_nconsts

    def tested(carries: Sequence[Array]) -> list[Array]:
        (holds,) = _evaluate(cond_jaxpr, *operands[:cond_nconsts], *carries)
        return [reduce("or", [holds], []), holds, *carries]

    def turn(counter: Array, going: Array, holds: Array, *carries: Array) -> list[Array]:
        made = _evaluate(body_jaxpr, *operands[cond_nconsts:fixed], *carries)
        if holds.shape:
            pairs = zip(made, carries, strict=True)
            made = [where(holds.view(new.shape, identity(len(holds.shape))), new, old) for new, old in pairs]
        return tested(made)

    return control.loop(None, tested(operands[fixed:]), turn)[2:]


def _cond(operands: list[Array], _: Any, branches: Any, branches_platforms: Any = None) -> Any:
    arms = [functools.partial(_evaluate, jaxpr) for jaxpr in branches]
    if branches_platforms:
        pairs = zip(arms, branches_platforms, strict=True)
        return next(arm for arm, own in pairs if not own or current().platform in own)(*operands[1:])
    return control.branch(clip(operands[0], 0, len(arms) - 1), operands[1:], arms)


_CONTROL: dict[str, Callable[..., Any]] = {"scan": _scan, "while": _while, "cond": _cond}
