"""Two listeners that retune a contrast between two phonemes from the words that they hear it in."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp

from dnfsim.core.axes import Axes, Categories
from dnfsim.core.errors import DataError
from dnfsim.core.model import DiscreteModel, Moment, State
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.datasets.lexicon import Lexicon, Words, as_lexicon
from dnfsim.datasets.phonology import SILENCE, phonology_for
from dnfsim.models.speech.segments import continuum_steps, read_segments
from dnfsim.pools.bayesian import safe_log


class _Inference(NamedTuple):
    """By position. Probabilities are of the two phonemes, given that the segment is one of them."""

    cues: jax.Array
    present: jax.Array
    by_sound: jax.Array
    so_far: jax.Array
    in_hindsight: jax.Array


class _Listener(DiscreteModel):
    """Hears a word, one segment at each step. The segments of the contrast have a cue, and all others are clear.

    The cue is 0 for the first phoneme and 1 for the second, and a blend lies between. An input is a word of the
    lexicon, or with probability `unknown` any string. The signal `heard` has the probabilities of the two phonemes
    for the input's last such segment, by its sound alone. `means` has the two categories' means.
    """

    lexicon: Lexicon = eqx.field(static=True)
    symbols: tuple[str, ...] = eqx.field(static=True)
    contrast: tuple[str, str] = eqx.field(static=True)
    continuum: str | None = eqx.field(static=True)
    input: Parameter = parameter(kind="probability")
    _: dataclasses.KW_ONLY
    sd: Parameter = parameter(0.3, "positive")
    unknown: Parameter = parameter(0.01, "probability")
    learning: Parameter = parameter(1.0, "non-negative")

    @property
    def cycles(self) -> int:
        """The steps that it takes to hear any input and its end."""
        return len(self.input)

    @abc.abstractmethod
    def means(self, state: State) -> jax.Array:
        """Of the two categories."""

    @abc.abstractmethod
    def log_densities(self, state: State, cues: jax.Array) -> jax.Array:
        """By cue and category."""

    def memory(self) -> list[str]:
        return self.main_state()

    def signals(self) -> dict[str, Axes]:
        return dict.fromkeys([*self.main_state(), "means", "heard"], (Categories("phoneme", self.contrast),))

    def observe(self, now: Moment, name: str) -> jax.Array:
        if name != "heard":
            return self.means(now.state) if name == "means" else now.state[name]
        inference = self.infer(now.state)
        last = jnp.argmax(jnp.where(inference.present > 0, np.arange(len(self.input)), -1))
        return jnp.where(inference.present.any(), inference.by_sound[last], jnp.nan)

    def encode(self, path: str, texts: Sequence[str]) -> tuple[Self, np.ndarray]:
        if path != "input":
            return super().encode(path, texts)
        values = np.zeros((len(texts), *self.input.shape))
        for room, text in zip(values, texts, strict=True):
            shares, splices = read_segments(text.strip(f" {SILENCE}"), self.symbols, self.continuum)
            if len(shares) >= len(room) or np.any(splices >= 0):
                raise DataError(
                    f"The input {text!r} must be one word of up to {len(room) - 1} segments, with no splice."
                )
            room[: len(shares)] = shares[:, 0]
        return self, values

    def infer(self, state: State) -> _Inference:
        """Exact inference over the words. The end of a word counts as one more kind of segment."""
        pair, count = np.array([self.symbols.index(each) for each in self.contrast]), len(self.symbols)
        shares = jnp.asarray(self.input)
        present = shares[:, pair].sum(1)
        cues = shares[:, pair[1]] / jnp.where(present > 0, present, 1.0)
        densities = self.log_densities(state, cues)
        by_sound = jax.nn.softmax(densities)
        evidence = jnp.column_stack([shares.at[:, pair].set(present[:, None] * by_sound), shares.sum(1) == 0])

        spelt = self.lexicon.spelt(self.symbols)
        spelt = np.pad(spelt, [(0, 0), (0, len(shares) - spelt.shape[1])], constant_values=count)
        priors = safe_log(1 - self.unknown) + jax.nn.log_softmax(self.lexicon.log_frequencies())
        words = priors[:, None] + safe_log(evidence)[np.arange(len(shares)), spelt].cumsum(1)
        ended = np.arange(len(shares)) > (shares.sum(1) > 0).sum()
        string = safe_log(self.unknown) + jnp.where(ended, 0.0, jnp.log(evidence.sum(1) / (count + 1))).cumsum()

        def posterior(words: jax.Array, string: jax.Array) -> jax.Array:
            lexical = logsumexp(jnp.where(spelt[..., None] == pair, words[..., None], -1e30), axis=0)
            return jax.nn.softmax(logsumexp(jnp.stack([lexical, string[:, None] + safe_log(by_sound)]), axis=0))

        return _Inference(cues, present, by_sound, posterior(words, string), posterior(words[:, -1:], string[-1:]))


class BeliefUpdating(_Listener):
    """Updates its beliefs about each category's mean and variance once a word has ended (Kleinschmidt & Jaeger 2015).

    Beliefs are normal-inverse-chi-squared, with prior means of 0 and 1, a prior variance of `sd` squared, and the
    weights `kappa` and `nu` in tokens. A token counts for each category by its probability given the whole word.
    The state is the counts, sums and sums of squares. Make one with `belief_updating`.
    """

    _: dataclasses.KW_ONLY
    kappa: Parameter = parameter(15.0, "positive")
    nu: Parameter = parameter(100.0, "positive")

    def initial_state(self) -> State:
        return dict.fromkeys(("count", "sum", "squares"), jnp.zeros(2))

    def means(self, state: State) -> jax.Array:
        return (self.kappa * np.arange(2) + state["sum"]) / (self.kappa + state["count"])

    def variances(self, state: State) -> jax.Array:
        """The scale of each category's belief about its variance."""
        spread = state["squares"] + self.kappa * np.arange(2) - (self.kappa + state["count"]) * self.means(state) ** 2
        return (self.nu * self.sd**2 + spread) / (self.nu + state["count"])

    def log_densities(self, state: State, cues: jax.Array) -> jax.Array:
        scales = jnp.sqrt(self.variances(state) * (1 + 1 / (self.kappa + state["count"])))
        return jax.scipy.stats.t.logpdf(
            cues[:, None], self.nu + state["count"][None], self.means(state)[None], scales[None]
        )

    def signals(self) -> dict[str, Axes]:
        return super().signals() | {"variances": super().signals()["means"]}

    def observe(self, now: Moment, name: str) -> jax.Array:
        return self.variances(now.state) if name == "variances" else super().observe(now, name)

    def step(self, now: Moment) -> State:
        inference, ending = self.infer(now.state), jnp.round(now.time) == (self.input.sum(1) > 0).sum()
        weights = ending * self.learning * inference.present[:, None] * inference.in_hindsight
        powers = {"count": 0, "sum": 1, "squares": 2}
        return {name: now.state[name] + (weights * inference.cues[:, None] ** n).sum(0) for name, n in powers.items()}


