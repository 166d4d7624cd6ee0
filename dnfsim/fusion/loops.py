"""A nest in LLVM. Each value is computed in the outermost loop that fixes it, for a whole block at once."""

import collections
import functools
from collections.abc import Iterator

import numpy as np

from dnfsim.fusion.block import Block, Point, width_of
from dnfsim.fusion.code import Code, number
from dnfsim.fusion.nests import Nest
from dnfsim.fusion.sums import Sums

Deferred = dict[int, int | None]
"""The values that wait for their one user: a "seldom", of whose exception they are part, or else a sum."""


def emit(block: Block) -> None:
    """Write the code for a block into its function."""
    _loops(block, 0, set(), _deferred(block.nest, block.axes), None)


def _loops(block: Block, depth: int, done: set[int], deferred: Deferred, sums: Sums | None) -> None:
    """The loops from this depth on. `done` has the values that those outside have computed."""
    levels = block.walk.levels[depth:]
    moving = {own for own, step in levels if block.spans[own][1] > step}
    ready = [value for value, axes in enumerate(block.axes) if value not in done and not axes & moving]
    for value in (value for value in ready if value not in deferred):
        _compute(block, value, deferred)
    if not levels:
        _store(block, deferred, sums)
        return
    own = Sums(block) if levels[0][0] in block.nest.reduced else None
    for span in _spans(block, *levels[0]):
        _loops(block.inner({levels[0][0]: span}), depth + 1, done.union(ready), deferred, own)
    if own is not None:
        own.finish(sums)


def _spans(block: Block, along: int, step: int) -> Iterator[tuple[Code, int]]:
    """Writes a loop around the code for its whole blocks. What is left over follows it."""
    function, (start, length), limit = block.function, block.spans[along], block.nest.limit
    whole = length // step * step
    if limit is not None and along in block.nest.reduced:
        end = function.convert(block[limit, block.points(block.axes[limit])[0]], function.position)
        with function.when(function.apply("lt", function.at(0), end)), function.loop(end) as counter:
            yield counter, 1
        return
    if whole > step:
        with function.loop(function.at(whole), step) as counter:
            yield function.sum(start, counter), step
    elif whole:
        yield start, step
    if length > whole:
        yield function.sum(start, function.at(whole)), length - whole


def _compute(block: Block, value: int, deferred: Deferred) -> None:
    function, own, points = block.function, block.nest.values[value], block.points(block.axes[value])
    if own.op != "seldom":
        for point in points:
            block[value, point] = _at(block, value, point)
        return
    results = [function.variable(function.spread(block[own.operands[2], p], width_of(p))) for p in points]
    with function.when(function.any([block[own.operands[0], point] for point in points])):
        branch = block.inner({})
        for waiting in (waiting for waiting, user in deferred.items() if user == value):
            _compute(branch, waiting, deferred)
        for point, result in zip(points, results, strict=True):
            chosen = function.apply("select", *(branch[each, point] for each in own.operands))
            function.assign(result, function.spread(chosen, result.width))
    for point, result in zip(points, results, strict=True):
        block[value, point] = function.read(result)


def _at(block: Block, value: int, point: Point) -> Code:
    function, (op, dtype, operands, detail, at) = block.function, block.nest.values[value]
    if op == "literal":
        return number(np.frombuffer(detail, dtype)[0].item(), dtype)
    if op == "iota":
        return block.positions(at, point, dtype)
    if op == "load":
        return block.load(detail, dtype, at, point)
    codes = [block[each, point] for each in operands]
    if op == "convert":
        return function.convert(codes[0], dtype)
    return function.cast(op, codes[0], dtype) if op == "bitcast" else function.apply(op, *codes)


def _store(block: Block, deferred: Deferred, sums: Sums | None) -> None:
    for store in block.nest.stores:
        points = block.points()
        factors = block.nest.values[store.value].operands if store.value in deferred else (store.value,)
        # In this order, only the factor with fewer values need stay in registers.
        many = max(factors, key=lambda each: len({block.key(each, point) for point in points}))
        for point in sorted(points, key=functools.partial(block.key, many)) if store.reduces else points:
            if sums is not None and store.reduces:
                sums.add(store, point, [block[each, point] for each in factors])
            else:
                block.put(store, block[store.value, point], point)


def _deferred(nest: Nest, axes: list[frozenset[int]]) -> Deferred:
    users: dict[int | None, list[int | None]] = collections.defaultdict(list)
    found: Deferred = {}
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
