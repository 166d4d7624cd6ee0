"""NumPy-like operations on the graph's arrays."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dnfsim.fusion.algebra import neutral
from dnfsim.fusion.graph import BOOL, INT, Array, apply, current, leaf, literal, make, mapped
from dnfsim.fusion.indexing import ZERO, Index, Shape, axes_in, axis, composed, flat, identity, offsets, renumbered


def full(shape: Shape, value: Any, dtype: Any) -> Array:
    """One number everywhere."""
    return literal(value, dtype).broadcast(shape)


def undefined(shape: Shape, dtype: Any) -> Array:
    """Room that is filled before it is read."""
    return make("undefined", np.dtype(dtype), (), (), ()).whole.broadcast(shape)


def constant(values: np.ndarray) -> Array:
    """Numbers that are part of the program."""
    if not values.size or values.tobytes() == values.flat[0].tobytes() * values.size:
        return full(values.shape, values.flat[0] if values.size else 0, values.dtype)
    key = values.dtype, values.shape, values.tobytes()
    return current().known.setdefault(key, leaf("constant", values.dtype, values.shape, np.array(values, order="C")))


def iota(shape: Shape, along: int, dtype: Any = INT) -> Array:
    """Each element's position along one axis."""
    if shape[along] <= 1:
        return full(shape, 0, dtype)
    return Array(make("iota", INT, (shape[along],), (shape[along],), ()), shape, (axis(along),)).astype(dtype)


def where(condition: Array, a: Any, b: Any) -> Array:
    """Like NumPy's. At least one of the two must be an array."""
    return apply("select", condition, a, b)


def clip(values: Array, low: Any, high: Any) -> Array:
    """Like NumPy's."""
    return apply("min", apply("max", values, low), high)


def part(array: Array, along: int, first: int, count: int | None = None) -> Array:
    """`count` slices along an axis; or if that is left out, one slice without the axis."""
    rank = len(array.shape)
    if count is None:
        counters = identity(rank - 1)
        return array.view(_replaced(array.shape, along), (*counters[:along], Index(first), *counters[along:]))
    return array.view(_replaced(array.shape, along, count), _replaced(identity(rank), along, axis(along) + first))


def _replaced(items: tuple[Any, ...], place: int, *new: Any) -> tuple[Any, ...]:
    return (*items[:place], *new, *items[place + 1 :])


def reduce(combine: str, factors: Sequence[Array], kept: Sequence[int]) -> Array:
    """The product of arrays of one shape, combined over all axes but those `kept`, which come in that order."""
    sizes, dtype = factors[0].shape, factors[0].dtype
    shape, order = tuple(sizes[own] for own in kept), [own for own, size in enumerate(sizes) if size != 1]
    if 0 in sizes:
        return full(shape, neutral(combine, dtype), dtype)
    if set(order) <= set(kept):
        return (factors[0] if len(factors) == 1 else factors[0] * factors[1]).transpose(kept)
    order = next((axes for axes in (axes_in(each.index) for each in factors) if len(axes) == len(order)), order)
    left = [own for own in order if own in kept]
    operands, place = [each.transpose(order) for each in factors], tuple(axis(order.index(own)) for own in left)
    node = make(
        "reduce", dtype, tuple(sizes[own] for own in left), operands[0].shape, operands, detail=combine, place=place
    )
    return Array(node, shape, tuple(axis(kept.index(own)) for own in left))


def _settled(place: Sequence[Index], shifts: Sequence[Array], shape: Shape) -> tuple[list[Index], list[Array]]:
    """A place and its offsets, without those that are plain numbers."""
    open_shifts, counters = [], [ZERO if size == 1 else axis(own) for own, size in enumerate(shape)]
    for shift in shifts:
        open_shifts += [shift.broadcast(shape)] * (shift.value is None)
        counters.insert(len(shape), axis(-len(open_shifts)) if shift.value is None else Index(int(shift.value)))
    return [index.at(counters) for index in place], open_shifts


def gather(source: Array, shape: Shape, place: Sequence[Index], shifts: Sequence[Array]) -> Array:
    """`source[place]` at each position of `shape`. The shifts are the place's offsets, and must keep it inside."""
    place, shifts = _settled(place, shifts, shape)
    index = composed(source.index, place)
    used = sorted((own for own in axes_in(index) if own < 0), reverse=True)
    if len(used) < len(shifts):  # the source is broadcast along some
        numbers = [axis(-1 - used.index(own)) if own in used else ZERO for own in range(-len(shifts), 0)]
        index, shifts = composed(index, (*identity(len(shape)), *numbers)), [shifts[-1 - own] for own in used]
    if not shifts:
        return source.node.whole.view(shape, index)
    return mapped("gather", source.dtype, [Array(source.node, shape, index), *shifts])


