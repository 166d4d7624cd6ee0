"""Recorders: what to keep of a probe's values as a run goes by."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.limits import require_memory
from dnfsim.core.parameters import Converted
from dnfsim.engine.probes import ProbeLike, View, as_probe


class Recorder(eqx.Module):
    """Folds a probe's value at the start and after every step into one result.

    Args:
        probe: A signal's name, a read-out, or a function of a `View`.

    Attributes:
        takes_any_times: Whether an adaptive solver may show it moments within a step. `step` then has a fraction.
    """

    probe: Converted[ProbeLike, Any] = eqx.field(converter=as_probe)
    needs_every_step: ClassVar[bool] = True
    takes_any_times: ClassVar[bool] = False

    def look(self, view: View) -> jax.Array:
        """What `start`, `update` and `finish` are given as the value."""
        return self.probe(view)

    @abc.abstractmethod
    def start(self, value: jax.Array, time: jax.Array) -> Any:
        """The memory to begin with, given the first value. `update` is then called with that value too."""

    @abc.abstractmethod
    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        """The memory after seeing the value at `time`, `step` steps into the run."""

    def finish(self, memory: Any, value: jax.Array) -> jax.Array:
        """The result, given the last memory and the last value."""
        return memory


class TimeCourse(Recorder):
    """The values after the given numbers of steps, which ascend."""

    steps: Any
    needs_every_step: ClassVar[bool] = False

    def start(self, value: jax.Array, time: jax.Array) -> Any:
        require_memory({"a time course (record less, or at fewer times)": len(self.steps) * value.size}, 2)
        return jnp.zeros((len(self.steps) + 1, *value.shape), value.dtype), jnp.uint32(0)

    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        # Every step overwrites the row that is due next, which is cheaper than a branch. The spare last
        # row takes the steps after the last one wanted.
        rows, due = memory
        wanted = jax.lax.dynamic_index_in_dim(self.steps, due, keepdims=False) == step
        return jax.lax.dynamic_update_index_in_dim(rows, value, due, 0), due + wanted

    def finish(self, memory: Any, value: jax.Array) -> jax.Array:
        return memory[0][:-1]


class Final(Recorder):
    """The value at the end of the run."""

    needs_every_step: ClassVar[bool] = False

    def start(self, value: jax.Array, time: jax.Array) -> None:
        return None

    def update(self, memory: None, value: jax.Array, time: jax.Array, step: jax.Array) -> None:
        return None

    def finish(self, memory: None, value: jax.Array) -> jax.Array:
        return value


class RunningMax(Recorder):
    """The highest value during the run, site by site. NaN is passed over."""

    takes_any_times: ClassVar[bool] = True

    def start(self, value: jax.Array, time: jax.Array) -> jax.Array:
        return value

    def update(self, memory: jax.Array, value: jax.Array, time: jax.Array, step: jax.Array) -> jax.Array:
        return jnp.fmax(memory, value)


class RunningMin(Recorder):
    """The lowest value during the run, site by site. NaN is passed over."""

    takes_any_times: ClassVar[bool] = True

    def start(self, value: jax.Array, time: jax.Array) -> jax.Array:
        return value

    def update(self, memory: jax.Array, value: jax.Array, time: jax.Array, step: jax.Array) -> jax.Array:
        return jnp.fmin(memory, value)


class RunningMean(Recorder):
    """The average over the run's duration, site by site, by the trapezoid rule; NaN if any value is."""

    takes_any_times: ClassVar[bool] = True

    def start(self, value: jax.Array, time: jax.Array) -> Any:
        nothing = jnp.zeros(value.shape)
        return nothing, nothing, value, jnp.zeros(())

    def update(self, memory: Any, value: jax.Array, time: jax.Array, step: jax.Array) -> Any:
        # What rounding loses from the sum is carried over, or a long run would stop adding (Kahan 1965).
        area, lost, previous, then = memory
        more = lost + (step - then) * (0.5 * previous + 0.5 * value)
        return area + more, jax.lax.stop_gradient(more - (area + more - area)), value, step.astype(then.dtype)

    def finish(self, memory: Any, value: jax.Array) -> jax.Array:
        area, _, _, steps = memory
        return jnp.where(steps > 0, area / jnp.where(steps > 0, steps, 1), value)
