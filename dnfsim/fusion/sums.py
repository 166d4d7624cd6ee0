"""A nest's reductions, kept in registers while their loops run. "Sum" stands for any way of combining."""

from dnfsim.fusion.algebra import neutral
from dnfsim.fusion.block import Block, Point, width_of
from dnfsim.fusion.code import Code, number
from dnfsim.fusion.nests import Store
from dnfsim.fusion.walk import axes_of


class Sums:
    """A variable for each store that reduces and each point of a block. Each loop has its own, which rounds less."""

    def __init__(self, block: Block) -> None:
        self._block, self._function = block, block.function
        self._stores = [store for store in block.nest.stores if store.reduces]
        self._totals = {
            (store, _corner(point)): block.function.variable(self._nothing(store, width_of(point)))
            for store in self._stores
            for point in block.points()
        }

    def add(self, store: Store, point: Point, factors: list[Code]) -> None:
        """One more term: a value, or the product of two."""
        function, total = self._function, self._totals[store, _corner(point)]
        if len(factors) == 2 and width_of(point) == total.width:
            function.assign(total, function.apply("fmuladd", *factors, function.read(total)))
        else:
            term = function.apply("mul", *factors) if len(factors) == 2 else factors[0]
            self._combine(store, total, function.spread(term, width_of(point)))

    def finish(self, outer: "Sums | None") -> None:
        """Add these to the sums of the loop outside; or if there are none, put them into memory."""
        block, function = self._block, self._function
        if outer is not None:
            for (store, corner), total in self._totals.items():
                self._combine(store, outer._totals[store, corner], function.read(total))
            return
        for store in self._stores:
            for point in block.points(axes_of(store.at, block.axes)):
                total, *others = (self._totals[store, _corner(point | own)] for own in block.points(block.nest.reduced))
                for other in others:
                    self._combine(store, total, function.read(other))
                value = function.read(total)
                block.put(store, self._across(store, value) if block.walk.along in block.nest.reduced else value, point)

    def _nothing(self, store: Store, width: int) -> Code:
        dtype = self._block.nest.values[store.value].dtype
        return number(neutral(store.combine, dtype).item(), dtype, width)

    def _combine(self, store: Store, total: Code, term: Code) -> None:
        """A part-filled vector is filled up with what changes nothing."""
        function = self._function
        if 1 == term.width < total.width:
            term = function.with_lane(self._nothing(store, total.width), 0, term)
        elif term.width < total.width:
            lanes = [min(lane, term.width) for lane in range(total.width)]
            term = function.shuffle(term, lanes, self._nothing(store, term.width))
        function.assign(total, function.apply(store.combine, function.read(total), term))

    def _across(self, store: Store, vector: Code) -> Code:
        """All lanes combined, by halves."""
        function = self._function
        while vector.width > 2:
            half, rest = -(-vector.width // 2), self._nothing(store, vector.width)
            halves = (function.shuffle(vector, range(first, first + half), rest) for first in (0, half))
            vector = function.apply(store.combine, *halves)
        lanes = [function.lane(vector, lane) for lane in range(vector.width)]
        return function.apply(store.combine, *lanes) if vector.width == 2 else vector


def _corner(point: Point) -> tuple[int, ...]:
    return tuple(point[own][0] for own in sorted(point))
