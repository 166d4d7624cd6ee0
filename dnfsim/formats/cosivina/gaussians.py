"""cosivina's Gaussians."""

from typing import Any

import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axis
from dnfsim.core.parameters import Parameter

_UNDERFLOW = -745.13  # the exponent below which float64 gives 0


def _exponent(distance: Any, sigma: Parameter) -> jax.Array:
    return -0.5 * (distance / jnp.maximum(abs(sigma), 1e-6)) ** 2


def bell(distance: Any, sigma: Parameter) -> jax.Array:
    """At width 0 it is 1 at distance 0 and nowhere else."""
    return jnp.where(sigma != 0, jnp.exp(_exponent(distance, sigma)), distance == 0)


def unit_bell(distance: jax.Array, sigma: Parameter, inside: Any = True) -> jax.Array:
    """A `bell` whose sum over the sites `inside` is 1, or 0 if nothing of it reaches them.

    Its centre may be far from them all, so it is scaled before it can underflow in float32.
    """
    exponent = jnp.where(inside & ((sigma != 0) | (distance == 0)), _exponent(distance, sigma), 2 * _UNDERFLOW)
    return jnp.where(exponent.max() > _UNDERFLOW, jax.nn.softmax(exponent), 0.0)


def bump(size: int, circular: bool, position: Parameter, sigma: Parameter, normalized: bool) -> jax.Array:
    """Over sites that count from 1."""
    return (unit_bell if normalized else bell)(Axis("x", size, circular).displacement(position - 1), sigma)
