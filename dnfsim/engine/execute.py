"""The compiled run: a model, a protocol and a start go through the time loop."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core import foresight
from dnfsim.core.axes import Axes, Axis
from dnfsim.core.checks import values_are_valid
from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.model import Model, Moment, State
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.loop import repeat
from dnfsim.engine.probes import View
from dnfsim.engine.protocol import Protocol
from dnfsim.engine.recorders import Recorder, TimeCourse
from dnfsim.engine.run import DIVERGENCE_LIMIT, Run, Snapshot, Status
from dnfsim.engine.steppers import Progress
from dnfsim.engine.tracing import compiled


class _Carry(NamedTuple):
    progress: Progress
    memories: dict[str, Any]
    taken: jax.Array


@compiled
def execute(
    model: Model,
    protocol: Protocol,
    start: Snapshot,
    key: jax.Array,
    varied: frozenset[str],
    most_steps: jax.Array | None = None,
) -> Run:
    """Run, for arguments that are checked and in working precision.

    Given `most_steps`, the run stops there, or at the protocol's event if that comes first.
    """
    with foresight.knowing(protocol.foreseen):
        derived = model.derive(varied)
    signals, recorders = model.signals(), protocol.recorders
    adaptive, origin = isinstance(protocol.stepper, Adaptive), model.clock()[0]

    def elapsed(step: Any) -> jax.Array:
        return start.time + (step * protocol.dt if protocol.stops is None else protocol.stops[step])

    def moment(step: Any, state: State) -> Moment:
        time = origin + elapsed(step)
        if adaptive:
            return Moment(time, time, 0.0, state, derived, None, key)
        return Moment(time, time, protocol.dt, state, derived, jax.random.fold_in(key, start.step + step), key)

    def look(now: Moment, names: Iterable[str]) -> dict[str, jax.Array]:
        return {name: recorders[name].probe(View(model, now, signals)) for name in names}

    def remember(memories: dict[str, Any], now: Moment, step: jax.Array) -> dict[str, Any]:
        return {n: recorders[n].update(memories[n], value, now.time, step) for n, value in look(now, memories).items()}

    def event(now: Moment) -> jax.Array:
        return jnp.array(False) if protocol.until is None else jnp.any(protocol.until(View(model, now, signals)) > 0)

    def body(step: jax.Array, old: _Carry) -> _Carry:
        def watch(memories: dict[str, Any], now: Moment, share: jax.Array) -> dict[str, Any]:
            return remember(memories, now, step + share)

        now = moment(step, old.progress.state)
        progress = protocol.stepper.advance(model, now, origin + elapsed(step + 1), old.progress, watch)
        new = _Carry(progress, remember(old.memories, now, step), old.taken + 1)
        if most_steps is None:
            return new
        # Runs in a batch stop at different steps, so one that has stopped stands still.
        going = (old.taken == step) & (step < most_steps) & ~event(now)
        return jax.tree.map(functools.partial(jnp.where, going), new, old)

    fresh = model.begin(moment(0, _initial_state(model)))
    first = moment(0, _starting_state(model, fresh, start))
    if start.state:
        first = dataclasses.replace(first, state=model.resume(first))
    memories = {name: recorders[name].start(value, first.time) for name, value in look(first, recorders).items()}
    watched = {name: memories.pop(name) for name in recorders if adaptive and recorders[name].takes_any_times}
    drift = {name: jnp.zeros_like(first.state[name]) for name in protocol.drifting}
    begun = _Carry(Progress(first.state, drift, watched, jnp.array(True)), memories, jnp.zeros((), jnp.int32))
    end, memories, taken = repeat(body, begun, protocol.steps)
    taken = jnp.int32(protocol.steps) if most_steps is None else taken
    last = moment(taken, end.state)
    memories, ends = remember(memories | end.watched, last, taken), look(last, recorders)

    values = {name: recorder.finish(memories[name], ends[name]) for name, recorder in recorders.items()}
    recorded = tuple(name for name, recorder in recorders.items() if isinstance(recorder, TimeCourse))
    if protocol.rows is not None:
        values |= {name: values[name][protocol.rows] for name in recorded}
    valid = values_are_valid(model, protocol.solver_step)
    view = View(model, last, signals)
    return Run(
        {name: jnp.where(valid, v, jnp.nan) if eqx.is_inexact_array(v) else v for name, v in values.items()},
        origin + start.time + protocol.times,
        Snapshot(end.state, elapsed(taken), start.step + taken),
        _status(valid, [end.state[name] for name in model.main_state()], end.solved),
        event(last),
        tuple((name, _axes(name, recorder, view, ends[name])) for name, recorder in recorders.items()),
        recorded,
    )


def fresh_state(model: Model) -> State:
    """The model's initial state, with what it has learned."""
    return _starting_state(model, _initial_state(model), Snapshot({}))


def _initial_state(model: Model) -> State:
    return {name: jnp.asarray(value) for name, value in model.initial_state().items()}


def _starting_state(model: Model, fresh: State, start: Snapshot) -> State:
    state = dict(fresh)
    for name, value in ((model.learned or {}) | start.state).items():
        if name not in state:
            raise ModelError(f"start holds {name!r}, which is not in the state. {suggestion(name, state)}")
        if value.shape not in ((), state[name].shape):
            raise ModelError(
                f"start holds {name!r} with shape {value.shape}, but the model needs {state[name].shape}. "
                "Go on from a run of a model with the same axes."
            )
        state[name] = jnp.broadcast_to(value, state[name].shape).astype(state[name].dtype)
    return state


def _status(valid: jax.Array, arrays: list[jax.Array], solved: jax.Array) -> jax.Array:
    tame = [jnp.all(jnp.abs(array) < DIVERGENCE_LIMIT) for array in arrays if eqx.is_inexact_array(array)]
    bounded = functools.reduce(jnp.logical_and, tame, jnp.array(True))
    faults = {Status.INVALID: ~valid, Status.SOLVER_FAILED: ~solved, Status.DIVERGED: ~bounded}
    return jnp.select(list(faults.values()), [int(status) for status in faults], int(Status.OK)).astype(jnp.int8)


def _axes(name: str, recorder: Recorder, view: View, value: jax.Array) -> Axes:
    known = recorder.probe.axes(view)
    return tuple(Axis(f"{name}_{i}", size) for i, size in enumerate(value.shape)) if known is None else known
