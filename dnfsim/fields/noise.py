"""Noise for fields and nodes."""

import functools
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core import convolution
from dnfsim.core.axes import Axes, Names, as_names, locate, shape_of
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.random import normal
from dnfsim.fields.kernels import gaussian_term


class Noise(eqx.Module):
    """The term `q xi` of a field: white in time, and white or correlated in space.

    A step adds `strength * sqrt(dt) / tau` times a standard normal number to each site. A site at rest
    therefore has variance `strength**2 / (2 tau)`, whatever the step, the spacing or the `width`.

    Args:
        strength: q.
        width: If given, the noise is smoothed by a Gaussian this wide and scaled back to unit variance.
            Sites `d` apart then correlate by `exp(-d**2 / (4 width**2))`.
        over: The axes along which it is smoothed; by default all.
    """

    strength: Parameter = parameter(kind="non-negative")
    width: Parameter = parameter(None, "non-negative")
    over: Names = eqx.field(static=True, default=(), converter=as_names)

    def sampler(self, axes: Axes, per_run: bool) -> Callable[[jax.Array], jax.Array]:
        """A function from a key to one draw on `axes`."""
        shape = shape_of(axes)
        if self.width is None:
            return lambda key: self.strength * normal(key, shape)
        dimensions = locate(axes, self.over or as_names(axes))
        term = gaussian_term(1.0, self.width, tuple(axes[i] for i in dimensions))
        convolve = functools.partial(
            convolution.separable, uniform=None, axes=axes, dimensions=dimensions, per_run=per_run
        )
        smooth = convolve([term])
        variance = convolve([convolution.Term(1.0, [taps**2 for taps in term.taps])])(jnp.ones(shape))
        scale = self.strength / jnp.sqrt(variance)
        return lambda key: scale * smooth(normal(key, shape))
