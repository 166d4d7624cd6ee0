"""The order of work in a network or a cosivina architecture: levels of stacks of like parts, computed together.

What is traced and compiled then grows with the kinds of part, and hardly with their number.
"""

import collections
import contextlib
import functools
import graphlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.operators import Tunable
from dnfsim.core.random import name_number
from dnfsim.core.rows import Row, key_of, stacked, taken

Needs = tuple[tuple[str, tuple[int, ...]], ...]
"""For each `Tunable`, by its path in what `derive` gave, the most that any run of a batch needs."""

_FEWEST = 8
"""Fewer like parts stay apart, where each fuses with its neighbours and has the convolution that suits it."""
_LARGEST = 2**12
"""Larger ones stay apart too, so that each stays in the cache from one operation to the next."""


class Stack(eqx.Module):
    """Like modules as one, whose arrays have a row for each. For a lone module they are its own."""

    names: tuple[str, ...] = eqx.field(static=True)
    module: Any
    derived: Any = None

    @classmethod
    def of(cls, modules: Mapping[str, Any], names: Sequence[str]) -> "Stack":
        """The first lends its structure to all."""
        if len(names) == 1:
            return cls(tuple(names), modules[names[0]])
        leaves = zip(*(jax.tree.leaves(modules[name]) for name in names), strict=True)
        return cls(tuple(names), jax.tree.unflatten(jax.tree.structure(modules[names[0]]), map(stacked, leaves)))

    @property
    def key(self) -> str:
        """A lone module's name, or one for all."""
        return key_of(self.names)

    def map(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(module, derived, number, *arguments)` for each, where `number` is that of its name."""
        numbers = np.array([name_number(name) for name in self.names], np.uint32)
        if len(self.names) == 1:
            return function(self.module, self.derived, numbers[0], *arguments)
        return jax.vmap(function)(self.module, self.derived, jnp.asarray(numbers), *arguments)

    def deriving(self, derive: Callable[[Any], Any]) -> "Stack":
        """With what a function makes of each module."""
        return Stack(self.names, self.module, self.map(lambda module, *_: derive(module)))

    def rows(self, values: Any) -> dict[str, Row]:
        """Each one's part of a result, by name."""
        return {name: Row(values, row if len(self.names) > 1 else None) for row, name in enumerate(self.names)}

    def only(self, names: Sequence[str]) -> "Stack":
        """Some of them."""
        if tuple(names) == self.names:
            return self
        rows = [self.names.index(name) for name in names]
        own = (self.module, self.derived)
        return Stack(tuple(names), *jax.tree.map(lambda each: taken(each, rows) if rows[1:] else each[rows[0]], own))


def kind_of(module: Any, *more: Hashable, size: int = 0) -> Hashable:
    """Equal for modules that can be stacked; `None` for one that is large, or has code of the user's own."""
    leaves, structure = jax.tree.flatten(module)
    if size > _LARGEST or not is_ours(structure) or not all(map(eqx.is_array, leaves)):
        return None
    return structure, *(leaf.shape for leaf in leaves), *more


@functools.lru_cache(maxsize=256)
def is_ours(structure: Any) -> bool:
    """Whether a tree holds only our own classes, and Python's."""
    kind = (structure.node_data() or [object])[0]
    return kind.__module__.partition(".")[0] in ("dnfsim", "builtins") and all(map(is_ours, structure.children()))


def levels(kinds: Mapping[str, Hashable], sources: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """The names in stacks, each after those that it reads. Any in or behind a loop come last, each alone."""
    order, left, found = graphlib.TopologicalSorter(sources), dict(kinds), list[list[str]]()
    place = {name: number for number, name in enumerate(kinds)}
    with contextlib.suppress(graphlib.CycleError):  # the others can still be sorted
        order.prepare()
    while level := order.get_ready():
        by_kind = collections.defaultdict(list)
        for name in sorted(level, key=place.__getitem__):
            by_kind[left.pop(name) or name].append(name)
        for names in by_kind.values():
            found += [names] if len(names) >= _FEWEST else [[name] for name in names]
        order.done(*level)
    return [*found, *([name] for name in left)]


def like_names(kinds: Mapping[str, Hashable]) -> list[list[str]]:
    """The `levels` of work in which nothing waits for anything else."""
    return levels(kinds, dict.fromkeys(kinds, ()))


def needs_of(derived: Any) -> dict[str, jax.Array]:
    """What one run needs, by path."""
    found = {}
    for keys, node in jax.tree.leaves_with_path(derived, is_leaf=is_whole):
        path = jax.tree_util.keystr(keys)
        if isinstance(node, Tunable):
            found[path] = node.needs()
        elif is_whole(node):
            by_row = node.map(lambda _, derived, __: needs_of(derived))
            found |= {path + inner: each.max(0) for inner, each in by_row.items()}
    return found


def tuned(derived: Any, needs: Needs, above: str = "") -> Any:
    """With each operator that a batch knows the needs of tuned to them."""
    known = dict(needs)

    def change(keys: Any, node: Any) -> Any:
        path = above + jax.tree_util.keystr(keys)
        if isinstance(node, Tunable):
            return node.tuned(known[path]) if path in known else node
        if not is_whole(node):
            return node
        return Stack(node.names, node.module, node.map(lambda _, derived, __: tuned(derived, needs, path)))

    return jax.tree.map_with_path(change, derived, is_leaf=is_whole) if needs else derived


def is_whole(node: Any) -> bool:
    """Whether a piece of what `derive` gave is tuned as one."""
    return isinstance(node, Tunable) or (isinstance(node, Stack) and len(node.names) > 1)
