"""Runs as labelled xarray data."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from dnfsim.core.axes import Axis
from dnfsim.core.errors import ModelError, advice
from dnfsim.engine.run import Run, Status

_WORDS = [each.name.lower() for each in Status]
STATUS_TEXT = np.array(_WORDS).dtype


def to_xarray(run: Run, batch: Mapping[str, Any] | None = None) -> xr.Dataset:
    """A run's recordings, measures and `status`, with named axes, coordinates and units.

    Args:
        run: What `simulate` returned.
        batch: For runs under your own `vmap`, the coordinates of each leading dimension, by name.
    """
    batch = dict(batch or {})
    axes = axis_coordinates(axis for _, own in run.axes for axis in own)
    require_distinct([*batch, *axes, *run.values, "status", *(["time"] if run.recorded else [])])
    coordinates: dict[str, Any] = batch | axes
    if run.recorded:
        coordinates["time"] = np.asarray(run.times).reshape(-1, run.times.shape[-1])[0]
    variables = {
        name: ([*batch, *(["time"] if name in run.recorded else []), *(a.name for a in own)], np.asarray(run[name]))
        for name, own in run.axes
    }
    variables["status"] = (list(batch), status_words(run.status))
    return xr.Dataset(variables, coordinates, run.backend.record())


def axis_coordinates(axes: Iterable[Axis]) -> dict[str, Any]:
    """As xarray takes them, with their units."""
    return {own.name: (own.name, own.coordinates, {"units": own.unit} if own.unit else {}) for own in axes}


def require_distinct(names: list[Any]) -> None:
    """Raise if a result's dimensions and variables would share a name."""
    if twice := [name for name in names if names.count(name) > 1]:
        raise ModelError(
            f"{twice[0]!r} would name two things in the result. "
            + advice(
                "Rename the axis, or label the measure with a dict: {'label': ...}.", "Rename the part or the axis."
            )
        )


def status_words(status: Any) -> np.ndarray:
    """Statuses by name, in lower case."""
    status = np.asarray(status)
    return np.array(_WORDS[: status.max(initial=0) + 1])[status]  # no wider than it has to be
