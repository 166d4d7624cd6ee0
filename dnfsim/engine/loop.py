"""The one time loop."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Carry = TypeVar("Carry")


def repeat(body: Callable[[jax.Array, Carry], Carry], carry: Carry, count: int) -> Carry:
    """Apply `body(i, carry)` for `i` from 0 to `count - 1`, with a gradient in `sqrt(count)` memory.

    The steps run in blocks. A gradient keeps the carry at the start of each block, and runs one block at
    a time again on its way back.
    """
    step = jax.checkpoint(body, prevent_cse=False, policy=_worth_keeping)

    def block(first: jax.Array, carry: Carry, length: int) -> Carry:
        return jax.lax.fori_loop(0, length, lambda i, carry: step(first + i, carry), carry)

    if count == 0:
        return carry
    length = _block_length(count)
    blocks, left = divmod(count, length)
    forgetful = jax.checkpoint(lambda i, carry: block(i * length, carry, length), prevent_cse=False)
    carry = jax.lax.fori_loop(0, blocks, forgetful, carry)
    return block(jnp.asarray(count - left), carry, left) if left else carry


def _worth_keeping(primitive: Any, /, *_: Any, **__: Any) -> bool:
    """Within a block, products, transforms and normal draws are kept. The rest is quicker to do again."""
    return primitive.name in ("dot_general", "fft", "erf_inv")


def _block_length(count: int) -> int:
    """Near the square root, and a divisor if one is near: steps left over compile a second time."""
    root = math.isqrt(count)
    return next((length for length in range(root, root // 2, -1) if count % length == 0), root)
