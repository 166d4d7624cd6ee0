"""A nest as an LLVM function. Each value is computed in the outermost loop that fixes it, for a whole block at once."""

import collections
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from dnfsim.fusion.algebra import neutral
from dnfsim.fusion.cpu_blocks import Walk, axes_of, dependence, step_along
from dnfsim.fusion.cpu_code import LONG, Code, Function, number
from dnfsim.fusion.indexing import Index
from dnfsim.fusion.nests import Nest, Store

Point = dict[int, tuple[int, int]]
"""For each axis, how far into the block an element or a vector starts, and its width."""
Block = dict[int, tuple[Code, int]]
"""For each axis, where the block starts and how long it is."""
Sums = dict[tuple[int, tuple[int, ...]], Code]
"""A variable for each store that reduces and each point of a block."""


class NestEmitter:
    """`function` is ready once this is made."""

    def __init__(self, nest: Nest, walk: Walk) -> None:
        self.function, self._nest, self._walk, self._axes = Function(), nest, walk, dependence(nest)
        count = 1 + max([store.array for store in nest.stores] + [v.detail for v in nest.values if v.op == "load"])
        self._arrays = [self.function.array(place) for place in range(count)]
        self._known: dict[tuple, Code] = {}
        self._steps, self._deferred = dict(walk.levels), _deferred(nest, self._axes)
        self._level(0, {own: (number(0, LONG), size) for own, size in enumerate(nest.sizes)}, set(), {})

    def _level(self, depth: int, block: Block, done: set[int], sums: Sums) -> None:
        """The loops from this depth on. `done` has the values that the loops outside have computed."""
        nest, levels, outer_known = self._nest, self._walk.levels, self._known
        self._known = dict(outer_known)
        moving = {own for own, step in levels[depth:] if block[own][1] > step}
        ready = [n for n, axes in enumerate(self._axes) if n not in done and not axes & moving]
        for value in ready:
            if value not in self._deferred:
                self._emit(value, block)
        if depth == len(levels):
            self._innermost(block, sums)
        elif levels[depth][0] in nest.reduced:
            inner = self._new_sums(block)
            self._loop(depth, block, done.union(ready), inner)
            self._gather_sums(block, inner, sums)
        else:
            self._loop(depth, block, done.union(ready), sums)
        self._known = outer_known

    def _emit(self, value: int, block: Block) -> None:
        function, (op, _, operands, *_) = self.function, self._nest.values[value]
        points = list(self._points(block, self._axes[value]))
        if op != "seldom":
            self._known |= {self._key(value, point): self._compute(value, block, point) for point in points}
            return
        widths = [max([1, *(width for _, width in point.values())]) for point in points]
        results = [
            function.variable(function.spread(self._get(operands[2], p), w))
            for p, w in zip(points, widths, strict=True)
        ]
        before = dict(self._known)
        with function.when(function.any([self._get(operands[0], point) for point in points])):
            for own in (own for own, user in self._deferred.items() if user == value):
                self._emit(own, block)
            for point, result in zip(points, results, strict=True):
                chosen = function.apply("select", *(self._get(each, point) for each in operands))
                function.assign(result, function.spread(chosen, result.width))
        self._known = before | {self._key(value, p): function.read(r) for p, r in zip(points, results, strict=True)}

    def _loop(self, depth: int, block: Block, done: set[int], sums: Sums) -> None:
        function, (own, step) = self.function, self._walk.levels[depth]
        (start, length), limit = block[own], self._nest.limit
        whole = length // step * step
        if limit is not None and own in self._nest.reduced:
            end = function.convert(self._get(limit, next(self._points(block, self._axes[limit]))), LONG)
            with function.when(function.apply("lt", number(0, LONG), end)), function.loop(end) as counter:
                self._level(depth + 1, block | {own: (counter, 1)}, done, sums)
            return
        if whole > step:
            with function.loop(number(whole, LONG), step) as counter:
                self._level(depth + 1, block | {own: (self._plus(start, counter), step)}, done, sums)
        elif whole:
            self._level(depth + 1, block | {own: (start, step)}, done, sums)
        if length > whole:
            self._level(depth + 1, block | {own: (self._plus(start, number(whole, LONG)), length - whole)}, done, sums)

    def _plus(self, a: Code, b: Code) -> Code:
        return a if b.name == "0" else b if a.name == "0" else self.function.apply("add", a, b)

    def _points(self, block: Block, axes: frozenset[int] | range) -> Iterator[Point]:
        ordered, spans = sorted(axes), []
        for own in ordered:
            length, unit = min(block[own][1], self._steps[own]), self._walk.width if own == self._walk.along else 1
            spans.append([(first, min(unit, length - first)) for first in range(0, length, unit)])
        return (dict(zip(ordered, each, strict=True)) for each in itertools.product(*spans))

    def _key(self, value: int, point: Point) -> tuple:
        return value, *[point[own] for own in sorted(self._axes[value])]

    def _get(self, value: int, point: Point) -> Code:
        return self._known[self._key(value, point)]

    def _compute(self, value: int, block: Block, point: Point) -> Code:
        function, (op, dtype, operands, detail, at) = self.function, self._nest.values[value]
        if op == "literal":
            return number(np.frombuffer(detail, dtype)[0].item(), dtype)
        if op == "iota":
            return self._positions(at, block, point, dtype)
        if op == "load":
            return self._load(self._arrays[detail], dtype, at, block, point)
        codes = [self._get(each, point) for each in operands]
        if op == "convert":
            return function.convert(codes[0], dtype)
        return function.cast(op, codes[0], dtype) if op == "bitcast" else function.apply(op, *codes)

    # Positions and memory

    def _stride(self, at: Index, point: Point) -> tuple[int | None, int]:
        """The step between the lanes, and how many different elements they stand for."""
        along = self._walk.along
        step = 0 if along not in point else step_along(at, along, self._axes)
        return (0, 1) if step == 0 or point[along][1] == 1 else (step, point[along][1])  # type: ignore[index]

    def _start(self, at: Index, block: Block, point: Point) -> tuple[Code, int, list[tuple[Code, int]]]:
        """The first lane's position as a value that the block's points share, a constant, and offsets by lane."""
        total, constant, by_lane = number(0, LONG), at.constant, []
        for own, step in at.terms:
            term = block[own][0] if own >= 0 else self._get(-1 - own, point)
            constant += step * point[own][0] if own >= 0 else 0
            if term.width > 1:
                by_lane.append((term, step))
            elif term.name[0] != "%":
                constant += step * int(term.name)
            else:
                if (key := (total.name, term.name, step)) not in self._known:
                    scaled = self.function.apply("mul", self.function.convert(term, LONG), number(step, LONG))
                    self._known[key] = self._plus(total, scaled)
                total = self._known[key]
        return total, constant, by_lane

    def _positions(self, at: Index, block: Block, point: Point, dtype: np.dtype) -> Code:
        function, (start, constant, by_lane), width = (
            self.function,
            self._start(at, block, point),
            self._stride(at, point)[1],
        )
        lanes = [str(number(constant + lane * dict(at.terms).get(self._walk.along, 0), dtype)) for lane in range(width)]  # type: ignore[arg-type]
        total = Code(f"<{', '.join(lanes)}>", dtype, width) if width > 1 else number(constant, dtype)
        total = function.apply("add", function.convert(start, dtype), total)
        for term, step in by_lane:
            total = function.apply(
                "add", total, function.apply("mul", function.convert(term, dtype), number(step, dtype))
            )
        return total

    def _address(self, array: str, dtype: np.dtype, at: Index, block: Block, point: Point, further: int = 0) -> str:
        start, constant, _ = self._start(at, block, point)
        if (key := (array, start.name)) not in self._known:
            self._known[key] = Code(self.function.moved(array, dtype, start), dtype)
        return self.function.moved(self._known[key].name, dtype, number(constant + further, LONG))

    def _load(self, array: str, dtype: np.dtype, at: Index, block: Block, point: Point) -> Code:
        function, (step, width) = self.function, self._stride(at, point)
        if step in (0, 1):
            return function.load(self._address(array, dtype, at, block, point), dtype, width)
        if step == -1:
            backwards = function.load(self._address(array, dtype, at, block, point, 1 - width), dtype, width)
            return function.shuffle(backwards, range(width)[::-1])
        positions, loaded = self._positions(at, block, point, LONG), Code("poison", dtype, width)
        for lane in range(width):
            one = function.load(function.moved(array, dtype, function.lane(positions, lane)), dtype)
            loaded = loaded._replace(name=function.name(f"insertelement {loaded}, {one}, i32 {lane}"))
        return loaded

    def _put(self, store: Store, value: Code, block: Block, point: Point) -> None:
        """Lane by lane unless the elements are neighbours, since two lanes may then go to the same one."""
        function, array, dtype = self.function, self._arrays[store.array], value.dtype
        width = point[self._walk.along][1] if self._walk.along in point else 1
        valid = None if store.valid is None else self._get(store.valid, point)
        if width == 1 or self._stride(store.at, point)[0] == 1:
            pieces = [(self._address(array, dtype, store.at, block, point), function.spread(value, width), valid)]
        else:
            positions = self._positions(store.at, block, point, LONG)
            addresses = (function.moved(array, dtype, function.lane(positions, lane)) for lane in range(width))
            pieces = [(a, function.lane(value, n), valid and function.lane(valid, n)) for n, a in enumerate(addresses)]
        for address, new, allowed in pieces:
            if allowed or (store.combine != "set" and not store.reduces):
                old = function.load(address, dtype, new.width)
                new = new if store.combine == "set" else function.apply(store.combine, old, new)
                new = function.apply("select", allowed, new, old) if allowed else new
            function.store(address, new)

    # Stores and sums

    def _innermost(self, block: Block, sums: Sums) -> None:
        function, nest = self.function, self._nest
        for place, store in enumerate(nest.stores):
            points = list(self._points(block, range(len(nest.sizes))))
            if store.value in self._deferred:  # only the factor with fewer values need stay in registers
                many = max(
                    nest.values[store.value].operands,
                    key=lambda each: len({self._key(each, point) for point in points}),
                )
                points.sort(key=functools.partial(self._key, many))
            for point in points:
                if not store.reduces:
                    self._put(store, self._get(store.value, point), block, point)
                    continue
                total, width = sums[place, _corner(point)], max(width for _, width in point.values())
                if store.value in self._deferred:
                    factors = [self._get(each, point) for each in nest.values[store.value].operands]
                    if width == total.width:
                        function.assign(total, function.apply("fmuladd", *factors, function.read(total)))
                        continue
                    term = function.apply("mul", *factors)
                else:
                    term = self._get(store.value, point)
                self._combine(total, function.spread(term, width), store.combine)

    def _combine(self, total: Code, term: Code, op: str) -> None:
        """A part-filled vector is filled up with what changes nothing."""
        function, nothing = self.function, neutral(op, term.dtype).item()
        if 1 == term.width < total.width:
            filled = number(nothing, term.dtype, total.width)
            term = filled._replace(name=function.name(f"insertelement {filled}, {term}, i32 0"))
        elif term.width < total.width:
            lanes = [min(lane, term.width) for lane in range(total.width)]
            term = function.shuffle(term, lanes, number(nothing, term.dtype, term.width))
        function.assign(total, function.apply(op, function.read(total), term))

    def _new_sums(self, block: Block) -> Sums:
        nest, sums = self._nest, {}
        for place, store in ((place, store) for place, store in enumerate(nest.stores) if store.reduces):
            dtype = nest.values[store.value].dtype
            for point in self._points(block, range(len(nest.sizes))):
                first = number(neutral(store.combine, dtype).item(), dtype, max(width for _, width in point.values()))
                sums[place, _corner(point)] = self.function.variable(first)
        return sums

    def _gather_sums(self, block: Block, inner: Sums, outer: Sums) -> None:
        """Into the sums of the loop outside; or after the last reduced axis, into memory."""
        function, nest = self.function, self._nest
        for key in inner if outer else ():
            self._combine(outer[key], function.read(inner[key]), nest.stores[key[0]].combine)
        for place, store in enumerate(() if outer else nest.stores):
            for point in self._points(block, axes_of(store.at, self._axes)) if store.reduces else ():
                corners = (_corner(point | rest) for rest in self._points(block, frozenset(nest.reduced)))
                total, *others = (inner[place, corner] for corner in corners)
                for other in others:
                    self._combine(total, function.read(other), store.combine)
                value = function.read(total)
                self._put(
                    store,
                    self._across(value, store.combine) if self._walk.along in nest.reduced else value,
                    block,
                    point,
                )

    def _across(self, vector: Code, op: str) -> Code:
        """All lanes combined, by halves."""
        function, filling = self.function, neutral(op, vector.dtype).item()
        while vector.width > 2:
            half, rest = -(-vector.width // 2), number(filling, vector.dtype, vector.width)
            halves = (function.shuffle(vector, range(first, first + half), rest) for first in (0, half))
            vector = function.apply(op, *halves)
        return function.apply(op, function.lane(vector, 0), function.lane(vector, 1)) if vector.width == 2 else vector


def _corner(point: Point) -> tuple[int, ...]:
    return tuple(point[own][0] for own in sorted(point))


def _deferred(nest: Nest, axes: list[frozenset[int]]) -> dict[int, int | None]:
    """The values that wait for their one user: those for the exception of a "seldom", and a product for its sum."""
    users: dict[int | None, list[int | None]] = collections.defaultdict(list)
    found: dict[int, int | None] = {}
    for store in nest.stores:
        for own in (store.value, store.valid, *(-1 - own for own, _ in store.at.terms)):
            users[own].append(None)
    for own, value in reversed(list(enumerate(nest.values))):
        user, *others = set(users[own]) or [None]
        if user is not None and not others and axes[own] == axes[user] and value.op != "seldom":
            found[own] = user
        for place, operand in enumerate([*value.operands, *(-1 - each for each, _ in value.at.terms)]):
            users[operand].append(own if value.op == "seldom" and place == 1 else found.get(own))
    for store in nest.stores:
        value = nest.values[store.value]
        summed = store.reduces and store.combine == "add" and value.op == "mul" and value.dtype.kind == "f"
        if summed and len(users[store.value]) == 1:
            found[store.value] = None
    return dict(sorted(found.items()))
