"""Handing a tree to a compiled program. A small model's single numbers travel as one array, which is far quicker."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import numpy as np

from dnfsim.core.fingerprint import own_code
from dnfsim.core.parameters import in_working_precision, working_type

Result = TypeVar("Result")

_SINGLE, _ARRAY = object(), object()
_MOST_LEAVES = 200  # beyond this, taking the array apart again slows the compiler down


class Layout(NamedTuple):
    """What a program is compiled for: the structure, each leaf that is no number or else its place, and `own_code`."""

    structure: Any
    leaves: tuple[Any, ...]
    code: str


class Packed(NamedTuple):
    """A tree as a static argument of `jax.jit`, and a dynamic one."""

    layout: Layout
    numbers: tuple[np.ndarray, list[Any]]


def pack(tree: Any) -> Packed:
    """The tree, taken apart. It is cast here, since JAX remembers the type that it gave an array for good."""
    leaves, structure = jax.tree.flatten(tree)
    singles, arrays, places = [], [], []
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
    numbers: Any = np.array(singles, working_type()), in_working_precision(arrays) if arrays else arrays
    return Packed(Layout(structure, tuple(places), own_code(structure, places)), numbers)


def unpack(layout: Layout, numbers: tuple[Any, list[Any]]) -> Any:
    """The tree again."""
    singles, arrays = map(iter, numbers)
    leaves = [next(singles) if p is _SINGLE else next(arrays) if p is _ARRAY else p for p in layout.leaves]
    return jax.tree.unflatten(layout.structure, leaves)


def compiled(function: Callable[..., Result]) -> Callable[..., Result]:
    """Like `equinox.filter_jit`, but it compiles again if the user's own code in the arguments reads other values."""
    jitted = eqx.filter_jit(lambda code, *arguments: function(*arguments))

    @functools.wraps(function)
    def call(*arguments: Any) -> Result:
        leaves, structure = jax.tree.flatten(arguments)
        return jitted(own_code(structure, leaves), *arguments)

    return call
