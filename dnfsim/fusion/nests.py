"""A group of tasks as one nest of loops: what to load, compute and store at each point. Like nests compare equal."""

import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dnfsim.fusion.graph import Array, Node
from dnfsim.fusion.indexing import ZERO, Index, Indices, Shape, axes_in, axis, composed, flat, identity
from dnfsim.fusion.storing import is_map


class Value(NamedTuple):
    """An operation on earlier values, by their numbers.

    A "load" reads element `at` of the nest's array `detail`, and an "iota" is `at` itself. In `at`, the offset
    -1 is value 0, -2 is value 1, and so on.
    """

    op: str
    dtype: np.dtype
    operands: tuple[int, ...] = ()
    detail: Any = None
    at: Index = ZERO


class Store(NamedTuple):
    """Value `value` goes to element `at` of an array, or is combined with it, if value `valid` is true.

    If it `reduces`, it is first combined over the nest's reduced axes, and then replaces the element.
    """

    value: int
    array: int
    at: Index
    combine: str = "set"
    reduces: bool = False
    valid: int | None = None


class Nest(NamedTuple):
    """Loops over axes of these sizes. At each point, all loads come before all stores.

    Attributes:
        limit: A value that says how far the one reduced axis goes.
        ordered: The axes along which two points may store to the same element, so that one must wait for the other.
    """

    sizes: Shape
    reduced: tuple[int, ...]
    values: tuple[Value, ...]
    stores: tuple[Store, ...]
    limit: int | None
    ordered: tuple[int, ...]


class NestWriter:
    """Builds a nest. `arrays` then has the node and the first element of each array that it uses.

    Args:
        stored: The nodes that are in memory.
        lone: Those that have only one user.
        home: Gives the node whose memory a node lies in.
        extent: Gives the shape of that memory.
    """

    def __init__(
        self,
        stored: Container[Node],
        lone: Container[Node],
        home: Callable[[Node], Node],
        extent: Callable[[Node], Shape],
    ) -> None:
        self._stored, self._lone, self._home, self._extent = stored, lone, home, extent
        self._values: dict[Value, int] = {}
        self._known: dict[tuple[Node, Indices], int] = {}
        self._numbers: dict[Node, int] = {}
        self.arrays: list[tuple[Node, int]] = []

    def write(self, nodes: Sequence[Node], needed: Container[Node]) -> Nest:
        """For nodes of one domain, in order. Those that are not `needed` elsewhere are not stored."""
        sizes, stores, limit = nodes[0].domain, [], None
        reduced: tuple[int, ...] = ()
        here = identity(len(sizes))
        for node in nodes:
            if is_map(node):
                value = self._known[node, here] = self._computed(node, here)
                stores += [Store(value, *self._element(node, here))] if node in needed else []
                continue
            assert node.place is not None
            first, *rest = (self._read(array, here) for array in node.operands)
            if node.op == "reduce":
                reduced = tuple(own for own in range(len(sizes)) if own not in axes_in(node.place))
                value = self._add(Value("mul", node.dtype, (first, *rest))) if rest else first
                stores.append(Store(value, *self._element(node, node.place), node.detail, True))
                limit = self._read(node.limit, here) if node.limit else None
            else:
                element = self._element(node, composed(node.place, (*here, *_offsets(rest[1:]))))
                stores.append(Store(first, *element, node.detail, False, None if node.operands[1].value else rest[0]))
        ordered = tuple(sorted({own for node in nodes if node.op == "scatter" for own in clashing(node)}))
        return _with_fewest_axes(Nest(sizes, reduced, tuple(self._values), tuple(stores), limit, ordered))

    def _add(self, value: Value) -> int:
        return self._values.setdefault(value, len(self._values))

    def _element(self, node: Node, index: Indices) -> tuple[int, Index]:
        home = self._home(node)
        at = flat(index, self._extent(home))
        if home not in self._numbers:
            self._numbers[home] = len(self.arrays)
            self.arrays.append((home, at.constant))
        return self._numbers[home], at + -self.arrays[self._numbers[home]][1]

    def _read(self, array: Array, counters: Indices) -> int:
        node, index = key = array.node, composed(array.index, counters)
        if key not in self._known:
            if node in self._stored:
                self._known[key] = self._add(Value("load", node.dtype, (), *self._element(node, index)))
            else:
                self._known[key] = self._computed(node, index)
        return self._known[key]

    def _computed(self, node: Node, index: Indices) -> int:
        if node.op in ("literal", "undefined"):
            return self._add(
                Value(
                    "literal",
                    node.dtype,
                    (),
                    np.array(node.detail or 0 if node.op == "undefined" else node.detail, node.dtype).tobytes(),
                )
            )
        if node.op == "iota":
            return self._add(Value("iota", node.dtype, at=index[0]))
        first, *rest = node.operands
        if node.op in ("copy", "gather"):
            return self._read(first, (*index, *_offsets([self._read(array, index) for array in rest])))
        if node.op in ("add", "sub") and node.dtype.kind == "f":
            # One rounding in place of two. It depends on the node alone, so a node has the same value in any nest.
            for side, product in enumerate(node.operands):
                if product.node.op == "mul" and product.node in self._lone and product.node not in self._stored:
                    inner = composed(product.index, index)
                    terms = [
                        *(self._read(a, inner) for a in product.node.operands),
                        self._read(node.operands[1 - side], index),
                    ]
                    if node.op == "sub":
                        terms[2 - 2 * side] = self._add(Value("neg", node.dtype, (terms[2 - 2 * side],)))
                    return self._add(Value("fmuladd", node.dtype, tuple(terms)))
        return self._add(Value(node.op, node.dtype, tuple([self._read(array, index) for array in node.operands])))


