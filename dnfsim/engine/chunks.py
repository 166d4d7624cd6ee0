"""Running one function for many rows, in compiled chunks of one size, on every core, device and process."""

import collections
import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from dnfsim.core.errors import positive_count
from dnfsim.core.limits import require_memory
from dnfsim.core.parameters import in_working_precision
from dnfsim.engine import devices, hosts
from dnfsim.engine.backends import Backend
from dnfsim.engine.devices import Footprint
from dnfsim.engine.identity import Identity
from dnfsim.engine.packing import pack
from dnfsim.engine.programs import Compiled, program_for
from dnfsim.engine.tracing import Traced, traced

Rows = Callable[[np.ndarray], Any]
"""Gives the rows with the given numbers, as a tree of arrays with the rows first."""

_QUIET_SECONDS = 1.0


def progress_bar(total: int, label: str, unit: str, show: bool) -> tqdm:
    """A bar on standard error that appears once the work has lasted a second."""
    hidden = not show or jax.process_index() > 0
    return tqdm(total=total, desc=label, unit=unit, disable=hidden, delay=_QUIET_SECONDS, mininterval=0.5, leave=False)


class RowProgram:
    """`function(shared, row)` for many rows. What they share goes to each device once, however often it is called.

    Args:
        function: Written for one row. Its program is reused as long as it is the same object.
        shared: What all rows have in common.
        backend: What to compile for.

    Attributes:
        backend: Once anything is compiled, the one that runs.
    """

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any, backend: Backend) -> None:
        self._layout, self._numbers = pack(shared)
        self._function, self._asked, self.backend = function, backend, backend
        self._trace: Traced | None = None
        self._x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
        self._locks = {device: threading.Lock() for device in devices.local_devices()}
        self._programs: dict[tuple[Any, int], Callable[..., Any]] = {}
        # One host thread per core is steadily faster on small arrays than XLA's own threading. An accelerator
        # has two, so that it computes one chunk while the host deals with another.
        self._threads = max(devices.lanes(), len(self._locks)) * (1 if devices.on_cpu() else 2)
        self._pool = ThreadPoolExecutor(self._threads)

    def shapes(self, rows: Rows) -> Any:
        """The shapes of the result for one row."""
        return self._traced(rows).shapes(self._numbers, _first(rows))

    def identity(self, rows: Rows) -> Identity:
        """Of all that the results depend on, apart from the values in the rows."""
        return self._traced(rows).identity(self._numbers, _first(rows))

    def _traced(self, rows: Rows) -> Traced:
        if self._trace is None:
            with jax.enable_x64(self._x64):
                self._trace = traced(self._function, self._layout, self._numbers, _first(rows))
            hosts.require_same(lambda: self.identity(rows))
        return self._trace

    def chunk_size(self, rows: Rows, count: int, run: Footprint, asked: int | None = None) -> int:
        """What `choose_chunk` gives for the back end that serves. That is known only once it has compiled."""
        self.backend = self.backend.for_runs(-(-count // jax.process_count()), run)
        trace = self._traced(rows)
        hoped = choose_chunk(count, run, self.backend, asked)  # in every process, since they agree on it
        if self.backend.name != "xla":
            self._compiled(trace, next(iter(self._locks)), _chunk(rows, count, hoped, 0))
        return choose_chunk(count, run, self.backend, asked)

    def own_chunks(self, rows: Rows, count: int, size: int, numbers: Iterable[int]) -> Iterator[Any]:
        """The chunks with these numbers, computed in this process, as NumPy arrays with `size` rows first.

        The last chunk repeats the last row up to the common size. Only a few chunks are ever held at once.
        """
        stop, trace = np.zeros(1, bool), self._traced(rows)

        def work(number: int, device: Any) -> Any:
            with jax.enable_x64(self._x64):  # the setting is local to a thread
                chunk = _chunk(rows, count, size, number)
                return jax.tree.map(np.asarray, self._program(trace, device, size, chunk)(chunk, stop))

        waiting: collections.deque[Future[Any]] = collections.deque()
        try:
            for number, device in zip(numbers, itertools.cycle(self._locks)):
                waiting.append(self._pool.submit(work, number, device))
                if len(waiting) > 2 * self._threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            stop[0] = True
            for future in waiting:
                future.cancel()

    def _compiled(self, trace: Traced, device: Any, chunk: Any) -> Compiled:
        asked = self.backend if self.backend.name == "xla" else self._asked
        program = program_for(trace, self._numbers, chunk, asked, device, for_rows=True)
        self.backend = program.backend
        return program

    def _program(self, trace: Traced, device: Any, size: int, chunk: Any) -> Callable[..., Any]:
        with self._locks[device]:
            if (device, size) not in self._programs:
                program = self._compiled(trace, device, chunk)
                self._programs[device, size] = functools.partial(program, program.placed(self._numbers))
            return self._programs[device, size]

    def chunks(self, rows: Rows, count: int, size: int) -> Iterator[Any]:
        """The results for rows 0 to `count - 1` in order, up to `size` at a time. Processes take turns."""
        total, processes = -(-count // size), jax.process_count()
        firsts = range(0, total, processes)
        own = (min(first + jax.process_index(), total - 1) for first in firsts)
        with contextlib.closing(self.own_chunks(rows, count, size, own)) as results:  # type: ignore[type-var]
            for first, values in zip(firsts, results, strict=True):
                leaves, structure = jax.tree.flatten(values)
                gathered = [hosts.gather(leaf) for leaf in leaves]
                for turn, number in enumerate(range(first, min(first + processes, total))):
                    yield jax.tree.unflatten(structure, [leaf[turn, : count - number * size] for leaf in gathered])


def _first(rows: Rows) -> Any:
    return jax.tree.map(lambda values: values[0], in_working_precision(rows(np.arange(1))))


def _chunk(rows: Rows, count: int, size: int, number: int) -> Any:
    return in_working_precision(rows(np.minimum(np.arange(number * size, (number + 1) * size), count - 1)))


def result_size(shapes: Any) -> int:
    """How many numbers are in a tree of shapes."""
    return sum(leaf.size for leaf in jax.tree.leaves(shapes))


def choose_chunk(count: int, run: Footprint, backend: Backend, asked: int | None = None) -> int:
    """The number of rows in a chunk, checked: what was asked for, or else what suits the devices."""
    fused = backend.name != "xla"
    size = devices.even_chunk(count, run, fused) if asked is None else min(positive_count("chunk_size", asked), count)
    devices.require_room(size, run)
    return size


def require_results(count: int, numbers: int, advice: str = "ask for fewer, or keep less of each") -> None:
    """Raise unless that many numbers for each of `count` runs fit in memory."""
    require_memory({f"the result of {count:,} runs ({advice})": count * numbers}, 1)


def stacked(chunks: Iterable[Any], count: int, bar: tqdm | None = None) -> Any:
    """Trees of arrays, joined into one with `count` rows."""
    wholes: Sequence[np.ndarray] = ()
    first = 0
    for chunk in chunks:
        parts, structure = jax.tree.flatten(chunk)
        wholes = wholes or [np.empty((count, *part.shape[1:]), part.dtype) for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[first : first + len(part)] = part
        first += len(parts[0])
        if bar is not None:
            bar.update(len(parts[0]))
    return jax.tree.unflatten(structure, wholes)


def map_rows(
    program: RowProgram,
    rows: Rows,
    count: int,
    *,
    run: Footprint,
    chunk_size: int | None = None,
    label: str = "",
    progress: bool = True,
) -> Any:
    """The program's results for `count` rows, stacked into NumPy arrays.

    Args:
        program: What to do for a row.
        rows: See `Rows`.
        count: The number of rows.
        run: What one row works on, to choose the chunk size from.
        chunk_size: The number of rows in a chunk, if not the one chosen.
        label: The title of the progress bar.
        progress: Whether to show that bar.
    """
    run = run._replace(result=result_size(program.shapes(rows)))
    require_results(count, run.result)
    with progress_bar(count, label, "run", progress) as bar:
        return stacked(program.chunks(rows, count, program.chunk_size(rows, count, run, chunk_size)), count, bar)
