"""JAX's primitives that slide a window over an array. A window is only a view, with axes of its own."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dnfsim.fusion.algebra import neutral
from dnfsim.fusion.arrays import pad, reduce, reshape
from dnfsim.fusion.elementwise import convert
from dnfsim.fusion.graph import Array, literal
from dnfsim.fusion.indexing import Shape, axis, identity


def _padded(x: Array, filling: Any, padding: Sequence[Shape], dilation: Shape) -> Array:
    """Along the last axes."""
    edges = [(*ends, step - 1) for ends, step in zip(padding, dilation, strict=True)]
    return pad(x, literal(filling, x.dtype), [(0, 0, 0)] * (len(x.shape) - len(edges)) + edges)


def _windows(x: Array, sizes: Shape, strides: Shape, dilation: Shape) -> Array:
    """The last axes count windows, and further ones give the position in a window."""
    shape, counters = [*x.shape, *sizes], list(identity(len(x.shape)))
    for own, (size, stride, step) in enumerate(zip(sizes, strides, dilation, strict=True), len(x.shape) - len(sizes)):
        shape[own] = (x.shape[own] - (size - 1) * step - 1) // stride + 1
        counters[own] = axis(own) * stride + axis(own + len(sizes)) * step
    return x.view(shape, counters)


def _reduce_window(
    combine: str,
    x: Array,
    window_dimensions: Shape,
    window_strides: Shape,
    padding: Sequence[Shape],
    base_dilation: Shape,
    window_dilation: Shape,
) -> Array:
    x = _padded(x, neutral(combine, x.dtype), padding, base_dilation)
    return reduce(combine, [_windows(x, window_dimensions, window_strides, window_dilation)], range(len(x.shape)))


def _convolve(
    x: Array,
    y: Array,
    window_strides: Shape,
    padding: Sequence[Shape],
    lhs_dilation: Shape,
    rhs_dilation: Shape,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: Any,
) -> Array:
    dtype, space, groups = preferred_element_type or x.dtype, len(x.shape) - 2, feature_group_count * batch_group_count
    x, y = (
        convert(x, dtype).transpose(dimension_numbers.lhs_spec),
        convert(y, dtype).transpose(dimension_numbers.rhs_spec),
    )
    x = _windows(_padded(x, 0, padding, lhs_dilation), y.shape[2:], window_strides, rhs_dilation)
    shape = (x.shape[0] // batch_group_count, groups, y.shape[0] // groups, y.shape[1], *x.shape[2:])
    example, group, output, feature, *rest = identity(len(shape))
    example += group * shape[0] * (batch_group_count > 1)
    factors = [
        x.view(shape, [example, feature + group * shape[3] * (feature_group_count > 1), *rest]),
        y.view(shape, [group * shape[2] + output, feature, *rest[space:]]),
    ]
    total = reduce("add", factors, [0, 1, 2, *range(4, 4 + space)])
    total = reshape(total, (shape[0], y.shape[0], *shape[4 : 4 + space]))
    return total.transpose(np.argsort(dimension_numbers.out_spec).tolist())


RULES: dict[str, Callable[..., Array]] = {
    "conv_general_dilated": _convolve,
    "reduce_window_sum": functools.partial(_reduce_window, "add"),
    "reduce_window_max": functools.partial(_reduce_window, "max"),
    "reduce_window_min": functools.partial(_reduce_window, "min"),
}
