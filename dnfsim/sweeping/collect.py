"""Computing many runs into a labelled result, in memory or in a store."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from tqdm.auto import tqdm

from dnfsim.core.errors import DnfsimError
from dnfsim.engine import hosts
from dnfsim.engine.backends import Backend
from dnfsim.engine.chunks import RowProgram, Rows, choose_chunk, progress_bar, require_results, stacked
from dnfsim.engine.devices import Footprint
from dnfsim.engine.identity import Identity, identity
from dnfsim.engine.run import Run
from dnfsim.io import store as stores
from dnfsim.io.labelled import STATUS_TEXT, require_distinct, status_words, to_xarray
from dnfsim.io.store import Block, Frame, Store
from dnfsim.sweeping.designs import Grid

Location = str | os.PathLike[str] | None

_BLOCKS = 256  # an interruption then loses little, and a file system is not flooded
_SHORT_BLOCK = 512
_BLOCK_BYTES = 2**24


def kept(run: Run) -> Run:
    """What a sweep keeps of a run: its status, and its values, which are NaN unless it is ok."""
    values = {
        name: jnp.where(run.ok, own, jnp.nan) if jnp.issubdtype(own.dtype, jnp.floating) else own
        for name, own in run.values.items()
    }
    nothing: Any = None
    return dataclasses.replace(run, values=values, times=nothing, final=nothing, event=nothing)


def frame_of(shapes: Run, grid: Grid, times: np.ndarray, *, streamed: bool) -> Frame:
    """For runs on a grid, given the shapes of what is `kept`. Unless `streamed`, they must fit in memory."""
    zeros = jax.tree.map(lambda leaf: np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape), shapes)
    one = to_xarray(dataclasses.replace(zeros, times=times))
    variables = {str(name): one[name].variable for name in one.data_vars}
    variables["status"] = xr.Variable((), np.zeros((), STATUS_TEXT))
    if not streamed:
        require_room_for(variables, grid.count, "keep less of each, or stream them to a .zarr store")
    coordinates = grid.coordinates()
    require_distinct([*coordinates, *{*one.variables, *one.dims}])
    return Frame(grid.sizes, xr.Dataset(coords=coordinates | dict(one.coords)), variables)


@dataclasses.dataclass(frozen=True)
class Job:
    """Runs that are ready to be computed.

    Attributes:
        program: Its results have `values` and a `status`.
        values: The arrays that the rows are taken from.
        run: What one run works on.
        chunk_size: The number of runs in a chunk, if the user chose it.
        faster: Gives a program with the same results, if there is anything to compute.
    """

    program: RowProgram
    rows: Rows
    values: Any
    run: Footprint
    chunk_size: int | None
    frame: Frame
    faster: Callable[[], RowProgram] | None = None

    @property
    def count(self) -> int:
        """The number of runs."""
        return math.prod(self.frame.runs.values())

    def collect(self, store: Location, label: str, progress: bool) -> xr.Dataset:
        """All results. With a store, only those that it lacks are computed."""
        hosts.require_same(self._request)
        size = choose_chunk(self.count, self.run, self.program.backend, self.chunk_size)
        with progress_bar(self.count, label, "run", progress) as bar:
            if store is not None:
                data, backend = self._stream(Path(store), size, bar)
            else:
                program, size = self._ready()
                results = stacked(program.chunks(self.rows, self.count, size), self.count, bar)
                data, backend = self.frame.filled(_by_name(results)), program.backend
        data.attrs = backend.record()
        return data

    def _request(self) -> Identity:
        return identity((self.program.identity(self.rows), self.values, self.frame.description()))

    def _ready(self) -> tuple[RowProgram, int]:
        program = self.faster() if self.faster else self.program
        return program, program.chunk_size(self.rows, self.count, self.run, self.chunk_size)

    def _stream(self, path: Path, size: int, bar: tqdm) -> tuple[xr.Dataset, Backend]:
        request = self._request()
        block = min(
            max(min(size, _SHORT_BLOCK), self.count // _BLOCKS), max(_BLOCK_BYTES // _bytes(self.frame.variables), 1)
        )
        with _together():
            if jax.process_index() == 0 and not stores.create(path, self.frame, request, block):
                Store(path, self.frame, request).mend()
        with _together():
            store = Store(path, self.frame, Identity(request.digest))  # any callbacks were seen to just now
        blocks = store.blocks()
        waiting = np.flatnonzero(~hosts.gather(np.array([store.is_done(block) for block in blocks])).all(0))
        own = [blocks[i] for i in np.array_split(waiting, jax.process_count())[jax.process_index()]]
        bar.total = sum(block.stop - block.first for block in own)
        if not len(waiting):
            return store.open(), Backend("none", "the store had every run")
        program, size = self._ready()
        with _together():
            for each, values in zip(own, self._blocks(program, size, own, bar), strict=True):
                store.write(each, values)
        return store.open(), program.backend

    def _blocks(
        self, program: RowProgram, size: int, blocks: Sequence[Block], bar: tqdm
    ) -> Iterator[dict[str, np.ndarray]]:
        """Every run keeps the place in its chunk that it has in an unbroken sweep, and so its rounding too."""
        spans = [range(block.first // size, (block.stop - 1) // size + 1) for block in blocks]
        numbers = sorted({number for span in spans for number in span})
        chunks = program.own_chunks(self.rows, self.count, size, numbers)
        held, chunk = -1, None

        def parts(block: Block, span: range) -> Iterator[Any]:
            nonlocal held, chunk
            for number in span:
                if number != held:
                    held, chunk = number, next(chunks)
                rows = slice(max(block.first - number * size, 0), block.stop - number * size)
                yield jax.tree.map(lambda values, rows=rows: values[rows], chunk)

        for block, span in zip(blocks, spans, strict=True):
            yield _by_name(stacked(parts(block, span), block.stop - block.first, bar))


def require_room_for(variables: Mapping[str, xr.Variable], count: int, advice: str) -> None:
    """Raise unless the result of that many runs fits in memory."""
    require_results(count, -(-_bytes(variables) // jnp.result_type(float).itemsize), advice)


def _bytes(variables: Mapping[str, xr.Variable]) -> int:
    return sum(one.nbytes for one in variables.values())


def _by_name(results: Any) -> dict[str, np.ndarray]:
    return results.values | {"status": status_words(results.status)}


@contextlib.contextmanager
def _together() -> Iterator[None]:
    """All processes leave this block at the same time, and all raise if one does."""
    failure = None
    try:
        yield
    except DnfsimError as error:
        failure = error
    hosts.require_success(failure)
