"""Doing a loop for a few runs at a time, one in each lane of a vector. Their arrays then stay in the core's cache."""

import math
from collections.abc import Sequence
from typing import TypeVar

from dnfsim.fusion.arrays import full, gather, iota, scatter, undefined, where
from dnfsim.fusion.control import Loop
from dnfsim.fusion.graph import Array, Node, apply, live
from dnfsim.fusion.independence import Runs, added_inputs, independent_axes
from dnfsim.fusion.indexing import ZERO, Indices, Shape, axis, composed, identity, offsets, renumbered

Item = TypeVar("Item")

_SMALL_STATE = 2**13
"""Bytes of a tile's state for which all that a step works on fits the fastest cache."""
_MEDIUM_STATE = 2**17
"""While one vector of runs has no more, a tile has two, so that a product uses each number of its matrix twice."""
_LARGE_STATE = 2**22
"""Beyond this, runs go one by one, and their sites fill the vectors."""
_MOST_VECTORS = 4
_REPEATED_SHARE = 0.25
"""Work that the runs share is done again for each tile, and may add this much to theirs."""


def tile_loops(outputs: Sequence[Array], vector_bytes: int) -> None:
    """Tile every outermost loop that has runs. The graph changes in place."""
    nodes = live(outputs)
    waiting = list({node.detail: None for node in nodes if node.op == "result" and isinstance(node.detail, Loop)})
    waiting.sort(key=lambda loop: len(loop.chain()))
    while waiting:
        loop = waiting.pop(0)
        scopes = {scope for scope in {node.scope for node in nodes} if loop in scope.chain()}
        inside = [node for node in nodes if node.detail is loop or node.scope in scopes]
        candidates = sorted(independent_axes(inside), key=lambda runs: runs.size)
        for runs in candidates:
            if size := _tile_size(inside, runs, vector_bytes, in_lanes=runs is candidates[-1]):
                _Tiler(loop, runs, size).rewrite(inside)
                nodes = live(outputs)
                waiting = [loop, *waiting] if size == 1 else [own for own in waiting if own not in scopes]
                break


def _tile_size(nodes: Sequence[Node], runs: Runs, vector_bytes: int, in_lanes: bool) -> int:
    """How many runs to take at once; 0 to leave the axis as it is."""
    own = [node for node in nodes if runs.in_domain(node) is not None]
    least = runs.size * (1 - runs.share) / (_REPEATED_SHARE * runs.share)
    state = [node for node in own if node.op == "carry" and node.operands[1].node.op not in ("scatter", "result")]
    run_bytes = sum(math.prod(node.shape) * node.dtype.itemsize for node in state) / runs.size
    lanes = vector_bytes // max((node.dtype.itemsize for node in own if node.dtype.kind == "f"), default=4)
    # Runs that leave a vector part empty get a narrower one, unless they have sites enough to fill it.
    large = run_bytes * lanes > _LARGE_STATE or (runs.size < 0.8 * lanes and run_bytes * lanes > _MEDIUM_STATE)
    while lanes > 4 and runs.size <= lanes / 2:
        lanes //= 2
    if large or not in_lanes or runs.size <= lanes / 2:
        return int(least <= 1 and run_bytes * runs.size > _SMALL_STATE)
    fitting = min(int(_SMALL_STATE / (run_bytes * lanes + 1)), _MOST_VECTORS)
    wanted = max(fitting, math.ceil(least / lanes), 2 if run_bytes * lanes <= _MEDIUM_STATE else 1)
    needed = math.ceil(runs.size / lanes)
    near = range(min(wanted, needed), min(2 * wanted, needed + 1))
    return lanes * min(near, key=lambda vectors: math.ceil(needed / vectors) * vectors * (1 + 0.05 * vectors / wanted))


