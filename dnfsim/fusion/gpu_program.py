"""A jaxpr, compiled for a card, as a function of JAX's. XLA owns the memory, and starts each launch on its stream."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.fusion.control import Grid
from dnfsim.fusion.cuda import Card, Start
from dnfsim.fusion.ffi import Handler
from dnfsim.fusion.gpu_launches import THREADS, Launch, launches
from dnfsim.fusion.gpu_tiles import WARP, Limits, spread_loops
from dnfsim.fusion.graph import Node, Scope
from dnfsim.fusion.plan import Choose, Outside, Plan, Repeat, make_plan, within
from dnfsim.fusion.sparsity import skip_zeros
from dnfsim.fusion.stages import stage_sums
from dnfsim.fusion.translate import as_result, plain, translate

Memory = dict[Node, Any]
"""The arrays that have values so far, each flat."""
_REGISTERS = 32


def planned(jaxpr: Any, limits: Limits, platform: str) -> Plan:
    """The plan for a closed jaxpr. Raises `Unsupported` if there can be none."""

    def threads_for(node: Node) -> int:
        return THREADS * (1 if any(isinstance(scope, Grid) for scope in node.scope.chain()) else limits.processors)

    root = Scope(platform=platform)
    with root.entered(), np.errstate(all="ignore"):
        outputs = translate(jaxpr)
        spread_loops(outputs, limits)
        skip_zeros(outputs, 4 * WARP, _REGISTERS)
        stage_sums(outputs, threads_for)
        return make_plan(outputs, root, threaded=True)


class GpuProgram:
    """Takes and gives flat lists of arrays, as the jaxpr does, under `jax.jit`. It must outlive what that compiles."""

    def __init__(self, jaxpr: Any, card: Card) -> None:
        self.plan, self._out_avals = planned(jaxpr, card.limits, card.platform), jaxpr.out_avals
        self.steps = launches(self.plan, self.plan.statements, card.limits)
        self.launches = [each for each, _ in within(self.steps) if isinstance(each, Launch)]
        start = card.load(self.launches)
        self._handlers = {
            launch: Handler(functools.partial(_begin, start, number, len(launch.read)), card.platform)
            for number, launch in enumerate(self.launches)
        }

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        memory: Memory = {}
        for node in {
            node: None for launch in self.launches for node in launch.read if node.op in ("input", "constant")
        }:
            given = [node.detail] if node.op == "constant" else [plain(arguments[number]) for number in node.detail]
            memory[node] = jnp.ravel(jnp.stack([jnp.asarray(each, node.dtype) for each in given]))
        self._do(self.steps, memory)
        return [
            as_result(self._array(node, memory), aval)
            for node, aval in zip(self.plan.outputs, self._out_avals, strict=True)
        ]

    def _like(self, node: Node) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((math.prod(self.plan.extent(node)),), node.dtype)

    def _array(self, node: Node, memory: Memory) -> Any:
        return memory[node] if node in memory else jnp.zeros_like(self._like(node))

    def _do(self, steps: Sequence[Any], memory: Memory) -> None:
        for step in steps:
            if isinstance(step, Launch):
                self._launch(step, memory)
            elif isinstance(step, Outside):
                pairs = zip(step.arguments, step.call.shapes, strict=True)
                made = step.call.function(*(self._array(node, memory).reshape(shape) for node, shape in pairs))
                memory |= {node: jnp.ravel(values) for node, values in zip(step.results, made, strict=True) if node}
            else:
                self._control(step, memory)

    def _launch(self, launch: Launch, memory: Memory) -> None:
        kept = [place for place, node in enumerate(launch.written) if node in memory]
        given = [self._array(node, memory) for node in (*launch.read, *(launch.written[place] for place in kept))]
        spill = jax.ShapeDtypeStruct((launch.blocks, max(launch.spilled.size, 1)), np.uint8)
        made = self._handlers[launch](
            given, [*map(self._like, launch.written), spill], dict(enumerate(kept, len(launch.read)))
        )
        memory |= zip(launch.written, made[:-1], strict=True)

    def _control(self, step: Repeat | Choose, memory: Memory) -> None:
        """A loop or a branch of XLA's, which hands on the arrays that outlast it."""
        outer = set((step.counter.scope if isinstance(step, Repeat) else step.scopes[0]).chain()[1:])
        inner = (each.written for each, _ in within([step]) if isinstance(each, Launch))
        changed = list({node: None for written in inner for node in written if node.scope in outer})

        def after(steps: Sequence[Any], more: Memory, values: list[Any]) -> list[Any]:
            self._do(steps, own := memory | more | dict(zip(changed, values, strict=True)))
            return [own[node] for node in changed]

        values = [self._array(node, memory) for node in changed]
        if isinstance(step, Choose):
            arms = [functools.partial(after, arm, {}) for arm in step.arms]
            values = jax.lax.switch(memory[step.number][0], arms, values)
        else:

            def going(state: Any) -> Any:
                if step.going is None:
                    return state[0] < step.turns
                return (memory | dict(zip(changed, state[1], strict=True)))[step.going][0]

            def turn(state: Any) -> Any:
                return state[0] + 1, after(step.body, {step.counter: state[0][None]}, state[1])

            values = jax.lax.while_loop(going, turn, (jnp.int32(0), values))[1]
        memory |= zip(changed, values, strict=True)


def _begin(start: Start, number: int, read: int, stream: int, arguments: list[int], results: list[int]) -> None:
    start(number, stream, [*arguments[:read], *results])
