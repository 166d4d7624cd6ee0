"""The compiled run: a model, a protocol and a start go through the time loop."""

import dataclasses
import functools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.checks import values_are_valid
from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.following import current, derived_for
from dnfsim.core.model import Model, Moment, State
from dnfsim.core.rows import Row, arranged, by_name, key_of, names_in, rows_of
from dnfsim.core.schedule import at_first
from dnfsim.core.stacks import kind_of, like_names
from dnfsim.engine import delays
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.loop import repeat
from dnfsim.engine.probes import View
from dnfsim.engine.protocol import Protocol
from dnfsim.engine.recorders import TimeCourse
from dnfsim.engine.run import DIVERGENCE_LIMIT, Run, Snapshot, Status
from dnfsim.engine.steppers import Progress
from dnfsim.engine.tracing import compiled


class _Carry(NamedTuple):
    progress: Progress
    memories: dict[str, Any]
    taken: jax.Array
    rings: dict[str, jax.Array]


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
    derived = None
    signals, recorders = model.signals(), dict(protocol.recorders)
    recorded = tuple(name for name, recorder in recorders.items() if isinstance(recorder, TimeCourse))
    adaptive, origin = isinstance(protocol.stepper, Adaptive), model.clock()[0]

    def elapsed(step: Any) -> jax.Array:
        return start.time + (step * protocol.dt if protocol.stops is None else protocol.stops[step])

    def moment(step: Any, state: State, rings: Any = None) -> Moment:
        time = origin + elapsed(step)
        if adaptive:
            return Moment(time, time, 0.0, state, derived, None, key)
        own, past = jax.random.fold_in(key, start.step + step), delays.reader(rings, step) if rings else None
        return Moment(time, time, protocol.dt, state, derived, own, key, past=past)

    def look(now: Moment, keys: Collection[str]) -> dict[str, jax.Array]:
        view = View(model, now, signals)
        return arranged({name: Row(recorders[name].look(view)) for key in keys for name in names_in(key)}, keys)

    def remember(memories: dict[str, Any], now: Moment, step: jax.Array) -> dict[str, Any]:
        return {n: recorders[n].update(memories[n], value, now.time, step) for n, value in look(now, memories).items()}

    def event(now: Moment) -> jax.Array:
        return jnp.array(False) if protocol.until is None else jnp.any(protocol.until(View(model, now, signals)) > 0)

    def body(step: jax.Array, old: _Carry) -> _Carry:
        def watch(memories: dict[str, Any], now: Moment, share: jax.Array) -> dict[str, Any]:
            return remember(memories, now, step + share)

        now = moment(step, old.progress.state, old.rings)
        progress = protocol.stepper.advance(model, now, origin + elapsed(step + 1), old.progress, watch)
        rings = {
            own.path: delays.with_step(model, own, old.rings[own.path], now, step, progress.state)
            for own in protocol.lines
        }
        new = _Carry(progress, remember(old.memories, now, step), old.taken + 1, rings)
        if most_steps is None:
            return new
        # Runs in a batch stop at different steps, so one that has stopped stands still.
        going = (old.taken == step) & (step < most_steps) & ~event(now)
        return jax.tree.map(functools.partial(jnp.where, going), new, old)

    derived = derived_for(model, moment(0, {}), varied, protocol.needs)
    at_start, now = current(model, moment(0, {}))
    state = _stacked(_starting_state(at_start, now, start), at_start.stacked_state(now.derived))
    earlier = functools.partial(moment, state=state)
    pasts = {own.path: delays.begun(model, own, start.past.get(own.path), earlier) for own in protocol.lines}
    rings = {path: delays.as_ring(past) for path, past in pasts.items()}
    first = moment(0, state, rings)
    values = look(first, recorders)
    # Like time courses are kept as one.
    kinds = {n: kind_of((), v.shape, v.dtype, size=v.size) for n, v in values.items() if n in recorded}
    kept = {key_of(names): recorders[names[0]] for names in like_names(dict.fromkeys(recorders) | kinds)}
    recorders |= kept
    memories = {key: kept[key].start(value, first.time) for key, value in arranged(rows_of(values), kept).items()}
    watched = {name: memories.pop(name) for name in kept if adaptive and recorders[name].takes_any_times}
    drift = {name: jnp.zeros_like(first.state[name]) for name in _holding(first.state, protocol.drifting)}
    begun = _Carry(Progress(first.state, drift, watched, jnp.array(True)), memories, jnp.zeros((), jnp.int32), rings)
    end, memories, taken, rings = repeat(body, begun, protocol.steps)
    taken = jnp.int32(protocol.steps) if most_steps is None else taken
    last = moment(taken, end.state, rings)
    memories, ends = remember(memories | end.watched, last, taken), look(last, kept)

    valid, view = values_are_valid(model, protocol.solver_step), View(model, last, signals)
    for line in protocol.lines:
        valid &= delays.reaches(model, line, pasts[line.path], elapsed(taken))
    pasts = {path: delays.ended(past, rings[path], taken) for path, past in pasts.items()}
    results: dict[str, jax.Array] = {}
    for name, recorder in kept.items():
        own = recorder.finish(memories[name], ends[name])
        own = own[protocol.rows] if protocol.rows is not None and isinstance(recorder, TimeCourse) else own
        own = jnp.where(valid, own, jnp.nan) if eqx.is_inexact_array(own) else own
        results |= by_name({name: own}, axis=1)
    return Run(
        {name: results[name] for name in protocol.recorders},
        origin + start.time + protocol.times,
        Snapshot(by_name(end.state), elapsed(taken), start.step + taken, pasts),
        _status(valid, [end.state[name] for name in _holding(end.state, model.main_state())], end.solved),
        event(last),
        tuple((name, view.axes_of(name, recorder.probe)) for name, recorder in protocol.recorders.items()),
        recorded,
    )


