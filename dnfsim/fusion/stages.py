"""Taking a sum in stages, so that many threads can share its terms. "Sum" stands for any way of combining."""

import math
from collections.abc import Callable, Sequence

from dnfsim.fusion.arrays import part, reduce
from dnfsim.fusion.graph import Array, Node, apply, become, live
from dnfsim.fusion.indexing import axes_in, axis, identity

_FEWEST_TERMS = 48
_FEWEST_PARTS = 4


def stage_sums(outputs: Sequence[Array], threads_for: Callable[[Node], int]) -> None:
    """Rewrite the sums that have many terms, and too few results for their threads. The graph changes in place."""
    for node in live(outputs):
        if node.op == "reduce" and not node.limit:
            kept, threads = axes_in(node.place or ()), threads_for(node)
            if _parts(node.domain, kept, threads) >= _FEWEST_PARTS:
                become(node, _staged(node.detail, node.operands, kept, threads))


def _parts(sizes: Sequence[int], kept: Sequence[int], threads: int) -> int:
    results = max(math.prod(sizes[own] for own in kept), 1)
    terms = math.prod(sizes) // results
    return min(threads // results, terms // 8) if terms >= _FEWEST_TERMS else 1


def _staged(combine: str, factors: Sequence[Array], kept: list[int], threads: int) -> Array:
    """The parts lie along the last axis that is summed, so that neighbouring threads read neighbouring terms."""
    sizes, rank = factors[0].shape, len(factors[0].shape)
    if (parts := _parts(sizes, kept, threads)) < _FEWEST_PARTS:
        return reduce(combine, factors, kept)
    *others, along = (own for own in range(rank) if own not in kept and sizes[own] > 1)
    first = list(range(len(kept)))
    if others and sizes[along] <= 2 * parts:
        return _staged(combine, [_staged(combine, factors, [*kept, along], threads)], first, threads)
    length, left = divmod(sizes[along], parts)
    shape = (*sizes[:along], length, *sizes[along + 1 :], parts)
    counters = [
        axis(own) * parts + axis(rank) if own == along else own_axis for own, own_axis in enumerate(identity(rank))
    ]
    partial = reduce(combine, [each.view(shape, counters) for each in factors], [*kept, rank])
    total = _staged(combine, [partial], first, threads)
    rest = [part(each, along, length * parts, left) for each in factors]
    return apply(combine, total, _staged(combine, rest, kept, threads)) if left else total
