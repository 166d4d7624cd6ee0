"""A flow without its noise, as a function of one vector, with its inputs held as they are at one time."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.axes import Axes
from dnfsim.core.errors import ModelError
from dnfsim.core.following import call, current, derived_for, jump_times
from dnfsim.core.model import Flow, Moment, State, require_model, silencing

_INSTANT = 1e-9
"""The length of a step. With none at all, a unit at a bound would be taken to be stuck there."""
_STILL = 1e-6  # of the fastest rate
HELD_RATE = 2.718
"""How many times faster than anything else a held number returns to its place: no model's own rate, by chance."""


def require_flow(model: Any) -> None:
    """Raise unless this is a model in continuous time."""
    require_model(model)
    if not isinstance(model, Flow):
        raise ModelError(
            f"{type(model).__name__} is defined by its steps, and a steady state needs continuous time. "
            "For an imported cosivina file, use to_network(model)."
        )


def last_change(model: Flow) -> jax.Array:
    """The time after which no input switches and no schedule moves."""
    times = jnp.append(jump_times(model), model.clock()[0])
    return jax.lax.stop_gradient(jnp.where(jnp.isfinite(times), times, -jnp.inf).max())


class Frame(eqx.Module):
    """What stays the same along a branch.

    Attributes:
        state: The arrays, for their shapes and for the values of those that are held.
        held: For each number in the vector, whether it is.
        speeds: For each, the typical rate at which its array responds.
        size: The typical size of the state.
    """

    time: jax.Array
    state: State
    held: jax.Array
    speeds: jax.Array
    size: jax.Array

    def vector(self, state: State) -> jax.Array:
        """The arrays in a row."""
        return jnp.concatenate([jnp.ravel(state[name]) for name in sorted(self.state)])

    def arrays(self, vector: jax.Array) -> State:
        """The reverse, along the last axis."""
        names = sorted(self.state)
        pieces = jnp.split(vector, np.cumsum([self.state[name].size for name in names])[:-1], -1)
        return {n: own.reshape(vector.shape[:-1] + self.state[n].shape) for n, own in zip(names, pieces, strict=True)}

    def spread(self, values: dict[str, Any]) -> jax.Array:
        """A vector from one number for each array."""
        return self.vector({name: jnp.full(own.shape, values[name]) for name, own in self.state.items()})


class Equations:
    """They are made inside a traced function."""

    def __init__(self, model: Flow, frame: Frame, varied: frozenset[str] = frozenset()) -> None:
        quiet = silencing(model, paths.entries(model))
        self.model, self.frame, self._key = paths.replace(model, quiet), frame, jax.random.key(0)
        self._now = Moment(frame.time, frame.time, _INSTANT, {}, None, self._key if quiet else None, self._key)
        self._now = dataclasses.replace(self._now, derived=derived_for(self.model, self._now, varied))

    @classmethod
    def around(cls, model: Flow, time: Any, state: State, hold: tuple[str, ...]) -> "Equations":
        """With scales to suit that state."""
        if not state:
            raise ModelError("The model has no state, so it has no steady state. Give it a Field or a Node.")
        frame = Frame(jnp.asarray(time, float), state, jnp.array(False), jnp.zeros(()), jnp.zeros(()))
        held = frame.spread({name: name in hold for name in state})
        return cls(model, dataclasses.replace(frame, held=held))._scaled(frame.vector(state))[0]

    def suited_to(self, vector: jax.Array) -> "Equations":
        """With scales that also suit this state, and with anything held that is idle there.

        A trace without a peak, or weights behind a closed gate, could rest anywhere.
        """
        memory = self.model.may_idle()
        among = self.frame.spread({name: name in memory for name in self.frame.state})
        own, rate, response = self._scaled(vector, among)
        frame = own.frame
        still = among & (jnp.maximum(response, rate / frame.size) < _STILL * frame.speeds.max())
        kept = jnp.where(frame.held, frame.vector(frame.state), vector)
        return own.changed(held=frame.held | still, state=frame.arrays(kept))

    def _scaled(self, vector: jax.Array, *more: jax.Array) -> tuple[Any, ...]:
        """Also gives the size of the rate, and that of the response to any more disturbances."""
        frame, vector = self.frame, jax.lax.stop_gradient(vector)
        pushes = jnp.stack([np.random.default_rng(0).choice([-1.0, 1.0], len(vector)), *more]).astype(vector.dtype)
        rate, linear = jax.linearize(self._free_rate, vector)
        response, *others = jnp.abs(jax.vmap(linear)(pushes))
        speeds = frame.spread({name: own.mean() for name, own in frame.arrays(response).items()})
        speeds = jnp.maximum(frame.speeds, speeds)
        fastest = jnp.where(speeds.max() > 0, speeds.max(), 1 / self.model.clock()[1])
        size = jnp.maximum(frame.size, jnp.abs(vector).max())
        speeds, size = jax.lax.stop_gradient((jnp.maximum(speeds, _STILL * fastest), jnp.where(size > 0, size, 1.0)))
        return self.changed(speeds=speeds, size=size), jnp.abs(rate), *others

    @functools.cached_property
    def axes(self) -> dict[str, Axes]:
        """Of each array in the state."""
        signals = self.model.signals()
        return {name: signals.get(f"{name}/state", signals.get(name, ())) for name in self.frame.state}

    def without_gradient(self) -> "Equations":
        """For a search, whose steps are not differentiated."""
        arrays, others = eqx.partition((self.model, self.frame), eqx.is_array)
        return Equations(*eqx.combine(jax.lax.stop_gradient(arrays), others))

    def moment(self, vector: jax.Array, time: Any = None, past: Callable[..., jax.Array] | None = None) -> Moment:
        """Just after the frame's time or another, so that what switches then has switched."""
        time = self.frame.time if time is None else time
        after = time + jnp.maximum(2 * _INSTANT, 2 * jnp.finfo(vector.dtype).eps * jnp.abs(time))
        return dataclasses.replace(self._now, time=after, step_start=after, state=self.frame.arrays(vector), past=past)

    def rate(self, vector: jax.Array, time: Any = None, past: Callable[..., jax.Array] | None = None) -> jax.Array:
        """A number that is held, or pressed against a bound, is drawn back to its place."""
        frame, rate = self.frame, self._free_rate(vector, time, past)
        quick = HELD_RATE * frame.speeds.max()
        confined, slope = jax.jvp(self.confined, [vector + rate / quick], [jnp.ones_like(vector)])
        rate = jnp.where(slope == 0, quick * (confined - vector), rate)  # going round a ring is no bound
        return jnp.where(frame.held, quick * (frame.vector(frame.state) - vector), rate)

    def confined(self, vector: jax.Array) -> jax.Array:
        """Within its bounds, and on its rings."""
        model = current(self.model, self.moment(vector))[0]
        return self.frame.vector(model.confine(self.frame.arrays(vector)))

    def residual(self, vector: jax.Array) -> jax.Array:
        """The rate in the units of the state: about how far each number has yet to go."""
        return self.rate(vector) / jnp.where(self.frame.held, self.frame.speeds.max(), self.frame.speeds)

    def _free_rate(self, vector: jax.Array, time: Any = None, past: Any = None) -> jax.Array:
        return self.frame.vector(call("rate", self.model, self.moment(vector, time, past)))

    def changed(self, **changes: Any) -> "Equations":
        """With other values in the frame."""
        changed = object.__new__(Equations)
        vars(changed).update(vars(self), frame=dataclasses.replace(self.frame, **changes))
        return changed
