"""The points of a nest that one thread takes at once: their values, and the loads and stores for them."""

import copy
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dnfsim.fusion.code import Code, Function, number
from dnfsim.fusion.indexing import Index
from dnfsim.fusion.nests import Nest, Store
from dnfsim.fusion.walk import Walk, dependence, step_along

Point = dict[int, tuple[int, int]]
"""For each axis, how far into the block an element or a vector starts, and its width."""


def width_of(point: Point) -> int:
    """How many lanes it has."""
    return max((width for _, width in point.values()), default=1)


class Block:
    """A part of a nest, as the loops so far have narrowed it down. `arrays` are the addresses of the nest's own.

    Attributes:
        axes: For each value, those along which it changes.
        spans: For each axis, where the block starts and how long it is.
    """

    def __init__(self, function: Function, nest: Nest, walk: Walk, arrays: Sequence[str]) -> None:
        self.function, self.nest, self.walk, self.axes = function, nest, walk, dependence(nest)
        self.spans = {own: (function.at(0), size) for own, size in enumerate(nest.sizes)}
        self._arrays, self._steps = arrays, dict(walk.levels)
        self._known: dict[Any, Code] = {}

    def inner(self, spans: dict[int, tuple[Code, int]]) -> "Block":
        """For a loop's body or a branch. It knows what this block does, but not the other way round."""
        block = copy.copy(self)
        block.spans, block._known = self.spans | spans, dict(self._known)
        return block

    def points(self, axes: Iterable[int] | None = None) -> list[Point]:
        """Along some axes, or all."""
        ordered, pieces = sorted(self.spans if axes is None else axes), []
        for own in ordered:
            length, unit = min(self.spans[own][1], self._steps[own]), self.walk.width if own == self.walk.along else 1
            pieces.append([(first, min(unit, length - first)) for first in range(0, length, unit)])
        return [dict(zip(ordered, each, strict=True)) for each in itertools.product(*pieces)]

    def key(self, value: int, point: Point) -> tuple[Any, ...]:
        """The same for all points at which the value is."""
        return value, *[point[own] for own in sorted(self.axes[value])]

    def __getitem__(self, where: tuple[int, Point]) -> Code:
        return self._known[self.key(*where)]

    def __setitem__(self, where: tuple[int, Point], code: Code) -> None:
        self._known[self.key(*where)] = code

    def positions(self, at: Index, point: Point, dtype: np.dtype) -> Code:
        """An index's value in each lane."""
        function, width = self.function, self._stride(at, point)[1]
        start, constant, by_lane = self._start(at, point)
        step = sum(step for own, step in at.terms if own == self.walk.along)
        lanes = ", ".join(str(number(constant + lane * step, dtype)) for lane in range(width))
        total = Code(f"<{lanes}>", dtype, width) if width > 1 else number(constant, dtype)
        for term, factor in [(start, 1), *by_lane]:
            total = function.sum(total, function.apply("mul", function.convert(term, dtype), number(factor, dtype)))
        return total

    def load(self, array: int, dtype: np.dtype, at: Index, point: Point) -> Code:
        """One element if all lanes have the same, and else a vector."""
        function, (step, width) = self.function, self._stride(at, point)
        if step in (0, 1):
            return function.load(self._address(array, dtype, at, point), dtype, width)
        if step == -1:
            backwards = function.load(self._address(array, dtype, at + (1 - width), point), dtype, width)
            return function.shuffle(backwards, range(width)[::-1])
        loaded = Code("poison", dtype, width)
        for lane, address in enumerate(self._addresses(array, dtype, at, point)):
            loaded = function.with_lane(loaded, lane, function.load(address, dtype))
        return loaded

    def put(self, store: Store, value: Code, point: Point) -> None:
        """Lane by lane unless the elements are neighbours, since two lanes may then go to the same one."""
        function, dtype, width = self.function, value.dtype, width_of(point)
        valid = None if store.valid is None else self[store.valid, point]
        if width == 1 or self._stride(store.at, point)[0] == 1:
            pieces = [(self._address(store.array, dtype, store.at, point), function.spread(value, width), valid)]
        else:
            addresses = enumerate(self._addresses(store.array, dtype, store.at, point))
            pieces = [(a, function.lane(value, n), valid and function.lane(valid, n)) for n, a in addresses]
        for address, new, allowed in pieces:
            if allowed or (store.combine != "set" and not store.reduces):
                old = function.load(address, dtype, new.width)
                new = new if store.combine == "set" else function.apply(store.combine, old, new)
                new = function.apply("select", allowed, new, old) if allowed else new
            function.store(address, new)

    def _stride(self, at: Index, point: Point) -> tuple[int | None, int]:
        """The step between the lanes, and how many different elements they stand for."""
        if self.walk.along is None or width_of(point) == 1:
            return 0, 1
        step = step_along(at, self.walk.along, self.axes)
        return step, 1 if step == 0 else width_of(point)

    def _start(self, at: Index, point: Point) -> tuple[Code, int, list[tuple[Code, int]]]:
        """The first lane's position as a value that the block's points share, a constant, and offsets by lane."""
        function, total, constant, by_lane = self.function, self.function.at(0), at.constant, []
        for own, step in at.terms:
            term = self.spans[own][0] if own >= 0 else self[-1 - own, point]
            constant += step * point[own][0] if own >= 0 else 0
            if term.width > 1:
                by_lane.append((term, step))
            elif term.is_constant:
                constant += step * int(term.name)
            else:
                if (key := (total.name, term, step)) not in self._known:
                    scaled = function.apply("mul", function.convert(term, function.position), function.at(step))
                    self._known[key] = function.sum(total, scaled)
                total = self._known[key]
        return total, constant, by_lane

    def _address(self, array: int, dtype: np.dtype, at: Index, point: Point) -> str:
        function, (start, constant, _) = self.function, self._start(at, point)
        if (key := (self._arrays[array], start.name)) not in self._known:
            self._known[key] = Code(function.moved(self._arrays[array], dtype, start), dtype)
        return function.moved(self._known[key].name, dtype, function.at(constant))

    def _addresses(self, array: int, dtype: np.dtype, at: Index, point: Point) -> list[str]:
        function, positions = self.function, self.positions(at, point, self.function.position)
        return [function.moved(self._arrays[array], dtype, function.lane(positions, n)) for n in range(width_of(point))]
