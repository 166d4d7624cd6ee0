"""Leaving out work whose gain is 0, such as noise that is off, without compiling again when it is not."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from dnfsim.core.foresight import greatest


def scaled(gain: ArrayLike) -> Callable[[Callable[[], jax.Array]], jax.Array]:
    """A function that gives `gain * compute()`, and skips `compute` if the gain is 0."""
    matters = _matters(jnp.asarray(gain, dtype=float)) > 0
    never = greatest(lambda: matters.astype(int)) == 0  # then even the branch's array of zeros is saved

    def product(compute: Callable[[], jax.Array]) -> jax.Array:
        shape = jnp.broadcast_shapes(jnp.shape(gain), jax.eval_shape(compute).shape)
        if never:
            return jnp.zeros(shape)
        return jax.lax.cond(matters, lambda: gain * compute(), lambda: jnp.zeros(shape))

    return product


@jax.custom_jvp
def _matters(gain: jax.Array) -> jax.Array:
    return jnp.any(gain != 0).astype(float)


# A gain of 0 still has a gradient, so nothing is skipped where that is asked for.
_matters.defjvp(lambda primals, tangents: (jnp.ones(()), jnp.zeros(())))
