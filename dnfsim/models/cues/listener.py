"""A listener: the circuit, with what it has learned from training tokens."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from dnfsim.core.checks import check_values
from dnfsim.core.errors import DataError, ModelError, suggestion
from dnfsim.core.network import Network
from dnfsim.engine.backends import Choice
from dnfsim.models.cues import learning
from dnfsim.models.cues.axes import REACH, SHIFT
from dnfsim.models.cues.categorisation import Categorisation
from dnfsim.models.cues.circuit import circuit, cue_value, duration, sound
from dnfsim.models.cues.classifier import log_shares
from dnfsim.models.cues.hearing import Hearing
from dnfsim.models.cues.knowledge import Knowledge, Memories
from dnfsim.models.cues.shifts import Rule
from dnfsim.models.cues.tokens import Tokens

Identify = Literal["block", "running", "given"]
Memory = Literal["preloaded", "online"]


@dataclasses.dataclass(frozen=True)
class Listener:
    """The speech cue-compensation model of Jenkins & Tupper. Make one with `Listener.train`.

    Attributes:
        network: The circuit, which simulates, sweeps and fits like any other model.
        knowledge: Its memories, shifts and output layer.
        cues: The cues' names.
        centre: Each cue's mean over the training tokens.
        scale: Each cue's standard deviation over them.
        talkers: The known talkers, in the order of their nodes.
        categories: The categories, in the order of their units.
        contexts: The known second contexts, if it compensates for one.
    """

    network: Network
    knowledge: Knowledge
    cues: tuple[str, ...]
    centre: np.ndarray
    scale: np.ndarray
    talkers: pd.Index
    categories: pd.Index
    contexts: pd.Index | None

    @classmethod
    def train(
        cls,
        tokens: Tokens,
        *,
        compensate: bool = True,
        uncompensated: Sequence[str] = (),
        rule: Rule = "residual",
        memory: Memory = "preloaded",
        noise: float = 0.0,
        values: Mapping[str, Any] | None = None,
        seed: int = 0,
        backend: Choice = "auto",
        progress: bool = True,
    ) -> "Listener":
        """Give the circuit the talkers' memories and shifts, and train the output layer on the shifted tokens.

        Args:
            tokens: The training tokens. Nothing else informs the listener. If they have contexts, it compensates
                for those as well.
            compensate: If false, every shift is 0.
            uncompensated: Cues whose shifts are 0. They still help to tell who talks.
            rule: With `"residual"`, a shift is a talker's mean distance from each category's expected value, and
                similar talkers share the recall. `"paper"` is for replication: a shift moves a talker's mean to
                the population's, and one talker wins. That does harm where talkers said different things.
            memory: `"preloaded"` works memories and shifts out arithmetically. With `"online"`, a circuit with
                empty memories hears the tokens once, in order, and is told each one's talker and category.
            noise: The strength of spatially correlated `Noise` in each field over a cue's values.
            values: New values by path, for the circuit and for the one that learns online.
            seed: For the noise while it learns online.
            backend: As in `simulate`.
            progress: Whether to show a progress bar.
        """
        if isinstance(compensate, str):
            raise ModelError(f"compensate is {compensate!r}. Give True or False, or name cues in uncompensated=.")
        require_one_of(Rule, "rule", rule)
        require_one_of(Memory, "kind of memory", memory)
        # Numbered by first appearance, so that renaming changes nothing.
        talker_of, talkers = pd.factorize(pd.Index(tokens.talkers))
        category_of, categories = pd.factorize(pd.Index(tokens.categories))
        context_of, contexts = (None, None) if tokens.contexts is None else pd.factorize(pd.Index(tokens.contexts))
        if len(categories) < 2:
            raise DataError(f"Training needs two categories or more, but the tokens have {list(categories)}.")
        compensated = np.full(len(tokens.cues), bool(compensate))
        for cue in [uncompensated] if isinstance(uncompensated, str) else uncompensated:
            compensated[tokens.column(cue)] = False
        centre, scale = tokens.centre_and_scale()
        heard = np.clip((tokens.values - centre) / scale, -REACH, REACH)
        factors = [own for own in (talker_of, context_of) if own is not None]

        values, own = dict(values or {}), {}
        if memory == "online":
            sizes = len(tokens.cues), len(talkers), len(categories), 0 if contexts is None else len(contexts)
            learner = learning.learning_circuit(*sizes, noise)
            own = {path: value for path, value in values.items() if path.partition("[")[0] in learner.parameters()}
            memories = learning.learn(learner.set(own), heard, category_of, factors, seed, backend, progress)
        else:
            memories = Memories.preloaded(heard, category_of, factors, rule)
        knowledge = Knowledge.consolidated(memories, heard, category_of, factors, compensated, rule)
        network = circuit(knowledge, noise)
        shared = {p: v for p, v in values.items() if p not in own or p.partition("[")[0] in network.parameters()}
        return cls(network.set(shared), knowledge, tokens.cues, centre, scale, talkers, categories, contexts)

    @property
    def duration(self) -> int:
        """The steps that `network` takes for one token."""
        return duration(self.contexts is not None)

    @property
    def shifts_out_of_range(self) -> int:
        """How many shifts are beyond the adjustment field, and held at its edge."""
        return sum(int(((own.values != own.wanted) & (own.limit > 0)).sum()) for own in self.knowledge.stored)

    def set(self, values: Mapping[str, Any]) -> "Listener":
        """A copy with new values for parameters of the circuit."""
        return dataclasses.replace(self, network=self.network.set(values))

    def standardise(self, tokens: Tokens) -> np.ndarray:
        """The tokens' cues in standard deviations of the training tokens."""
        if tokens.cues != self.cues:
            raise DataError(f"The tokens have the cues {tokens.cues}, but the listener knows {self.cues}.")
        return (tokens.values - self.centre) / self.scale

    def out_of_range(self, tokens: Tokens) -> np.ndarray:
        """Which cues lie beyond the fields' range. They count as lying at its edge."""
        return np.abs(self.standardise(tokens)) > REACH

    def exactly_shifted(self, tokens: Tokens) -> np.ndarray:
        """What perfect fields would make of the tokens: each cue plus the shifts of its true talker and context."""
        shifts = self._talker_nodes(tokens) @ self.knowledge.shifts
        if self.knowledge.context_shifts is not None:
            shifts = shifts + self._context_nodes(tokens)[:, :-1] @ self.knowledge.context_shifts
        return np.clip(self.standardise(tokens), -REACH, REACH) + shifts

    def _exact_activations(self, tokens: Tokens) -> np.ndarray:
        nodes, knowledge = self._talker_nodes(tokens), self.knowledge
        read = self.exactly_shifted(tokens), nodes @ knowledge.shifts
        is_stranger = ~nodes.any(1, keepdims=True)
        return knowledge.layer(*read) + (is_stranger * knowledge.correction(*read) if knowledge.correction else 0)

    def _talker_nodes(self, tokens: Tokens) -> np.ndarray:
        return self.talkers.get_indexer(pd.Index(tokens.talkers))[:, None] == np.arange(len(self.talkers))

    def _context_nodes(self, tokens: Tokens) -> np.ndarray:
        if self.contexts is None or tokens.contexts is None:
            raise DataError("The listener compensates for a second context, but the tokens have none. Give context=.")
        return np.eye(len(self.contexts) + 1)[self.contexts.get_indexer(pd.Index(tokens.contexts))]

    def inputs(self, tokens: Tokens, *, given: bool = True) -> dict[str, np.ndarray]:
        """The tokens as `conditions` for a sweep or a fit of `network`, with their talkers `given` if it knows them.

        Any other token's talker is guessed from its sound.
        """
        inputs = sound(self.standardise(tokens))
        if given:
            nodes = self._talker_nodes(tokens)
            inputs["told.values"] = np.where(nodes, 1.0, -1.0) * nodes.any(1, keepdims=True)
        return inputs | ({} if self.contexts is None else {"context.values": self._context_nodes(tokens)})

    def hear(
        self,
        tokens: Tokens,
        *,
        identify: Identify = "block",
        blocks: Any = None,
        seed: int = 0,
        backend: Choice = "auto",
        progress: bool = True,
    ) -> Categorisation:
        """Run tokens through the fields, in their order. The listener finds out by itself where the talker changes.

        Args:
            tokens: The test tokens. Their categories, and their talkers unless given, serve only for scoring.
            identify: What the talker is identified from: the `"block"` of speech on both sides of a token, or the
                speech so far (`"running"`). With `"given"`, a known talker's node is switched on from outside.
            blocks: A label for each token, to hear those with one label together and as one voice.
            seed: For any noise.
            backend: As in `simulate`.
            progress: Whether to show a progress bar.
        """
        require_one_of(Identify, "way to identify", identify)
        if not len(tokens):
            raise DataError("There are no tokens to hear.")
        if blocks is not None and np.shape(blocks) != (len(tokens),):
            raise DataError(f"blocks needs a label for each of {len(tokens)} tokens, but has shape {np.shape(blocks)}.")
        check_values(self.network, step=1.0)
        hearing, values = Hearing(self.network, self.duration, seed, backend, progress), self.standardise(tokens)
        inputs = {"told.values": np.zeros((len(tokens), len(self.talkers)))}
        inputs |= self.inputs(tokens, given=identify == "given")
        odds, unknown = np.zeros_like(inputs["told.values"]), ~inputs["told.values"].any(1)
        if unknown.any():
            numbers = None if blocks is None else pd.factorize(pd.Index(blocks)[unknown], use_na_sentinel=False)[0]
            odds[unknown] = hearing.odds(sound(values[unknown]), numbers, both_ways=identify != "running")
        runs = hearing.categorise(inputs, odds)

        def peaks(unit: str, *axis: Any) -> np.ndarray:
            total = runs[f"{unit}/total"]
            return np.where(total > 0.5, cue_value(runs[unit], total, *axis), np.nan)

        return Categorisation(
            tokens=tokens,
            categories=self.categories,
            shares=np.exp(log_shares(np.asarray(runs["categories"], float))),
            talkers=self.talkers,
            centre=self.centre,
            scale=self.scale,
            activations=np.asarray(runs["categories"]),
            exact_activations=self._exact_activations(tokens),
            compensated=peaks("rate"),
            adjustment=peaks("adjustment rate", SHIFT),
            talker_nodes=np.asarray(runs["talkers/output"]),
            out_of_range=self.out_of_range(tokens),
            backend=runs.backend,
        )


def require_one_of(choices: Any, what: str, choice: str) -> None:
    """Raise unless the choice is among the values of a `Literal`."""
    if choice not in get_args(choices):
        raise ModelError(f"There is no {what} called {choice!r}. {suggestion(choice, get_args(choices))}")
