"""From where a peak is to how strongly a unit fires."""

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, describe
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment


class PlaceToRate(Part):
    """A unit that reads a field's output through graded weights, plus the field's total.

    Its rate is 1 for a peak at the low end of the last axis and 2 for one at the high end, whatever the
    peak's size. With no peak it is 0. `name/total` is the second term alone: 1 with a peak, 0 without.
    It is a part, so connect a field to it; other parts can then take its output.

    Args:
        axes: The field's axes. There is one unit for each site of all but the last, which must be bounded.
        least_output: The summed output that counts as a whole peak. Less than that gives a lower rate.
    """

    least_output: Parameter = parameter(0.5, "positive")

    def outputs(self) -> dict[str, Axes]:
        if not self.axes or self.axes[-1].circular:
            raise ModelError(
                f"it is on {describe(self.axes)}, but graded weights need an axis with two ends. "
                "On a ring, use PeakPosition."
            )
        return {"output": self.axes[:-1], "total": self.axes[:-1]}

    def output(self, now: PartMoment) -> jax.Array:
        return self._weighted(now, np.linspace(1, 2, self.axes[-1].size))

    def total(self, now: PartMoment) -> jax.Array:
        """Whether there is a peak."""
        return self._weighted(now, np.ones(self.axes[-1].size))

    def _weighted(self, now: PartMoment, weights: np.ndarray) -> jax.Array:
        return (now.input() * jax.lax.broadcast_to_rank(weights, len(self.axes))).sum(-1) / jnp.maximum(
            now.input().sum(-1), self.least_output
        )


class RateToPlace(Part):
    """The way back: a bump at the place that a `PlaceToRate` unit's rate stands for, as high as its `total`.

    Connect the unit to this part, and its `total` to the port `total`. Together they find a pattern's centre of mass.

    Args:
        axes: The axes of the bump, which extends along the last.
        span: The two ends of the axis that the unit reads.
        width: sigma.
        limit: If given, the bump stays within this distance of 0.
    """

    span: Parameter = parameter()
    width: Parameter = parameter(kind="positive")
    limit: Parameter = parameter(np.inf, "limit")

    def ports(self) -> dict[str, Axes]:
        return {"input": self.axes[:-1], "total": self.axes[:-1]}

    def output(self, now: PartMoment) -> jax.Array:
        total = now.input("total")
        share = now.input() / jnp.maximum(total, 1e-12) - 1
        place = jnp.clip(self.span[0] + share * (self.span[1] - self.span[0]), -self.limit, self.limit)
        return total[..., None] * jnp.exp(-0.5 * (self.axes[-1].displacement(place) / self.width) ** 2)
