"""Parameters that change with time."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, Tree, Varying, as_array, is_varying

if TYPE_CHECKING:
    from dnfsim.core.model import Moment

_NEAR = 4
"""Points around a moment. A step may hold two of them, and one at its very start has a gradient from either side."""
_INSIDE = 1e-3  # of a step: rounding cannot move a time this far in across its ends


class Mixture(NamedTuple):
    """The values of a stepwise schedule around a step, and the share of the step for which each holds."""

    values: jax.Array
    shares: jax.Array

    def mean(self, function: Callable[[jax.Array], jax.Array] = jnp.asarray) -> jax.Array:
        """Of a function of the value, over the step."""
        return sum(share * function(value) for value, share in zip(*self, strict=True))  # type: ignore[return-value]


class Schedule(Varying):
    """Stands in for any parameter of a model, which then changes with time: `Boost(Schedule([0, 100], [0, 6]))`.

    The first value holds until the first time, and the last from the last time on. A position on a ring takes the short
    way from each point to the next. `PATH.times` and `PATH.values` can be set, swept and fitted.

    Args:
        times: In the model's time, in order. A time that is given twice makes a jump.
        values: One for each time: numbers, or arrays of the parameter's shape.
        stepwise: If true, each value holds until the next time. Otherwise the parameter moves in straight lines.
    """

    times: Parameter = eqx.field(converter=as_array, metadata={"kind": "times"})
    values: Parameter = eqx.field(converter=as_array, metadata={"kind": "real", "of_place": True})
    stepwise: bool = eqx.field(static=True, default=False, kw_only=True)

    def __check_init__(self) -> None:
        times, values = np.shape(self.times), np.shape(self.values)
        if len(times) != 1 or not times[0] or values[:1] != times:
            raise ModelError(
                f"A Schedule has times of shape {times} and values of shape {values}. "
                "Give a list of times, and one value for each."
            )
        if not self.stepwise and isinstance(self.values, np.ndarray) and np.isinf(self.values).any():
            raise ModelError("A Schedule cannot move in a straight line to infinity. Give it stepwise=True.")

    def at(self, now: "Moment", period: Any = None) -> jax.Array:
        """The value now. `period` is the length of a ring, or 0 where there is none, along the value's last axis."""
        if self.stepwise:
            values, shares = self.during(now)
            held = jnp.where(jax.lax.broadcast_in_dim(shares > 0, values.shape, [0]) | jnp.isfinite(values), values, 0)
            return Mixture(held, shares).mean()
        times, values = self._near(now)
        value = values[0]
        for i in range(1, len(times)):
            span, change = times[i] - times[i - 1], values[i] - values[i - 1]
            if period is not None:
                lengths = jax.lax.broadcast_to_rank(jnp.asarray(period, float), change.ndim)
                change -= lengths * jnp.round(change / jnp.where(lengths > 0, lengths, 1))
            gone = jnp.clip((now.time - times[i - 1]) / jnp.where(span > 0, span, 1), 0, 1)
            value += change * jnp.where(span > 0, gone, now.during(times[i], math.inf))
        return value

    def during(self, now: "Moment") -> Mixture:
        """For a stepwise schedule. Like an onset, a time between two steps is not rounded, and has a gradient."""
        times, values = self._near(now)
        ends = jnp.concatenate([jnp.array([-math.inf]), times[1:], jnp.array([math.inf])])
        return Mixture(values, now.during(ends[:-1], ends[1:]))

    def jump_times(self) -> jax.Array:
        """Where an adaptive solver must stop. A corner is no jump, and needs no gradient from the solver."""
        return jnp.asarray(self.times) if self.stepwise else jax.lax.stop_gradient(jnp.asarray(self.times))

    def _near(self, now: "Moment") -> tuple[jax.Array, ...]:
        times, values = jnp.asarray(self.times), jnp.asarray(self.values)
        if len(times) <= _NEAR:
            return times, values
        inside = now.step_start + _INSIDE * now.dt
        if not self.stepwise:
            inside = jnp.clip(now.time, inside, now.step_start + (1 - _INSIDE) * now.dt)
        last: Any = 0  # bisection, since the fused back end does not serve every version's `searchsorted`
        for power in reversed(range(len(times).bit_length())):
            further = jnp.minimum(last + 2**power, len(times) - 1)
            last = jnp.where(jax.lax.dynamic_index_in_dim(times, further, keepdims=False) <= inside, further, last)
        first = jnp.clip(last + 1 - _NEAR // 2, 0, len(times) - _NEAR)
        return tuple(jax.lax.dynamic_slice_in_dim(each, first, _NEAR) for each in (times, values))


def schedules_in(tree: Any) -> dict[str, Schedule]:
    """By the path of the parameter that each stands in for."""
    if not any(map(is_varying, jax.tree.leaves(tree, is_leaf=is_varying))):
        return {}
    return {place.path: place.node for place in paths.places(tree) if is_varying(place.node)}


def at_first(tree: Tree) -> Tree:
    """With each schedule at its first value, for finding shapes and mistakes."""
    return paths.swapped(tree, {path: as_array(own.values[0]) for path, own in schedules_in(tree).items()})


def at_moment(tree: Tree, now: "Moment") -> Tree:
    """With each schedule at its value now. The module that it belongs to may say how, by `scheduled`."""
    values = {}
    for place in (place for place in paths.places(tree) if is_varying(place.node)):
        own = getattr(type(place.owner), "scheduled", None)
        values[place.path] = (
            own(place.owner, place.path.rpartition(".")[2], place.node, now) if own else place.node.at(now)
        )
    return paths.swapped(tree, values)
