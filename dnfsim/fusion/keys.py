"""JAX's random keys, for its default generator. A key is the last axis of an array: two words."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from dnfsim.core.random import threefry
from dnfsim.fusion.arrays import full, iota, part, reshape, stack
from dnfsim.fusion.graph import Array, Unsupported

WORD = np.dtype(np.uint32)


def words(keys: Array, more: int = 0) -> tuple[Array, Array]:
    """The keys' two words, with `more` axes of size 1 after their own."""
    *shape, _ = keys.shape
    first, second = (reshape(part(keys, len(shape), word), (*shape, *[1] * more)) for word in range(2))
    return first, second


def joined(pair: Sequence[Array]) -> Array:
    """Keys from their two words."""
    return stack(pair, len(pair[0].shape))


def _counted(keys: Array, shape: Sequence[int]) -> tuple[Array, Array]:
    """Each key's hash of each position in a shape."""
    count = int(np.prod(shape))
    if count >= 2**31 or not jax.config.jax_threefry_partitionable:  # type: ignore[attr-defined]
        raise Unsupported
    return threefry(*words(keys, len(shape)), np.uint32(0), reshape(iota((count,), 0, WORD), tuple(shape)))


def _bits(keys: Array, bit_width: int, shape: Sequence[int], num_streams: int = 1) -> Array:
    if num_streams != 1:
        raise Unsupported
    high, low = _counted(keys, shape)
    if bit_width == 64:
        return high.astype(np.uint64) << 32 | low.astype(np.uint64)
    return (high ^ low).astype(f"u{bit_width // 8}")


def _seed(seeds: Array) -> Array:
    high = (seeds >> 32).astype(WORD) if seeds.dtype.itemsize == 8 else full(seeds.shape, 0, WORD)
    return joined([high, seeds.astype(WORD)])


RULES: dict[str, Callable[..., Any]] = {
    "random_seed": _seed,
    "random_bits": _bits,
    "random_split": lambda keys, shape: joined(_counted(keys, shape)),
    "random_fold_in": lambda keys, data: joined(threefry(*words(keys), np.uint32(0), data.astype(WORD))),
}
