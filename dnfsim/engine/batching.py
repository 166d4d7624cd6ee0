"""Running one function for many rows, in compiled chunks of one size."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import equinox as eqx
import jax
import numpy as np
from tqdm.auto import tqdm

from dnfsim.core.errors import positive_count
from dnfsim.core.limits import require_memory
from dnfsim.core.parameters import in_working_precision

# Numbers of state in a chunk. On a CPU a step's arrays should stay in the cache; an accelerator
# needs enough work in each operation to hide the cost of launching it.
_CPU_CHUNK = 2**17
_ACCELERATOR_CHUNK = 2**23
_CHUNK_OUTPUT = 2**27
_QUIET_SECONDS = 1.0


def progress_bar(total: int, label: str, unit: str, show: bool) -> tqdm:
    """A bar on standard error that appears once the work has lasted a second."""
    return tqdm(
        total=total, desc=label, unit=unit, disable=not show, delay=_QUIET_SECONDS, mininterval=0.5, leave=False
    )


class RowProgram:
    """`function(shared, row)` for many rows. What they share goes to the device once, however often it is called.

    Args:
        function: Written for one row. Its program is reused as long as it is the same object.
        shared: What all rows have in common.
    """

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any) -> None:
        leaves, structure = jax.tree.flatten(in_working_precision(shared))
        self._arrays = jax.device_put([leaf if eqx.is_array(leaf) else None for leaf in leaves])
        self._static = function, structure, tuple(None if eqx.is_array(leaf) else leaf for leaf in leaves)
        self._programs: dict[int, Any] = {}
        self._x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def shapes(self, rows: Callable[[np.ndarray], Any]) -> Any:
        """The shapes of the result for a chunk of one row."""
        return _vectorised.eval_shape(self._static, self._arrays, in_working_precision(rows(np.arange(1))))

    def chunks(self, rows: Callable[[np.ndarray], Any], count: int, size: int) -> Iterator[Any]:
        """The results for rows 0 to `count - 1`, as NumPy arrays with up to `size` rows first."""

        def chunk(first: int) -> Any:
            """The last chunk repeats its last row up to the common size."""
            return in_working_precision(rows(np.minimum(np.arange(first, first + size), count - 1)))

        def work(first: int) -> Any:
            with jax.enable_x64(self._x64):  # the setting is local to a thread
                values = self._programs[size](self._arrays, chunk(first))
            return jax.tree.map(lambda leaf: np.asarray(leaf)[: count - first], values)

        if size not in self._programs:
            with jax.enable_x64(self._x64):
                self._programs[size] = _vectorised.lower(self._static, self._arrays, chunk(0)).compile()
        # One host thread per core is steadily faster on small arrays than XLA's own threading.
        with ThreadPoolExecutor(_workers()) as pool:
            try:
                yield from pool.map(work, range(0, count, size))
            finally:
                pool.shutdown(cancel_futures=True)


@functools.partial(jax.jit, static_argnums=0)
def _vectorised(static: tuple[Any, Any, tuple[Any, ...]], arrays: list[Any], rows: Any) -> Any:
    function, structure, others = static
    shared = jax.tree.unflatten(structure, eqx.combine(arrays, list(others)))
    return jax.vmap(lambda row: function(shared, row))(rows)


def on_cpu() -> bool:
    """Whether JAX computes on the CPU."""
    return next(iter(jax.device_put(0).devices())).platform == "cpu"


def _workers() -> int:
    if not on_cpu():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def even_chunk(count: int, state_size: int, row_size: int = 1) -> int:
    """How many rows to take at once: no more than suit the device, and as many for each core."""
    fitting = (_CPU_CHUNK if on_cpu() else _ACCELERATOR_CHUNK) // max(state_size, 1)
    largest = max(1, min(fitting, _CHUNK_OUTPUT // max(row_size, 1)))
    return math.ceil(count / (_workers() * math.ceil(count / (_workers() * largest))))


def map_rows(
    function: Callable[[Any, Any], Any],
    shared: Any,
    rows: Callable[[np.ndarray], Any],
    count: int,
    *,
    state_size: int,
    chunk_size: int | None = None,
    label: str = "",
    progress: bool = True,
) -> Any:
    """`function(shared, row)` for `count` rows, stacked into NumPy arrays.

    Args:
        function: As for `RowProgram`.
        shared: Likewise.
        rows: Gives the rows with the given indices, as a tree of arrays with the rows first.
        count: The number of rows.
        state_size: How many numbers one row works on at a time, to choose the chunk size from.
        chunk_size: The number of rows in a chunk, if not the one chosen.
        label: The title of the progress bar.
        progress: Whether to show that bar.
    """
    program = RowProgram(function, shared)
    shapes = program.shapes(rows)
    row_size = sum(leaf.size for leaf in jax.tree.leaves(shapes))
    require_memory({f"the result of {count:,} runs (ask for fewer, or keep less of each)": count * row_size}, 1)
    results = jax.tree.map(lambda leaf: np.empty((count, *leaf.shape[1:]), leaf.dtype), shapes)
    size = even_chunk(count, state_size, row_size) if chunk_size is None else positive_count("chunk_size", chunk_size)
    with progress_bar(count, label, "run", progress) as bar:
        for first, values in zip(range(0, count, size), program.chunks(rows, count, min(size, count)), strict=True):
            for whole, part in zip(jax.tree.leaves(results), jax.tree.leaves(values), strict=True):
                whole[first : first + size] = part
            bar.update(min(size, count - first))
    return results
