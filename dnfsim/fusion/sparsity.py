"""Products with a matrix that stays the same throughout a loop pass over its zeros, such as those beyond a window.

The matrix is cut into blocks along one of the result's axes. Before the loop, each block lists the terms of the sum
for which it is not all 0, and then the others. Those are needed only for `0 * inf`, which is NaN.
"""

import math
from collections.abc import Sequence

import numpy as np

from dnfsim.fusion import control
from dnfsim.fusion.arrays import full, gather, iota, reduce, scatter, undefined, where
from dnfsim.fusion.graph import INT, Array, Node, apply, live
from dnfsim.fusion.indexing import axes_in, axis, composed, identity, offsets, renumbered

_SHORTEST = 32
_DENSE = 0.6


def skip_zeros(outputs: Sequence[Array], vector_bytes: int, registers: int) -> None:
    """Rewrite the products that may gain. The graph changes in place."""
    for node in live(outputs):
        if node.op != "reduce" or len(node.operands) != 2 or math.prod(node.domain) < _SHORTEST * math.prod(node.shape):
            continue
        kept = axes_in(node.place or ())
        for matrix, values in (node.operands, node.operands[::-1]):
            free = [own for own in kept if own in axes_in(matrix.index) and own not in axes_in(values.index)]
            if free and _may_be_sparse(matrix.node, node):
                node.scope.known.clear()
                _rewrite(
                    node, matrix, values, free, _block(node, free[-1], vector_bytes // node.dtype.itemsize, registers)
                )
                break


def _may_be_sparse(matrix: Node, product: Node) -> bool:
    between = product.scope.chain()[: -len(matrix.scope.chain())]
    fixed = any(isinstance(scope, control.Loop) for scope in between) and product.dtype.kind == "f"
    return fixed and (matrix.op != "constant" or np.count_nonzero(matrix.detail) < _DENSE * matrix.detail.size)


def _block(product: Node, cut: int, lanes: int, registers: int) -> int:
    """As much of an axis as the registers can sum at once, beside the other axes."""
    size, others = product.domain[cut], math.prod(product.shape) // product.domain[cut]
    if axes_in(product.place or ())[-1] == cut:
        return min(size, lanes * (2 if others >= 4 else 4))
    most = 6 if others >= lanes * (2 if registers <= 16 else 4) else 12
    return math.ceil(size / math.ceil(size / most))


def _rewrite(node: Node, matrix: Array, values: Array, free: list[int], block: int) -> None:
    """The domain becomes the blocks, the result's axes, and the terms. The last `free` axis runs within a block."""
    sizes, kept, cut = node.domain, axes_in(node.place or ()), free[-1]
    summed = [own for own in range(len(sizes)) if own not in kept]
    terms = math.prod(sizes[own] for own in summed)
    domain = (math.ceil(sizes[cut] / block), *(block if own == cut else sizes[own] for own in kept), terms)
    counters, within, last = list(renumbered(len(sizes), [-1, *kept])), 1 + kept.index(cut), len(domain) - 1
    listed = [0, *(1 + kept.index(own) for own in free[:-1]), last]
    layout = [*listed, *(own for own in range(len(domain)) if own not in listed)]

    def at(source: Array, term: Array) -> Array:
        """An operand over the new domain. It lies in memory in the order in which it is read."""
        shifts, place = [apply("min", iota(domain, 0) * block + iota(domain, within), sizes[cut] - 1)], list(counters)
        place[cut] = axis(-1)
        for own in reversed(summed):
            shifts.append(term if own == summed[0] else apply("rem", term, sizes[own]))
            place[own], term = axis(-len(shifts)), apply("div", term, sizes[own])
        shifts = [each.transpose(layout) for each in shifts]
        turned = composed(place, renumbered(len(domain), layout) + offsets(len(shifts)))
        return gather(source, shifts[0].shape, turned, shifts).transpose(np.argsort(layout).tolist())

    nonzero = apply("ne", at(matrix, iota(domain, last)), 0)
    spread = [size if own in (*listed, *axes_in(nonzero.index)) else 1 for own, size in enumerate(domain)]
    used = reduce("or", [nonzero.view(spread, identity(len(domain)))], listed)
    with used.node.scope.entered():
        order, count = _used_first(used)
    order, count = (each.view(domain, list(map(axis, listed))) for each in (order, count))
    node.operands = at(matrix, order), at(values, order)
    node.limit = where(reduce("add", [values.node.whole * 0], []) < 1, count, terms)
    counters[cut] += axis(0) * block
    node.place = composed(node.place or (), counters)
    node.domain, node.shape = domain, tuple(index.span(domain)[1] + 1 for index in node.place)


def _used_first(used: Array) -> list[Array]:
    """For each row, the numbers of its columns with the true ones first; and how many those are."""
    rows, columns = used.shape[:-1], used.shape[-1]
    place = [*identity(len(rows)), axis(-1)]

    def turn(column: Array, order: Array, count: Array) -> list[Array]:
        here = gather(used, rows, place, [column])
        goes_to = where(here, count, columns - 1 - column + count)
        return [scatter(order, column.broadcast(rows), place, [goes_to]), count + here.astype(INT)]

    return control.loop(columns, [undefined(used.shape, INT), full(rows, 0, INT)], turn)