def _offsets(values: Sequence[int]) -> Iterator[Index]:
    return (axis(-1 - value) for value in reversed(values))


def clashing(scatter: Node) -> set[int]:
    """The axes of the domain that cannot be told from the place that a point goes to."""
    unknown, place = set(range(len(scatter.domain))), scatter.place or ()
    for index in place * len(place):
        shifts = {along for own, _ in index.terms if own < 0 for along in axes_in(scatter.operands[1 - own].index)}
        steps = sorted((abs(step), own) for own, step in index.terms if own in unknown)
        reaches = itertools.accumulate((step * (scatter.domain[own] - 1) for step, own in steps), initial=0)
        if not shifts & unknown and all(step > reach for (step, _), reach in zip(steps, reaches, strict=False)):
            unknown -= {own for _, own in steps}
    return unknown


def _with_fewest_axes(nest: Nest) -> Nest:
    """Two neighbouring axes become one if every array lies that way."""
    steps = [dict(value.at.terms) for value in nest.values] + [dict(store.at.terms) for store in nest.stores]
    sizes, numbers, kinds = list[int](), dict[int, int](), (nest.reduced, nest.ordered)
    for own, size in enumerate(nest.sizes):
        alike = own and nest.limit is None and all((own in kind) == (own - 1 in kind) for kind in kinds)
        if alike and all(each.get(own - 1, 0) == size * each.get(own, 0) for each in steps):
            del numbers[own - 1]
            size *= sizes.pop()
        numbers[own] = len(sizes)
        sizes.append(size)
    if len(sizes) == len(nest.sizes):
        return nest

    def moved(each: Any) -> Any:
        terms = tuple((numbers.get(own, own), step) for own, step in each.at.terms if own < 0 or own in numbers)
        return each._replace(at=Index(each.at.constant, terms))

    reduced, ordered = (tuple(numbers[own] for own in kind if own in numbers) for kind in kinds)
    return Nest(tuple(sizes), reduced, tuple(map(moved, nest.values)), tuple(map(moved, nest.stores)), None, ordered)
