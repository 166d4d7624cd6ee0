"""Running one function for many rows, in compiled chunks of one size."""

import math
import os
from collections.abc import Callable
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
        function: Written for one row. Its program is reused as long as it is the same object.
        shared: What all rows have in common.
        rows: Gives the rows with the given indices, as a tree of arrays with the rows first.
        count: The number of rows.
        state_size: How many numbers one row works on at a time, to choose the chunk size from.
        chunk_size: The number of rows in a chunk, if not the one chosen.
        label: The title of the progress bar.
        progress: Whether to show that bar.
    """
    arrays, static = eqx.partition(in_working_precision(shared), eqx.is_array)
    shared = eqx.combine(jax.device_put(arrays), static)
    (device,) = jax.device_put(0).devices()
    workers = _cores() if device.platform == "cpu" else 1

    shapes = eqx.filter_eval_shape(_vectorised, function, shared, in_working_precision(rows(np.arange(1))))
    row_size = sum(leaf.size for leaf in jax.tree.leaves(shapes))
    require_memory({f"the result of {count:,} runs (ask for fewer, or keep less of each)": count * row_size}, 1)
    results = jax.tree.map(lambda leaf: np.empty((count, *leaf.shape[1:]), leaf.dtype), shapes)
    if chunk_size is None:
        fitting = (_CPU_CHUNK if device.platform == "cpu" else _ACCELERATOR_CHUNK) // max(state_size, 1)
        largest = max(1, min(fitting, _CHUNK_OUTPUT // max(row_size, 1)))
        chunk_size = math.ceil(count / (workers * math.ceil(count / (workers * largest))))
    size = min(positive_count("chunk_size", chunk_size), count)
    x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def chunk(first: int) -> Any:
        """The last chunk repeats its last row up to the common size."""
        return in_working_precision(rows(np.minimum(np.arange(first, first + size), count - 1)))

    program = _vectorised.lower(function, shared, chunk(0)).compile()  # type: ignore[attr-defined]

    def work(first: int) -> int:
        with jax.enable_x64(x64):  # the setting is local to a thread
            values = jax.device_get(jax.tree.leaves(program(function, shared, chunk(first))))
        done = min(size, count - first)
        for whole, part in zip(jax.tree.leaves(results), values, strict=True):
            whole[first : first + done] = part[:done]
        return done

    # One host thread per core is steadily faster on small arrays than XLA's own threading.
    with progress_bar(count, label, "run", progress) as bar, ThreadPoolExecutor(workers) as pool:
        try:
            for done in pool.map(work, range(0, count, size)):
                bar.update(done)
        finally:
            pool.shutdown(cancel_futures=True)
    return results


@eqx.filter_jit
def _vectorised(function: Callable[[Any, Any], Any], shared: Any, rows: Any) -> Any:
    return jax.vmap(lambda row: function(shared, row))(rows)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
