"""Ways to convolve that give the same result. `convolution.py` chooses among them."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis
from dnfsim.core.operators import Total
from dnfsim.core.projection import FULL_PRECISION, multiply_along
from dnfsim.core.spectra import spectrum


def period(axis: Axis) -> int:
    """The number of taps along an axis."""
    return axis.size if axis.circular else 2 * axis.size


class Toeplitz(eqx.Module):
    """One matrix product. Along the last axis but one it is from the left, which needs no transposition."""

    matrix: jax.Array
    dimension: int = eqx.field(static=True)
    from_left: bool = eqx.field(static=True)

    def __init__(self, taps: jax.Array, axes: Axes, dimension: int) -> None:
        sites = jnp.arange(axes[dimension].size)
        steps = sites[None, :] - sites[:, None]
        steps = jnp.where(steps < 0, steps + period(axes[dimension]), steps)
        self.dimension, self.from_left = dimension, dimension == len(axes) - 2
        self.matrix = taps[steps.T if self.from_left else steps]

    def __call__(self, values: jax.Array) -> jax.Array:
        if self.from_left:
            return jnp.matmul(jnp.expand_dims(self.matrix, range(values.ndim - 2)), values, precision=FULL_PRECISION)
        return multiply_along(values, self.matrix, self.dimension)


class ByAxis(eqx.Module):
    """One matrix product for each term and axis. The other axes give each matrix rows enough, even per run."""

    weights: Sequence[Any]
    products: Sequence[Sequence[Toeplitz]]
    total: Total | None

    def __call__(self, values: jax.Array) -> jax.Array:
        result = jnp.zeros(()) if self.total is None else self.total(values)
        for weight, per_axis in zip(self.weights, self.products, strict=True):
            smoothed = values
            for product in reversed(per_axis):
                smoothed = product(smoothed)
            result = result + weight * smoothed
        return result


class Hartley(eqx.Module):
    """All symmetric kernels share one real basis, so a batch of them needs just two shared products."""

    gains: jax.Array
    dimension: int = eqx.field(static=True)

    def __init__(self, taps: jax.Array, axes: Axes, dimension: int) -> None:
        self.gains, self.dimension = _spread(spectrum(taps, len(taps)) / len(taps), axes, [dimension]), dimension

    def __call__(self, values: jax.Array) -> jax.Array:
        count, along = self.gains.size, self.dimension
        angles = 2 * np.pi / count * (np.outer(np.arange(values.shape[along]), np.arange(count)) % count)
        basis = np.cos(angles) + np.sin(angles)
        return multiply_along(self.gains * multiply_along(values, basis, along), basis.T, along)


class Fourier(eqx.Module):
    """By FFTs."""

    gains: jax.Array
    periods: tuple[int, ...] = eqx.field(static=True)
    dimensions: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, taps: jax.Array, axes: Axes, dimensions: tuple[int, ...]) -> None:
        self.gains = jnp.fft.rfftn(_spread(taps, axes, dimensions), axes=dimensions)
        self.periods, self.dimensions = taps.shape, dimensions

    def __call__(self, values: jax.Array) -> jax.Array:
        weighted = self.gains * jnp.fft.rfftn(values, self.periods, self.dimensions)
        return jnp.fft.irfftn(weighted, self.periods, self.dimensions)[tuple(map(slice, values.shape))]


class Banded(eqx.Module):
    """Into the lowest frequencies of each axis and back, by products that all runs share.

    Cosines see only the sum of an axis's two halves, and sines their difference. That halves the work.
    """

    gains: jax.Array
    axes: Axes = eqx.field(static=True)
    dimensions: tuple[int, ...] = eqx.field(static=True)

    @staticmethod
    def gains_of(taps: jax.Array, count: int) -> jax.Array:
        """What symmetric taps multiply each frequency by, with the scale of the way there and back."""
        paired = np.where(2 * np.arange(count) % len(taps), 2.0, 1.0)
        return spectrum(taps, count) * paired / len(taps)

    def __call__(self, values: jax.Array, done: int = 0) -> jax.Array:
        if done == len(self.dimensions):
            return _spread(self.gains, self.axes, self.dimensions) * values
        along, count = self.dimensions[-1 - done], self.gains.shape[-1 - done]
        size, half = self.axes[along].size, (self.axes[along].size + 1) // 2
        angles = 2 * np.pi / period(self.axes[along]) * np.outer(np.arange(half) - (size - 1) / 2, np.arange(count))
        cosines, sines = np.cos(angles), np.sin(angles)
        once = np.where(np.arange(half) == size // 2, 0.5, 1.0)[:, None]  # a middle site is in both halves

        def first(values: jax.Array, count: int) -> jax.Array:
            return jax.lax.slice_in_dim(values, 0, count, axis=along)

        low, high = first(values, half), first(jnp.flip(values, along), half)
        even = multiply_along(self(multiply_along(low + high, once * cosines, along), done + 1), cosines.T, along)
        odd = multiply_along(self(multiply_along(low - high, sines, along), done + 1), sines.T, along)
        return jnp.concatenate([even + odd, jnp.flip(first(even - odd, size // 2), along)], along)


def _spread(values: jax.Array, axes: Axes, dimensions: Sequence[int]) -> jax.Array:
    """An array on some dimensions, in the order of the axes and with size 1 along the others."""
    others = [i for i in range(len(axes)) if i not in dimensions]
    return jnp.expand_dims(jnp.transpose(values, np.argsort(dimensions).tolist()), others)
