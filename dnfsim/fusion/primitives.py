"""JAX's primitives that move or combine elements. A rule takes the operands, and the primitive's parameters by name."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from dnfsim.fusion import arrays, control
from dnfsim.fusion.algebra import neutral
from dnfsim.fusion.arrays import clip, full, iota, part, reduce, where
from dnfsim.fusion.elementwise import convert
from dnfsim.fusion.graph import BOOL, Array, Unsupported, apply, literal
from dnfsim.fusion.indexing import ZERO, Index, Shape, axes_in, axis, identity

_COMBINING = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
_Mode = jax.lax.GatherScatterMode


def _others(rank: int, *listed: Sequence[int]) -> list[int]:
    return [own for own in range(rank) if not any(own in each for each in listed)]


def _reshape(x: Array, new_sizes: Shape, dimensions: Any = None) -> Array:
    return arrays.reshape(x if dimensions is None else x.transpose(dimensions), tuple(new_sizes))


def _slice(x: Array, start_indices: Shape, limit_indices: Shape, strides: Shape | None) -> Array:
    ranges = list(map(range, start_indices, limit_indices, strides or [1] * len(x.shape)))
    return x.view(list(map(len, ranges)), [axis(own) * r.step + r.start for own, r in enumerate(ranges)])


def _reverse(x: Array, dimensions: Shape) -> Array:
    return x.view(x.shape, [axis(i) * -1 + (n - 1) if i in dimensions else axis(i) for i, n in enumerate(x.shape)])


def _split(x: Array, sizes: Shape, axis: int) -> list[Array]:
    return [part(x, axis, *piece) for piece in zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)]


def _tile(x: Array, reps: Shape) -> Array:
    pairs = [size for pair in zip(reps, x.shape, strict=True) for size in pair]
    return arrays.reshape(x.view(pairs, identity(len(pairs))[1::2]), tuple(map(int, np.multiply(reps, x.shape))))


def _within(start: Array, room: int) -> Array:
    return clip(start, 0, min(room, np.iinfo(start.dtype).max)) if room else full(start.shape, 0, start.dtype)


def _window(whole: Array, shape: Shape, starts: Sequence[Array]) -> tuple[list[Index], list[Array]]:
    shifts = [_within(start, n - size) for start, n, size in zip(starts, whole.shape, shape, strict=True)]
    return [axis(own) + axis(-1 - own) for own in range(len(shape))], shifts


def _indexed(
    whole: Array, indices: Array, shape: Shape, window: Shape, started: Shape, absent: Shape, paired: dict[int, int]
) -> tuple[list[Index], list[Array], Array]:
    """For a gather's result or a scatter's updates: each element's place, its offsets, and whether it is in range.

    Args:
        whole: What is read or written.
        indices: The starts, along the last axis.
        shape: Of the result or the updates.
        window: Its axes that run along `whole`. The others run along `indices`.
        started: The axis of `whole` that each start is for.
        absent: The axes of `whole` that have no window.
        paired: For each axis of `whole` that goes with one of `indices`, that one.
    """
    batch = [axis(own) for own in _others(len(shape), window)]
    along = dict(zip(_others(len(whole.shape), absent, list(paired)), window, strict=True))
    place = [
        axis(along[i]) if i in along else batch[paired[i]] if i in paired else ZERO for i in range(len(whole.shape))
    ]
    shifts, valid = [], literal(True, BOOL)
    for number, own in enumerate(started):
        start = indices.view(shape, [*batch, Index(number)])
        shifts.append(_within(start, whole.shape[own] - (shape[along[own]] if own in along else 1)))
        place[own] += axis(-1 - number)
        valid &= apply("eq", start, shifts[-1])
    return place, shifts, valid


def _gather(x: Array, indices: Array, dimension_numbers: Any, slice_sizes: Shape, mode: Any, fill_value: Any) -> Array:
    numbers, shape = dimension_numbers, list(indices.shape[:-1])
    paired = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    for place, own in zip(
        numbers.offset_dims, _others(len(x.shape), numbers.collapsed_slice_dims, list(paired)), strict=True
    ):
        shape.insert(place, slice_sizes[own])
    layout = numbers.offset_dims, numbers.start_index_map, numbers.collapsed_slice_dims, paired
    place, shifts, valid = _indexed(x, indices, tuple(shape), *layout)
    taken = arrays.gather(x, tuple(shape), place, shifts)
    return where(valid, taken, fill_value) if mode == _Mode.FILL_OR_DROP else taken


def _scatter(
    combine: str, x: Array, indices: Array, updates: Array, dimension_numbers: Any, mode: Any, update_jaxpr: Any
) -> Array:
    numbers = dimension_numbers
    if combine == "set" and update_jaxpr is not None:
        raise Unsupported
    paired = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    layout = numbers.update_window_dims, numbers.scatter_dims_to_operand_dims, numbers.inserted_window_dims, paired
    place, shifts, valid = _indexed(x, indices, updates.shape, *layout)
    return arrays.scatter(x, updates, place, shifts, combine, valid if mode == _Mode.FILL_OR_DROP else None)


def _reduce(combine: str, x: Array, axes: Shape) -> Array:
    return reduce(combine, [x], _others(len(x.shape), axes))


def _first_extreme(combine: str, x: Array, axes: Shape, index_dtype: Any) -> Array:
    """The first NaN, if there is any."""
    kept = _others(len(x.shape), axes)
    extreme = reduce(combine, [x], kept).view(x.shape, [axis(own) for own in kept])
    found = apply("eq", x, extreme) | apply("ne", x, x)
    return reduce("min", [where(found, iota(x.shape, axes[0]), x.shape[axes[0]])], kept).astype(index_dtype)


def _cumulative(combine: str, x: Array, axis: int, reverse: bool) -> Array:
    order = [axis, *_others(len(x.shape), [axis])]
    rows = x.transpose(order)
    first = full(rows.shape[1:], neutral(combine, x.dtype), x.dtype)
    _, totals = control.scan(x.shape[axis], [first], [rows], [rows], lambda a, b: [apply(combine, a, b)] * 2, reverse)
    return totals.transpose(np.argsort(order).tolist())


def _dot(x: Array, y: Array, dimension_numbers: Any, preferred_element_type: Any) -> Array:
    """The result lies in memory as the operand that changes does, with the other's axes in place of those summed."""
    summed, shared = dimension_numbers
    dtype = np.dtype(preferred_element_type or x.dtype)
    if dtype.kind == "b":
        raise Unsupported
    labels = [
        [
            ("sum", summed[side].index(i))
            if i in summed[side]
            else ("both", shared[side].index(i))
            if i in shared[side]
            else (side, i)
            for i in range(len(each.shape))
        ]
        for side, each in enumerate((x, y))
    ]
    sizes = dict(zip([*labels[0], *labels[1]], x.shape + y.shape, strict=True))
    main = max((0, 1), key=lambda side: (len((x, y)[side].node.scope.chain()), math.prod((x, y)[side].node.shape)))
    order = [labels[main][own] for own in dict.fromkeys([*axes_in((x, y)[main].index), *range(len(labels[main]))])]
    at = next((place for place, label in enumerate(order) if label[0] == "sum"), len(order))
    order[at:at] = [label for label in labels[1 - main] if label not in order]
    shape = [sizes[label] for label in order]
    factors = [
        convert(a, dtype).view(shape, [axis(order.index(k)) for k in own])
        for a, own in zip((x, y), labels, strict=True)
    ]
    result = [("both", i) for i in range(len(shared[0]))] + [k for k in labels[0] + labels[1] if k[0] in (0, 1)]
    return reduce("add", factors, [order.index(label) for label in result])


