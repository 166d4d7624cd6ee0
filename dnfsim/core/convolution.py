"""Convolution along named axes, by whichever of several equivalent methods is fastest.

Taps are laid out on a ring, offset 0 first. A bounded axis uses a ring of twice its length, so that
nothing reaches round from one end to the other.
"""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis, Names, as_names, cell_size, locate, shape_of
from dnfsim.core.bands import band, spectrum
from dnfsim.core.parameters import Parameter
from dnfsim.core.projection import FULL_PRECISION, multiply_along

Operator = Callable[[jax.Array], jax.Array]

LONGEST_MATRIX_AXIS = 512
"""Beyond this many sites on an axis, FFTs are faster than matrix products."""


class Kernel(eqx.Module):
    """An interaction between sites that depends only on the offset between them.

    Args:
        over: The axes along which it acts; by default all. Along the others, sites stay independent.
    """

    over: Names = eqx.field(static=True, default=(), converter=as_names, kw_only=True)

    def dimensions(self, axes: Axes) -> tuple[int, ...]:
        """Where the kernel's own axes stand among `axes`."""
        return locate(axes, self.over or as_names(axes))

    @abc.abstractmethod
    def operator(self, axes: Axes, per_run: bool) -> Operator:
        """The kernel as a function of an array on `axes`. `per_run`: each run of a batch has its own."""


class Term(NamedTuple):
    """`weight` times a product of symmetric one-dimensional kernels, one for each axis."""

    weight: Parameter
    taps: Sequence[jax.Array]


def period(axis: Axis) -> int:
    """The number of taps along an axis."""
    return axis.size if axis.circular else 2 * axis.size


