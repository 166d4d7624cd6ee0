"""Moving values between sets of named axes: sums, ridges, weights and diagonals."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from dnfsim.core.axes import Axes, Axis, Names, as_names, cell_size, locate, without

# Accelerators default to TF32 or bfloat16, and near a bifurcation that changes which peak wins.
FULL_PRECISION = jax.lax.Precision.HIGHEST


def contract(
    a: ArrayLike, a_axes: Sequence[object], b: ArrayLike, b_axes: Sequence[object], result: Sequence[object]
) -> jax.Array:
    """Multiply two arrays site by site, and sum over the labelled axes that are not in `result`."""
    number = {label: i for i, label in enumerate(dict.fromkeys([*a_axes, *b_axes]))}
    first, second, last = ([number[label] for label in labels] for labels in (a_axes, b_axes, result))
    return jnp.einsum(a, first, b, second, last, precision=FULL_PRECISION)


def multiply_along(values: jax.Array, matrix: ArrayLike, dimension: int) -> jax.Array:
    """Apply an `(old sites, new sites)` matrix along one dimension."""
    old = list(range(values.ndim))
    new = ["new" if label == dimension else label for label in old]
    return contract(values, old, matrix, [dimension, "new"], new)


def integrate(values: jax.Array, axes: Axes, names: Names) -> jax.Array:
    """Sum over the named axes, each site counting for its spacing."""
    dimensions = locate(axes, names)
    return values.sum(dimensions) * cell_size(axes[i] for i in dimensions) if names else values


def align(values: jax.Array, axes: Axes, target: Axes) -> jax.Array:
    """Order the dimensions as in `target`, with size 1 for each axis that the values lack."""
    places = locate(target, as_names(axes))
    ordered = jnp.transpose(values, np.argsort(places).tolist())
    return jnp.expand_dims(ordered, locate(target, as_names(without(target, as_names(axes)))))


def diagonal_sums(values: jax.Array) -> jax.Array:
    """For the last two dimensions, `result[k]` is the sum of `values[i, j]` over all `i + j = k`."""
    *others, rows, columns = values.shape
    # Reading rows of length n + 1 back as rows of length n slides each row one site past the one before.
    padded = jnp.pad(values, [(0, 0)] * (len(others) + 1) + [(0, rows)])
    length = rows + columns - 1
    return padded.reshape(*others, -1)[..., : rows * length].reshape(*others, rows, length).sum(-2)


def deposit_matrix(positions: np.ndarray, axis: Axis) -> jax.Array:
    """Shares each position between its two nearest sites. What lies beyond a bounded axis is dropped."""
    return jnp.maximum(1 - jnp.abs(axis.displacement(positions)) / axis.spacing, 0)
