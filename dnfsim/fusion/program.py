"""A jaxpr, compiled for a CPU and ready to be called."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dnfsim.fusion import native
from dnfsim.fusion.cpu import Module, Target
from dnfsim.fusion.cpu_tiles import tile_loops
from dnfsim.fusion.graph import Node, Scope
from dnfsim.fusion.placing import lay_out
from dnfsim.fusion.plan import ALIGNMENT, Outside, Plan, arrays_of, make_plan
from dnfsim.fusion.sparsity import skip_zeros
from dnfsim.fusion.translate import as_result, plain, translate


def planned(jaxpr: Any, target: Target) -> Plan:
    """The plan for a closed jaxpr. Raises `Unsupported` if there can be none."""
    root = Scope()
    with root.entered(), np.errstate(all="ignore"):  # numbers may overflow as they are folded
        outputs = translate(jaxpr)
        tile_loops(outputs, target.vector_bytes)
        skip_zeros(outputs, target.vector_bytes, target.registers)
        return make_plan(outputs, root, threaded=False)


def scratch_memory(size: int) -> np.ndarray:
    """Bytes whose contents do not matter."""
    return np.empty(size, np.uint8)


class Program:
    """Takes and gives flat lists of arrays, as the jaxpr does. Several threads may call it at once.

    Attributes:
        scratch: The bytes that a call needs, besides its arguments and results.
    """

    def __init__(self, jaxpr: Any, target: Target | None = None) -> None:
        target = target or native.host()
        self.plan, module = planned(jaxpr, target), Module(target)
        self._out_avals, outputs = jaxpr.out_avals, set(self.plan.outputs)
        used = (node for each in self.plan.statements for node in arrays_of(each) if node not in outputs)
        sizes = {node: self.plan.bytes_of(node) for node in used if node.op not in ("input", "constant")}
        self._places, self.scratch = lay_out(self.plan.statements, self.plan.root, sizes)
        stretches: list[Any] = []
        for outside, statements in itertools.groupby(self.plan.statements, lambda each: isinstance(each, Outside)):
            if outside:
                stretches += statements
            else:
                stretches.append(f"part{len(stretches)}")
                module.add(stretches[-1], list(statements))
        self.work = module.work
        self._library = native.Library(module.text(), target)
        self._stretches = [self._library.function(each) if isinstance(each, str) else each for each in stretches]
        # An address is that of a block of memory, plus some bytes. The blocks are the flag, the scratch and these.
        self._apart = list({node: None for node, _ in module.table if node not in self._places})
        numbers = {node: place for place, node in enumerate(self._apart, 2)}
        self._blocks = np.array([0, *(numbers.get(node, 1) for node, _ in module.table)])
        self._bytes = np.array([0, *(self._places.get(n, 0) + first * n.dtype.itemsize for n, first in module.table)])

    def __call__(self, arguments: Sequence[Any], stop: np.ndarray | None = None) -> list[Any]:
        """If the one truth value in `stop` is set meanwhile, this returns early, and with nonsense."""
        plan, stop = self.plan, np.zeros(1, bool) if stop is None else stop
        scratch = scratch_memory(self.scratch + ALIGNMENT)
        scratch = scratch[-scratch.ctypes.data % ALIGNMENT :]
        memory = {node: np.empty(node.shape, node.dtype) for node in plan.outputs}

        def array(node: Node) -> np.ndarray:
            if node in self._places:
                return np.ndarray(node.shape, node.dtype, scratch, self._places[node])
            if node.op == "input" and node not in memory:
                given = [plain(arguments[number]) for number in node.detail]
                memory[node] = np.ascontiguousarray(given if given[1:] else given[0], node.dtype)
            return node.detail if node.op == "constant" else memory[node]

        blocks = np.array([each.ctypes.data for each in (stop, scratch, *map(array, self._apart))], np.intp)
        table = blocks[self._blocks] + self._bytes
        for stretch in self._stretches:
            if not isinstance(stretch, Outside):
                stretch(table.ctypes.data)
            elif not stop[0]:
                given = [
                    array(node).reshape(shape)
                    for node, shape in zip(stretch.arguments, stretch.call.shapes, strict=True)
                ]
                for node, values in zip(
                    stretch.results, list(map(np.array, stretch.call.function(*given))), strict=True
                ):
                    if node:
                        array(node)[...] = values.reshape(node.shape)
        return [as_result(memory[node], aval) for node, aval in zip(plan.outputs, self._out_avals, strict=True)]
