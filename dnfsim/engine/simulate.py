"""Running one model once."""

import functools
import numbers
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis
from dnfsim.core.checks import check_values, values_are_valid
from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.model import Model, Moment, State
from dnfsim.core.parameters import in_working_precision
from dnfsim.engine.loop import repeat
from dnfsim.engine.probes import View
from dnfsim.engine.protocol import Protocol, plan
from dnfsim.engine.recorders import Recorder, TimeCourse
from dnfsim.engine.run import DIVERGENCE_LIMIT, Run, Snapshot, Status
from dnfsim.engine.steppers import Adaptive, Solver

Seed = int | jax.Array


def simulate(
    model: Model,
    duration: float,
    *,
    dt: float = 1.0,
    solver: Solver | None = None,
    record: Any = None,
    times: Any = None,
    measure: Any = None,
    start: Snapshot | None = None,
    seed: Seed = 0,
    varied: Iterable[str] = (),
) -> Run:
    """Run a model. This is a pure function, so it works under your own `jit`, `vmap` and `grad`.

    It computes in float32, or in float64 inside `with jax.enable_x64():`.

    Args:
        model: A `Network`, or any other `Flow` or `DiscreteModel`.
        duration: How long to run, in the units of the time constants.
        dt: The step. For an adaptive solver, just the interval at which the state is looked at.
        solver: `"euler"` (the default), `"heun"`, `"tsit5"` (adaptive), an `Adaptive`, or any explicit
            Diffrax solver, which then takes fixed steps.
        record: What to keep the time course of: a signal (`"u"`, `"u/output"`, `"max:u"`), a list of
            them, or a dict from labels to signals, read-outs or functions of a `View`. With neither
            `record` nor `measure`, the whole state is recorded.
        times: When to record, counted from the start of this run. By default, at 0 and after every step.
        measure: What to keep one value of. Takes the same as `record`, for the value at the end, and also
            `RunningMax`, `RunningMin`, `RunningMean` and `ThresholdTime`.
        start: Where to go on from, usually an earlier run's `final`.
        seed: An integer or a JAX key, for the noise.
        varied: Paths that differ between runs under your own `vmap`. This helps speed and changes no result.
    """
    protocol = plan(model, duration, dt=dt, solver=solver, record=record, times=times, measure=measure)
    check_values(model, step=protocol.solver_step)
    arguments = in_working_precision((model, protocol, as_start(start)))
    return execute(*arguments, as_key(seed), frozenset(varied))


def as_key(seed: Seed) -> jax.Array:
    """A JAX key from an integer or a key."""
    if isinstance(seed, jax.Array) and jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
        return seed
    if isinstance(seed, jax.Array) and seed.shape == (2,) and seed.dtype == jnp.uint32:
        return jax.random.wrap_key_data(seed)
    if not isinstance(seed, numbers.Integral | jax.Array):
        raise ModelError(f"seed is {seed!r}. Give a whole number or a JAX key.")
    return jax.random.key(seed)


def as_start(start: Snapshot | None) -> Snapshot:
    """A snapshot that holds only arrays, so that another one does not recompile."""
    if start is None:
        start = Snapshot({})
    if not isinstance(start, Snapshot):
        raise ModelError(f"start is a {type(start).__name__}. Pass an earlier run's final, or a Snapshot.")
    state = {name: _as_array(value) for name, value in start.state.items()}
    return Snapshot(state, _as_array(start.time).astype(float), _as_array(start.step).astype(np.int32))


def _as_array(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else np.asarray(value)


@eqx.filter_jit
def execute(model: Model, protocol: Protocol, start: Snapshot, key: jax.Array, varied: frozenset[str]) -> Run:
    """The compiled run, for arguments that are checked and in working precision."""
    derived, signals, recorders = model.derive(varied), model.signals(), protocol.recorders
    step_length = 0.0 if isinstance(protocol.stepper, Adaptive) else protocol.dt

    def time_at(step: Any) -> jax.Array:
        return start.time + (step * protocol.dt if protocol.stops is None else protocol.stops[step])

    def moment(step: Any, state: State) -> Moment:
        return Moment(time_at(step), time_at(step), step_length, state, derived)

    def look(now: Moment) -> dict[str, jax.Array]:
        return {name: recorder.probe(View(model, now, signals)) for name, recorder in recorders.items()}

    def remember(memories: dict[str, Any], now: Moment, step: jax.Array) -> dict[str, Any]:
        return {n: recorders[n].update(memories[n], value, now.time, step) for n, value in look(now).items()}

    def body(step: jax.Array, carry: tuple[State, dict[str, Any], Any]) -> tuple[State, dict[str, Any], Any]:
        state, memories, solved = carry
        now = moment(step, state)
        noise_key = jax.random.fold_in(key, start.step + step)
        state, arrived = protocol.stepper.advance(model, now, time_at(step + 1), noise_key)
        return state, remember(memories, now, step), solved & arrived

    first = moment(0, _starting_state(model, start))
    memories = {name: recorders[name].start(value, first.time) for name, value in look(first).items()}
    state, memories, solved = repeat(body, (first.state, memories, jnp.array(True)), protocol.steps)
    last = moment(protocol.steps, state)
    memories, ends = remember(memories, last, jnp.asarray(protocol.steps)), look(last)

    values = {name: recorder.finish(memories[name], ends[name]) for name, recorder in recorders.items()}
    recorded = tuple(name for name, recorder in recorders.items() if isinstance(recorder, TimeCourse))
    if protocol.rows is not None:
        values |= {name: values[name][protocol.rows] for name in recorded}
    valid = values_are_valid(model, protocol.solver_step)
    values = {n: jnp.where(valid, v, jnp.nan) if eqx.is_inexact_array(v) else v for n, v in values.items()}
    view = View(model, last, signals)
    return Run(
        values,
        start.time + protocol.times,
        Snapshot(state, last.time, start.step + protocol.steps),
        _status(valid, state, solved),
        tuple((name, _axes(name, recorder, view, ends[name])) for name, recorder in recorders.items()),
        recorded,
    )


def _starting_state(model: Model, start: Snapshot) -> State:
    state = {name: jnp.asarray(value) for name, value in model.initial_state().items()}
    for name, value in start.state.items():
        if name not in state:
            raise ModelError(f"start holds {name!r}, which is not in the state. {suggestion(name, state)}")
        if value.shape not in ((), state[name].shape):
            raise ModelError(
                f"start holds {name!r} with shape {value.shape}, but the model needs {state[name].shape}. "
                "Go on from a run of a model with the same axes."
            )
        state[name] = jnp.broadcast_to(value, state[name].shape).astype(state[name].dtype)
    return state


def _status(valid: jax.Array, state: State, solved: jax.Array) -> jax.Array:
    tame = [jnp.all(jnp.abs(value) < DIVERGENCE_LIMIT) for value in state.values() if eqx.is_inexact_array(value)]
    bounded = functools.reduce(jnp.logical_and, tame, jnp.array(True))
    faults = {Status.INVALID: ~valid, Status.SOLVER_FAILED: ~solved, Status.DIVERGED: ~bounded}
    return jnp.select(list(faults.values()), [int(status) for status in faults], int(Status.OK)).astype(jnp.int8)


def _axes(name: str, recorder: Recorder, view: View, value: jax.Array) -> Axes:
    known = recorder.probe.axes(view)
    return tuple(Axis(f"{name}_{i}", size) for i, size in enumerate(value.shape)) if known is None else known
