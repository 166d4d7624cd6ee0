"""Doing a loop for a few runs at a time, one in each lane of a vector. Their arrays then stay in the core's cache."""

import math
import os
from collections.abc import Sequence

from dnfsim.fusion.arrays import full, gather, iota, scatter, undefined, where
from dnfsim.fusion.control import Loop
from dnfsim.fusion.graph import Array, Node, apply, live
from dnfsim.fusion.independence import Runs, added_inputs, independent_axes, sums_runs, work
from dnfsim.fusion.indexing import ZERO, Shape, axis, composed, identity, offsets, renumbered

_SMALL_STATE = int(os.environ.get("SMALL", 2**13))
"""Bytes of state for which all that a step works on fits the fastest cache."""
_MEDIUM_STATE = int(os.environ.get("MEDIUM", 2**17))
"""Up to this, a tile has two vectors, so that a product uses each number of its matrix twice."""
_LARGE_STATE = int(os.environ.get("LARGE", 2**22))
_MOST_VECTORS = int(os.environ.get("MOSTV", 4))
_REPEATED_SHARE = 0.25
"""Work that the runs share is done again for each tile, and may add this much to theirs."""


def tile_loops(outputs: Sequence[Array], vector_bytes: int) -> None:
    """Tile every outermost loop that has runs. The graph changes in place."""
    nodes = live(outputs)
    waiting = list({n.detail: None for n in nodes if n.op == "result" and isinstance(n.detail, Loop)})
    waiting.sort(key=lambda loop: len(loop.chain()))
    while waiting:
        loop = waiting.pop(0)
        inside = [n for n in nodes if n.detail is loop or loop in n.scope.chain()]
        total = sum(work(node, loop) for node in inside)
        shares = [
            (runs, sum(work(n, loop) for n in inside if runs.in_domain(n) is not None) / max(total, 1))
            for runs in independent_axes(inside)
        ]
        candidates = sorted((each for each in shares if each[1] > 0.5), key=lambda each: each[0].size)
        for runs, share in candidates:
            if size := _tile_size(inside, runs, share, vector_bytes, last=runs is candidates[-1][0]):
                _Tiler(loop, runs, size).rewrite(inside)
                nodes = live(outputs)
                waiting = [loop, *waiting] if size == 1 else [own for own in waiting if loop not in own.chain()]
                break


