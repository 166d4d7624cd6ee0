"""Letting a model run without its noise until it hardly moves."""

from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp

from dnfsim.core.following import jump_times
from dnfsim.engine.equations import Equations

_MOST_STEPS = 4096
_FAR = 1e6  # times the size that the state had at first
_SOLVER = diffrax.Tsit5(scan_kind="bounded")


class _Course(NamedTuple):
    vector: jax.Array
    time: jax.Array
    length: jax.Array
    steps: jax.Array
    is_still: jax.Array


def settled(
    equations: Equations, vector: jax.Array, since: Any, limit: float, runs: Any
) -> tuple[jax.Array, jax.Array]:
    """The state once it is within about `limit` of rest, and whether it came to that. Unless it `runs`, it stays.

    It takes the solver's steps itself, since `diffeqsolve` with an event compiles the model four times over.
    """
    frame = equations.frame
    speeds = jnp.maximum(frame.speeds, frame.speeds.max() / 1000)  # a memory may be standing still so far
    stops = jnp.append(jump_times(equations.model), frame.time)
    stops = jnp.where(stops <= frame.time, stops, jnp.inf)

    def step(old: _Course) -> _Course:
        stop = jnp.where(stops > old.time, stops, jnp.inf).min()
        length, is_held = jnp.minimum(old.length, stop - old.time), old.time >= frame.time
        last = jnp.where(is_held, frame.time, old.time + 0.999 * length)  # a jump at the end is not this step's

        def rate(elapsed: Any, vector: jax.Array, _: Any) -> jax.Array:
            return equations.rate(vector, jnp.minimum(old.time + elapsed, last))

        term, unused = diffrax.ODETerm(rate), (jnp.array(True), jnp.zeros_like(vector))
        new, errors, *_ = _SOLVER.step(term, jnp.zeros(()), length, old.vector, None, unused, made_jump=True)
        error = jnp.nan_to_num(jnp.abs(errors).max() / (limit / 100 * (frame.size + jnp.abs(new).max())), nan=jnp.inf)
        is_good, end = error <= 1, jnp.where(length < old.length, stop, old.time + length)
        return _Course(
            jnp.where(is_good, new, old.vector),
            jnp.where(is_good, end, old.time),
            jnp.maximum(length * jnp.clip(0.85 * error**-0.2, 0.2, 5), is_good * (length < old.length) * old.length),
            old.steps + 1,
            is_good & is_held & (jnp.abs((new - old.vector) / speeds).max() < limit * frame.size * length),
        )

    def is_bounded(course: _Course) -> jax.Array:
        return jnp.abs(course.vector).max() < _FAR * frame.size

    def goes_on(course: _Course) -> jax.Array:
        return runs & ~course.is_still & is_bounded(course) & (course.steps < _MOST_STEPS + 4 * len(stops))

    time = jnp.minimum(jax.lax.stop_gradient(since), frame.time)
    end = jax.lax.while_loop(goes_on, step, _Course(vector, time, 0.1 / speeds.max(), jnp.int32(0), jnp.array(False)))
    return jnp.where(is_bounded(end), end.vector, vector), end.is_still
