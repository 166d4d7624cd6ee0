"""How a CPU should walk through a nest: which axis fills the vectors, and how many points it takes at once.

Several points at once keep the core busy while each waits for its last result, and let a product use each load often.
"""

import itertools
import math
from collections.abc import Container

from dnfsim.fusion.nests import Nest
from dnfsim.fusion.walk import Walk, dependence, factors, in_parts, step_along

_POINTS = 4
_LATENCY = 4
_PER_CYCLE = 2  # loads, and also multiplications


def choose_walk(nest: Nest, vector_bytes: int, registers: int, hot: bool) -> Walk:
    """For a nest that is not `hot`, the least code is best."""
    found, axes = dependence(nest), range(len(nest.sizes))
    width = vector_bytes // max([4, *(value.dtype.itemsize for value in nest.values if value.dtype.kind == "f")])
    along = min([*reversed(axes), None], key=lambda own: _cost_along(nest, own, width, found))
    units = [width if own == along else 1 for own in axes]
    kept = [own for own in axes if own not in nest.reduced]
    if hot and (sides := factors(nest, found)):
        counts = _product_block(nest, units, sides, registers, found[nest.limit] if nest.limit is not None else ())
        # The vectors of one side stay in the cache, while the loop goes through the other's single numbers.
        vectors = max(sides, key=lambda side: (along in side, -len(side)))
        kept.sort(key=lambda own: own not in vectors)
    else:
        counts = _plain_block(nest, units, along, _POINTS if hot else 1)
    levels = [(own, units[own] * counts.get(own, 1)) for own in (*kept, *nest.reduced)]
    return Walk(along, width, in_parts(nest, levels))


def _cost_along(nest: Nest, along: int | None, width: int, found: list[frozenset[int]]) -> float:
    """Operations for each point, if this axis filled the vectors."""
    cost = float(len(nest.values) + len(nest.stores))
    if along is None:
        return cost
    size, terms = nest.sizes[along], math.prod(nest.sizes[own] for own in nest.reduced)
    if nest.limit is not None and (along in nest.reduced or along in found[nest.limit]):
        return math.inf
    for value in (value for value in nest.values if value.op == "load"):
        step = step_along(value.at, along, found)
        cost += 0 if step in (0, 1) else 1 if step == -1 else 2 * min(width, size)
    for store in nest.stores:
        cost += (step_along(store.at, along, found) != 1) * 2 * min(width, size) / (terms if store.reduces else 1)
    return cost * math.ceil(size / width) / size


def _plain_block(nest: Nest, units: list[int], along: int | None, points: int) -> dict[int, int]:
    """How many vectors or elements to take along each axis, from the inside out."""
    counts = {}
    inward = [*(own for own in range(len(units)) if own not in nest.reduced), *nest.reduced]
    for own in sorted(inward, key=lambda own: (own != along, -inward.index(own)))[: 2 if nest.limit is None else 1]:
        needed = math.ceil(nest.sizes[own] / units[own])
        counts[own] = needed if needed <= points + (points > 1) else points
        points = max(round(points / counts[own]), 1)
    return counts


def _product_block(
    nest: Nest, units: list[int], sides: list[frozenset[int]], registers: int, barred: Container[int]
) -> dict[int, int]:
    """The block with the fewest cycles, among those whose sums fit the registers."""
    free = [own for own in range(len(units)) if own not in nest.reduced and own not in barred]
    alone = [[own for own in free if own not in other and units[own] == 1] for other in sides]
    # Besides the vectors' axis, the longest that only one side has, for each side; or else any other.
    others = [max(axes, key=nest.sizes.__getitem__) for axes in alone if axes]
    others = others or [own for own in free if units[own] == 1][-1:]
    chosen = list(dict.fromkeys([*(own for own, unit in enumerate(units) if unit > 1), *others]))
    needed = [math.ceil(nest.sizes[own] / units[own]) for own in chosen]

    def loads(counts: tuple[int, ...]) -> list[int]:
        return [math.prod(count for own, count in zip(chosen, counts, strict=True) if own in side) for side in sides]

    def cycles(counts: tuple[int, ...]) -> float:
        kinds = [[(count, total // count), (total % count, 1)] for count, total in zip(counts, needed, strict=True)]
        blocks = (tuple(zip(*each, strict=True)) for each in itertools.product(*kinds))
        return sum(
            math.prod(times)
            * (max(math.prod(own) / _PER_CYCLE, sum(loads(own)) / _PER_CYCLE, _LATENCY) + 0.1 * sum(loads(own)))
            for own, times in blocks
            if all(own)
        )

    most = 3 * registers // 4
    blocks = itertools.product(*(range(1, min(total, most) + 1) for total in needed))
    fitting = [own for own in blocks if math.prod(own) <= most and math.prod(own) + min(loads(own)) + 1 <= registers]
    return dict(zip(chosen, min(fitting, key=cycles), strict=True)) if chosen else {}
