"""A program as a graph of nodes, which read each other through views.

Slicing, broadcasting and transposing only make another view. Equal nodes are made once, and each belongs to the
outermost loop that has all its operands, so nothing is computed twice or repeated in a loop that does not change it.
"""

import contextlib
import contextvars
import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dnfsim.fusion import algebra
from dnfsim.fusion.indexing import ZERO, Index, Indices, Shape, axes_in, composed, identity, offsets, renumbered

BOOL, INT = np.dtype(bool), np.dtype(np.int32)


class Unsupported(Exception):
    """The program needs something that the fused back end lacks."""


class Scope:
    """The whole program, the body of a loop, or an arm of a branch."""

    def __init__(self, parent: "Scope | None" = None, platform: str = "cpu") -> None:
        self.parent = parent
        self.platform: str = platform if parent is None else parent.platform
        self.known: dict[Any, Any] = {} if parent is None else parent.known

    def chain(self) -> list["Scope"]:
        """This scope and those around it, from the inside out."""
        return [self, *(self.parent.chain() if self.parent else ())]

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """In this block, new loops and branches go here."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: contextvars.ContextVar[Scope] = contextvars.ContextVar("scope")
current = _current.get


@dataclasses.dataclass(eq=False, slots=True, repr=False)
class Node:
    """An array, and how it is made: by doing `op` to its operands at each point of `domain`.

    Attributes:
        op: An elementwise operation, or one of these.
            "input", "constant", "literal", "undefined", "iota" and a loop's "counter" have no operands.
            "gather" reads its first operand at the offsets that the others give.
            "reduce" combines the product of its operands over the axes that `place` lacks.
            "scatter" combines its first operand into `base` where the second is true, at the offsets that follow.
            "carry" and "result" belong to a loop, a branch or a call: see `control.py`.
        shape: It has no axes of size 1.
        place: For a reduce or scatter, where a point of the domain goes. Other nodes' domain is their shape.
        detail: A value, a number, the operation that combines, or the loop.
        limit: For a reduce over one axis, how far to go.
    """

    op: str
    dtype: np.dtype
    shape: Shape
    scope: Scope
    domain: Shape = ()
    operands: tuple["Array", ...] = ()
    detail: Any = None
    place: Indices | None = None
    base: "Array | None" = None
    limit: "Array | None" = None

    @property
    def whole(self) -> "Array":
        """The plain view."""
        return Array(self, self.shape, identity(len(self.shape)))

    @property
    def inputs(self) -> list["Array"]:
        """All that it reads."""
        return [*self.operands, *filter(None, (self.base, self.limit))]


def _operator(op: str, reflected: bool = False) -> Any:
    return (lambda a, b: apply(op, b, a)) if reflected else lambda *arrays: apply(op, *arrays)


@dataclasses.dataclass(eq=False, slots=True, repr=False)
class Array:
    """A view: `index` gives the node's position for each position in `shape`. It has NumPy's operators, but for ==."""

    node: Node
    shape: Shape
    index: Indices

    __array_priority__ = 1000
    __add__, __sub__, __mul__, __truediv__, __neg__, __abs__ = map(
        _operator, ("add", "sub", "mul", "div", "neg", "abs")
    )
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, True) for op in ("add", "sub", "mul", "div"))
    __and__, __or__, __xor__, __invert__ = map(_operator, ("and", "or", "xor", "not"))
    __lt__, __le__, __lshift__, __rshift__ = map(_operator, ("lt", "le", "shl", "shr"))
    __gt__, __ge__ = (_operator(op, True) for op in ("lt", "le"))

    @property
    def dtype(self) -> np.dtype:
        """Of its elements."""
        return self.node.dtype

    @property
    def value(self) -> Any:
        """The number that it holds everywhere, if that is known; else `None`."""
        return self.node.detail if self.node.op == "literal" else None

    @property
    def is_whole(self) -> bool:
        """Whether it shows its node just as that is."""
        return self.shape == self.node.shape and self.index == identity(len(self.shape))

    def view(self, shape: Sequence[int], counters: Sequence[Index]) -> "Array":
        """An array of another shape, given this one's position for each of its own."""
        shape = tuple(map(int, shape))
        index = composed(self.index, counters)
        if 1 in shape and index:
            index = composed(
                index, [ZERO if n == 1 else own for n, own in zip(shape, identity(len(shape)), strict=True)]
            )
        return _looked_through(Array(self.node, shape, index))

    def broadcast(self, shape: Shape) -> "Array":
        """By NumPy's rule."""
        return self if shape == self.shape else self.view(shape, identity(len(shape))[len(shape) - len(self.shape) :])

    def transpose(self, order: Sequence[int]) -> "Array":
        """With the axes in another order. Those of size 1 may be left out."""
        return self.view([self.shape[own] for own in order], renumbered(len(self.shape), order))

    def astype(self, dtype: Any) -> "Array":
        """Converted. A float must be within the range of the integer that it becomes."""
        return self if dtype == self.dtype else apply("convert", self, dtype=np.dtype(dtype))


