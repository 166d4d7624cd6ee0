"""The local field potential."""

from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError
from dnfsim.formats.cosivina.element import Components, Element, Step, setting
from dnfsim.formats.cosivina.shapes import ANY, Shape


class LFP(Element):
    """The sum of its inputs' mean magnitudes at the latest multiples of `interval`, newest first.

    A slot holds NaN until a value reaches it.
    """

    timeSlots: int = setting(1)
    interval: float = setting(1.0)

    least_inputs: ClassVar = 0
    most_inputs: ClassVar = None
    most_dimensions: ClassVar = ANY
    persistent: ClassVar = ("output", "flipoutput")
    only_records: ClassVar = True

    def declared(self) -> dict[str, Shape]:
        if self.timeSlots < 1 or self.interval <= 0:
            raise ModelError(f"timeSlots is {self.timeSlots} and interval is {self.interval:g}. Make both above 0.")
        return dict.fromkeys(self.persistent, (1, self.timeSlots))

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return self.declared()

    def initial(self) -> Components:
        return dict.fromkeys(self.persistent, jnp.nan)

    def from_state(self, state: jax.Array) -> Components:
        return {"output": state, "flipoutput": state[:, ::-1]}

    def _moved_on(self, step: Step) -> jax.Array:
        newest = sum((abs(x).mean() for x in step.inputs), jnp.zeros((1, 1)))
        return jnp.concatenate([newest, step.own["output"][:, :-1]], 1)

    def update(self, step: Step) -> Components:
        return self.from_state(jnp.where(step.every(self.interval) > 0, self._moved_on(step), step.own["output"]))

    def rate(self, step: Step) -> jax.Array:
        """Each slot follows the one before it, with the time between two samples as its time constant."""
        return (self._moved_on(step) - step.own["output"]) * step.every(self.interval) / step.dt
