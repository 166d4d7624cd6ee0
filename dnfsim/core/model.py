"""What the engine needs from a model: a flow or a discrete update, and signals to look at."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from dnfsim.core import paths
from dnfsim.core.axes import Axes, Axis
from dnfsim.core.checks import check_values
from dnfsim.core.parameters import as_array

State = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Moment:
    """What a model knows at one moment of a run.

    Attributes:
        time: The time now.
        step_start: The time at which the current step began.
        dt: The length of that step. Under an adaptive solver it is 0, and `step_start` is now.
        state: The state now.
        derived: Whatever `derive` returned before the run.
    """

    time: jax.Array
    step_start: jax.Array
    dt: float
    state: Any
    derived: Any

    def during(self, onset: ArrayLike, offset: ArrayLike) -> jax.Array:
        """How far something is on that lasts from `onset` until just before `offset`.

        With fixed steps this is the share of the step that it covers. So an onset between two steps
        is not rounded, costs a solver none of its accuracy at the others, and has a gradient.
        """
        if self.dt == 0:
            return ((self.step_start >= onset) & (self.step_start < offset)).astype(float)
        begun, ended = (jnp.clip(1 + (self.step_start - edge) / self.dt, 0, 1) for edge in (onset, offset))
        return jnp.maximum(begun, ended) - ended


class Model(eqx.Module):
    """Anything that `simulate`, `sweep` and `fit` can run. Subclass `Flow` or `DiscreteModel`."""

    @abc.abstractmethod
    def initial_state(self) -> State:
        """The state at the start of a run: arrays, by name."""

    def derive(self, varied: frozenset[str]) -> Any:
        """Work out what stays fixed during a run. `varied` has the paths that differ within a batch."""
        return None

    def signals(self) -> dict[str, Axes]:
        """What can be recorded, and on which axes."""
        shapes = jax.eval_shape(self.initial_state)
        return {
            name: tuple(Axis(f"{name}_{i}", size) for i, size in enumerate(value.shape))
            for name, value in shapes.items()
        }

    def observe(self, now: Moment, name: str) -> jax.Array:
        """The value of one of the `signals`."""
        return now.state[name]

    def parameters(self) -> dict[str, Any]:
        """Every parameter's value, by path."""
        return {path: entry.value for path, entry in paths.entries(self).items()}

    def get(self, path: str) -> Any:
        """The value of one parameter."""
        return paths.get(self, path)

    def set(self, values: Mapping[str, Any]) -> Self:
        """A copy with new values, such as `{"u.tau": 10, "spot.position[0]": 25}`. Nothing recompiles."""
        changed = paths.replace(self, values)
        check_values(changed, {path: as_array(value) for path, value in values.items()})
        return changed


class Flow(Model):
    """A model in continuous time: `d state = rate dt + noise sqrt(dt)`."""

    @abc.abstractmethod
    def rate(self, now: Moment) -> State:
        """The rate of change of each array in the state."""

    def noise(self, now: Moment, key: jax.Array) -> State:
        """One draw of the additive noise per unit of time, for those arrays of the state that have any."""
        return {}

    def jump_times(self) -> list[jax.Array]:
        """The times at which the rate changes abruptly."""
        return []


class DiscreteModel(Model):
    """A model that is defined by its update from one step to the next."""

    @abc.abstractmethod
    def step(self, now: Moment, key: jax.Array) -> State:
        """The next state. `key` is a new random key at every step."""
