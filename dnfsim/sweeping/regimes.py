"""Maps of what a field does with its inputs, across parameter values."""

import dataclasses
import functools
import math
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
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram, choose_chunk
from dnfsim.engine.devices import footprint, on_cpu
from dnfsim.engine.probes import threshold_for
from dnfsim.engine.protocol import Protocol, plan
from dnfsim.engine.run import Run, Snapshot, Status
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.solvers import Solver
from dnfsim.sweeping.collect import Job, Location, frame_of, kept
from dnfsim.sweeping.designs import lay_out
from dnfsim.sweeping.motion import Motion, Spanning, either, follow, nudged
from dnfsim.sweeping.quiet import without_noise
from dnfsim.sweeping.survey import surveyed

_MOTIONS = ("travelling", "oscillating", "unsettled")
REGIMES = ("no peak", "input-driven", "self-sustained", "selective", "active at rest", *_MOTIONS, "failed")

_ALWAYS_ON = {"onset": 0.0, "offset": np.inf, "onTimes": np.array([-1e30, 1e30])}
_IN_DURATION = 4  # stretches
_CHUNK = 32  # points, which all wait for the slowest to come to rest


class _Trials(eqx.Module):
    """At each point, the field gets no input, each input alone, and all together. Then all are taken away.

    Attributes:
        stretch: For following each of those runs further.
    """

    batch: Batch
    stretch: Protocol
    threshold: Any
    inputs: tuple[str, ...] = eqx.field(static=True)
    noisy: bool = eqx.field(static=True)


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

    The inputs are on for `duration`, whatever their own timing, and then off for as long. Each run then
    goes on without noise until it is still, for up to 8 durations. The result has `status`, seven tests that are
    true or false, and `regime`, which names the first of these that holds:

    - `"travelling"` (`travelling`): in some run a peak moves on and on, or until the axis ends.
    - `"oscillating"` (`oscillating`): in some run the field goes to and fro, and that does not die out.
    - `"unsettled"` (`unsettled`): some run ended too soon, since peaks still came, went, spread or grew by much.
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
    level = float(threshold_for(field, threshold))
    planned = functools.partial(plan, model, dt=dt, solver=solver, values=runs.values())
    protocol = planned(duration, measure={"field": field})
    if isinstance(protocol.stepper, Adaptive):
        length = duration / _IN_DURATION
    else:
        length = math.ceil(protocol.steps / _IN_DURATION) * protocol.dt
    stretch = planned(length, measure={"field": Spanning(field, level)})
    check_values(model, runs.values(), step=protocol.solver_step)
    batch = Batch(model, protocol, as_start(None), as_key(seed))
    trials = _Trials(batch, stretch, level, inputs, model.is_noisy(runs.values()))

    program = RowProgram(_tests, trials, chosen := backend_for(backend, protocol))
    frame = frame_of(program.shapes(runs.rows), runs, protocol.times, streamed=False)
    run = footprint(model).times(len(_patterns(len(inputs))))
    if chunk_size is None and on_cpu():
        chunk_size = min(choose_chunk(runs.count, run, chosen), _CHUNK)

    def tuned() -> RowProgram:
        return RowProgram(_tests, dataclasses.replace(trials, batch=surveyed(batch, runs, run, chosen)), chosen)

    job = Job(program, runs.rows, runs.lists, run, chunk_size, frame, tuned)
    data = job.collect(store, "regimes", progress).load()
    return data.assign(regime=regimes_in(data))


def regimes_in(tests: xr.Dataset) -> xr.DataArray:
    """The regimes that the tests and the status stand for. A store of an earlier version has no tests of motion."""
    if not {"status", "at_rest", "peak", "selective", "sustained"} <= set(tests.data_vars):
        raise ModelError("These data hold no regimes. Pass what regime_map gave, or its store.")
    order = {"failed": tests["status"] != "ok"} | {name: tests[name] for name in _MOTIONS if name in tests}
    order |= {"active at rest": tests["at_rest"], "no peak": ~tests["peak"]}
    order |= {"selective": tests["selective"], "self-sustained": tests["sustained"]}
    regimes = np.select(list(order.values()), list(order), "input-driven")
    return xr.DataArray(regimes, tests["status"].coords, tests["status"].dims)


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
        owner, scheduled = path.rpartition(".")[0], f"{path}.times" in known
        if scheduled or f"{owner}.frame_duration" in known:
            raise ModelError(
                f"{owner!r} {'follows a Schedule' if scheduled else 'is a sequence of frames'}, and a regime needs "
                f"steady inputs. See {advice('inputs=', '--input')}."
            )
        model.get(path)
        timing |= {f"{owner}.{name}": value for name, value in _ALWAYS_ON.items()}
    return {path: np.broadcast_to(value, known[path].shape) for path, value in timing.items() if path in known}


