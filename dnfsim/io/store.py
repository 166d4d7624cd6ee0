"""Results that stream to a Zarr folder, and can be resumed.

A store is in Zarr's format 2, as xarray writes it. Its arrays are cut into the same blocks of consecutive runs.
Each block of each array is one file, which appears whole or not at all, so the files themselves say what is done.
"""

import contextlib
import dataclasses
import json
import math
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from dnfsim.core.errors import DnfsimError
from dnfsim.core.extras import extra
from dnfsim.io.results import storable, stored_name

VERSION = 1


@dataclasses.dataclass(frozen=True)
class Frame:
    """A result without its values.

    Attributes:
        runs: The dimensions that the runs lie along, with their sizes.
        coordinates: Of all dimensions.
        variables: For each name, one run's value as zeros.
    """

    runs: dict[str, int]
    coordinates: xr.Dataset
    variables: dict[str, xr.Variable]

    def filled(self, values: Mapping[str, np.ndarray]) -> xr.Dataset:
        """The result, given arrays with a row for each run."""
        shape = tuple(self.runs.values())
        variables = {
            name: ([*self.runs, *one.dims], values[name].reshape(shape + one.shape))
            for name, one in self.variables.items()
        }
        return self.coordinates.assign(variables)


class Block(NamedTuple):
    """The runs from `first` until just before `stop`, and their place among the blocks."""

    first: int
    stop: int
    place: tuple[int, ...]


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DnfsimError(
            f"Cannot write {path}: {error.strerror or error}. What is stored is kept, and the same command resumes."
        ) from None


def create(path: Path, frame: Frame, request: str, block: int) -> None:
    """Make an empty store with about `block` runs in a block, unless something is there already."""
    zarr, sizes = extra("zarr", "zarr"), list(frame.runs.values())
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        return
    chunks = [min(max(block // math.prod(sizes[i + 1 :]), 1), size) for i, size in enumerate(sizes)]
    names = [*frame.coordinates.variables, *frame.variables]
    for name in map(stored_name, names):
        if list(map(stored_name, names)).count(name) > 1 or name[:1] in ("", ".") or "\\" in name:
            raise DnfsimError(f"{name!r} cannot name an array in {path}. Label the measure with a dict.")
    coordinates = storable(frame.coordinates).assign_attrs(dnfsim_store=VERSION, request=request)
    with _writing(path), tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".dnfsim-") as folder:
        draft = Path(folder) / "store"
        coordinates.to_zarr(draft, zarr_format=2, consolidated=False)
        for name, one in frame.variables.items():
            zarr.open_group(draft).create_array(
                stored_name(name),
                shape=(*sizes, *one.shape),
                chunks=(*chunks, *one.shape),
                dtype=one.dtype,
                fill_value=np.nan if one.dtype.kind == "f" else None,
                attributes={"_ARRAY_DIMENSIONS": [stored_name(each) for each in (*frame.runs, *one.dims)]},
            )
        zarr.consolidate_metadata(draft)
        draft.replace(path.resolve())


class Store:
    """An existing store, which must have been made for the same request."""

    def __init__(self, path: Path, frame: Frame, request: str) -> None:
        self._path, self._frame = path, frame
        try:
            attributes = json.loads((path / ".zattrs").read_bytes())
            version, theirs = attributes["dnfsim_store"], attributes["request"]
            if version > VERSION:
                raise DnfsimError(f"{path} is in format {version}, from a newer dnfsim. Upgrade dnfsim.")
            if theirs != request:
                raise DnfsimError(
                    f"{path} was made with another model, other values or other settings, and is left as it is. "
                    "Choose another name, or delete it."
                )
            group = extra("zarr", "zarr").open_group(path, mode="r+", use_consolidated=False)
            self._arrays = {
                name: group[stored_name(name)].with_config({"write_empty_chunks": True}) for name in frame.variables
            }
        except DnfsimError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            raise DnfsimError(f"{path} exists and is not a whole dnfsim store. Choose another name.") from None

    def blocks(self) -> list[Block]:
        """All blocks, in the order of their runs."""
        sizes = np.array(list(self._frame.runs.values()), int)
        chunks = np.array(self._arrays["status"].chunks[: len(sizes)], int)
        strides = np.array([math.prod(sizes[i + 1 :]) for i in range(len(sizes))], int)
        found = []
        for index in np.ndindex(*-(-sizes // chunks)):
            corner = chunks * np.array(index, int)
            first = int(corner @ strides)
            found.append(Block(first, first + int(np.minimum(chunks, sizes - corner).prod()), index))
        return found

    def is_done(self, block: Block) -> bool:
        """Whether every array has the block. A power cut can leave a file empty."""
        for array in self._arrays.values():
            key = array.metadata.encode_chunk_key(block.place + (0,) * (array.ndim - len(block.place)))
            file = self._path / array.path / key
            if not (file.is_file() and os.path.getsize(file)):
                return False
        return True

    def write(self, block: Block, values: Mapping[str, np.ndarray]) -> None:
        """Store arrays with a row for each run of the block. Its status comes last."""
        with _writing(self._path):
            for name in sorted(self._arrays, key=lambda name: name == "status"):
                array, count = self._arrays[name], len(block.place)
                edges = zip(block.place, array.chunks, array.shape, strict=False)
                region = tuple(slice(i * step, min((i + 1) * step, size)) for i, step, size in edges)
                array[region] = values[name].reshape([*(s.stop - s.start for s in region), *array.shape[count:]])

    def open(self) -> xr.Dataset:
        """The result under its own names. Values are read when they are used."""
        data = xr.open_zarr(self._path, chunks=None, decode_times=False, decode_timedelta=False)
        names = [*self._frame.coordinates.variables, *self._frame.variables, *self._frame.coordinates.dims]
        names += [dimension for one in self._frame.variables.values() for dimension in one.dims]
        data = data.rename({stored_name(name): name for name in names if stored_name(name) != name})
        return data.set_coords(list(self._frame.coordinates.coords))[list(self._frame.variables)].drop_attrs(deep=False)
