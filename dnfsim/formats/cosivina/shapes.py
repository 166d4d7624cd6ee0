"""Sizes as MATLAB has them: two at least, no 1 at the end beyond those, and lined up from the first."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError

Shape = tuple[int, ...]

DIRECTIONS = "yxzwvutsrq"
"""The letter of each dimension."""
ANY = len(DIRECTIONS)
"""The most dimensions that an array may have."""


def trimmed(shape: Shape) -> Shape:
    """Without the sizes of 1 that MATLAB drops."""
    return trimmed(shape[:-1]) if shape[2:] and shape[-1] == 1 else shape


def padded(shape: Shape, count: int) -> Shape:
    """With sizes of 1 at the end, up to `count` dimensions."""
    return shape + (1,) * (count - len(shape))


def lifted(values: Any, count: int) -> Any:
    """An array with `count` dimensions, by adding or dropping sizes of 1 at the end."""
    return values if values.ndim == count else values.reshape(padded(trimmed(values.shape), count))


def shaped(values: Any, shape: Shape) -> jax.Array:
    """A component's values as an array of its shape. A flat array is a row."""
    values = jnp.asarray(values, dtype=float)
    return jnp.broadcast_to(lifted(values, len(shape)) if values.ndim > 1 else values, shape)


def is_vector(shape: Shape) -> bool:
    """Whether it is a row or a column."""
    return len(shape) == 2 and 1 in shape


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """The shape of a sum or product."""
    count = max(map(len, shapes))
    try:
        return np.broadcast_shapes(*(padded(shape, count) for shape in shapes))
    except ValueError:
        raise ModelError(f"it combines the sizes {list(shapes)}, which do not fit together.") from None


def require_fit(shapes: Sequence[Shape], size: Shape, what: str = "an input") -> None:
    """Raise unless each shape spreads over `size`."""
    for shape in shapes:
        if any(own not in (1, wanted) for own, wanted in zip(shape, padded(size, len(shape)), strict=False)):
            raise ModelError(f"{what} has size {list(shape)}, which does not fit {list(size)}.")


def require_input(shape: Shape, fits: bool, wanted: str) -> None:
    """Raise unless an input of that shape fits."""
    if not fits:
        raise ModelError(f"its input has size {list(shape)}, but it needs {wanted}.")
