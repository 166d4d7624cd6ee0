"""Predictive coding (Rao & Ballard 1999): predictions go down, and only their errors go up."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes, AxesField, as_axes, describe, shape_of
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment
from dnfsim.core.projection import contract


class ErrorUnits(Part):
    """The weighted difference `e` between an input and what its causes predict. It starts at 0.

        tau de/dt = -e + precision (input - causes W)

    Connect the input to it, `PredictionUnits` to its port `causes`, and its output `upward`, which is `W e`, back
    to those. If the input is itself from `PredictionUnits`, connect `e` to them with a strength of -1.

    Args:
        axes: Of the input.
        causes: The axes of the causes, with other names.
        weights: W, on the axes of the causes followed by those of the input.
        precision: 1 over the variance of the input's noise: one number, or one for each unit.
        tau: The time constant. Much shorter than the causes', it keeps them from ringing.
    """

    causes: AxesField = eqx.field(static=True, converter=as_axes)
    weights: Parameter = parameter()
    _: dataclasses.KW_ONLY
    precision: Parameter = parameter(1.0, "non-negative")
    tau: Parameter = parameter(2.0, "time constant")

    def ports(self) -> dict[str, Axes]:
        return {"input": self.axes, "causes": self.causes}

    def outputs(self) -> dict[str, Axes]:
        return {"output": self.axes, "prediction": self.axes, "upward": self.causes}

    def initial_state(self) -> jax.Array:
        both = self.causes + self.axes
        if self.weights.shape != shape_of(both) or len(set(both)) < len(both):
            raise ModelError(
                f"its weights have shape {self.weights.shape}, but {describe(both)} needs {shape_of(both)}. "
                "Put the axes of the causes first, and name them differently from the input's."
            )
        return jnp.zeros(self.shape)

    def prediction(self, now: PartMoment) -> jax.Array:
        """The input that the causes predict."""
        return contract(now.input("causes"), self.causes, self.weights, self.causes + self.axes, self.axes)

    def upward(self, now: PartMoment) -> jax.Array:
        """The error, as it bears on each cause."""
        return contract(now.state, self.axes, self.weights, self.causes + self.axes, self.causes)

    def rate(self, now: PartMoment) -> jax.Array:
        return (self.precision * (now.input() - self.prediction(now)) - now.state) / self.tau


class PredictionUnits(Part):
    """An estimate `r` of the causes of an input, which starts at their prior mean.

        tau dr/dt = input - prior_precision (r - prior_mean)

    With `ErrorUnits` it settles at the posterior mean of a linear-Gaussian model.

    Args:
        axes: Of the causes.
        prior_mean: One number, or one for each unit.
        prior_precision: 1 over the prior's variance. Make it 0 if a higher level predicts these units.
        tau: The time constant. Euler's method needs a step below `tau` over the largest posterior precision.
    """

    _: dataclasses.KW_ONLY
    prior_mean: Parameter = parameter(0.0)
    prior_precision: Parameter = parameter(1.0, "non-negative")
    tau: Parameter = parameter(50.0, "time constant")

    def initial_state(self) -> jax.Array:
        return jnp.asarray(self.prior_mean)

    def rate(self, now: PartMoment) -> jax.Array:
        return (now.input() - self.prior_precision * (now.state - self.prior_mean)) / self.tau
