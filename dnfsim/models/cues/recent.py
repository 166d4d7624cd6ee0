"""The part of the cue model that carries, from token to token, who has been talking."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment

_CHANGES, _REPEATS = np.array(list(itertools.product([0.02, 0.2, 1.0], [0.0, 0.5, 0.95]))).T
_LEAST = 1e-20
HABIT = Axis("habit", len(_CHANGES))


class RecentSpeech(Part):
    """A belief about the habit of the speech, the voice that comes next, and the category that came last.

    The input is the log likelihood of the present token for each voice and category, and the output is each
    talker's log odds against the last voice, a stranger. While the gate is 1, a step of 1 takes the token in, as
    the forward pass of a hidden Markov model does.

    A habit is how often the voice changes and the category repeats. Without the second, one vowel said by many
    talkers in a row would pass for one odd talker. Only the belief about the voice reaches the output.

    Args:
        axes: Habits, voices and categories.
        frequencies: Each category's share of all tokens.
        change: For each habit, the chance that the next token's voice is drawn afresh.
        repeat: For each habit, the chance that the next token has the same category.
        drift: The chance that the next token's habit is drawn afresh.
        trust: The power to which the evidence for a voice is raised where a category is repeated, since that
            tells little that is new.
    """

    frequencies: Parameter = parameter(kind="probability")
    change: Parameter = parameter(tuple(_CHANGES), "probability")
    repeat: Parameter = parameter(tuple(_REPEATS), "probability")
    drift: Parameter = parameter(1e-3, "probability")
    trust: Parameter = parameter(0.5, "non-negative")

    def is_memory(self) -> bool:
        return True

    def ports(self) -> dict[str, Axes]:
        return {"input": self.axes[1:], "gate": ()}

    def outputs(self) -> dict[str, Axes]:
        return {"output": (Axis("talker", self.axes[1].size - 1),)}

    def initial_state(self) -> jax.Array:
        return jnp.broadcast_to(self.frequencies / (self.shape[0] * self.shape[1]), self.shape)

    def rate(self, now: PartMoment) -> jax.Array:
        return now.input("gate") * (self.after(now.state, now.input()) - now.state)

    def output(self, now: PartMoment) -> jax.Array:
        return self.odds(now.state.sum((0, 2)), now.input())

    def odds(self, expected: Any, likelihoods: Any) -> jax.Array:
        """The output for a token, if the voices were expected in these proportions."""
        own = jax.nn.logsumexp(likelihoods, axis=1, b=self.frequencies[None]) + jnp.log(expected + _LEAST**1.5)
        return own[:-1] - own[-1]

    def after(self, belief: jax.Array, likelihoods: jax.Array) -> jax.Array:
        """The belief once a token has been heard."""
        change, repeat = (jnp.broadcast_to(p, self.shape[:1])[:, None, None] for p in (self.change, self.repeat))
        category = jax.nn.softmax(jax.nn.logsumexp(likelihoods, axis=0, keepdims=True))
        again, afresh = (
            (category * jax.nn.softmax(power * likelihoods, axis=0) + _LEAST**0.5)[None] for power in (self.trust, 1.0)
        )
        voices = belief.sum(2, keepdims=True)
        belief = repeat * belief * again + (1 - repeat) * voices * self.frequencies[None, None] * afresh
        return _mixed(_mixed(belief / belief.sum(), 1, change + _LEAST), 0, self.drift)


def _mixed(belief: jax.Array, axis: int, chance: Any) -> jax.Array:
    return (1 - chance) * belief + chance * belief.mean(axis, keepdims=True)