def _tests(trials: _Trials, row: tuple[dict[str, jax.Array], jax.Array]) -> Run:
    ends = _ends(trials, trials.batch, *row)
    tests = _peaks(trials, ends["field"]) | _motions(trials, ends, *row)
    status = jnp.where(ends.status[-1] == Status.OK, ends.status.max(), ends.status[-1])
    return kept(dataclasses.replace(ends, values=tests, status=status, axes=tuple((name, ()) for name in tests)))


def _patterns(count: int) -> np.ndarray:
    """The inputs' gains in each run: none, each alone, all together unless that is the same, and none afterwards."""
    return np.vstack([np.zeros(count), np.eye(count), *[np.ones(count)] * (count > 1), np.zeros(count)])


def _run(trials: _Trials, batch: Batch, values: dict[str, Any], number: jax.Array, gains: Any) -> Run:
    model = paths.replace(batch.model, values)
    return batch.run(values | {path: gains[i] * paths.get(model, path) for i, path in enumerate(trials.inputs)}, number)


def _ends(trials: _Trials, batch: Batch, values: dict[str, Any], number: jax.Array) -> Run:
    """The runs of all `_patterns`."""
    patterns = _patterns(len(trials.inputs))
    driven = jax.vmap(functools.partial(_run, trials, batch, values, number))(patterns[:-1])
    start = jax.tree.map(lambda own: own[-1], driven.final)
    after = _run(trials, dataclasses.replace(batch, start=start), values, number, patterns[-1])
    ends = jax.tree.map(lambda others, last: jnp.concatenate([others, last[None]]), driven, after)
    return dataclasses.replace(ends, values={"field": ends["field"].astype(float)})


def _peaks(trials: _Trials, fields: jax.Array) -> dict[str, jax.Array]:
    """The tests of where the field is above threshold, in the runs of all `_patterns`."""
    above = (fields > trials.threshold).reshape(len(fields), -1)
    alone, together = above[1 : 1 + len(trials.inputs)], above[-2]
    return {
        "at_rest": above[0].any(),
        "peak": together.any(),
        "selective": together.any() & (alone.any(1) & ~(alone & together[None]).any(1)).any(),
        "sustained": above[-1].any(),
    }


def _motions(trials: _Trials, ends: Run, values: dict[str, Any], number: jax.Array) -> dict[str, jax.Array]:
    """Lasting motion is looked for from where the runs ended, since noise may have brought them there.

    Taking the noise away and nudging them also causes changes that pass. So those count only if, in a second turn, runs
    that had neither change too. If the field oscillates with all inputs on, what follows them depends on the phase. The
    second turn then takes them away at the cycle's crest.
    """
    names, size = trials.batch.model.main_state(), jnp.abs(ends["field"]).max()
    plain = _ends(trials, *without_noise(trials.batch, values), number) if trials.noisy else ends
    stretch, patterns = (
        dataclasses.replace(trials.stretch, needs=trials.batch.protocol.needs),
        _patterns(len(trials.inputs)),
    )
    batch, values = without_noise(dataclasses.replace(trials.batch, protocol=stretch), values)

    def onwards(gains: Any, run: Run, wanted: jax.Array) -> Motion:
        def further(start: Snapshot) -> Run:
            return _run(trials, dataclasses.replace(batch, start=start), values, number, gains)

        return follow(further, run, names, trials.threshold, size, wanted)

    def turn(given: tuple[jax.Array, Run], _: None) -> tuple[tuple[jax.Array, Run], Motion]:
        wanted, runs = given
        motion = jax.vmap(onwards)(patterns, runs, wanted)
        chooses = _peaks(trials, motion.field)["selective"] != _peaks(trials, runs["field"])["selective"]
        changes = wanted & (motion.changes | chooses)
        state, field = jax.tree.map(lambda own: jnp.broadcast_to(own[-2], own.shape), motion.crest)
        released = (
            np.arange(len(patterns)) == len(patterns) - 1,
            dataclasses.replace(runs, final=state, values={"field": field}),
        )
        doubtful = changes & ~(motion.oscillates | motion.travels).any(), plain
        return either(motion.oscillates[-2], released, doubtful), motion._replace(changes=changes)

    moved = dataclasses.replace(ends, final=jax.vmap(lambda end: nudged(end, names))(ends.final))
    motion = jax.lax.scan(turn, (ends.ok, moved), length=2)[1]
    cycles, travels = motion.oscillates[0, -2], motion.travels[0] | motion.leaves.all(0)
    afterwards = jnp.where(cycles, (motion.travels | motion.leaves)[1, -1], travels[-1])
    return {
        "travelling": travels[:-1].any() | afterwards,
        "oscillating": motion.oscillates[0].any(),
        "unsettled": ~cycles & motion.changes.all(0).any(),
    }