def offsets(axis: Axis) -> np.ndarray:
    """The offset of each tap, in sites."""
    count = period(axis)
    return (np.arange(count) + count // 2) % count - count // 2


def gaussian_taps(axis: Axis, width: Parameter) -> jax.Array:
    """A Gaussian whose taps sum to 1. A width of 0 gives a single tap, and taps far below any rounding are 0."""
    in_sites = jnp.maximum(width / axis.spacing, 1e-3)
    taps = jnp.exp(-0.5 * (offsets(axis) / in_sites) ** 2) * (np.abs(offsets(axis)) < axis.size)
    return jnp.where(taps < jnp.finfo(taps.dtype).eps ** 1.5, 0.0, taps) / taps.sum()


def placed(weights: jax.Array, offsets: np.ndarray, axis: Axis) -> jax.Array:
    """Taps from weights at any offsets, along the first dimension. On a ring, long kernels wrap and add."""
    reaches = axis.circular | (np.abs(offsets) < axis.size)
    return jax.ops.segment_sum(weights[reaches], offsets[reaches] % period(axis), period(axis))


def total(axes: Axes, dimensions: Sequence[int]) -> Operator:
    """The integral over some dimensions, which keep size 1."""
    return lambda values: values.sum(dimensions, keepdims=True) * cell_size(axes[i] for i in dimensions)


def separable(
    terms: Sequence[Term], uniform: Parameter | None, axes: Axes, dimensions: Sequence[int], per_run: bool
) -> Operator:
    """Convolution with a sum of terms, plus `uniform` times the integral."""
    own = tuple(axes[i] for i in dimensions)
    bands = [band([term.taps[i] for term in terms]) or 0 for i in range(len(own))]
    if own and all(bands) and _bands_pay(bands, own, len(terms), per_run):
        return _banded(terms, uniform, axes, dimensions, bands)
    if len(own) > 1 and max(shape_of(own)) <= LONGEST_MATRIX_AXIS:
        return _by_axis(terms, uniform, axes, dimensions)
    taps = sum(term.weight * functools.reduce(_outer, term.taps, jnp.ones(())) for term in terms)
    taps = jnp.asarray(taps if uniform is None else taps + uniform * cell_size(own))
    if per_run and len(own) == 1 and own[0].size <= LONGEST_MATRIX_AXIS:
        return _hartley(taps, axes, dimensions[0])
    return general(taps, axes, dimensions, per_run)


def general(taps: jax.Array, axes: Axes, dimensions: Sequence[int], per_run: bool) -> Operator:
    """Convolution with any taps: `result[i]` is the sum of `taps[d] * values[i - d]`."""
    if not dimensions:
        return lambda values: taps * values
    if len(dimensions) > 1 or per_run or axes[dimensions[0]].size > LONGEST_MATRIX_AXIS:
        return _fourier(taps, axes, dimensions)
    return _toeplitz(taps, axes, dimensions[0])


def _outer(a: jax.Array, b: jax.Array) -> jax.Array:
    return a[..., None] * b


def _toeplitz(taps: jax.Array, axes: Axes, dimension: int) -> Operator:
    sites = jnp.arange(axes[dimension].size)
    steps = sites[None, :] - sites[:, None]
    steps = jnp.where(steps < 0, steps + period(axes[dimension]), steps)
    if dimension == len(axes) - 2:  # multiplying from the left needs no transposition, which is slow on a CPU
        matrix = taps[steps.T]
        return lambda values: jnp.matmul(matrix, values, precision=FULL_PRECISION)
    matrix = taps[steps]
    return lambda values: multiply_along(values, matrix, dimension)


def _by_axis(terms: Sequence[Term], uniform: Parameter | None, axes: Axes, dimensions: Sequence[int]) -> Operator:
    """One matrix product per term and axis. The other axes give each matrix rows enough, even per run."""
    products = [[_toeplitz(t, axes, i) for t, i in zip(term.taps, dimensions, strict=True)] for term in terms]

    def convolve(values: jax.Array) -> jax.Array:
        result = jnp.zeros(()) if uniform is None else uniform * total(axes, dimensions)(values)
        for term, per_axis in zip(terms, products, strict=True):
            smoothed = values
            for product in reversed(per_axis):
                smoothed = product(smoothed)
            result = result + term.weight * smoothed
        return result

    return convolve


def _hartley(taps: jax.Array, axes: Axes, dimension: int) -> Operator:
    """All symmetric kernels share one real basis, so a batch of them needs just two shared products."""
    count = period(axes[dimension])
    angles = 2 * np.pi / count * (np.outer(np.arange(count), np.arange(count)) % count)
    basis = (np.cos(angles) + np.sin(angles))[: axes[dimension].size]
    gains = (spectrum(taps, count) / count).reshape(-1, *[1] * (len(axes) - dimension - 1))
    return lambda values: multiply_along(gains * multiply_along(values, basis, dimension), basis.T, dimension)


def _bands_pay(bands: Sequence[int], own: Axes, terms: int, per_run: bool) -> bool:
    """Whether `_banded` takes fewer multiplications for each site than the other methods."""
    cost, share = 0.0, 1.0
    for count, axis in zip(bands[::-1], own[::-1], strict=True):
        cost, share = cost + 2 * count * share, share * 2 * count / axis.size
    if len(own) == 1:
        return cost < min(2 * period(own[0]) if per_run else 0.7 * own[0].size, LONGEST_MATRIX_AXIS)
    return cost < 0.5 * min(terms * sum(shape_of(own)), 4 * LONGEST_MATRIX_AXIS)


def _waves(axis: Axis, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Cosines and sines about the middle of an axis, by site and frequency."""
    angles = 2 * np.pi / period(axis) * np.outer(np.arange(axis.size) - (axis.size - 1) / 2, np.arange(count))
    return np.cos(angles), np.sin(angles)


def _gains(taps: jax.Array, count: int) -> jax.Array:
    """What symmetric taps multiply each of the `_waves` by, with the scale of the way there and back."""
    paired = np.where(2 * np.arange(count) % len(taps), 2.0, 1.0)
    return spectrum(taps, count) * paired / len(taps)


def _banded(
    terms: Sequence[Term], uniform: Parameter | None, axes: Axes, dimensions: Sequence[int], bands: Sequence[int]
) -> Operator:
    """Into the lowest frequencies of each axis and back, by products that all runs share."""
    own = tuple(axes[i] for i in dimensions)
    gains = sum(term.weight * functools.reduce(_outer, map(_gains, term.taps, bands)) for term in terms)
    gains = jnp.asarray(gains).at[(0,) * len(own)].add(0.0 if uniform is None else uniform * cell_size(own))
    convolve: Operator = functools.partial(jnp.multiply, _spread(gains, axes, dimensions))
    for dimension, count in zip(dimensions, bands, strict=True):
        convolve = _mirrored(convolve, axes[dimension], dimension, count)
    return convolve


def _mirrored(inner: Operator, axis: Axis, dimension: int, count: int) -> Operator:
    """`inner`, done among the lowest frequencies of one axis.

    Cosines see only the sum of the axis's two halves, and sines their difference. That halves the work.
    """
    half = (axis.size + 1) // 2
    cosines, sines = (waves[:half] for waves in _waves(axis, count))
    once = np.where(np.arange(half) == axis.size // 2, 0.5, 1.0)[:, None]  # a middle site is in both halves

    def first(values: jax.Array, count: int) -> jax.Array:
        return jax.lax.slice_in_dim(values, 0, count, axis=dimension)

    def convolve(values: jax.Array) -> jax.Array:
        low, high = first(values, half), first(jnp.flip(values, dimension), half)
        even = multiply_along(inner(multiply_along(low + high, once * cosines, dimension)), cosines.T, dimension)
        odd = multiply_along(inner(multiply_along(low - high, sines, dimension)), sines.T, dimension)
        return jnp.concatenate([even + odd, jnp.flip(first(even - odd, axis.size // 2), dimension)], dimension)

    return convolve


def _spread(values: jax.Array, axes: Axes, dimensions: Sequence[int]) -> jax.Array:
    """An array on some dimensions, in the order of the axes and with size 1 along the others."""
    others = [i for i in range(len(axes)) if i not in dimensions]
    return jnp.expand_dims(jnp.transpose(values, np.argsort(dimensions).tolist()), others)


def _fourier(taps: jax.Array, axes: Axes, dimensions: Sequence[int]) -> Operator:
    gains = jnp.fft.rfftn(_spread(taps, axes, dimensions), axes=dimensions)
    crop = tuple(slice(axis.size) for axis in axes)
    return lambda values: jnp.fft.irfftn(gains * jnp.fft.rfftn(values, taps.shape, dimensions), taps.shape, dimensions)[
        crop
    ]
