"""Compiling a function for either back end, and keeping the latest programs.

JAX would keep every program for good. Each of XLA's holds a hundred memory maps or more, and a process that has
65,530 of those dies inside the compiler.
"""

import collections
import contextlib
import functools
import gc
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params

from dnfsim.core.limits import require_memory
from dnfsim.core.parameters import working_type
from dnfsim.engine.backends import Backend
from dnfsim.engine.devices import card_of
from dnfsim.engine.packing import pack
from dnfsim.engine.tracing import Traced, traced
from dnfsim.fusion.gpu_program import GpuProgram
from dnfsim.fusion.graph import Unsupported
from dnfsim.fusion.program import Program
from dnfsim.fusion.translate import plain

_KEPT_EQUATIONS = 50_000
"""In all kept programs together. XLA takes about one memory map for every three."""
_LEAST_KEPT = 4
_COMPILED = "/dnfsim/backend_compile_duration"
_LONG_WORK = 2**30
"""A program of this many operations runs for long enough to be interrupted."""

_kept: collections.OrderedDict[Hashable, "Compiled"] = collections.OrderedDict()
_lock = threading.Lock()


class Compiled:
    """`function(shared, own)` for arrays of certain shapes. On a card, fused code is part of a program of XLA's.

    Attributes:
        backend: The one that runs it.
        size: The number of its equations.
        as_jax: Makes JAX arrays of a result, several times as fast as `jax.device_put`.
    """

    def __init__(self, function: Any, shared: Any, own: Any, backend: Backend, device: Any) -> None:
        def run(shared: Any, own: Any) -> Any:  # JAX forgets what it has made of a function that is gone
            return function(shared, own)

        self._device, self._compiling = device, threading.Lock()
        self._fused: Program | None = None
        self._xla: Any = None
        self._traced: Any
        self._on_card: GpuProgram | None = None
        arguments, began = (shared if device is None else jax.device_put(shared, device), own), time.time()
        whole = jax.jit(run).trace(*arguments)
        self.size, self._structure = _equations(whole.jaxpr), whole.out_tree
        if backend.name != "xla":
            card = card_of(device)
            try:
                if card is None:
                    self._fused = Program(whole.jaxpr)
                else:
                    self._on_card = GpuProgram(whole.jaxpr, card)
                    whole = jax.jit(functools.partial(_in_trees, self._on_card, self._structure)).trace(*arguments)
                backend = Backend("fused")
            except Unsupported as lacking:
                backend = backend.without_fusion(lacking)
            except Exception as error:  # the result does not depend on the back end, so a fault here need not cost it
                backend = backend.without_fusion(f"this program, on which it fails with {error!r}")
        if self._fused is not None:
            jax.monitoring.record_event_duration_secs(_COMPILED, time.time() - began, fun_name=run.__name__)
            require_memory({"one call's working arrays": self._fused.scratch // working_type()().itemsize}, 1)
        self.backend, self._traced = backend, None if self._fused else whole
        self.as_jax = jax.jit(lambda arrays: arrays) if self._fused else lambda arrays: arrays

    def placed(self, shared: Any) -> Any:
        """The arrays that many calls share, where the program takes them from."""
        if self._fused is None:
            with self._compiling:  # only now, since what falls back on XLA may then want other shapes
                self._xla = self._xla or self._traced.lower().compile()
            return shared if self._device is None else jax.device_put(shared, self._device)
        return [np.asarray(plain(leaf)) for leaf in jax.tree.leaves(shared)]

    def __call__(self, placed: Any, own: Any, stop: np.ndarray | None = None) -> Any:
        """The result. Once the one truth value in `stop` is set, it is not needed any more."""
        if self._fused is None:
            return self._xla(placed, own)
        arguments = [*placed, *jax.tree.leaves(own)]
        if stop is not None or self._fused.work < _LONG_WORK:
            return jax.tree.unflatten(self._structure, self._fused(arguments, stop))
        # Python sees Ctrl-C only in its main thread, and only outside native code.
        stop, x64 = np.zeros(1, bool), jax.config.jax_enable_x64  # type: ignore[attr-defined]
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(jax.enable_x64(x64)(self), placed, own, stop).result()
            finally:
                stop[0] = True


def _in_trees(program: GpuProgram, structure: Any, *arguments: Any) -> Any:
    return jax.tree.unflatten(structure, program(jax.tree.leaves(arguments)))


def program_for(
    function: Traced, shared: Any, own: Any, backend: Backend, device: Any = None, *, for_rows: bool = False
) -> Compiled:
    """The program for arguments like these, which is compiled unless it is among the latest.

    With `for_rows`, the arrays in `own` have rows, and the function is applied to each.
    """
    leaves, structure = jax.tree.flatten((shared, own))
    settings: Any = jax.config
    shapes = [(leaf.shape, leaf.dtype) for leaf in leaves]
    where = device or settings.jax_default_device
    key = (
        function.key,
        for_rows,
        structure,
        *shapes,
        backend,
        where,
        settings.jax_enable_x64,
        settings.jax_threefry_partitionable,
        settings.jax_default_matmul_precision,
    )
    with _lock:
        if (found := _kept.get(key)) is not None:
            _kept.move_to_end(key)
            return found
    with _no_collections():
        found = Compiled(functools.partial(_for_rows, function) if for_rows else function, shared, own, backend, device)
    dropped = set()
    with _lock:
        _kept[key] = found
        while len(_kept) > _LEAST_KEPT and sum(each.size for each in _kept.values()) > _KEPT_EQUATIONS:
            dropped.add(_kept.popitem(last=False)[1].backend.name)
    if "xla" in dropped:
        gc.collect()  # JAX's records of a program refer to each other
    return found


def _for_rows(function: Traced, shared: Any, rows: Any) -> Any:
    one = functools.partial(function, shared)
    if len(jax.tree.leaves(rows)[0]) > 1:
        return jax.vmap(one)(rows)
    return jax.tree.map(lambda result: result[None], one(jax.tree.map(lambda row: row[0], rows)))  # traced only once


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Compiling makes many objects and little garbage, so looking for it would only take a fifth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _equations(jaxpr: Any) -> int:
    return sum(1 + sum(map(_equations, jaxprs_in_params(equation.params))) for equation in jaxpr.eqns)


def call(function: Callable[..., Any], arguments: tuple[Any, ...], backend: Backend) -> tuple[Any, Backend]:
    """A function's result in NumPy arrays, for arguments that are any trees; and the back end that ran."""
    layout, numbers = pack((function, arguments))
    program = program_for(traced(_applied, layout, numbers, ()), numbers, (), backend)
    return jax.tree.map(np.asarray, program(program.placed(numbers), ())), program.backend


def _applied(call: tuple[Callable[..., Any], tuple[Any, ...]], _: Any) -> Any:
    return call[0](*call[1])