def fresh_state(model: Model) -> State:
    """The model's initial state, with what it has learned."""
    return _filled(model, _initial_state(at_first(model)), Snapshot({}))


def first_state(model: Model, start: Snapshot) -> State:
    """What a run from there would begin with."""
    time, key = model.clock()[0] + jnp.asarray(start.time), jax.random.key(0)
    now = Moment(time, time, model.clock()[1], {}, None, key, key)
    return _starting_state(*current(model, dataclasses.replace(now, derived=derived_for(model, now))), start)


def _starting_state(model: Model, now: Moment, start: Snapshot) -> State:
    """What a run begins with, for a model and a moment as `current` gives them."""
    state = _filled(model, model.begin(dataclasses.replace(now, state=_initial_state(model))), start)
    return model.resume(dataclasses.replace(now, state=state)) if start.state else state


def _initial_state(model: Model) -> State:
    return {name: jnp.asarray(value) for name, value in model.initial_state().items()}


def _filled(model: Model, fresh: State, start: Snapshot) -> State:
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


def _stacked(state: State, stacks: Iterable[Sequence[str]]) -> State:
    keys = {name: key_of(names) for names in stacks if names[0] in state for name in names}
    return arranged(rows_of(state), dict.fromkeys(keys.get(name, name) for name in state))


def _holding(state: State, names: Iterable[str]) -> list[str]:
    """The arrays that have any of these."""
    wanted = set(names)
    return [key for key in state if not wanted.isdisjoint(names_in(key))]


def _status(valid: jax.Array, arrays: list[jax.Array], solved: jax.Array) -> jax.Array:
    tame = [jnp.all(jnp.abs(array) < DIVERGENCE_LIMIT) for array in arrays if eqx.is_inexact_array(array)]
    bounded = functools.reduce(jnp.logical_and, tame, jnp.array(True))
    faults = {Status.INVALID: ~valid, Status.SOLVER_FAILED: ~solved, Status.DIVERGED: ~bounded}
    return jnp.select(list(faults.values()), [int(status) for status in faults], int(Status.OK)).astype(jnp.int8)
