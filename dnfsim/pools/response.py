"""From activations to the probabilities of responses."""

import dataclasses

import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment


class LuceChoice(Part):
    """The probability of reporting each unit: a softmax of running averages (McClelland & Rumelhart 1981).

    After each cycle `average = (1 - averaging) average + averaging a`, and the output is
    `softmax(scale average)` along the last axis. Connect a pool's `state` to this part, and its `rest` to the
    port `rest`, where the average starts. The part's name stands for its output.

    Args:
        axes: The pool's axes.
        scale: How sharp the choice is.
        averaging: The weight of the newest activation; 1 for no averaging.
        tau: How long a cycle lasts.
    """

    _: dataclasses.KW_ONLY
    scale: Parameter = parameter(10.0)
    averaging: Parameter = parameter(0.05, "probability")
    tau: Parameter = parameter(1.0, "time constant")

    def ports(self) -> dict[str, Axes]:
        return {"input": self.axes, "rest": self.axes}

    def main_signal(self) -> str:
        return "output"

    def initial_state(self) -> jax.Array:
        """The state is the average up to the cycle before, counted from rest."""
        return jnp.zeros(())

    def _change(self, now: PartMoment) -> jax.Array:
        return self.averaging * (now.input() - now.input("rest") - now.state)

    def rate(self, now: PartMoment) -> jax.Array:
        return self._change(now) / self.tau

    def output(self, now: PartMoment) -> jax.Array:
        return jax.nn.softmax(self.scale * (now.input("rest") + now.state + self._change(now)))


class Share(Part):
    """Each input's share of their total along the last axis: the relative goodness rule. Inputs are not negative.

    Where all are 0, the shares are equal.

    Args:
        axes: One `Axis` or several.
    """

    def output(self, now: PartMoment) -> jax.Array:
        strengths = jnp.where(now.input().sum(-1, keepdims=True) > 0, now.input(), 1.0)
        return strengths / strengths.sum(-1, keepdims=True)
