"""What a run remembers of the signals that it delays.

For each of the last steps it keeps a signal's value at the start, and unless the solver is Euler's, at the end. A stage
of the solver reads the same stage of two earlier steps, so an input that switches arrives exactly as late as it should.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import ModelError
from dnfsim.core.following import call
from dnfsim.core.limits import WORKING_COPIES, require_memory
from dnfsim.core.model import Flow, Model, Moment, State

_SPARE = 2
_FEWEST, _FEWEST_UNKNOWN = 8, 256
_MOST_BEYOND = 2**18 - _SPARE
"""Steps that are kept for later runs, of a delay that is longer than this one."""
_STILL = 1e-4  # of a signal's size: one that has changed less was as good as constant before, too


class Line(NamedTuple):
    """The plan for one delay: its path, its signal, and how many steps and stages of that to keep."""

    path: str
    signal: str
    steps: int
    stages: int


class Past(eqx.Module):
    """A signal's last steps, by step from the latest back, and by stage. They are true for `known` units of time."""

    values: jax.Array
    dt: jax.Array
    known: jax.Array


def longest(model: Model, path: str, values: Mapping[str, Any]) -> list[Any]:
    """All values that a delay may take: its own or its schedule's, and any that stand in for those."""
    own = [(name, entry.value) for name, entry in paths.entries(model).items()]
    return [v for name, v in (*own, *values.items()) if paths.among(name, [path])]


def lines_for(model: Model, values: Mapping[str, Any], dt: float, span: float, stages: int) -> tuple[Line, ...]:
    """Long enough for every value. Where one is not known beforehand, they hold all of `span`."""
    lines = []
    for path, signal in (model.delays() if isinstance(model, Flow) else {}).items():
        given = jax.tree.leaves(longest(model, path, values), is_leaf=lambda each: each is None)
        known = [
            np.max(v)
            for v in given
            if isinstance(v, int | float | np.ndarray | np.generic | jax.Array) and not isinstance(v, jax.core.Tracer)
        ]
        finite = [float(each) for each in known if np.isfinite(each)]
        needed = min(max(finite, default=0) / dt, max(span / dt, _MOST_BEYOND))
        if len(finite) < len(given):
            needed = max(needed, span / dt, _FEWEST_UNKNOWN - _SPARE)
        # A power of 2, so that most new values compile nothing.
        lines.append(Line(path, signal, max(1 << (math.ceil(needed) + _SPARE - 1).bit_length(), _FEWEST), stages))
    return tuple(lines)


def begun(model: Model, line: Line, past: Past | None, at: Callable[[Any], Moment]) -> Past:
    """What a run begins with. `at` gives the moment of a step, counted from its start, with its first state."""
    now = at(0)
    dt, present = jnp.asarray(now.dt), call("observe", model, now, line.signal)
    what = f"the past for {line.path} (shorten it, or use a longer dt)"
    require_memory({what: line.steps * line.stages * present.size}, WORKING_COPIES)
    if past is None:
        values = jax.vmap(lambda step: _stages(model, line, at(step), now.state))(-1 - jnp.arange(line.steps))
        return Past(values, dt, (line.steps - _SPARE) * dt)
    if past.values.shape[2:] != present.shape:
        raise ModelError(f"start holds the past of another signal for {line.path}. Pass Snapshot(start.state).")
    steps, series = max(line.steps, len(past.values)), [jnp.concatenate([present[None], past.values[:, 0]])]
    series.append(series[0] if past.values.shape[1] == 1 else past.values[:, 1])
    stages = [_between(series[s], dt / past.dt * (np.arange(steps) + 1.0 - s)) for s in range(line.stages)]
    still = jnp.abs(past.values - past.values[:1]).max() <= _STILL * jnp.abs(past.values).max()
    span = (steps - _SPARE) * dt
    is_whole = still | (now.time - model.clock()[0] <= past.known)
    return Past(jnp.stack(stages, 1), dt, jnp.where(is_whole, span, jnp.minimum(past.known, span)))


def reaches(model: Model, line: Line, past: Past, elapsed: jax.Array) -> jax.Array:
    """Whether a run that began with this past had all that it needed, if it ended so long after the model's start."""
    delay = jnp.max(jnp.asarray(longest(model, line.path, {})[0]))
    return jnp.minimum(delay, elapsed) <= past.known + past.dt


def as_ring(past: Past) -> jax.Array:
    """The form that the time loop carries: step `i` of the run has the row `i` modulo their number."""
    return past.values[::-1]


def ended(first: Past, ring: jax.Array, taken: jax.Array) -> Past:
    """After so many steps."""
    known = jnp.minimum(first.known + taken * first.dt, (len(ring) - _SPARE) * first.dt)
    return Past(jnp.roll(ring, -taken, 0)[::-1], first.dt, known)


def with_step(model: Model, line: Line, ring: jax.Array, now: Moment, step: Any, after: State) -> jax.Array:
    """The ring once the step that begins `now` has led to the state `after`."""
    return jax.lax.dynamic_update_index_in_dim(ring, _stages(model, line, now, after), step % len(ring), 0)


def reader(rings: Mapping[str, jax.Array], step: Any) -> Callable[[Moment, str, jax.Array, Any], jax.Array]:
    """The `past` of that step's moments."""

    def read(now: Moment, path: str, present: jax.Array, delay: Any) -> jax.Array:
        ring, share = rings[path], (now.time - now.step_start) / now.dt

        def earlier(steps: jax.Array) -> jax.Array:
            row = jax.lax.dynamic_index_in_dim(ring, (step - steps) % len(ring), keepdims=False)
            return row[0] if len(row) == 1 else row[0] + share * (row[1] - row[0])

        back = jnp.minimum(delay / now.dt, len(ring) - 0.5)
        whole = jnp.floor(back).astype(jnp.int32)
        later = jnp.where(whole == 0, present, earlier(whole))
        return later + (back - whole) * (earlier(whole + 1) - later)

    return read


def _stages(model: Model, line: Line, now: Moment, after: State) -> jax.Array:
    moments = [now, dataclasses.replace(now, time=now.time + now.dt, state=after)]
    return jnp.stack([call("observe", model, each, line.signal) for each in moments[: line.stages]])


def _between(rows: jax.Array, places: jax.Array) -> jax.Array:
    """Straight lines between the rows, and beyond the last, that one."""
    whole = jnp.floor(places).astype(jnp.int32)
    first, second = (rows[jnp.minimum(whole + i, len(rows) - 1)] for i in range(2))
    return first + jax.lax.broadcast_in_dim(places - whole, first.shape, [0]) * (second - first)
