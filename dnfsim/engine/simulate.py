"""Running one model once."""

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.checks import allowed, check_values
from dnfsim.core.errors import ModelError
from dnfsim.core.model import Model
from dnfsim.core.parameters import Numbers, working_type
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.backends import Choice, backend_for, is_traced
from dnfsim.engine.devices import Footprint, footprint
from dnfsim.engine.execute import execute
from dnfsim.engine.packing import Packed, joined, pack
from dnfsim.engine.probes import Signals
from dnfsim.engine.programs import program_for
from dnfsim.engine.protocol import Protocol, any_slow, plan, time_constants
from dnfsim.engine.run import Run, Snapshot, Status
from dnfsim.engine.solvers import Solver
from dnfsim.engine.tracing import traced

Seed = int | jax.Array


class _Plan(NamedTuple):
    """If all parameters are single numbers, `kinds` has their places by kind, so that a few tests cover them all."""

    protocol: Packed
    step: float
    adaptive: bool
    run: Footprint
    kinds: dict[str, list[int]] | None


_GENERATOR = "threefry2x32"
_KEPT_PLANS = 16
_plans: dict[Any, _Plan] = {}


def simulate(
    model: Model,
    duration: float,
    *,
    dt: float | None = None,
    solver: Solver | None = None,
    record: Signals | None = None,
    times: Numbers | None = None,
    measure: Signals | None = None,
    start: Snapshot | None = None,
    seed: Seed = 0,
    varied: Iterable[str] = (),
    backend: Choice = "auto",
) -> Run:
    """Run a model. This is a pure function, so it works under your own `jit`, `vmap` and `grad`.

    It computes in float32, or in float64 inside `with jax.enable_x64():`.

    Args:
        model: A `Network`, or any other `Flow` or `DiscreteModel`.
        duration: How long to run, in the units of the time constants.
        dt: The step; by default 1, or a discrete model's own. For an adaptive solver, it is just
            the interval between recordings, and by default finer if the model is faster than that.
        solver: `"euler"` (the default), `"heun"`, `"tsit5"` (adaptive), an `Adaptive`, or an explicit
            one-step solver of Diffrax, which then takes fixed steps. `"steady"` gives the state that the model would
            settle to without noise, if its inputs stayed as they are at each recording and at the end.
        record: What to keep the time course of: a signal (`"u"`, `"u/output"`, `"max:u"`), a list of
            them, or a dict from labels to signals, read-outs or functions of a `View`. With neither
            `record` nor `measure`, every activation and memory is recorded.
        times: When to record, counted from the start of this run. By default, at 0 and after every step.
        measure: What to keep one value of. Takes the same as `record`, for the value at the end, and also
            `RunningMax`, `RunningMin`, `RunningMean` and `ThresholdTime`.
        start: Where to go on from, usually an earlier run's `final`.
        seed: An integer or a JAX key, for the noise.
        varied: Paths that differ between runs under your own `vmap`. This helps speed and changes no result.
        backend: `"fused"` for our own native code, or `"xla"` for JAX's compiler. `"auto"` takes the first
            wherever it can. They differ only by rounding, and the result says which ran.
    """
    packed_model = pack(model)
    request = {"duration": duration, "dt": dt, "solver": solver, "record": record, "times": times, "measure": measure}
    protocol, step, adaptive, size, kinds = _planned(model, packed_model, request)
    singles = packed_model.numbers[0]
    if kinds is None or not all(allowed(kind, singles[places], step).all() for kind, places in kinds.items()):
        check_values(model, step=step)
    layout, numbers = joined(
        packed_model, protocol, pack(_FRESH if start is None else as_start(start)), pack(frozenset(varied))
    )
    key, chosen = _key_data(seed), backend_for(backend, adaptive=adaptive).for_runs(1, size)
    trace = traced(_run, layout, numbers, key)
    if is_traced():
        run = trace(numbers, key)
    else:
        program = program_for(trace, numbers, key, chosen)
        run, chosen = program.as_jax(program(program.placed(numbers), key)), program.backend
        if start is not None and start.past and run.status == Status.INVALID:
            raise ModelError(
                "A delay reaches further back than start remembers. Lengthen it with a Schedule or a Phase, or pass "
                "Snapshot(start.state, start.time) to take the past for constant."
            )
    object.__setattr__(run, "backend", chosen)  # it is new, and `dataclasses.replace` takes as long as a small run
    return run


