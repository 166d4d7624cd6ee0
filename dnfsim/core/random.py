"""Random keys and normal draws."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def name_number(name: str) -> int:
    """What a part folds into a key for its own. It goes by name, so that adding a part changes no other's noise."""
    return zlib.crc32(name.encode())


def uses_key(function: Callable[[jax.Array], Any]) -> bool:
    """Whether a function does anything with the key that it is given."""
    traced = jax.make_jaxpr(function)(jax.random.key(0)).jaxpr
    return any(each is traced.invars[0] for equation in traced.eqns for each in equation.invars)


def threefry(first: Any, second: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """The hash of two words under a key of two words: Threefry-2x32 (Salmon et al. 2011)."""
    schedule = (first, second, first ^ second ^ np.uint32(0x1BD11BDA))
    a, b = first + a, second + b
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = a ^ ((b << rotation) | (b >> (32 - rotation)))
        a, b = a + schedule[group % 3], b + (schedule[(group + 1) % 3] + np.uint32(group))
    return a, b


def random_bits(key: jax.Array, count: int) -> jax.Array:
    """The 32-bit words of `jax.random.bits`. XLA runs JAX's own as a loop over whole arrays, in twice the time."""
    first, second = jax.random.key_data(key)[:2]
    a, b = threefry(first, second, np.uint32(0), jnp.arange(count, dtype=jnp.uint32))
    return a ^ b


def uniform(key: jax.Array, count: int, high: float = 1.0) -> jax.Array:
    """Draws between 0 and `high`, and never either."""
    return ((random_bits(key, count) >> 9).astype(float) + 0.5) / (2**23 / high)


def normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Standard normal draws. They are the same in float32 and float64, so that the two can be compared."""
    return math.sqrt(2) * jax.lax.erf_inv(uniform(key, math.prod(shape), 2) - 1).reshape(shape)
