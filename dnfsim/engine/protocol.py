"""A user's request for a run, checked and put into the form that the time loop takes."""

import dataclasses
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import diffrax
import equinox as eqx
import jax
import numpy as np

from dnfsim.core import paths
from dnfsim.core.axes import shape_of
from dnfsim.core.errors import ModelError
from dnfsim.core.limits import require_memory
from dnfsim.core.model import DiscreteModel, Model, require_model
from dnfsim.core.parameters import working_type
from dnfsim.core.schedule import schedules_in
from dnfsim.core.stacks import Needs
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.delays import Line, lines_for
from dnfsim.engine.devices import state_shapes
from dnfsim.engine.own_probes import with_functions_traced
from dnfsim.engine.probes import Probe, as_probe, labelled
from dnfsim.engine.recorders import Final, Recorder, TimeCourse
from dnfsim.engine.solvers import Solver, stepper_for
from dnfsim.engine.steady import Steady
from dnfsim.engine.steppers import FixedStep, Stepper, Update

MOST_STEPS = 2**31 - 1
_MANY_TIMES = 2**20
_LONG_RUN = 2048
"""Steps whose rounding in float32 can add up to 1e-4 of the state."""
_SLOW = 2**14
"""Steps in a time constant at which float32 stops 0.1% short of where the state is going."""
_MOST_LOOKS = 20_000


class Protocol(eqx.Module):
    """How to run a model and what to keep. Protocols that differ only in their arrays share a program.

    Attributes:
        stops: For an adaptive solver that need not be looked at every `dt`, the times from the start at
            which it is. Otherwise `None`.
        times: The times of the recordings from the start, as the user listed them.
        rows: For each of those, its row in a `TimeCourse`; `None` if they are in order already.
        until: If given, the run stops as soon as any of this probe's values is above 0.
        drifting: The arrays of the state that keep what rounding loses of their changes: see `Progress`.
        needs: What a survey of all the runs has found, if there was one.
        lines: What to remember for delays.
    """

    stepper: Stepper
    recorders: dict[str, Recorder]
    stops: Any
    times: Any
    rows: Any
    until: Probe | None
    steps: int = eqx.field(static=True)
    dt: float = eqx.field(static=True)
    drifting: tuple[str, ...] = eqx.field(static=True)
    needs: Needs = eqx.field(static=True, default=())
    lines: tuple[Line, ...] = eqx.field(static=True, default=())

    @property
    def solver_step(self) -> float:
        """The step that time constants must not be shorter than; 0 if there is no such limit."""
        return self.dt if isinstance(self.stepper, FixedStep) else 0.0

    def repeated(self, count: int, kept: Iterable[str]) -> "Protocol":
        """For one of that many runs, through which some arrays carry on."""
        return self.carrying(kept) if count * self.steps > _LONG_RUN and not self.drifting else self

    def carrying(self, names: Iterable[str]) -> "Protocol":
        """With these arrays `drifting`, if that can help."""
        exact = working_type() is np.float64 or isinstance(self.stepper, Update)
        return self if exact else dataclasses.replace(self, drifting=tuple(names))