def scatter(
    base: Array,
    updates: Array,
    place: Sequence[Index],
    shifts: Sequence[Array] = (),
    combine: str = "set",
    valid: Array | None = None,
) -> Array:
    """`base` with each of the updates that is `valid` combined into it, at a place as for `gather`."""
    if 0 in updates.shape or 0 in base.shape:
        return base
    place, shifts = _settled(place, shifts, updates.shape)
    operands = [updates, (valid or literal(True, BOOL)).broadcast(updates.shape), *shifts]
    order, kept = ([own for own, size in enumerate(shape) if size != 1] for shape in (updates.shape, base.shape))
    counters = renumbered(len(updates.shape), order) + offsets(len(shifts))
    operands, inner = [each.transpose(order) for each in operands], base.transpose(kept)
    more = {"detail": combine, "place": composed(tuple(place[own] for own in kept), counters), "base": inner}
    node = make("scatter", base.dtype, inner.shape, operands[0].shape, operands, **more)
    return Array(node, base.shape, tuple(map(axis, kept)))


def add(a: Array, b: Array) -> Array:
    """`a + b`. If either is some numbers put among zeros, as gradients often are, only those are added."""
    for sparse, other in ((b, a), (a, b)):
        node, kept = sparse.node, [index.plain for index in sparse.index]
        if node.op == "scatter" and node.base and node.base.value == 0 and sparse.shape == other.shape:
            once = node.detail == "set" and len(node.operands) == 2
            whole = None not in kept and math.prod(sparse.shape) == math.prod(node.shape)
            if whole and (once or node.detail == "add") and len(set(kept)) == len(kept):
                assert node.place is not None
                updates, valid, *shifts = node.operands
                total = scatter(other.transpose(kept), updates, node.place, shifts, "add", valid)  # type: ignore[arg-type]
                return total.view(sparse.shape, sparse.index)
    return a + b


def concatenate(pieces: Sequence[Array], along: int) -> Array:
    """Like NumPy's."""
    if len(pieces) == 1:
        return pieces[0]
    shape = _replaced(pieces[0].shape, along, sum(piece.shape[along] for piece in pieces))
    result, first = undefined(shape, pieces[0].dtype), 0
    for piece in pieces:
        result = scatter(result, piece, _replaced(identity(len(shape)), along, axis(along) + first))
        first += piece.shape[along]
    return result


def stack(pieces: Sequence[Array], along: int) -> Array:
    """Like NumPy's. Neighbours that are slices of one node are read from it together."""
    alike = itertools.groupby(pieces, lambda each: (each.node, [index.terms for index in each.index]))
    return concatenate([_slices(list(own), along) for _, own in alike], along)


def _slices(pieces: Sequence[Array], along: int) -> Array:
    """Views that differ only in where they start, along a new axis."""
    first, count = pieces[0], len(pieces)
    shape = (*first.shape[:along], count, *first.shape[along:])
    place, shifts = list(composed(first.index, _replaced(identity(len(shape)), along))), []
    for own in range(len(place)):
        starts = np.array([each.index[own].constant for each in pieces], INT) - first.index[own].constant
        if count > 1 and np.array_equal(starts, starts[1] * np.arange(count)):
            place[own] += axis(along) * starts[1]
        elif count > 1:
            shifts.append(constant(starts).view(shape, [axis(along)]))
            place[own] += axis(-len(shifts))
    return gather(first.node.whole, shape, place, shifts)


def pad(array: Array, filling: Array, edges: Sequence[Sequence[int]]) -> Array:
    """As `lax.pad`: each axis has its padding before, after and between the elements. Less than none cuts."""
    shape, place = [], []
    for own, (size, (before, after, between)) in enumerate(zip(array.shape, edges, strict=True)):
        shape.append(before + size + max(size - 1, 0) * between + after)
        first, last = (-(min(edge, 0) // (between + 1)) for edge in (before, after))
        array = part(array, own, first, max(size - first - last, 0))
        place.append((axis(own) + first) * (between + 1) + before)
    return array if tuple(shape) == array.shape else scatter(filling.broadcast(tuple(shape)), array, place)


def reshape(array: Array, shape: Shape) -> Array:
    """Like NumPy's. Splitting an axis makes a view, but joining axes makes a copy."""
    if not array.index:
        return Array(array.node, shape, ())
    old, new = ([own for own, size in enumerate(sizes) if size != 1] for sizes in (array.shape, shape))
    groups: list[tuple[list[int], list[int]]] = []
    while old:
        sources, targets = [old.pop(0)], [new.pop(0)]
        while excess := math.prod(array.shape[i] for i in sources) - math.prod(shape[i] for i in targets):
            (targets if excess > 0 else sources).append((new if excess > 0 else old).pop(0))
        groups.append((sources, targets))

    def joined(axes: list[int], sizes: Shape) -> Index:
        return flat([axis(own) for own in axes], [sizes[own] for own in axes])

    if all(len(sources) == 1 for sources, _ in groups):
        array = array.transpose([sources[0] for sources, _ in groups])
    else:
        room = undefined(tuple(math.prod(shape[own] for own in targets) for _, targets in groups), array.dtype)
        place, node = [joined(sources, array.shape) for sources, _ in groups], array.node
        if array.is_whole and node.base and not node.base.index and len(node.operands) == 2:  # it is itself padding
            updates, place = node.operands[0], list(composed(tuple(place), node.place or ()))
            array = scatter(Array(node.base.node, room.shape, ()), updates, place, (), node.detail, node.operands[1])
        else:
            array = scatter(room, array, place)
    return array.view(shape, [joined(targets, shape) for _, targets in groups])