def _looked_through(array: Array) -> Array:
    """A view of just one of the pieces that were put together reads that piece itself."""
    while (node := array.node).op == "scatter" and node.detail == "set" and len(node.operands) == 2:
        assert node.place is not None and node.base is not None
        if node.operands[1].value is None or any(
            (own + -own.constant).plain is None and own.terms for own in node.place
        ):
            break
        spans = [(a.span(array.shape), b.span(node.domain)) for a, b in zip(array.index, node.place, strict=True)]
        if any(read[1] < put[0] or read[0] > put[1] for read, put in spans):
            array = Array(node.base.node, array.shape, composed(node.base.index, array.index))
        elif all(put[0] <= read[0] and read[1] <= put[1] for read, put in spans):
            found = {b.terms[0][0]: a + -b.constant for a, b in zip(array.index, node.place, strict=True) if b.terms}
            piece = node.operands[0]
            array = Array(piece.node, array.shape, composed(piece.index, [found[own] for own in sorted(found)]))
        else:
            break
    return array


def make(op: str, dtype: np.dtype, shape: Shape, domain: Shape, operands: Iterable[Array], **more: Any) -> Node:
    """The one node with these fields. Unless a scope is given, it is the innermost of its inputs'."""
    here = current()
    node = Node(op, dtype, shape, more.pop("scope", None), domain, tuple(operands), **more)
    inputs = node.inputs
    detail = node.detail.tobytes() if op == "literal" else node.detail
    key = (op, dtype, shape, domain, detail, node.place, node.scope, *[(a.node, a.index) for a in inputs])
    if (known := here.known.setdefault(key, node)) is node and node.scope is None:
        scopes = {array.node.scope for array in inputs} or {here.chain()[-1]}
        node.scope = scopes.pop() if len(scopes) == 1 else max(scopes, key=lambda scope: len(scope.chain()))
    return known


def leaf(op: str, dtype: Any, shape: Sequence[int], detail: Any = None, scope: Scope | None = None) -> Array:
    """A view of a new node that has no operands, or none yet."""
    kept = [own for own, size in enumerate(shape) if size != 1]
    sizes = tuple(shape[own] for own in kept)
    node = Node(op, np.dtype(dtype), sizes, scope or current().chain()[-1], sizes, (), detail)
    return Array(node, tuple(shape), tuple(identity(len(shape))[own] for own in kept))


def become(node: Node, array: Array) -> None:
    """Turn a node into a copy of an array, for all that read it."""
    node.scope.known.clear()
    node.op, node.shape, node.domain, node.operands = "copy", array.shape, array.shape, (array,)
    node.detail = node.place = None


def literal(value: Any, dtype: Any) -> Array:
    """One number."""
    return make("literal", np.dtype(dtype), (), (), (), detail=np.asarray(value).astype(dtype)[()]).whole


def mapped(op: str, dtype: np.dtype, operands: Sequence[Array], scope: Scope | None = None) -> Array:
    """An operation at each position. The node has only the axes that matter, in the order of its largest operand."""
    shape = operands[0].shape
    used = [[own for own in axes_in(array.index) if own >= 0] for array in operands]
    order = sorted({own for axes in used for own in axes})
    order = next((axes for axes in used if len(axes) == len(order) and op != "gather"), order)
    domain, counters = tuple([shape[own] for own in order]), renumbered(len(shape), order) + offsets(len(operands))
    if len(order) < len(shape) or order != sorted(order):
        operands = [Array(array.node, domain, composed(array.index, counters)) for array in operands]
    node = make(op, dtype, domain, domain, operands, scope=scope)
    return Array(node, shape, tuple([identity(len(shape))[own] for own in order]))


def apply(op: str, *operands: Any, dtype: np.dtype | None = None) -> Array:
    """An elementwise operation on arrays, which broadcast, and plain numbers, which take the last array's type."""
    own = next(each.dtype for each in reversed(operands) if isinstance(each, Array))
    arrays = [each if isinstance(each, Array) else literal(each, own) for each in operands]
    shape = functools.reduce(_wider, [array.shape for array in arrays])
    dtype = dtype or (BOOL if op in algebra.COMPARISONS else own)
    values = [array.value for array in arrays]
    if (folded := algebra.folded(op, values, dtype)) is not None:
        return literal(folded, dtype).broadcast(shape)
    if (same := algebra.unchanged(op, values)) is not None:
        return arrays[same].broadcast(shape)
    if op == "div" and dtype.kind == "f" and values[1] is not None and math.frexp(values[1])[0] == 0.5:
        return arrays[0].broadcast(shape) * (1 / values[1])
    return mapped(op, dtype, [array.broadcast(shape) for array in arrays])


def _wider(a: Shape, b: Shape) -> Shape:
    return a if a == b or not b else b if not a else np.broadcast_shapes(a, b)


def live(outputs: Iterable[Array]) -> list[Node]:
    """The nodes that the outputs need. Each comes after its inputs, but a carry may come before its next value."""
    order: list[Node] = []
    seen: set[Node] = set()
    roots = [array.node for array in outputs]
    for root in roots:
        waiting = [(root, False)]
        while waiting:
            node, ready = waiting.pop()
            if ready:
                order.append(node)
            elif node not in seen:
                seen.add(node)
                inputs = node.inputs
                if node.op == "carry":
                    roots.append(inputs.pop().node)
                waiting += [(node, True), *[(array.node, False) for array in reversed(inputs)]]
    return order