def plan(
    model: Model,
    duration: float,
    *,
    dt: float | None = None,
    solver: Solver | None = None,
    record: Any = None,
    times: Any = None,
    measure: Any = None,
    until: Any = None,
    values: Mapping[str, Any] | None = None,
    span: float = 0.0,
) -> Protocol:
    """Check a request. `simulate` documents the arguments, and `Phase` documents `until`.

    `values` has, by path, any that will stand in for the model's own. `span` is the length of a trial that this run
    is a part of.
    """
    require_model(model)
    own_step, given_step = model.clock()[1], dt
    duration, dt = _span("duration", duration), _span("dt", own_step if dt is None else dt)
    if isinstance(model, DiscreteModel) and dt != own_step:
        raise ModelError(f"{type(model).__name__} has a step of its own, {own_step:g}. Leave dt out.")
    if dt == 0:
        raise ModelError("dt is 0. Give a step of about a tenth of the fastest time constant.")
    stepper = stepper_for(model, solver)
    if record is None and measure is None:
        record = model.main_state()
    recorded = labelled(record)
    recorders = {name: m if isinstance(m, Recorder) else Final(m) for name, m in labelled(measure).items()}
    if twice := recorded.keys() & recorders.keys():
        raise ModelError(f"{min(twice)!r} names a recording and a measure. Use a dict to rename one.")
    if times is not None and not recorded:
        raise ModelError("times were given, but nothing to record at them. Add record=..., such as 'u'.")

    if isinstance(stepper, Steady) and (until is not None or any(r.needs_every_step for r in recorders.values())):
        raise ModelError("The solver 'steady' skips the way there, so it has no times, events or running measures.")
    taus = time_constants(model, values or {})
    if isinstance(stepper, Adaptive) and given_step is None:
        stepwise = until is not None or any(r.needs_every_step and not r.takes_any_times for r in recorders.values())
        if stepwise or (taus < own_step).any() or duration < own_step:
            dt = fine_step(model, duration, values or {})
        if duration and not (stepwise or recorded):
            dt = duration / math.ceil(duration / dt * (1 - 1e-9))

    if times is None:
        count = int(whole_steps("duration", duration, dt)) + 1 if recorded else 0
        if count > _MANY_TIMES:  # listing them takes a while, so see first whether the recordings can fit
            sizes = [math.prod(shape_of(axes)) for name, axes in model.signals().items() if name in recorded.values()]
            require_memory({"a time course (record less, or at fewer times)": count * (sum(sizes) + 4)}, 2)
        times = dt * np.arange(count)
    elif not np.size(times):
        raise ModelError("times is empty. List at least one time, or leave it out to record every step.")
    times = np.asarray(times, dtype=np.float64).ravel()
    if not np.all((times >= 0) & (times <= duration * (1 + 1e-6))):
        raise ModelError(
            f"times run from {times.min():g} to {times.max():g}, but must lie between 0 and the duration, "
            f"{duration:g}. They count from the start of this run."
        )

    if isinstance(stepper, Adaptive) and until is None and not any(r.needs_every_step for r in recorders.values()):
        stops = np.unique([0.0, *np.minimum(times, duration), duration])
        steps, wanted = len(stops) - 1, np.searchsorted(stops, np.minimum(times, duration))
    else:
        stops, steps, wanted = None, int(whole_steps("duration", duration, dt)), whole_steps("times", times, dt)
    distinct, rows = np.unique(wanted, return_inverse=True)
    recorders |= {name: TimeCourse(probe, distinct) for name, probe in recorded.items()}
    in_order = np.array_equal(distinct, wanted)
    if isinstance(until, str) and until.endswith("/output"):
        raise ModelError(
            f"until={until!r} can be above 0 at rest. Use the activation, or lambda view: view['u/output'] - 0.5."
        )
    recorders, event = with_functions_traced((recorders, None if until is None else as_probe(until)), model)
    for path in schedules_in((recorders, event)):
        raise ModelError(
            f"A read-out's {path.rpartition('.')[2]} cannot follow a Schedule. Make it a Boost in the model."
        )
    stages = 1 if isinstance(getattr(stepper, "solver", None), diffrax.Euler) else 2
    lines = lines_for(model, values or {}, dt, max(duration, span), stages) if isinstance(stepper, FixedStep) else ()
    protocol = Protocol(stepper, recorders, stops, times, None if in_order else rows, event, steps, dt, (), (), lines)
    return protocol.carrying(state_shapes(model)) if steps > _LONG_RUN or any_slow(taus, dt) else protocol


def fine_step(model: Model, duration: float, values: Mapping[str, Any]) -> float:
    """How often to look at an adaptive run, so that straight lines between the looks follow it.

    `values` has, by path, any that stand in for the model's own.
    """
    longest = max(min(time_constants(model, values).min(initial=math.inf) / 5, duration / 50), duration / _MOST_LOOKS)
    own = model.clock()[1]
    return own * 10.0 ** math.floor(math.log10(longest / own)) if 0 < longest < own else own


def time_constants(model: Model, values: Mapping[str, Any]) -> np.ndarray:
    """All that are not traced, among the model's own and the `values`."""
    own = {path: entry.value for path, entry in paths.entries(model).items() if entry.kind == "time constant"}
    taus = [*own.values(), *(value for path, value in values.items() if path.partition("[")[0] in own)]
    known = [tau for tau in jax.tree.leaves(taus) if not isinstance(tau, jax.core.Tracer | str) and not callable(tau)]
    return np.concatenate([np.zeros(0), *map(np.ravel, known)])


def any_slow(taus: np.ndarray, dt: float) -> bool:
    """Whether a step's change may be lost in rounding."""
    return bool(((taus > _SLOW * dt) & (taus < math.inf)).any())


def _span(name: str, value: Any) -> float:
    if isinstance(value, jax.core.Tracer):
        raise ModelError(f"{name} sets the number of steps, so it cannot be traced. Pass a plain number.")
    number = np.asarray(value)[()]
    if not isinstance(number, numbers.Real) or not 0 <= float(number) < math.inf:
        raise ModelError(f"{name} is {value!r}. Give a finite number that is not negative.")
    return float(number)


def whole_steps(name: str, times: Any, dt: float) -> np.ndarray:
    """Times as numbers of steps."""
    exact = np.asarray(times) / dt
    steps = np.round(exact)
    if np.any(steps > MOST_STEPS):
        raise ModelError(f"{name} needs {steps.max():.3g} steps; the most is {MOST_STEPS}. Use a longer dt.")
    between = np.abs(exact - steps) > 1e-6 + 2e-7 * steps  # room for times that were held in float32
    if np.any(between):
        raise ModelError(
            f"{name}: {exact[between][0] * dt:g} is not a whole number of steps of dt={dt:g}. "
            f"Try {steps[between][0] * dt:g}, or a dt that divides it."
        )
    return steps.astype(np.int32)