def _run(request: tuple[Model, Protocol, Snapshot, frozenset[str]], key: jax.Array) -> Run:
    model, protocol, start, varied = request
    return execute(model, protocol, start, as_key(key), varied)


def _planned(model: Model, packed: Packed, request: dict[str, Any]) -> _Plan:
    """Planning takes as long as a small run, so the last plans are kept."""
    leaves, structure = jax.tree.flatten(request)
    plain = (
        isinstance(model, Model)
        and packed.layout.is_closed
        and all(isinstance(leaf, str | int | float) for leaf in leaves)
    )
    clock = type(model).clock(model) if plain else None  # binding a method is slow
    key = (packed.layout, working_type(), clock, structure, *leaves) if plain else None
    planned = _plans.get(key)
    if planned is not None and planned.step:
        places = None if planned.kinds is None else planned.kinds.get("time constant", [])
        taus = time_constants(model, {}) if places is None else packed.numbers[0][places]
        planned = None if any_slow(taus, planned.step) else planned
    if planned is None:
        protocol, known = plan(model, **request), list(paths.entries(model).values())
        kinds: dict[str, list[int]] = {}
        for place, entry in ((place, entry) for place, entry in enumerate(known) if entry.kind):
            kinds.setdefault(str(entry.kind), []).append(place)
        singles_only = len(known) == len(packed.numbers[0]) and not any(entry.most for entry in known)
        adaptive = isinstance(protocol.stepper, Adaptive)
        planned = _Plan(
            pack(protocol), protocol.solver_step, adaptive, footprint(model), kinds if singles_only else None
        )
        if len(_plans) >= _KEPT_PLANS:
            _plans.clear()
        if plain and not (
            adaptive or protocol.lines or any_slow(time_constants(model, {}), protocol.dt)
        ):  # those depend on values
            _plans[key] = planned
    return planned


def as_key(seed: Seed) -> jax.Array:
    """A JAX key from an integer or a key."""
    return jax.random.wrap_key_data(_key_data(seed), impl=_GENERATOR)


def _key_data(seed: Seed) -> Any:
    if isinstance(seed, numbers.Integral):
        return np.array(divmod(int(seed) % 2**64, 2**32), np.uint32)
    if not isinstance(seed, jax.Array):
        raise ModelError(f"seed is {seed!r}. Give a whole number or a JAX key.")
    if seed.shape == () and jnp.issubdtype(seed.dtype, jnp.integer):
        seed = jax.random.key(seed, impl=_GENERATOR)
    words = jax.random.key_data(seed) if jnp.issubdtype(seed.dtype, jax.dtypes.prng_key) else seed
    if words.shape != (2,) or words.dtype != jnp.uint32:
        raise ModelError(
            f"seed is an array of {seed.dtype} with shape {seed.shape}. Give a whole number, or one key of JAX's "
            f"default kind, {_GENERATOR}."
        )
    return words


def as_start(start: Snapshot | None) -> Snapshot:
    """A snapshot that holds only arrays, so that another one does not recompile."""
    if start is None:
        start = Snapshot({})
    if not isinstance(start, Snapshot):
        raise ModelError(f"start is a {type(start).__name__}. Pass an earlier run's final, or a Snapshot.")
    state = {name: _as_array(value) for name, value in start.state.items()}
    return Snapshot(state, _as_array(start.time).astype(float), _as_array(start.step).astype(np.int32), start.past)


def _as_array(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else np.asarray(value)


_FRESH = as_start(None)
