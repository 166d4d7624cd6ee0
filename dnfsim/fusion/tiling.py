"""Narrowing a loop to a tile: a few of its runs, which lie along the last axis. Each target has its own sizes."""

import math
from collections.abc import Sequence
from typing import TypeVar

from dnfsim.fusion.arrays import gather, iota, where
from dnfsim.fusion.control import Loop
from dnfsim.fusion.graph import Array, Node, apply
from dnfsim.fusion.independence import Runs, added_inputs
from dnfsim.fusion.indexing import ZERO, Indices, Shape, axis, composed, identity, offsets, renumbered

Item = TypeVar("Item")


def loops_of(nodes: Sequence[Node]) -> list[Loop]:
    """From the outside in."""
    found = {node.detail: None for node in nodes if node.op == "result" and isinstance(node.detail, Loop)}
    return sorted(found, key=lambda loop: len(loop.chain()))


def inside(loop: Loop, nodes: Sequence[Node]) -> list[Node]:
    """The nodes of a loop, with its results."""
    scopes = {scope for scope in {node.scope for node in nodes} if loop in scope.chain()}
    return [node for node in nodes if node.detail is loop or node.scope in scopes]


def results_of(loop: Loop, nodes: Sequence[Node]) -> dict[Node, Shape]:
    """With the shapes that they have now."""
    return {node: node.shape for node in nodes if node.op == "result" and node.detail is loop}


def state_bytes(nodes: Sequence[Node], runs: Runs) -> float:
    """What one run carries from turn to turn, apart from what it only collects."""
    carries = (node for node in nodes if node.op == "carry" and runs.in_domain(node) is not None)
    state = (node for node in carries if node.operands[1].node.op not in ("scatter", "result"))
    return sum(math.prod(node.shape) * node.dtype.itemsize for node in state) / runs.size


def for_one_tile(result: Node) -> Array:
    """A new node in the place of a narrowed loop's result, which is then free to stand for all tiles."""
    return Node(
        "result", result.dtype, result.shape, result.detail.parent, result.domain, result.operands, result.detail
    ).whole


class Tiler:
    """Makes a loop work on the tile with a given number. The last tile is filled up with copies of the last run."""

    def __init__(self, runs: Runs, size: int, number: Array) -> None:
        number.node.scope.known.clear()  # the nodes are about to change
        self._runs, self._size, self._number = runs, size, number
        numbers = number * size + iota((size,), 0)
        self._real, self._numbers = numbers < runs.size, apply("min", numbers, runs.size - 1)

    def rewrite(self, nodes: Sequence[Node]) -> None:
        """Change the loop's nodes and results."""
        members = set(nodes)
        for node in nodes:
            self._narrow(node, members)
        for node in nodes:
            if node in self._runs.sums:
                self._count_once(node)
            if node.op == "reduce" and node.shape == node.domain:  # it was over the runs, and a tile has one
                node.op, node.place, node.detail = "copy" if len(node.operands) == 1 else "mul", None, None

    def _last(self, items: Sequence[Item], along: int | None) -> list[Item]:
        """With the runs' item moved to the end; or left out, if a tile is one run."""
        others = [item for own, item in enumerate(items) if own != along]
        return others if along is None or self._size == 1 else [*others, items[along]]

    def _shape(self, shape: Shape, along: int | None) -> Shape:
        return tuple(self._last([self._size if own == along else size for own, size in enumerate(shape)], along))

    def _by_lane(self, values: Array, shape: Shape) -> Array:
        return values.view(shape, [axis(len(shape) - 1) if self._size > 1 else ZERO])

    def in_whole(self, shape: Shape, along: int) -> tuple[Indices, list[Array]]:
        """Where a tile's elements lie in the array for all runs."""
        counters = identity(len(shape) - 1)
        numbers = self._by_lane(self._numbers, self._shape(shape, along))
        return (*counters[:along], axis(-1), *counters[along:]), [numbers]

    def _narrow(self, node: Node, members: set[Node]) -> None:
        def narrowed(array: Array, along: int | None) -> Array:
            source, own = array.node, self._runs.in_shape(array.node)
            if source not in members and along is not None and axis(along) in array.index:
                own = array.index.index(axis(along))
                source = gather(source.whole, self._shape(source.shape, own), *self.in_whole(source.shape, own)).node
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
                inputs[place] = where(self._number < 1, own, 0)
        node.operands, node.base = tuple(inputs[: len(node.operands)]), node.base and inputs[-1]
