"""Maps of what a field does with its inputs, across parameter values."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from dnfsim.core import paths
from dnfsim.core.axes import as_names
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError, advice
from dnfsim.core.model import Model
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram
from dnfsim.engine.devices import footprint
from dnfsim.engine.probes import threshold_for
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run, Status
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.solvers import Solver
from dnfsim.sweeping.collect import Job, Location, frame_of, kept
from dnfsim.sweeping.designs import lay_out
from dnfsim.sweeping.survey import surveyed

REGIMES = ("no peak", "input-driven", "self-sustained", "selective", "active at rest", "failed")

_ALWAYS_ON = {"onset": 0.0, "offset": np.inf, "onTimes": np.array([-1e30, 1e30])}


class _Trials(eqx.Module):
    """At each point, the field gets no input, each input alone, and all together. Then all are taken away."""

    batch: Batch
    threshold: Any
    inputs: tuple[str, ...] = eqx.field(static=True)


def regime_map(
    model: Model,
    grid: Mapping[str, Any],
    duration: float,
    field: str,
    *,
    inputs: Sequence[str] | str | None = None,
    threshold: float | None = None,
    repeats: int | None = None,
    dt: float | None = None,
    solver: Solver | None = None,
    seed: Seed = 0,
    store: Location = None,
    chunk_size: int | None = None,
    backend: Choice = "auto",
    progress: bool = True,
) -> xr.Dataset:
    """The regime of a field at every point of a grid. `plot.regimes` draws it.

    The inputs are on for `duration`, whatever their own timing, and then off for as long. The result has
    `status`, four tests that are true or false, and `regime`, which names the first of these that holds:

    - `"active at rest"` (`at_rest`): the field exceeds the threshold with no input at all.
    - `"no peak"` (not `peak`): it stays below the threshold with all inputs on.
    - `"selective"` (`selective`): an input that makes a peak alone makes none beside the others.
    - `"self-sustained"` (`sustained`): a peak outlasts the inputs.
    - `"input-driven"`: none of these.

    Args:
        model: Any model.
        grid: As in `sweep`.
        duration: Long enough for the field to settle: 20 time constants or so, and more near a boundary.
        field: The signal to look at.
        inputs: The paths of the inputs' amplitudes. By default, those of all Gaussian and array inputs.
        threshold: What a peak must exceed; by default 0.
        repeats: As in `sweep`, like the arguments after it.
        dt: The step.
        solver: As in `simulate`.
        seed: For the noise.
        store: A `.zarr` folder for the tests and the status.
        chunk_size: How many points to compute at once.
        backend: As in `sweep`.
        progress: Whether to show a progress bar.
    """
    model, runs = lay_out(model, grid, None, repeats)
    inputs = tuple(model.stimuli()) if inputs is None else as_names(inputs)
    timing = _held_on(model, inputs)
    if swept := timing.keys() & grid.keys():
        raise ModelError(
            f"A regime does not depend on {min(swept)}, since the inputs are held on. "
            f"Use {advice('sweep', '--measure')}."
        )
    model = model.set(timing)
    protocol = plan(model, duration, dt=dt, solver=solver, measure={"field": field})
    check_values(model, runs.values(), step=protocol.solver_step)
    batch = Batch(model, protocol, as_start(None), as_key(seed))
    trials = _Trials(batch, float(threshold_for(field, threshold)), inputs)

    program = RowProgram(_tests, trials, chosen := backend_for(backend, protocol))
    frame = frame_of(program.shapes(runs.rows), runs, protocol.times, streamed=False)
    run = footprint(model).times(len(inputs) + 2)

    def tuned() -> RowProgram:
        return RowProgram(_tests, dataclasses.replace(trials, batch=surveyed(batch, runs, run, chosen)), chosen)

    job = Job(program, runs.rows, runs.lists, run, chunk_size, frame, tuned)
    data = job.collect(store, "regimes", progress).load()
    return data.assign(regime=regimes_in(data))


def regimes_in(tests: xr.Dataset) -> xr.DataArray:
    """The regimes that the four tests and the status stand for."""
    if not {"status", "at_rest", "peak", "selective", "sustained"} <= set(tests.data_vars):
        raise ModelError("These data hold no regimes. Pass what regime_map gave, or its store.")
    order = [tests["status"] != "ok", tests["at_rest"], ~tests["peak"], tests["selective"], tests["sustained"]]
    names = ["failed", "active at rest", "no peak", "selective", "self-sustained"]
    return xr.DataArray(np.select(order, names, "input-driven"), tests["status"].coords, tests["status"].dims)


def _held_on(model: Model, inputs: Sequence[str]) -> dict[str, np.ndarray]:
    """The values that keep these inputs on throughout."""
    if not inputs:
        raise ModelError(
            f"The model has no input to switch on and off. "
            f"Name their amplitudes' paths with {advice('inputs=', '--input')}."
        )
    known = model.parameters()
    timing: dict[str, Any] = {}
    for path in inputs:
        model.get(path)
        owner = path.rpartition(".")[0]
        if f"{owner}.frame_duration" in known:
            raise ModelError(
                f"{owner!r} is a sequence of frames, and a regime needs steady inputs. "
                f"See {advice('inputs=', '--input')}."
            )
        timing |= {f"{owner}.{name}": value for name, value in _ALWAYS_ON.items()}
    return {path: np.broadcast_to(value, known[path].shape) for path, value in timing.items() if path in known}


def _tests(trials: _Trials, row: tuple[dict[str, jax.Array], jax.Array]) -> Run:
    (values, number), count = row, len(trials.inputs)
    model = paths.replace(trials.batch.model, values)

    def run(batch: Batch, gains: Any) -> Run:
        return batch.run(values | {p: gains[i] * paths.get(model, p) for i, p in enumerate(trials.inputs)}, number)

    patterns = np.vstack([np.zeros(count), np.eye(count), np.ones(count)])
    driven = jax.vmap(lambda gains: run(trials.batch, gains))(patterns)
    after = run(dataclasses.replace(trials.batch, start=jax.tree.map(lambda v: v[-1], driven.final)), np.zeros(count))
    above = (driven["field"] > trials.threshold).reshape(count + 2, -1)
    alone, together = above[1:-1], above[-1]
    tests = {
        "at_rest": above[0].any(),
        "peak": together.any(),
        "selective": together.any() & (alone.any(1) & ~(alone & together[None]).any(1)).any(),
        "sustained": (after["field"] > trials.threshold).any(),
    }
    status = jnp.where(after.status == Status.OK, driven.status.max(), after.status)
    return kept(dataclasses.replace(after, values=tests, status=status, axes=tuple((name, ()) for name in tests)))
