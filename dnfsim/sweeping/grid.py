"""Sweeps over parameter values."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr

from dnfsim.core.axes import as_names
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError
from dnfsim.core.model import Model
from dnfsim.core.parameters import Numbers
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram, result_size
from dnfsim.engine.devices import footprint
from dnfsim.engine.probes import Signals
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run, Snapshot
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.solvers import Solver
from dnfsim.sweeping.collect import Job, Location, frame_of, kept
from dnfsim.sweeping.designs import lay_out
from dnfsim.sweeping.hysteresis import RoundTrip, both_ways, by_trip, require_line
from dnfsim.sweeping.sensitivity import Sensitivity
from dnfsim.sweeping.survey import surveyed

Row = tuple[dict[str, jax.Array], jax.Array]


def sweep(
    model: Model,
    grid: Mapping[str, Any],
    duration: float,
    *,
    measure: Signals | None = None,
    record: Signals | None = None,
    times: Numbers | None = None,
    conditions: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    sensitivities: Sequence[str] | str = (),
    hysteresis: str | None = None,
    dt: float | None = None,
    solver: Solver | None = None,
    start: Snapshot | None = None,
    seed: Seed = 0,
    store: Location = None,
    chunk_size: int | None = None,
    backend: Choice = "auto",
    progress: bool = True,
) -> xr.Dataset:
    """Run a model for every combination of the values in `grid`, on all cores and devices.

    The result has one dimension for each path, then `condition` and `repeat` if they were asked for. It
    holds each measure and recording, and `status`, which is `"ok"` or else a `Status` in lower case. The
    values of a run that is not ok are NaN, and the other runs are as they would be without it.

    Args:
        model: Any model.
        grid: Lists of values by path, such as `{"u.resting_level": [-6, -5, -4]}`. Stimuli may be texts.
            `Paired` lists, and what `sobol` and `latin_hypercube` give, share the one dimension `point`.
        duration: How long each run lasts.
        measure: What to keep one value of, as in `simulate`. By default, the final state.
        record: What to keep the time course of, as in `simulate`.
        times: When to record.
        conditions: Lists of equal length by path. They are taken row by row, at every point of the grid.
        repeats: How many times to run each point. Every run has noise of its own.
        sensitivities: Paths. Each measure and recording also gets its derivative for each, as `d(LABEL)/d(PATH)`.
        hysteresis: One of the grid's paths. Its values are run from the lowest up and then down again, each from the
            state that the last one left, with the clock set back and new noise. That adds the dimension `direction`.
        dt: The step.
        solver: As in `simulate`.
        start: Where every run starts from; with `hysteresis`, the first of each round trip.
        seed: For the noise.
        store: A `.zarr` folder that results stream to. If it is from the same call, the sweep resumes.
        chunk_size: How many runs to compute at once. It changes no result beyond rounding.
        backend: As in `simulate`. The result's `attrs` say which ran.
        progress: Whether to show a progress bar.
    """
    model, runs = lay_out(model, grid, conditions, repeats)
    if hysteresis is not None:
        require_line(runs, grid, hysteresis)
        if sensitivities:
            raise ModelError("Hysteresis has no sensitivities, since a derivative misses the jumps. Leave one out.")
    if measure is None and record is None:
        measure = model.main_state()
    protocol = plan(
        model, duration, dt=dt, solver=solver, record=record, times=times, measure=measure, values=runs.values()
    )
    check_values(model, runs.values(), step=protocol.solver_step)
    batch, run = Batch(model, protocol, as_start(start), as_key(seed)), footprint(model)

    chosen = backend_for(backend, protocol)
    program = RowProgram(_one_run, batch, chosen)
    if sensitivities:
        sensitivity = Sensitivity.of(batch, as_names(sensitivities), result_size(program.shapes(runs.rows).values))
        program, run = RowProgram(_with_sensitivities, sensitivity, chosen), run.times(sensitivity.cost)
    shapes = program.shapes(runs.rows)
    recorded_at = model.clock()[0] + np.asarray(batch.start.time) + protocol.times
    shown = runs if hysteresis is None else both_ways(runs, grid)
    frame, rows = frame_of(shapes, shown, recorded_at, streamed=store is not None), runs

    def program_of(batch: Batch) -> RowProgram:
        if hysteresis is None:
            return RowProgram(_one_run, batch, chosen)
        return RowProgram(_round_trip, RoundTrip.of(batch, runs, hysteresis), chosen)

    def tuned() -> RowProgram:
        return program if sensitivities else program_of(surveyed(batch, runs, run, chosen))

    if hysteresis is not None:
        program, (rows, frame) = program_of(batch), by_trip(runs, frame, hysteresis)
    size = run._replace(result=result_size(shapes) * shown.count // rows.count)
    data = Job(program, rows.rows, runs.lists, size, chunk_size, frame, tuned).collect(store, "sweep", progress)
    return data if hysteresis is None else data.transpose(*shown.sizes, ...)


def _one_run(batch: Batch, row: Row) -> Run:
    return kept(batch.run(*row))


def _with_sensitivities(sensitivity: Sensitivity, row: Row) -> Run:
    return kept(sensitivity.run(*row))


def _round_trip(trip: RoundTrip, row: Row) -> Run:
    return trip.run(*row)
