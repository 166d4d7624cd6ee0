"""A launch as an LLVM function for one thread of a GPU. It holds nothing that only a card could run.

What differs is left to four functions: `@thread` and `@block` give their numbers, `@shared` the block's memory, and
`@wait` is the barrier. The table of addresses has the launch's `read`, its `written`, and the memory for `spilled`.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dnfsim.fusion.block import Block
from dnfsim.fusion.code import LONG, Code, Function, number, type_of
from dnfsim.fusion.control import Grid
from dnfsim.fusion.gpu_launches import Launch
from dnfsim.fusion.gpu_walk import share
from dnfsim.fusion.graph import INT, Node
from dnfsim.fusion.loops import emit
from dnfsim.fusion.plan import Choose, Compute, Repeat

_BYTE, _UNSIGNED = np.dtype(np.uint8), np.dtype(np.uint32)
_SAME_NAMES = ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "pow")
LIBRARY = {name: name for name in _SAME_NAMES} | {"rem": "fmod"}
"""The operations on floats that are left to NVIDIA's library, with C's names for them."""


class _Thread(Function):
    """One thread's function, as it is written."""

    position = INT

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch, outer = launch, [*launch.read, *launch.written]
        self._thread, self._block = (Code(self.name(f"call i32 @{name}()"), INT) for name in ("thread", "block"))
        self._addresses = {node: self.array(place) for place, node in enumerate(outer)}
        own = self.apply("mul", self.convert(self._block, LONG), number(launch.spilled.size, LONG))
        spill = self.moved(self.array(len(outer)), _BYTE, own)
        shared = "addrspace(3) " + self.name("call ptr addrspace(3) @shared()")
        for layout, start in ((launch.shared, shared), (launch.spilled, spill)):
            self._addresses |= {node: self.moved(start, _BYTE, number(at, LONG)) for node, at in layout.places.items()}
        self._statements(launch.statements)

    def array(self, place: int) -> str:
        """In the card's memory, and aligned as XLA's arrays are, so that loads can be wide."""
        entry = self.name(f"getelementptr ptr, ptr %arrays, i64 {place}")
        return "addrspace(1) " + self.name(f"load ptr addrspace(1), ptr {entry}, !align !{{i64 16}}")

    def apply(self, op: str, *operands: Code) -> Code:
        dtype = operands[-1].dtype
        if op not in LIBRARY or dtype.kind != "f":
            return super().apply(op, *operands)
        name = f"__nv_{LIBRARY[op]}{'f' * (dtype.itemsize == 4)}"
        return Code(self.name(f"call {type_of(dtype)} @{name}({', '.join(map(str, operands))})"), dtype)

    def _statements(self, statements: Sequence[Any]) -> None:
        for each in statements:
            if isinstance(each, Compute):
                self._nest(each)
            elif isinstance(each, Repeat):
                self._repeat(each)
            elif isinstance(each, Choose):
                chosen = self.load(self._addresses[each.number], INT)
                for place, arm in enumerate(each.arms):
                    with self.when(self.apply("eq", chosen, number(place, INT))):
                        self._statements(arm)
            else:
                self.say("call void @wait()")

    def _repeat(self, loop: Repeat) -> None:
        counter = self._addresses[loop.counter] = self.variable(number(0, INT)).name
        if isinstance(loop.counter.scope, Grid):
            with self._own_share(self._block, self._launch.blocks, loop.turns or 0) as tile:
                self.store(counter, tile)
                self._statements(loop.body)
        else:
            with self.turns(loop.turns, self._addresses[loop.going] if loop.going else None, counter):
                self._statements(loop.body)

    @contextlib.contextmanager
    def _own_share(self, own: Code, among: int, count: int) -> Iterator[Code]:
        """The block runs for the numbers below `count` that fall to one of several workers."""
        if count <= among:
            with self.when(self.apply("lt", own, self.at(count))):
                yield own
        else:
            with self.loop(self.at(count), among, own) as item:
                yield item

    def _nest(self, statement: Compute) -> None:
        launch, own, among = self._launch, self._thread, self._launch.threads
        if launch.wide:
            own, among = self.sum(self.apply("mul", self._block, self.at(among)), own), among * launch.blocks
        nest, across, walk = share(statement.nest, among)
        arrays = [self._element(node, first) for node, first in statement.arrays]
        with self._own_share(own, among, math.prod(nest.sizes[along] for along in across)) as item:
            spans, rest = {}, self.convert(item, _UNSIGNED)
            for along in across:
                size = number(nest.sizes[along], _UNSIGNED)
                spans[along] = self.convert(rest if along == across[-1] else self.apply("rem", rest, size), INT), 1
                rest = self.apply("div", rest, size)
            emit(Block(self, nest, walk, arrays).inner(spans))

    def _element(self, node: Node, place: int) -> str:
        return self.moved(self._addresses[node], node.dtype, self.at(place))


def text_of(launch: Launch, name: str) -> str:
    """The definition of a function that takes the table of addresses."""
    return _Thread(launch).text(name)


def declarations() -> str:
    """Of the library's functions."""
    return "".join(
        f"declare {kind} @__nv_{name}{ending}({', '.join([kind] * (1 + (name in ('atan2', 'pow', 'fmod'))))})\n"
        for name in LIBRARY.values()
        for kind, ending in (("float", "f"), ("double", ""))
    )
