"""Memory on a slower time scale than activation: traces and Hebbian weights."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis, as_axes, describe, shape_of
from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment
from dnfsim.core.projection import align, contract

_RULES = ("instar", "outstar")
_NO_PATTERN = 1e-6  # the length below which a pattern counts as silence, and is not scaled up


class MemoryTrace(Part):
    """A slow trace `m` of a field's output `g`. It starts at 0, and is its own output.

        dm/dt = g (g - m) / tau_build - max(g) (1 - g) m / tau_decay

    It builds where the field has a peak and decays elsewhere. With no peak at all it stays as it is.
    Connect a field to it, and it back to the field to preshape it.

    Args:
        axes: The field's axes.
        tau_build: The time constant of growth.
        tau_decay: The time constant of decay, which may be infinite.
    """

    tau_build: Parameter = parameter(100.0, "time constant")
    tau_decay: Parameter = parameter(1000.0, "time constant")
    responds_at_once: ClassVar[bool] = False

    def is_memory(self) -> bool:
        return True

    def initial_state(self) -> jax.Array:
        return jnp.zeros(self.shape)

    def rate(self, now: PartMoment) -> jax.Array:
        g, m = now.input(), now.state
        active = jnp.clip(g, 0, 1)  # so that a stronger input cannot turn the decay into growth
        return active * (g - m) / self.tau_build - active.max() * (1 - active) * m / self.tau_decay


class HebbianMemory(Part):
    """Long-term memory: weights `W` from a pattern `x` to a pattern `y`, with gated learning.

    `x` arrives at the port `input`, `y` at `post`, and the gate at `gate`. With nothing connected to the
    gate, nothing is learned.

        instar:   dW/dt = learning_rate gate y (x - W)     each active y learns the pattern x
        outstar:  dW/dt = learning_rate gate x (y - W)     each active x learns the pattern y

    `name/sites` is `x W` site by site: one feed-forward field for each site of `post`. The output is its
    plain sum over `pre`, which is the recall. `name/reverse` recalls `x` from `y`.

    Args:
        pre: The axes of `x`.
        post: The axes of `y`, with other names than those of `pre`.
        weights: The weights at the start, on `pre` followed by `post`; by default 0.
        learning_rate: Per unit of time. With `None` the weights are fixed, and are no part of the state.
        idle_speed: The speed of learning where `y` is 0, relative to where it is 1: `dW/dt` is multiplied by
            `y + idle_speed (1 - y)`. Below 1, weights grow faster than they decay.
        rule: `"instar"` or `"outstar"`.
        normalise: Recall with `x`, and the weights to each site of `post`, scaled to unit length. The
            output is then the cosine between them, so that a well-practised pattern has no advantage.
    """

    pre: Axes = eqx.field(static=True)
    post: Axes = eqx.field(static=True)
    weights: Parameter = parameter()
    learning_rate: Parameter = parameter(kind="non-negative")
    idle_speed: Parameter = parameter(1.0, "non-negative")
    rule: Literal["instar", "outstar"] = eqx.field(static=True, default="instar")
    normalise: bool = eqx.field(static=True, default=False)

    def __init__(
        self,
        pre: Axis | Iterable[Axis],
        post: Axis | Iterable[Axis],
        *,
        weights: Any = None,
        learning_rate: Any = 0.01,
        idle_speed: Any = 1.0,
        rule: Literal["instar", "outstar"] = "instar",
        normalise: bool = False,
    ) -> None:
        self.pre, self.post = as_axes(pre), as_axes(post)
        self.axes = self.pre + self.post
        self.weights = np.zeros(shape_of(self.axes)) if weights is None else weights
        self.learning_rate, self.idle_speed, self.rule, self.normalise = learning_rate, idle_speed, rule, normalise

    def is_memory(self) -> bool:
        return True

    def ports(self) -> dict[str, Axes]:
        return {"input": self.pre, "post": self.post, "gate": ()}

    def outputs(self) -> dict[str, Axes]:
        return {"output": self.post, "sites": self.axes, "reverse": self.pre}

    def initial_state(self) -> jax.Array | None:
        if self.weights.shape != self.shape:
            raise ModelError(
                f"its weights have shape {self.weights.shape}, but {describe(self.axes)} needs {self.shape}. "
                "Put the axes of pre before those of post."
            )
        if self.rule not in _RULES:
            raise ModelError(f"there is no rule {self.rule!r}. {suggestion(self.rule, _RULES)}")
        return None if self.learning_rate is None else self.weights

    def derive(self, varied: frozenset[str]) -> jax.Array:
        return self._scaled(jnp.asarray(self.weights))

    def rate(self, now: PartMoment) -> jax.Array:
        x, y = align(now.input(), self.pre, self.axes), align(now.input("post"), self.post, self.axes)
        learner, pattern = (y, x) if self.rule == "instar" else (x, y)
        speed = self.learning_rate * now.input("gate") * (y + self.idle_speed * (1 - y))
        return speed * learner * (pattern - now.state)

    def output(self, now: PartMoment) -> jax.Array:
        return contract(self._scaled(now.input()), self.pre, self._weights(now), self.axes, self.post)

    def sites(self, now: PartMoment) -> jax.Array:
        """The input times the weights, before the sum."""
        return align(self._scaled(now.input()), self.pre, self.axes) * self._weights(now)

    def reverse(self, now: PartMoment) -> jax.Array:
        """The pattern on `pre` that the pattern on `post` recalls."""
        return contract(now.input("post"), self.post, self._weights(now), self.axes, self.pre)

    def _weights(self, now: PartMoment) -> jax.Array:
        return now.derived if now.state is None else self._scaled(now.state)

    def _scaled(self, values: jax.Array) -> jax.Array:
        if not self.normalise:
            return values
        squares = (values**2).sum(tuple(range(len(self.pre))), keepdims=True)
        return values * jax.lax.rsqrt(jnp.maximum(squares, _NO_PATTERN**2))
