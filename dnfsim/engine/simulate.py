"""Running one model once."""

import numbers
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError
from dnfsim.core.model import Model
from dnfsim.core.parameters import in_working_precision
from dnfsim.engine.execute import execute
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run, Snapshot
from dnfsim.engine.steppers import Solver

Seed = int | jax.Array


def simulate(
    model: Model,
    duration: float,
    *,
    dt: float | None = None,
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
        dt: The step; by default 1, or a discrete model's own. For an adaptive solver, it is just
            the interval at which the state is looked at.
        solver: `"euler"` (the default), `"heun"`, `"tsit5"` (adaptive), an `Adaptive`, or any explicit
            Diffrax solver, which then takes fixed steps.
        record: What to keep the time course of: a signal (`"u"`, `"u/output"`, `"max:u"`), a list of
            them, or a dict from labels to signals, read-outs or functions of a `View`. With neither
            `record` nor `measure`, every activation and memory is recorded.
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
