"""Products with a matrix that stays the same throughout a loop pass over its zeros, such as those beyond a window.

The matrix is cut into blocks along its free axis. Before the loop, each block lists the places along the summed
axis at which it is not all 0, and then the others. Those are needed only for `0 * inf`, which is NaN.
"""

import math
from collections.abc import Sequence

import numpy as np

from dnfsim.fusion import control
from dnfsim.fusion.arrays import full, gather, iota, reduce, scatter, undefined, where
from dnfsim.fusion.graph import INT, Array, Node, apply, live
from dnfsim.fusion.indexing import axes_in, axis, composed, identity

_SHORTEST = 32
_DENSE = 0.6


def skip_zeros(outputs: Sequence[Array], vector_bytes: int, registers: int) -> None:
    """Rewrite the products that may gain. The graph changes in place."""
    for node in live(outputs):
        if node.op != "reduce" or len(node.operands) != 2 or len(node.domain) != len(node.shape) + 1:
            continue
        (summed,) = set(range(len(node.domain))).difference(axes_in(node.place or ()))
        for matrix, values in (node.operands, node.operands[::-1]):
            free = [own for own in axes_in(matrix.index) if own not in axes_in(values.index)]
            if len(free) == 1 and node.domain[summed] >= _SHORTEST and _may_be_sparse(matrix.node, node):
                node.scope.known.clear()
                lanes = vector_bytes // node.dtype.itemsize
                _rewrite(node, matrix, values, free[0], summed, _block(node, free[0], lanes, registers))
                break


def _may_be_sparse(matrix: Node, product: Node) -> bool:
    between = product.scope.chain()[: -len(matrix.scope.chain())]
    fixed = any(isinstance(scope, control.Loop) for scope in between) and product.dtype.kind == "f"
    return fixed and (matrix.op != "constant" or np.count_nonzero(matrix.detail) < _DENSE * matrix.detail.size)


def _block(product: Node, free: int, lanes: int, registers: int) -> int:
    """As much of the free axis as the registers can sum at once, beside the other axes."""
    size, others = product.domain[free], math.prod(product.shape) // product.domain[free]
    if axes_in(product.place or ())[-1] == free:
        return min(size, lanes * (2 if others >= 4 else 4))
    most = 6 if others >= lanes * (2 if registers <= 16 else 4) else 12
    return math.ceil(size / math.ceil(size / most))


def _rewrite(node: Node, matrix: Array, values: Array, free: int, summed: int, block: int) -> None:
    """The product gets an axis for the blocks before its own, and `free` then runs within a block."""
    size, length, rank = node.domain[free], node.domain[summed], len(node.domain)
    blocks = math.ceil(size / block)
    domain = (blocks, *(block if own == free else n for own, n in enumerate(node.domain)))
    counters = list(identity(rank + 1)[1:])

    def along(own: int, index: Array, source: Array) -> Array:
        place = [axis(-1) if each == own else counter for each, counter in enumerate(counters)]
        return gather(source, domain, place, [index])

    rows = apply("min", iota(domain, 0) * block + iota(domain, free + 1), size - 1)
    blocked = along(free, rows, matrix)
    used = reduce("or", [_compact(apply("ne", blocked, 0), keep=(0, summed + 1))], [0, summed + 1])
    with used.node.scope.entered():
        order, count = _used_first(used)
    places = order.view(domain, [axis(0), axis(summed + 1)])
    both = [axis(-1) if own == free else axis(-2) if own == summed else each for own, each in enumerate(counters)]
    layout = [0, summed + 1, *(own + 1 for own in range(rank) if own != summed)]
    packed = gather(
        matrix,
        tuple(domain[own] for own in layout),
        composed(tuple(both), [*(axis(layout.index(own)) for own in range(rank + 1)), axis(-2), axis(-1)]),
        [rows.transpose(layout), places.transpose(layout)],
    ).transpose(np.argsort(layout).tolist())
    finite = reduce("add", [values.node.whole * 0], []) < 1
    counters[free] += axis(0) * block
    node.place, node.domain = composed(node.place or (), counters), domain
    node.shape = tuple(index.span(domain)[1] + 1 for index in node.place)
    counters[free] = axis(free + 1)
    node.operands = packed, along(summed, places, values)
    node.limit = where(finite, count, length).view(domain, [axis(0)])


def _compact(array: Array, keep: Sequence[int]) -> Array:
    """With size 1 along the axes that it is only broadcast over."""
    used = {*axes_in(array.index), *keep}
    return array.view([size if own in used else 1 for own, size in enumerate(array.shape)], identity(len(array.shape)))


def _used_first(used: Array) -> tuple[Array, Array]:
    """For each row, the numbers of its columns with the true ones first; and how many those are."""
    rows, columns = used.shape

    def turn(column: Array, order: Array, count: Array) -> list[Array]:
        here = gather(used, (rows,), [axis(0), axis(-1)], [column])
        place = where(here, count, columns - 1 - column + count)
        return [scatter(order, column.broadcast((rows,)), [axis(0), axis(-1)], [place]), count + here.astype(INT)]

    order, count = control.loop(columns, [undefined(used.shape, INT), full((rows,), 0, INT)], turn)
    return order, count
