"""How a GPU's threads share a nest. In a product each takes several points, and so uses each load often."""

import itertools
import math

from dnfsim.fusion.gpu_tiles import WARP
from dnfsim.fusion.indexing import axis, identity, offsets
from dnfsim.fusion.nests import Nest
from dnfsim.fusion.walk import Walk, dependence, factors, in_parts, step_along

_MOST_POINTS = 32
_PRODUCTS_PER_LOAD = 4  # that a multiprocessor can do in the same time


def free_axes(nest: Nest) -> list[int]:
    """Those whose points may go to different threads."""
    return [own for own in range(len(nest.sizes)) if own not in nest.reduced and own not in nest.ordered]


def points(nest: Nest) -> int:
    """The most threads that can take part."""
    return math.prod(nest.sizes[own] for own in free_axes(nest))


def share(nest: Nest, threads: int) -> tuple[Nest, list[int], Walk]:
    """A nest that does the same; its axes that go across the threads, fastest first; and one thread's walk."""
    found = dependence(nest)
    across = sorted(free_axes(nest), key=lambda own: (_scattering(nest, own, found), -own))
    levels, serial = [(own, 1) for own in across], [(own, 1) for own in (*nest.ordered, *nest.reduced)]
    for own, count in _product_block(nest, across, found, threads).items():
        levels.append((len(nest.sizes), count))
        nest = _split(nest, own, count, together=own != across[0] and nest.sizes[own] % count == 0)
    return nest, across, Walk(None, 1, in_parts(nest, levels + serial))


def _scattering(nest: Nest, along: int, found: list[frozenset[int]]) -> float:
    """How many of a point's accesses are far from the next point's. A warp's should be neighbours, or all the same."""
    terms = math.prod(nest.sizes[own] for own in nest.reduced)
    loads = sum(step_along(value.at, along, found) not in (-1, 0, 1) for value in nest.values if value.op == "load")
    return loads + sum(step_along(store.at, along, found) not in (-1, 1) for store in nest.stores) / terms


def _groups(size: int, count: int) -> int:
    """The threads along an axis, if each takes `count` points evenly apart. A few points may be done twice."""
    return size // count + size % count


def _split(nest: Nest, own: int, count: int, together: bool) -> Nest:
    """With a new last axis for one thread's points along another. If they are not `together`, the threads are."""
    size, new = nest.sizes[own], axis(len(nest.sizes))
    counters = [*identity(len(nest.sizes)), *offsets(len(nest.values))]
    counters[own] = axis(own) * count + new if together else axis(own) + new * (size // count)
    return nest._replace(
        sizes=(*nest.sizes[:own], _groups(size, count), *nest.sizes[own + 1 :], count),
        values=tuple(value._replace(at=value.at.at(counters)) for value in nest.values),
        stores=tuple(store._replace(at=store.at.at(counters)) for store in nest.stores),
    )


def _product_block(nest: Nest, across: list[int], found: list[frozenset[int]], threads: int) -> dict[int, int]:
    """The points along each axis with the fewest cycles, of the multiprocessor and of one thread together."""
    sides, barred = factors(nest, found), found[nest.limit] if nest.limit is not None else ()
    alone = ([own for own in across if own not in side and own not in barred] for side in sides)
    chosen = list(dict.fromkeys(max(axes, key=nest.sizes.__getitem__) for axes in alone if axes))

    def cycles(counts: dict[int, int]) -> float:
        groups = math.prod(_groups(nest.sizes[own], counts.get(own, 1)) for own in across)
        loads = sum(math.prod(counts.get(own, 1) for own in side) for side in sides)
        products = math.prod(counts.values())
        shared = math.ceil(groups / WARP) * (loads + products / _PRODUCTS_PER_LOAD)
        return shared + math.ceil(groups / threads) * (loads + products)

    blocks = itertools.product(*(range(1, min(nest.sizes[own], 8) + 1) for own in chosen))
    best = min((dict(zip(chosen, own, strict=True)) for own in blocks if math.prod(own) <= _MOST_POINTS), key=cycles)
    return {own: count for own, count in best.items() if count > 1}
