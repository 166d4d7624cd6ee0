"""Handing a tree to a compiled program. A small model's single numbers travel as one array, which is far quicker."""

import collections
import functools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.parameters import in_working_precision, working_type

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_CONTAINERS = (type(None), tuple, list, dict, collections.OrderedDict)
_SINGLE, _ARRAY = object(), object()
_MOST_LEAVES = 200  # beyond this, taking the array apart again slows XLA down


class Layout(NamedTuple):
    """A tree without its numbers.

    Attributes:
        leaves: Each leaf that is no number, or else its place. Without a structure, the layouts that were `joined`.
        is_closed: Whether it holds only plain data and our own code. Equal layouts then trace to the same program.
    """

    structure: Any
    leaves: tuple[Any, ...]
    is_closed: bool


class Packed(NamedTuple):
    """A tree as a static argument of `jax.jit`, and a dynamic one."""

    layout: Layout
    numbers: Any


def pack(tree: Any) -> Packed:
    """The tree, taken apart. It is cast here, since JAX remembers the type that it gave an array for good."""
    leaves, structure = jax.tree.flatten(tree)
    singles, arrays, places, closed = [], [], [], _has_closed_nodes(structure)
    for leaf in leaves:
        single = leaf.ndim == 0 and leaf.dtype.kind == "f" if type(leaf) is np.ndarray else isinstance(leaf, float)
        if single and len(leaves) <= _MOST_LEAVES:
            singles.append(leaf)
            places.append(_SINGLE)
        elif single or eqx.is_array(leaf):
            arrays.append(leaf)
            places.append(_ARRAY)
        else:
            places.append(leaf)
            closed = closed and _is_closed(leaf)
    numbers: Any = np.array(singles, working_type()), in_working_precision(arrays) if arrays else arrays
    return Packed(Layout(structure, tuple(places), closed), numbers)


def joined(*trees: Packed) -> Packed:
    """As a tuple of those trees."""
    layouts, numbers = zip(*trees, strict=True)
    return Packed(Layout(None, layouts, all(layout.is_closed for layout in layouts)), numbers)


def unpack(layout: Layout, numbers: Any) -> Any:
    """The tree again."""
    if layout.structure is None:
        return tuple(map(unpack, layout.leaves, numbers))
    singles, arrays = iter(jnp.unstack(numbers[0]) if len(numbers[0]) else ()), iter(numbers[1])
    leaves = [next(singles) if p is _SINGLE else next(arrays) if p is _ARRAY else p for p in layout.leaves]
    return jax.tree.unflatten(layout.structure, leaves)


@functools.lru_cache(maxsize=64)
def _has_closed_nodes(structure: Any) -> bool:
    def contents(node: Any) -> Iterator[Any]:
        yield node.node_data()
        for child in node.children():
            yield from contents(child)

    return all(map(_is_closed, contents(structure)))


def _is_closed(value: Any) -> bool:
    if type(value) in _PLAIN:
        return True
    if isinstance(value, tuple | list | frozenset):
        return _is_closed(type(value)) and all(map(_is_closed, value))
    if isinstance(value, type):
        return value in _CONTAINERS or value is frozenset or _is_ours(value)
    if isinstance(value, types.FunctionType):
        return _is_ours(value) and value.__closure__ is None
    return pack(value).layout.is_closed if isinstance(value, eqx.Module) else _is_ours(type(value))


def _is_ours(code: Any) -> bool:
    name = code.__globals__.get("__name__", "") if isinstance(code, types.FunctionType) else code.__module__
    return name.partition(".")[0] in ("dnfsim", "diffrax") or name == "equinox._module._flatten"
