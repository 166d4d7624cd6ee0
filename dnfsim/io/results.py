"""Writing results. Each file is replaced whole or not at all."""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dnfsim.io.atomic import replacing


def write_npz(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """Arrays by name, for `numpy.load`. `numpy.savez` would take a part called `file` for its own argument."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


def stored_name(name: Any) -> str:
    """A `/` in a name becomes `.`, since it would otherwise hide the variable in a group."""
    return str(name).replace("/", ".")


def storable(data: xr.Dataset) -> xr.Dataset:
    """The data under their stored names. Files list their coordinates with spaces between, so those hold none."""
    data = data.rename({name: stored_name(name) for name in {*data.variables, *data.dims} if stored_name(name) != name})
    return data.reset_coords([name for name in data.coords if " " in str(name) and name not in data.dims])


def write_netcdf(data: xr.Dataset, path: Path) -> None:
    """Labelled data."""
    with replacing(path) as draft:
        storable(data).to_netcdf(draft)


def write_png(figure: Any, path: Path) -> None:
    """A matplotlib figure."""
    with replacing(path) as draft:
        figure.savefig(draft, format="png")


def write_csv(tables: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """A table, whole or in pieces. Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    with replacing(path) as draft:
        for number, table in enumerate([tables] if isinstance(tables, pd.DataFrame) else tables):
            labels = {str(name): table[name].map(_as_text) for name in table.select_dtypes(exclude=["number", "bool"])}
            header = number == 0 and [_as_text(name) for name in table.columns]
            table.assign(**labels).to_csv(draft, mode="a", index=False, header=header)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
