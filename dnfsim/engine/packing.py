"""Handing a tree to a compiled program. A model has up to thousands of single numbers, and they travel as one array."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from dnfsim.core.parameters import in_working_precision

_SINGLE, _ARRAY = object(), object()


class Layout(NamedTuple):
    """What a program is compiled for: the tree's structure, and each leaf that is no number, or else its place."""

    structure: Any
    leaves: tuple[Any, ...]


class Packed(NamedTuple):
    """A tree as a static argument of `jax.jit`, and a dynamic one."""

    layout: Layout
    numbers: tuple[np.ndarray, list[Any]]


def pack(tree: Any) -> Packed:
    """The tree, taken apart."""
    leaves, structure = jax.tree.flatten(tree)
    singles, arrays, places = [], [], []
    for leaf in leaves:
        if (leaf.ndim == 0 and leaf.dtype.kind == "f") if type(leaf) is np.ndarray else isinstance(leaf, float):
            singles.append(leaf)
            places.append(_SINGLE)
        elif eqx.is_array(leaf):
            arrays.append(leaf)
            places.append(_ARRAY)
        else:
            places.append(leaf)
    return Packed(Layout(structure, tuple(places)), (np.array(singles, np.float64), arrays))


def unpack(layout: Layout, numbers: tuple[Any, list[Any]]) -> Any:
    """The tree again, in working precision."""
    singles, arrays = map(iter, in_working_precision(numbers))
    leaves = [next(singles) if p is _SINGLE else next(arrays) if p is _ARRAY else p for p in layout.leaves]
    return jax.tree.unflatten(layout.structure, leaves)