class _Tiler:
    """Puts a loop inside one over its tiles. The last tile is filled up with copies of the last run."""

    def __init__(self, loop: Loop, runs: Runs, size: int) -> None:
        assert loop.parent is not None
        loop.known.clear()  # the nodes are about to change
        self._loop, self._runs, self._size = loop, runs, size
        self._tiles = loop.parent = Loop(loop.parent, math.ceil(runs.size / size))
        numbers = self._tiles.counter * size + iota((size,), 0)
        self._real, self._numbers = numbers < runs.size, apply("min", numbers, runs.size - 1)

    def rewrite(self, nodes: Sequence[Node]) -> None:
        """Change the loop's nodes and results."""
        members, results = set(nodes), {n: n.shape for n in nodes if n.op == "result" and n.detail is self._loop}
        for node in nodes:
            self._narrow(node, members)
        for node in nodes:
            if node in self._runs.sums:
                self._count_once(node)
            if node.op == "reduce" and node.shape == node.domain:  # it was over the runs, and a tile has one
                node.op, node.place, node.detail = "copy" if len(node.operands) == 1 else "mul", None, None
        for result, shape in results.items():
            self._collect(result, shape)

    def _last(self, items: Sequence[Item], along: int | None) -> list[Item]:
        """With the runs' item moved to the end; or left out, if a tile is one run."""
        others = [item for own, item in enumerate(items) if own != along]
        return others if along is None or self._size == 1 else [*others, items[along]]

    def _shape(self, shape: Shape, along: int | None) -> Shape:
        return tuple(self._last([self._size if own == along else size for own, size in enumerate(shape)], along))

    def _by_lane(self, values: Array, shape: Shape) -> Array:
        return values.view(shape, [axis(len(shape) - 1) if self._size > 1 else ZERO])

    def _in_whole(self, shape: Shape, along: int) -> tuple[Indices, list[Array]]:
        """Where a tile's elements lie in the array for all runs."""
        counters = identity(len(shape) - 1)
        numbers = self._by_lane(self._numbers, self._shape(shape, along))
        return (*counters[:along], axis(-1), *counters[along:]), [numbers]

    def _narrow(self, node: Node, members: set[Node]) -> None:
        def narrowed(array: Array, along: int | None) -> Array:
            source, own = array.node, self._runs.in_shape(array.node)
            if source not in members and along is not None and axis(along) in array.index:
                own = array.index.index(axis(along))
                source = gather(source.whole, self._shape(source.shape, own), *self._in_whole(source.shape, own)).node
            rank = len(array.shape)
            counters = renumbered(rank, self._last(range(rank), along)) + offsets(len(node.operands))
            return Array(source, self._shape(array.shape, along), composed(self._last(array.index, own), counters))

        in_domain, in_shape = self._runs.in_domain(node), self._runs.in_shape(node)
        node.operands = tuple(narrowed(array, in_domain) for array in node.operands)
        node.base = node.base and narrowed(node.base, in_shape)
        node.place = node.place and narrowed(Array(node, node.domain, node.place), in_domain).index
        node.domain, node.shape = self._shape(node.domain, in_domain), self._shape(node.shape, in_shape)

    def _count_once(self, node: Node) -> None:
        """The copies of the last run add nothing to a sum, and what is added to it counts in the first tile only."""
        inputs = node.inputs
        terms = range(len(node.operands) if node.op == "reduce" else 1) if self._runs.are_summed_by(node) else ()
        for place in terms if self._runs.size % self._size else ():
            inputs[place] = where(self._by_lane(self._real, node.domain), inputs[place], 0)
        for place in (place for place in added_inputs(node) if place not in terms):
            own = inputs[place]
            if own.node not in self._runs.sums and own.node.op != "undefined" and own.value != 0:
                inputs[place] = where(self._tiles.counter < 1, own, 0)
        node.operands, node.base = tuple(inputs[: len(node.operands)]), node.base and inputs[-1]

    def _collect(self, result: Node, shape: Shape) -> None:
        """The node becomes a result of the loop over the tiles."""
        tile = Node("result", result.dtype, result.shape, self._tiles, result.domain, result.operands, self._loop).whole
        first, along = undefined(shape, result.dtype), self._runs.in_shape(result)
        so_far = self._tiles.carry(first)
        if along is not None:
            tile = scatter(so_far, tile, *self._in_whole(shape, along))
        elif result in self._runs.sums:
            first, tile = full(shape, 0, result.dtype), so_far + tile
        result.operands = self._tiles.result(so_far, first, tile).node.operands
        result.shape, result.domain, result.detail = shape, shape, self._tiles
