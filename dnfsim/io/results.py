"""Writing results. Each file is replaced whole or not at all."""

import zipfile
from collections.abc import Mapping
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


def write_netcdf(data: xr.Dataset, path: Path) -> None:
    """A `/` in a name becomes `.`, since it would otherwise hide the variable in a group."""
    with replacing(path) as draft:
        data.rename({name: str(name).replace("/", ".") for name in data.variables if "/" in str(name)}).to_netcdf(draft)


def write_png(figure: Any, path: Path) -> None:
    """A matplotlib figure."""
    with replacing(path) as draft:
        figure.savefig(draft, format="png")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A heading or label that a spreadsheet would take for a formula gets an apostrophe before it."""
    labels = {str(name): table[name].map(_as_text) for name in table.select_dtypes(exclude=["number", "bool"])}
    with replacing(path) as draft:
        table.assign(**labels).to_csv(draft, index=False, header=[_as_text(name) for name in table.columns])


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
