"""Giving each block of a GPU a tile of a loop's runs, with a run for each thread of a warp."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from dnfsim.fusion.arrays import gather, iota, part, reduce, scatter, undefined
from dnfsim.fusion.control import Grid, Loop
from dnfsim.fusion.graph import Array, Node, apply, become, live
from dnfsim.fusion.independence import Runs, independent_axes, turns_of
from dnfsim.fusion.indexing import Shape, axis, identity
from dnfsim.fusion.tiling import Tiler, for_one_tile, inside, loops_of, results_of, state_bytes

WARP = 32
_WORKING_COPIES = 6
"""How many times its state a step works on."""
_BUSY_STATE = 2**12
"""The bytes of a tile's state that keep a block's threads busy."""
_WORTH_A_LAUNCH = 2**20


class Limits(NamedTuple):
    """A card's multiprocessors, and the bytes of shared memory that a block may have."""

    processors: int
    shared_bytes: int


class _Cut(NamedTuple):
    """An axis that was cut into tiles of a size, with the shapes that the results had before."""

    runs: Runs
    size: int
    number: Array
    shapes: dict[Node, Shape]


def spread_loops(outputs: Sequence[Array], limits: Limits) -> None:
    """Put every outermost loop into a grid, unless one inside it has far more runs. The graph changes in place."""
    waiting = loops_of(nodes := live(outputs))
    while waiting:
        loop = waiting.pop(0)
        members = inside(loop, nodes)
        heavy = (own for own in waiting if loop in own.chain() and _work(own, members) >= _WORTH_A_LAUNCH)
        breadth = _breadth(members)
        if breadth >= WARP * limits.processors or not any(
            _breadth(inside(own, members)) > 4 * breadth for own in heavy
        ):
            _spread(loop, outputs, limits)
            nodes, waiting = live(outputs), [own for own in waiting if loop not in own.chain()]


def _work(loop: Loop, nodes: Sequence[Node]) -> float:
    assert loop.parent is not None
    return sum(math.prod(node.domain) * turns_of(node.scope) for node in inside(loop, nodes)) / turns_of(loop.parent)


def _breadth(nodes: Sequence[Node]) -> int:
    return math.prod(runs.size for runs in independent_axes(nodes))


def _spread(loop: Loop, outputs: Sequence[Array], limits: Limits) -> None:
    """The longest axis of runs goes across a warp. Along any other, a block has one run."""
    assert loop.parent is not None
    grid = loop.parent = Grid(loop.parent, 1)
    members, counts, cuts = inside(loop, live(outputs)), list[int](), list[_Cut]()
    while not (cuts and cuts[-1].size > 1) and (candidates := independent_axes(members)):
        runs, before = min(candidates, key=lambda runs: runs.size), math.prod(counts)
        size = 1 if len(candidates) > 1 else _tile_size(runs.size, state_bytes(members, runs), before, limits)
        counts.append(math.ceil(runs.size / size))
        number = apply("rem", apply("div", grid.counter, before), counts[-1])
        cuts.append(_Cut(runs, size, number, results_of(loop, members)))
        Tiler(runs, size, number).rewrite(members)
        members = inside(loop, live(outputs))
    grid.count = math.prod(counts)
    for result in results_of(loop, members):
        # Each block has a place of its own for its result, so none waits for another and sums keep their order.
        tile, numbers = for_one_tile(result), [cut.number for cut in cuts] or [grid.counter]
        room = undefined((*counts, *tile.shape), tile.dtype)
        place = [*(axis(-1 - own) for own in range(len(cuts))), *identity(len(tile.shape))]
        so_far = grid.carry(room)
        whole = grid.result(so_far, room, scatter(so_far, tile, place, numbers))
        for along, cut in reversed(list(enumerate(cuts))):
            whole = _joined(whole, along, cut, result)
        become(result, whole)


def _tile_size(runs: int, run_bytes: float, times: int, limits: Limits) -> int:
    """Fewer runs than a warp if their arrays would not fit in shared memory, or multiprocessors would be idle."""
    size = WARP
    while size > 1 and (
        size * run_bytes * _WORKING_COPIES > limits.shared_bytes
        or (times * runs / size < limits.processors and size * run_bytes > 2 * _BUSY_STATE)
    ):
        size //= 2
    return min(size, runs)


def _joined(tiles: Array, lead: int, cut: _Cut, result: Node) -> Array:
    """A result as it was before a cut, given its tiles along the axis `lead`."""
    along, others = cut.runs.in_shape(result), [own for own in range(len(tiles.shape)) if own != lead]
    if along is None:
        return reduce("add", [tiles], others) if result in cut.runs.sums else part(tiles, lead, 0)
    if cut.size == 1:
        return tiles.transpose([*others[: lead + along], lead, *others[lead + along :]])
    shape = (*tiles.shape[:lead], *cut.shapes[result])
    counters, run = [axis(own) for own in range(len(shape)) if own != lead + along], iota(shape, lead + along)
    place = [*counters[:lead], axis(-1), *counters[lead:], axis(-2)]
    return gather(tiles, shape, place, [apply("div", run, cut.size), apply("rem", run, cut.size)])
