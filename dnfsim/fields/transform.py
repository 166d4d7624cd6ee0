"""Transform fields, which add or subtract two values by where two ridges cross."""

import math
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis, describe
from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.part import PartMoment
from dnfsim.core.projection import deposit_matrix, diagonal_sums, multiply_along
from dnfsim.fields.field import Field

_SIGNS = {"add": 1, "subtract": -1}


class TransformField(Field):
    """A field whose output is its projection along the diagonals of its last two axes.

    Feed it a ridge at `a` along one axis and a ridge at `b` along the other, each too weak alone. It
    peaks where they cross, and its output then peaks at `a + b` or `a - b`. The signal `name/firing` is
    its output before the projection.

    Args:
        axes: The last two are the operands, and have the same spacing. Any before them are copies.
        result: The axis of the output. A ring wraps; on a bounded axis, what falls outside is dropped.
        operation: `"add"`, or `"subtract"` for the first minus the second.

    The other arguments are those of `Field`.
    """

    result: Axis = eqx.field(static=True, kw_only=True)
    operation: Literal["add", "subtract"] = eqx.field(static=True, default="add", kw_only=True)

    def outputs(self) -> dict[str, Axes]:
        if self.operation not in _SIGNS:
            raise ModelError(f"there is no operation {self.operation!r}. {suggestion(self.operation, _SIGNS)}")
        if len(self.axes) < 2 or not math.isclose(self.axes[-2].spacing, self.axes[-1].spacing):
            raise ModelError(f"it is on {describe(self.axes)}. Give it two axes with the same spacing.")
        if self.result.spacing < self.axes[-1].spacing * (1 - 1e-9):
            raise ModelError(
                f"the result's axis, {self.result}, has finer spacing than the operands, which would leave "
                f"gaps. Space its sites at least {self.axes[-1].spacing:g} apart."
            )
        return super().outputs() | {"output": (*self.axes[:-2], self.result), "firing": self.axes}

    def output(self, now: PartMoment) -> jax.Array:
        first, second = self.axes[-2:]
        sign = _SIGNS[self.operation]
        sums = diagonal_sums(self.firing(now) if sign > 0 else jnp.flip(self.firing(now), -1))
        positions = first.sites[0] + (sign * second.sites).min() + first.spacing * np.arange(sums.shape[-1])
        # Scaled so that the integral of the output equals that of the field's firing.
        matrix = deposit_matrix(positions, self.result) * first.spacing**2 / self.result.spacing
        return multiply_along(sums, matrix, sums.ndim - 1)