def _tile_size(nodes: Sequence[Node], runs: Runs, share: float, vector_bytes: int, last: bool) -> int:
    """How many runs to take at once, given their share of the work; 0 to leave them. The longest axis gets the lanes."""
    own = [node for node in nodes if runs.in_domain(node) is not None]
    least = runs.size * (1 - share) / (_REPEATED_SHARE * share)
    state = [n for n in own if n.op == "carry" and n.operands[1].node.op not in ("scatter", "result")]
    run_bytes = sum(math.prod(node.shape) * node.dtype.itemsize for node in state) / runs.size
    lanes = vector_bytes // max((node.dtype.itemsize for node in own if node.dtype.kind == "f"), default=4)
    while lanes > 4 and runs.size <= lanes / 2:
        lanes //= 2
    if not last or runs.size <= lanes / 2 or run_bytes * lanes > _LARGE_STATE:
        return int(least <= 1 and run_bytes * runs.size > _SMALL_STATE)
    vectors = max(
        min(_SMALL_STATE // (run_bytes * lanes + 1), _MOST_VECTORS),
        math.ceil(least / lanes),
        1 + (run_bytes * lanes <= _MEDIUM_STATE),
    )
    tiles = math.ceil(runs.size / (lanes * vectors))
    return lanes * math.ceil(runs.size / (tiles * lanes))


class _Tiler:
    """Puts a loop inside one over its tiles. The last tile is filled up with copies of the last run."""

    def __init__(self, loop: Loop, runs: Runs, size: int) -> None:
        assert loop.parent is not None
        loop.known.clear()  # the nodes are about to change
        self.loop, self.runs, self.size = loop, runs, size
        self.tiles = loop.parent = Loop(loop.parent, math.ceil(runs.size / size))
        numbers = self.tiles.counter * size + iota((size,), 0)
        self.real, self.numbers = numbers < runs.size, apply("min", numbers, runs.size - 1)

    def rewrite(self, nodes: Sequence[Node]) -> None:
        members, results = set(nodes), [n for n in nodes if n.op == "result" and n.detail is self.loop]
        shapes = [result.shape for result in results]
        for node in nodes:
            self._narrow(node, members)
        for node in (node for node in nodes if node in self.runs.sums):
            self._count_once(node)
        for node in (node for node in nodes if node.op == "reduce" and node.shape == node.domain):  # of one run
            node.op, node.place, node.detail = "copy" if len(node.operands) == 1 else "mul", None, None
        for result, shape in zip(results, shapes, strict=True):
            self._collect(result, shape)

    def _moved(self, shape: Shape, along: int | None) -> tuple[Shape, list[int]]:
        """A shape with a tile in place of the runs, as its last axis; and the axes in their new order."""
        order = [own for own in range(len(shape)) if own != along]
        if along is None or self.size == 1:
            return tuple(shape[own] for own in order), order
        return (*(shape[own] for own in order), self.size), [*order, along]

    def _lanes(self, values: Array, shape: Shape) -> Array:
        return values.view(shape, [axis(len(shape) - 1) if self.size > 1 else ZERO])

    def _place(self, shape: Shape, along: int) -> list:
        """From a tile's position to the whole array's, with the run's number as the offset."""
        counters = identity(len(shape) - 1)
        return [*counters[:along], axis(-1), *counters[along:]]

    def _narrow(self, node: Node, members: set[Node]) -> None:
        def narrowed(array: Array, along: int | None) -> Array:
            source, index = array.node, array.index
            shape, order = self._moved(array.shape, along)
            own = self.runs.in_shape(source)
            if source not in members and along is not None and axis(along) in index:
                own = index.index(axis(along))
                tile = self._moved(source.shape, own)[0]
                place, numbers = self._place(source.shape, own), self._lanes(self.numbers, tile)
                source = gather(source.whole, tile, place, [numbers]).node
            index = tuple(
                index[each]
                for each in self._moved(array.node.shape if source not in members else (0,) * len(index), own)[1]
            )
            return Array(
                source, shape, composed(index, renumbered(len(array.shape), order) + offsets(len(node.operands)))
            )

        in_domain, in_shape = self.runs.in_domain(node), self.runs.in_shape(node)
        node.operands = tuple(narrowed(array, in_domain) for array in node.operands)
        node.base = node.base and narrowed(node.base, in_shape)
        if node.place is not None:
            node.place = narrowed(Array(node, node.domain, node.place), in_domain).index
        node.domain, node.shape = self._moved(node.domain, in_domain)[0], self._moved(node.shape, in_shape)[0]

    def _count_once(self, node: Node) -> None:
        """The copies of the last run add nothing to a sum, and what is added to it counts in the first tile only."""
        inputs, adding = node.inputs, sums_runs(node, self.runs)
        summed = range(len(node.operands) if node.op == "reduce" else 1) if adding else ()
        for place in summed if self.runs.size % self.size else ():
            inputs[place] = where(self._lanes(self.real, node.domain), inputs[place], 0)
        for place in added_inputs(node):
            own = inputs[place]
            if place not in summed and own.node not in self.runs.sums and own.node.op != "undefined" and own.value != 0:
                inputs[place] = where(self.tiles.counter < 1, own, 0)
        node.operands, node.base = tuple(inputs[: len(node.operands)]), node.base and inputs[-1]

    def _collect(self, result: Node, shape: Shape) -> None:
        """The node becomes a result of the loop over the tiles."""
        tile = Node("result", result.dtype, result.shape, self.tiles, result.domain, result.operands, self.loop).whole
        first, along = undefined(shape, result.dtype), self.runs.in_shape(result)
        so_far = self.tiles.carry(first)
        if along is not None:
            tile = scatter(so_far, tile, self._place(shape, along), [self._lanes(self.numbers, tile.shape)])
        elif result in self.runs.sums:
            first, tile = full(shape, 0, result.dtype), so_far + tile
        result.operands = self.tiles.result(so_far, first, tile).node.operands
        result.shape, result.domain, result.detail = shape, shape, self.tiles
