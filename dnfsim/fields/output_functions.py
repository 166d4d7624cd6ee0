"""The functions `g` from a field's activation to its output."""

from collections.abc import Callable
from typing import Any, Literal, NoReturn

import jax
import jax.numpy as jnp

from dnfsim.core.errors import PartError
from dnfsim.core.parameters import Parameter

OutputFunction = Literal["sigmoid", "abs-sigmoid", "heaviside", "rectified", "competitive"]


class NoDerivativeError(PartError):
    """A derivative was asked for through a step."""


@jax.custom_jvp
def _heaviside(u: jax.Array) -> jax.Array:
    return (u > 0).astype(u.dtype)


@_heaviside.defjvp
def _refuse(primals: Any, tangents: Any) -> NoReturn:
    """A slope of 0 would leave out that sites switch sooner or later, and so give gradients that look right."""
    raise NoDerivativeError(
        "This needs a derivative through a 'heaviside' output, which has none. "
        "Use output_function='sigmoid' with a steep beta, such as 20."
    )


def _competitive(u: jax.Array, beta: Parameter) -> jax.Array:
    return jnp.exp(beta * u - jnp.logaddexp(0.0, jax.nn.logsumexp(beta * u)))


OUTPUT_FUNCTIONS: dict[str, Callable[[jax.Array, Parameter], jax.Array]] = {
    "sigmoid": lambda u, beta: jax.nn.sigmoid(beta * u),
    "abs-sigmoid": lambda u, beta: 0.5 * (1 + beta * u / (1 + beta * jnp.abs(u))),
    "heaviside": lambda u, beta: _heaviside(u),
    "rectified": lambda u, beta: jax.nn.relu(u),
    "competitive": _competitive,
}
