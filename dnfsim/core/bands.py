"""Leaving out the frequencies that a smooth kernel removes anyway."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from dnfsim.core.foresight import greatest

_TOLERANCE = 4
"""A frequency may go if its gain is below this many roundings of the taps' total: less than a product's own error."""
_MULTIPLE = 8  # products are fastest on whole vectors, and similar sweeps then share a program


def band(taps: Sequence[jax.Array]) -> int | None:
    """How many of the lowest frequencies serve all these symmetric taps in every run, if that is known."""
    return greatest(lambda: jnp.stack([_needed(own) for own in taps]).max())


def _needed(taps: jax.Array) -> jax.Array:
    gains = jnp.abs(jnp.fft.rfft(taps))
    negligible = gains <= _TOLERANCE * jnp.finfo(taps.dtype).eps * jnp.abs(taps).sum()
    count = jnp.where(negligible, 1, jnp.arange(1, len(gains) + 1)).max()
    return jnp.minimum(-(-count // _MULTIPLE) * _MULTIPLE, len(gains))
