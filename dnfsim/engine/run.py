"""What a simulation returns."""

import enum
from typing import Any

import equinox as eqx
import jax
import numpy as np

from dnfsim.core.axes import Axes, describe
from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.model import State, summary
from dnfsim.engine.backends import UNTOLD, Backend

DIVERGENCE_LIMIT = 1e9


class Status(enum.IntEnum):
    """How a run ended. Only the values of an `OK` run mean anything.

    Attributes:
        OK: It ran to the end.
        DIVERGED: Its last state holds NaN or a value beyond 1e9. Weaken the excitation, or shorten `dt`.
        INVALID: A parameter was out of range, a time constant shorter than `dt`, a schedule's times out of order,
            or a delay longer than the past that `start` held. The values are NaN. Where that can be seen before the
            run, it is an error instead.
        SOLVER_FAILED: An adaptive solver ran out of steps. Raise its `max_steps` or its tolerances.
    """

    OK = 0
    DIVERGED = 1
    INVALID = 2
    SOLVER_FAILED = 3


class Snapshot(eqx.Module):
    """A point from which a run can go on.

    Attributes:
        state: The model's arrays, by name. Any that are left out start afresh.
        time: The time that has passed since the model's start.
        step: The number of steps so far. Noise is drawn by step, so a run in two halves equals a whole one.
        past: What delayed connections have still to deliver. Without it, their sources were always as they are now.
    """

    state: State
    time: Any = 0.0
    step: Any = 0
    past: dict[str, Any] = eqx.field(default_factory=dict)


class Run(eqx.Module):
    """One simulation. `run[name]` is a recording, with time first, or a measure.

    Attributes:
        values: The recordings and measures, by name.
        times: The times of the recordings.
        final: The end of the run. Pass it as `start` to go on.
        status: A `Status`, as an integer array.
        event: In an experiment, whether the phase's event has occurred; otherwise false.
        axes: The axes of each value, apart from time.
        recorded: The names of the values that have a time axis.
        backend: The `name` of the one that ran, and if that is `"xla"`, the `reason`.
    """

    values: dict[str, jax.Array]
    times: jax.Array
    final: Snapshot
    status: jax.Array
    event: jax.Array
    axes: tuple[tuple[str, Axes], ...] = eqx.field(static=True)
    recorded: tuple[str, ...] = eqx.field(static=True)
    backend: Backend = eqx.field(static=True, default=UNTOLD)

    def __getitem__(self, name: str) -> jax.Array:
        if name not in self.values:
            raise ModelError(f"{name!r} was not recorded or measured; see record=. {suggestion(name, self.values)}")
        return self.values[name]

    def __repr__(self) -> str:
        one = not isinstance(self.status, jax.core.Tracer) and np.ndim(self.status) == 0
        ending = f"to time {float(self.final.time):g}: {Status(int(self.status)).name.lower()}" if one else "in a batch"
        lines = [f"Run {ending}"]
        for name, axes in self.axes:
            where = " and ".join(["time"] * (name in self.recorded) + [describe(axes)] * bool(axes))
            lines.append(f"  {name}{f' on {where}' if where else ''}: {summary(self.values[name])}")
        return "\n".join(lines)

    @property
    def ok(self) -> jax.Array:
        """Whether the status is `Status.OK`."""
        return self.status == Status.OK
