"""Adaptation: a slow variable that follows a field, and tires it."""

from typing import ClassVar

import jax
import jax.numpy as jnp

from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment


class Adaptation(Part):
    """A variable `a` that follows its input with a lag. It starts at 0, and is its own output.

        tau da/dt = -a + input

    Connect a field to it, and it back to the field with a negative strength. From `"u"` it follows the field's
    output, so that only peaks tire. From `"u/state"` it is linear, as in Pinto & Ermentrout (2001): with the
    strength `-b`, a peak that needs no input then travels once `b` exceeds the field's `tau` over this one.

    Args:
        axes: The field's axes, or `()` for a node.
        tau: The time constant.
    """

    tau: Parameter = parameter(100.0, "time constant")
    responds_at_once: ClassVar[bool] = False

    def initial_state(self) -> jax.Array:
        return jnp.zeros(self.shape)

    def rate(self, now: PartMoment) -> jax.Array:
        return (now.input() - now.state) / self.tau