RULES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": lambda x, shape, broadcast_dimensions: x.view(shape, list(map(axis, broadcast_dimensions))),
    "reshape": _reshape,
    "squeeze": lambda x, dimensions: x.transpose(_others(len(x.shape), dimensions)),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "slice": _slice,
    "rev": _reverse,
    "split": _split,
    "unstack": lambda x, axis: [part(x, axis, place) for place in range(x.shape[axis])],
    "concatenate": lambda *pieces, dimension: arrays.concatenate(pieces, dimension),
    "stack": lambda *pieces, axis: arrays.stack(pieces, axis),
    "tile": _tile,
    "pad": lambda x, filling, padding_config: arrays.pad(x, filling, padding_config),
    "iota": lambda dtype, shape, dimension: iota(tuple(shape), dimension, dtype),
    "dynamic_slice": lambda x, *starts, slice_sizes: arrays.gather(x, slice_sizes, *_window(x, slice_sizes, starts)),
    "dynamic_update_slice": lambda x, new, *starts: arrays.scatter(x, new, *_window(x, new.shape, starts)),
    "gather": _gather,
    "scatter": functools.partial(_scatter, "set"),
    "dot_general": _dot,
    **{f"scatter-{op}": functools.partial(_scatter, op) for op in ("add", "sub", "mul", "min", "max")},
    **{f"reduce_{op}": functools.partial(_reduce, op) for op in ("and", "or", "xor")},
    **{f"reduce_{name}": functools.partial(_reduce, op) for name, op in _COMBINING.items()},
    **{f"cum{name}": functools.partial(_cumulative, op) for name, op in _COMBINING.items()},
    **{f"arg{op}": functools.partial(_first_extreme, op) for op in ("max", "min")},
}
