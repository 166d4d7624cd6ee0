"""The frequencies in a symmetric kernel, and how many of them matter."""

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.projection import multiply_along

_TOLERANCE = 4
"""A frequency may go if its gain is below this many roundings of the taps' total: less than a product's own error."""
_LONGEST_PRODUCT = 1024
_MULTIPLE = 8  # products are fastest on whole vectors, and similar sweeps then share a program


def spectrum(taps: jax.Array, count: int) -> jax.Array:
    """What symmetric taps multiply the lowest frequencies by. As a product, it needs no call to XLA's FFT."""
    if len(taps) > _LONGEST_PRODUCT:
        return jnp.fft.fft(taps).real[:count]
    turns = np.outer(np.arange(len(taps)), np.arange(count)) % len(taps) / len(taps)
    return multiply_along(taps, np.cos(2 * np.pi * turns), 0)


def band_limit(taps: jax.Array) -> jax.Array:
    """How many of the lowest frequencies serve for symmetric taps."""
    gains = jnp.abs(spectrum(taps, len(taps) // 2 + 1))
    negligible = gains <= _TOLERANCE * jnp.finfo(taps.dtype).eps * jnp.abs(taps).sum()
    count = jnp.where(negligible, 1, jnp.arange(1, len(gains) + 1)).max()
    return jnp.minimum(-(-count // _MULTIPLE) * _MULTIPLE, len(gains))
