"""Holding generated code against XLA, with memory that shows any mistake in its use."""

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

from dnfsim.engine.devices import card_of
from dnfsim.fusion import native, program
from dnfsim.fusion.gpu_program import GpuProgram
from dnfsim.fusion.plan import Outside, Repeat
from dnfsim.fusion.translate import plain
from tests.emulator import Emulator

FENCE = 4096
SHAPES = {"AVX-512": (64, 32), "AVX2": (32, 16), "ARM": (16, 32)}


def shaped_like(name):
    """This processor, with the vectors and registers of another. LLVM makes up for the difference."""
    vector_bytes, registers = SHAPES[name]
    return native.host()._replace(vector_bytes=vector_bytes, registers=registers)


def any_target(rng):
    return shaped_like(list(SHAPES)[rng.integers(len(SHAPES))])


def any_card(rng):
    """The real one, if there is one. Some played ones have no room in shared memory, or too few multiprocessors."""
    return card_of() or Emulator(int(rng.choice([1, 3])), int(rng.choice([256, 2**12, 2**16])), int(rng.integers(99)))


class Poisoned(GpuProgram):
    """Each array starts as nonsense."""

    def _launch(self, launch, memory):
        for node in (node for node in launch.written if node not in memory):
            like = self._like(node)
            memory[node] = np.full(like.size * like.dtype.itemsize, 1 if like.dtype == bool else 0xFF, "u1").view(
                like.dtype
            )
        super()._launch(launch, memory)


def on_card(function, arguments, card):
    compiled = Poisoned(jax.make_jaxpr(function)(*arguments), card)
    return [np.asarray(plain(each)) for each in jax.jit(compiled)(jax.tree.leaves(arguments))], compiled


def fused(function, arguments, target=None):
    """The results and the program. Scratch memory starts as NaN and as huge numbers in turn, which must not show."""
    if hasattr(target, "limits"):
        return on_card(function, arguments, target)
    compiled = program.Program(jax.make_jaxpr(function)(*arguments), target)
    leaves = jax.tree.leaves(arguments)
    before, results = [np.array(plain(leaf)) for leaf in leaves], []
    for poison in (0xFF, 0x7E):
        memory = np.full(compiled.scratch + 64 + 2 * FENCE, poison, np.uint8)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(program, "scratch_memory", lambda size, memory=memory: memory[FENCE : FENCE + size])
            results.append(list(map(plain, compiled(leaves))))
        assert (memory[:FENCE] == poison).all() and (memory[-FENCE:] == poison).all()
    for one, other in [*zip(*results, strict=True), *zip(before, map(plain, leaves), strict=True)]:
        np.testing.assert_array_equal(one, other)
    return results[0], compiled


def assert_as_xla(function, *arguments, target=None, roundings=64, absolute=1.0):
    """Floats agree to some roundings of themselves, or of `absolute`. All else is equal, NaN and infinities too."""
    ours, compiled = fused(function, arguments, target)
    with jax.default_device("cpu"):
        truth = list(map(plain, jax.tree.leaves(jax.jit(function)(*arguments))))
    for own, theirs in zip(ours, truth, strict=True):
        assert (own.shape, own.dtype) == (theirs.shape, theirs.dtype)
        if own.dtype.kind == "f":
            info = np.finfo(own.dtype)
            tolerance = roundings * info.eps
            np.testing.assert_allclose(own, theirs, tolerance, tolerance * absolute + 4 * info.tiny)
        else:
            np.testing.assert_array_equal(own, theirs)
    return compiled


def primitives_in(jaxpr):
    inner = (primitives_in(each) for equation in jaxpr.eqns for each in jaxprs_in_params(equation.params))
    return {equation.primitive.name for equation in jaxpr.eqns}.union(*inner)


def left_to_xla(compiled):
    return [each.call.name for each in compiled.plan.statements if isinstance(each, Outside)]


def loop_counts(statements):
    """Of each loop, with those inside it."""
    return [(each.turns, loop_counts(each.body)) for each in statements if isinstance(each, Repeat)]
