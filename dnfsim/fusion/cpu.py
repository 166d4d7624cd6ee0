"""A plan as an LLVM module for a CPU. Each nest is a function, which like nests share.

The code holds no addresses. It takes a table of them, in which each statement has its own stretch.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dnfsim.fusion.block import Block
from dnfsim.fusion.code import LONG, Code, Function, number
from dnfsim.fusion.control import USUAL_TURNS
from dnfsim.fusion.cpu_walk import choose_walk
from dnfsim.fusion.graph import BOOL, INT, Node
from dnfsim.fusion.loops import emit
from dnfsim.fusion.nests import Nest
from dnfsim.fusion.plan import Choose, Compute, Repeat, Statement

_HOT = 2**17
"""The operations that a nest must do in one call of the program, for longer code to be worth compiling."""


class Target(NamedTuple):
    """A kind of processor in LLVM's words, with the size of its vectors and how many a core holds."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int

    @classmethod
    def of(cls, triple: str, cpu: str, features: str) -> "Target":
        """With the widest vectors that it has."""
        size = 64 if "+avx512f" in features else 32 if "+avx" in features else 16
        return cls(triple, cpu, features, size, 16 if triple.startswith("x86") and size < 64 else 32)


class Module:
    """Functions, as they are added.

    Attributes:
        work: About how many operations the functions do.
        table: For each address, the array and the element. Before these comes that of a byte which stops the loops.
    """

    def __init__(self, target: Target) -> None:
        self._target = target
        self._names: dict[tuple[Nest, bool], str] = {}
        self._texts = ["attributes #0 = { nounwind noinline }\n"]
        self.table: list[tuple[Node, int]] = []
        self.work = 0

    def text(self) -> str:
        """All of it."""
        return "".join(self._texts)

    def add(self, name: str, statements: Sequence[Statement]) -> None:
        """A function that does some statements. Like XLA, it takes numbers that are too small to be normal as 0."""
        function = Function()
        if self._target.triple.startswith("x86"):
            mode = function.variable(number(0, INT))
            function.say(f"call void @llvm.x86.sse.stmxcsr(ptr {mode.name})")
            before, flags = function.read(mode), 0x8040
            change = f"store {{}}, ptr {mode.name}\ncall void @llvm.x86.sse.ldmxcsr(ptr {mode.name})"
        else:
            before, flags = Code(function.name("call i64 @llvm.aarch64.get.fpcr()"), LONG), 1 << 24
            change = "call void @llvm.aarch64.set.fpcr({})"
        function.say(change.format(function.apply("or", before, number(flags, before.dtype))))
        self._statements(function, statements, 1)
        function.say("br label %stop\nstop:\n" + change.format(before))
        self._texts.append(function.text(name))

    def _address(self, function: Function, node: Node) -> str:
        self.table.append((node, 0))
        return function.array(len(self.table))

    def _statements(self, function: Function, statements: Sequence[Statement], turns: int) -> None:
        for each in statements:
            if isinstance(each, Compute):
                self.work += (work := turns * math.prod(each.nest.sizes) * len(each.nest.values))
                name = self._nest(each.nest, len(each.arrays), work >= _HOT)
                arrays = function.name(f"getelementptr ptr, ptr %arrays, i64 {1 + len(self.table)}")
                function.say(f"call void @{name}(ptr {arrays})")
                self.table += each.arrays
            elif isinstance(each, Repeat):
                self._repeat(function, each, turns * (each.turns or USUAL_TURNS))
            elif isinstance(each, Choose):
                chosen = function.load(self._address(function, each.number), INT)
                for place, arm in enumerate(each.arms):
                    with function.when(function.apply("eq", chosen, number(place, INT))):
                        self._statements(function, arm, turns)

    def _repeat(self, function: Function, loop: Repeat, turns: int) -> None:
        going = self._address(function, loop.going) if loop.going else None
        with function.turns(loop.turns, going, self._address(function, loop.counter)):
            stopped = Code(function.name(f"load volatile i8, ptr {function.array(0)}"), np.dtype(np.uint8))
            with function.when(function.convert(stopped, BOOL)):
                function.say(f"br label %stop\n{function.label()}:")
            self._statements(function, loop.body, turns)

    def _nest(self, nest: Nest, arrays: int, hot: bool) -> str:
        if (nest, hot) not in self._names:
            name = self._names[nest, hot] = f"nest{len(self._names)}"
            walk = choose_walk(nest, self._target.vector_bytes, self._target.registers, hot)
            function = Function()
            emit(Block(function, nest, walk, list(map(function.array, range(arrays)))))
            self._texts.append(function.text(name))
        return self._names[nest, hot]
