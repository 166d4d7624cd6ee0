"""Leaving out work whose gain is 0, such as noise that is off, without compiling again when it is not."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.operators import Tunable

Work = Callable[[], jax.Array]


class Gain(Tunable):
    """Gives `value * work()`, and skips the work if the value is 0. If that is always so, it saves the branch too."""

    value: Any
    is_off: bool = eqx.field(static=True, default=False)

    def needs(self) -> jax.Array:
        return jnp.any(self.value != 0).astype(int)[None]

    def tuned(self, needs: tuple[int, ...]) -> "Gain":
        return Gain(self.value, not any(needs))

    def __call__(self, work: Work) -> jax.Array:
        value = jnp.asarray(self.value, dtype=float)
        if self.is_off:
            return _zeros(value, work)
        return _product(value, eqx.filter_closure_convert(lambda: work()))  # Equinox would miss default arguments


def _zeros(value: jax.Array, work: Work) -> jax.Array:
    return jnp.zeros(jnp.broadcast_shapes(value.shape, eqx.filter_eval_shape(work).shape))


def _always(value: jax.Array, work: Work) -> jax.Array:
    return value * work()


def _unless_zero(value: jax.Array, work: Work) -> jax.Array:
    return jax.lax.cond(jnp.any(value != 0), lambda: _always(value, work), lambda: _zeros(value, work))


_product = eqx.filter_custom_jvp(_unless_zero)


@_product.def_jvp
def _derivative(primals: Any, tangents: Any) -> Any:
    """A gain of 0 still has a gradient, so nothing is skipped where that is asked for."""
    return eqx.filter_jvp(_unless_zero if tangents[0] is None else _always, primals, tangents)
