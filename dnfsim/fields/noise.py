"""Noise for fields and nodes."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes, NamesField, as_names, locate, shape_of
from dnfsim.core.convolution import Separable, Term
from dnfsim.core.operators import Operator
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.random import normal
from dnfsim.fields.kernels import gaussian_term


class Noise(eqx.Module):
    """The term `q xi` of a field: white in time, and white or correlated in space.

    A step adds `strength * sqrt(dt) / tau` times a standard normal number to each site. A site at rest
    therefore has variance `strength**2 / (2 tau)`, whatever the step, the spacing or the `width`.

    Without a `width` each site has its own noise, which averages out over more sites: a peak diffuses a quarter as
    fast on four times as many. For results that do not depend on the grid, give a `width` of a spacing or more, or
    keep the noise white and divide `strength` by the root of the product of the axes' spacings.

    Args:
        strength: q.
        width: If given, the noise is smoothed by a Gaussian this wide and scaled back to unit variance.
            Sites `d` apart then correlate by `exp(-d**2 / (4 width**2))`.
        over: The axes along which it is smoothed; by default all.
    """

    strength: Parameter = parameter(kind="non-negative")
    width: Parameter = parameter(None, "non-negative")
    over: NamesField = eqx.field(static=True, default=(), converter=as_names)

    def sampler(self, axes: Axes, per_run: bool) -> "Sampler":
        """For a part on these axes."""
        if self.width is None:
            return Sampler(self.strength, None, shape_of(axes))
        dimensions = locate(axes, self.over or as_names(axes))
        term = gaussian_term(1.0, self.width, tuple(axes[i] for i in dimensions))
        squared = Term(1.0, [taps**2 for taps in term.taps])
        smooth, sum_squares = (Separable([own], None, axes, dimensions, per_run) for own in (term, squared))
        return Sampler(self.strength / jnp.sqrt(sum_squares(jnp.ones(shape_of(axes)))), smooth, shape_of(axes))


class Sampler(eqx.Module):
    """From a key to one draw."""

    scale: Any
    smooth: Operator | None
    shape: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, key: jax.Array) -> jax.Array:
        draws = normal(key, self.shape)
        return self.scale * (self.smooth(draws) if self.smooth else draws)