class ErrorLearning(_Listener):
    """Learns from the error of its prediction at the moment of a sound, and only as far as it is sure of the sound.

        d mean[c] = learning learning_rate sigmoid((p[c] - confidence) / softness) (cue - mean[c])

    `p` is the probability of the category given the word so far, so nothing later in the word can teach it. The
    categories are normal with the standard deviation `sd`. Make one with `error_learning`.
    """

    _: dataclasses.KW_ONLY
    learning_rate: Parameter = parameter(0.05, "probability")
    confidence: Parameter = parameter(0.8, "probability")
    softness: Parameter = parameter(0.04, "positive")

    def initial_state(self) -> State:
        return {"means": jnp.arange(2.0)}

    def means(self, state: State) -> jax.Array:
        return state["means"]

    def log_densities(self, state: State, cues: jax.Array) -> jax.Array:
        return -0.5 * ((cues[:, None] - state["means"][None]) / self.sd) ** 2

    def step(self, now: Moment) -> State:
        inference, means = self.infer(now.state), now.state["means"]
        heard = (np.arange(len(self.input)) == jnp.round(now.time)) * inference.present
        gates = heard[:, None] * jax.nn.sigmoid((inference.so_far - self.confidence) / self.softness)
        errors = (gates * (inference.cues[:, None] - means[None])).sum(0)
        return {"means": means + self.learning * self.learning_rate * errors}


Kind = TypeVar("Kind", bound=_Listener)


def _make(kind: type[Kind], lexicon: Words, contrast: Sequence[str], continuum: str | None, values: Any) -> Kind:
    lexicon = as_lexicon(lexicon)
    symbols = phonology_for(lexicon.symbols()).symbols
    if len(set(contrast)) != 2 or len(contrast) != 2 or not set(contrast) <= set(symbols):
        raise DataError(f"The contrast is {contrast!r}. Give two different phonemes of {' '.join(symbols)}")
    continuum_steps(continuum, symbols)
    silence = np.zeros((max(lexicon.spelt(symbols).shape[1], 11) + 1, len(symbols)))
    return kind(lexicon, symbols, (contrast[0], contrast[1]), continuum, silence).set(values)


def belief_updating(
    lexicon: Words, contrast: Sequence[str], *, continuum: str | None = None, **parameters: Any
) -> BeliefUpdating:
    """A `BeliefUpdating` listener for a contrast such as `("s", "S")`. Set `input` to a word, as for `trace`."""
    return _make(BeliefUpdating, lexicon, contrast, continuum, parameters)


def error_learning(
    lexicon: Words, contrast: Sequence[str], *, continuum: str | None = None, **parameters: Any
) -> ErrorLearning:
    """An `ErrorLearning` listener. It takes the same as `belief_updating`."""
    return _make(ErrorLearning, lexicon, contrast, continuum, parameters)
