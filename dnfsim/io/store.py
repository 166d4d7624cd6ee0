"""Results that stream to a Zarr folder, and can be resumed.

A store is in Zarr's format 2, as xarray writes it. Its arrays are cut into the same blocks of consecutive runs.
Each block of each array is one file, with a checksum that every reader tests, so the files themselves say what is done.
"""

import contextlib
import dataclasses
import json
import math
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dnfsim.core.errors import DnfsimError
from dnfsim.core.extras import extra
from dnfsim.engine.identity import Identity
from dnfsim.io.atomic import sync
from dnfsim.io.results import storable, stored_names

VERSION = 2
_SMALL = 2**25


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

    def description(self) -> Any:
        """As plain data."""
        coordinates = sorted((str(name), own.dims, own.values) for name, own in self.coordinates.variables.items())
        return self.runs, coordinates, sorted((name, one.dims) for name, one in self.variables.items())

    def stored_names(self) -> dict[Any, str]:
        """The folder or dimension for each name. `status` comes first, so that it keeps its own."""
        dimensions = [str(name) for one in self.variables.values() for name in one.dims]
        names = ["status", *self.runs, *sorted({*self.variables, *map(str, self.coordinates.variables), *dimensions})]
        return stored_names([*names, *self.coordinates.dims], as_folders=True)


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


def _folder(path: Path) -> Any:
    """Zarr would take some names for addresses."""
    return extra("zarr.storage", "zarr").LocalStore(path)


def _compressor() -> Any:
    return extra("numcodecs", "zarr").Zstd(level=1, checksum=True)


def _write_coordinates(path: Path, frame: Frame, request: Identity) -> None:
    data = storable(frame.coordinates, frame.stored_names()).assign_attrs(dnfsim_store=VERSION, request=request.digest)
    whole = {"compressors": _compressor()}
    encoding = {name: whole | {"chunks": own.shape} for name, own in data.variables.items()}
    data.to_zarr(_folder(path), zarr_format=2, consolidated=False, encoding=encoding, write_empty_chunks=True)


def create(path: Path, frame: Frame, request: Identity, block: int) -> bool:
    """Make an empty store with about `block` runs in a block, unless something is there already. Says if it did."""
    zarr, sizes, names = extra("zarr", "zarr"), list(frame.runs.values()), frame.stored_names()
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        return False
    chunks = [min(max(block // math.prod(sizes[i + 1 :]), 1), size) for i, size in enumerate(sizes)]
    with _writing(path), tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".dnfsim-") as folder:
        draft = Path(folder) / "store"
        _write_coordinates(draft, frame, request)
        for name, one in frame.variables.items():
            zarr.open_group(_folder(draft)).create_array(
                names[name],
                shape=(*sizes, *one.shape),
                chunks=(*chunks, *one.shape),
                dtype=one.dtype,
                compressors=_compressor(),
                fill_value=np.nan if one.dtype.kind == "f" else None,
                attributes={"_ARRAY_DIMENSIONS": [names[each] for each in (*frame.runs, *one.dims)], "long_name": name},
            )
        zarr.consolidate_metadata(_folder(draft))
        for each in (*draft.rglob("*"), draft):
            sync(each)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
        sync(path.resolve().parent)
    return True


class Store:
    """An existing store, which must have been made for the same request."""

    def __init__(self, path: Path, frame: Frame, request: Identity) -> None:
        self._path, self._frame, self._request, self._names = path, frame, request, frame.stored_names()
        try:
            attributes = json.loads((path / ".zattrs").read_bytes())
            version, theirs = attributes["dnfsim_store"], attributes["request"]
            if version > VERSION:
                raise DnfsimError(f"{path} is in format {version}, from a newer dnfsim. Upgrade dnfsim.")
            if version < VERSION:
                raise DnfsimError(
                    f"{path} is in format {version}, which shows neither what it was made for nor whether it is "
                    "whole, so it cannot be resumed safely. It is left as it is, and xarray still opens it. "
                    "Choose another name."
                )
            request.require(theirs, path)
            group = extra("zarr", "zarr").open_group(_folder(path), mode="r+", use_consolidated=False)
            self._arrays = {
                name: group[self._names[name]].with_config({"write_empty_chunks": True}) for name in frame.variables
            }
        except DnfsimError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            raise DnfsimError(f"{path} exists and is not a whole dnfsim store. Choose another name.") from None

    def mend(self) -> None:
        """Write the list of arrays and the coordinates again, if they are damaged."""
        try:
            json.loads((self._path / ".zmetadata").read_bytes())
        except (OSError, ValueError):
            with _writing(self._path):
                (self._path / ".zmetadata").unlink(missing_ok=True)
                extra("zarr", "zarr").consolidate_metadata(_folder(self._path))
        arrays = [
            (self._names[name], ".".join("0" * max(own.ndim, 1)))
            for name, own in self._frame.coordinates.variables.items()
        ]
        if damaged := [Path(*each) for each in arrays if not _is_whole(self._path.joinpath(*each))]:
            with _writing(self._path), tempfile.TemporaryDirectory() as folder:
                _write_coordinates(Path(folder, "store"), self._frame, self._request)
                for file in damaged:
                    shutil.copyfile(Path(folder, "store", file), self._path / file)
                    sync(self._path / file)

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

    def _file(self, name: str, block: Block) -> Path:
        array = self._arrays[name]
        return (
            self._path
            / array.path
            / array.metadata.encode_chunk_key(block.place + (0,) * (array.ndim - len(block.place)))
        )

    def is_done(self, block: Block) -> bool:
        """Whether every array has the block, and it passes its checksum."""
        return all(_is_whole(self._file(name, block)) for name in self._arrays)

    def write(self, block: Block, values: Mapping[str, np.ndarray]) -> None:
        """Store arrays with a row for each run of the block. Its status comes last, once the rest is on the disk."""
        with _writing(self._path):
            for name in sorted(self._arrays, key=lambda name: name == "status"):
                array, count, file = self._arrays[name], len(block.place), self._file(name, block)
                edges = zip(block.place, array.chunks, array.shape, strict=False)
                region = tuple(slice(i * step, min((i + 1) * step, size)) for i, step, size in edges)
                file.unlink(missing_ok=True)  # Zarr would read what is there of a short block
                array[region] = values[name].reshape([*(s.stop - s.start for s in region), *array.shape[count:]])
                sync(file)
                sync(file.parent)

    def open(self) -> xr.Dataset:
        """The result under its own names. A large one's values are read when they are used."""
        data = xr.open_zarr(_folder(self._path), chunks=None, decode_times=False, decode_timedelta=False)
        data = data.rename({stored: name for name, stored in self._names.items() if stored != name})
        data = data.load() if data.nbytes <= _SMALL else data
        for name in self._frame.variables:
            del data[name].attrs["long_name"]
        return data.set_coords(list(self._frame.coordinates.coords))[list(self._frame.variables)].drop_attrs(deep=False)


def _is_whole(file: Path) -> bool:
    try:
        return bool(_compressor().decode(file.read_bytes()))
    except (OSError, RuntimeError, ValueError, MemoryError):
        return False
