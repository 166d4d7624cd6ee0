"""Sweeps over a grid of parameter values."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import xarray as xr

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.model import Model
from dnfsim.engine.batch import Batch, condition_count, encoded, is_text, state_size, value_lists
from dnfsim.engine.batching import map_rows
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run, Snapshot
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.steppers import Solver
from dnfsim.io.labelled import to_xarray

MOST_RUNS = 2**31 - 1


def sweep(
    model: Model,
    grid: Mapping[str, Any],
    duration: float,
    *,
    measure: Any = None,
    record: Any = None,
    times: Any = None,
    conditions: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    dt: float | None = None,
    solver: Solver | None = None,
    start: Snapshot | None = None,
    seed: Seed = 0,
    chunk_size: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Run a model for every combination of the values in `grid`.

    The result has one dimension for each path, then `condition` and `repeat` if they were asked for. It
    holds each measure and recording, and `status`, which is `"ok"` or else a `Status` in lower case. The
    values of a run that is not ok are NaN, and the other runs are as they would be without it.

    Args:
        model: Any model.
        grid: Lists of values by path, such as `{"u.resting_level": [-6, -5, -4]}`. Stimuli may be texts.
        duration: How long each run lasts.
        measure: What to keep one value of, as in `simulate`. By default, the final state.
        record: What to keep the time course of, as in `simulate`.
        times: When to record.
        conditions: Lists of equal length by path. They are taken row by row, at every point of the grid.
        repeats: How many times to run each point. Every run has noise of its own.
        dt: The step.
        solver: As in `simulate`.
        start: Where every run starts from.
        seed: For the noise.
        chunk_size: How many runs to compute at once. It changes no result beyond rounding.
        progress: Whether to show a progress bar.
    """
    if measure is None and record is None and isinstance(model, Model):
        measure = model.main_state()
    conditions = conditions or {}
    given = {**grid, **conditions}
    model, lists = encoded(model, given)
    protocol = plan(model, duration, dt=dt, solver=solver, record=record, times=times, measure=measure)
    if twice := grid.keys() & conditions.keys():
        raise ModelError(f"{min(twice)} is in both grid and conditions. Keep it in one.")
    lists = {p: np.asarray(v) for p, v in value_lists(model, lists, protocol.solver_step).items()}
    shown = {path: np.asarray(given[path], dtype=str) if is_text(given[path]) else lists[path] for path in lists}

    # Values that are arrays cannot be coordinates, so they are numbered.
    labels = {path: shown[path] if shown[path].ndim == 1 else np.arange(len(shown[path])) for path in grid}
    if conditions:
        labels["condition"] = np.arange(condition_count(conditions))
    if repeats is not None:
        labels["repeat"] = np.arange(positive_count("repeats", repeats))
    shape = tuple(len(label) for label in labels.values())
    if math.prod(shape) > MOST_RUNS:
        raise ModelError(f"The grid has {math.prod(shape):,} runs; the most is {MOST_RUNS:,}. Use fewer values.")

    def rows(numbers: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        index = dict(zip(labels, np.unravel_index(numbers, shape or 1), strict=False))
        return {path: lists[path][index[path if path in grid else "condition"]] for path in lists}, numbers

    runs = map_rows(
        _one_run,
        Batch(model, protocol, as_start(start), as_key(seed)),
        rows,
        math.prod(shape),
        state_size=state_size(model),
        chunk_size=chunk_size,
        label="sweep",
        progress=progress,
    )
    for values in runs.values.values():
        if np.issubdtype(values.dtype, np.floating):
            values[~runs.ok] = np.nan
    result = to_xarray(jax.tree.map(lambda values: values.reshape(shape + values.shape[1:]), runs), labels)
    return result.assign_coords({path: ("condition", shown[path]) for path in conditions if shown[path].ndim == 1})


def _one_run(batch: Batch, row: tuple[dict[str, jax.Array], jax.Array]) -> Run:
    return dataclasses.replace(batch.run(*row), final=as_start(None))
