"""A listener: the circuit, with what it has learned from training tokens."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from dnfsim.core.checks import check_values
from dnfsim.core.errors import DataError, ModelError, suggestion
from dnfsim.core.network import Network
from dnfsim.engine.backends import Choice
from dnfsim.models.cues import hearing, learning, preloading
from dnfsim.models.cues.categorisation import Categorisation
from dnfsim.models.cues.circuit import CONTEXT_DELAY, DURATION, REACH, VALUE, Knowledge, circuit, cue_value, sound
from dnfsim.models.cues.classifier import train_layer
from dnfsim.models.cues.tokens import Tokens

Identify = Literal["block", "running", "given"]
_WAYS = ("block", "running", "given")
_MEMORIES = ("preloaded", "online")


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
        shifts_out_of_range: How many stored shifts were beyond the adjustment field, and held at its edge.
    """

    network: Network
    knowledge: Knowledge
    cues: tuple[str, ...]
    centre: np.ndarray
    scale: np.ndarray
    talkers: pd.Index
    categories: pd.Index
    contexts: pd.Index | None
    shifts_out_of_range: int

    @classmethod
    def train(
        cls,
        tokens: Tokens,
        *,
        compensate: bool = True,
        memory: Literal["preloaded", "online"] = "preloaded",
        values: Mapping[str, Any] | None = None,
        backend: Choice = "auto",
        progress: bool = True,
    ) -> "Listener":
        """Give the circuit the talkers' memories and shifts, and train the output layer on the shifted tokens.

        Args:
            tokens: The training tokens. Nothing else informs the listener. If they have contexts, it compensates
                for those as well.
            compensate: If false, every shift is 0.
            memory: `"preloaded"` works memories and shifts out arithmetically. With `"online"`, a circuit with
                empty memories hears the tokens once, in order, and is told each one's talker and category.
            values: New values by path, for the circuit and for the one that learns online.
            backend: As in `simulate`.
            progress: Whether to show a progress bar.
        """
        if memory not in _MEMORIES:
            raise ModelError(f"There is no kind of memory {memory!r}. {suggestion(memory, _MEMORIES)}")
        # Numbered by first appearance, so that renaming changes nothing.
        talker_of, talkers = pd.factorize(pd.Index(tokens.talkers))
        category_of, categories = pd.factorize(pd.Index(tokens.categories))
        if len(categories) < 2:
            raise DataError(f"Training needs two categories or more, but the tokens have {list(categories)}.")
        for cue in np.flatnonzero(np.isnan(tokens.values).all(0))[:1]:
            raise DataError(f"The cue {tokens.cues[cue]!r} has no value in any training token. Leave it out.")
        varies = np.nanmax(tokens.values, 0) > np.nanmin(tokens.values, 0)
        centre, scale = np.nanmean(tokens.values, 0), np.where(varies, np.nanstd(tokens.values, 0), 1.0)
        heard = np.clip((tokens.values - centre) / scale, -REACH, REACH)
        context_of, contexts = (None, None) if tokens.contexts is None else pd.factorize(pd.Index(tokens.contexts))

        values = dict(values or {})
        if memory == "online":
            learner = learning.learning_circuit(len(tokens.cues), len(talkers), len(categories), _count(contexts))
            own = {path: value for path, value in values.items() if path.partition("[")[0] in learner.parameters()}
            traces, wanted = learning.learn(
                learner.set(own), heard, talker_of, category_of, context_of, backend, progress
            )
        else:
            own, traces = {}, preloading.traces(heard, talker_of)
            wanted = preloading.shifts(heard, talker_of, context_of)
        # Each shift gets the room that those before it leave in the adjustment field.
        shifts: list[np.ndarray] = []
        for each in wanted:
            room = REACH - sum(np.abs(earlier).max(0) for earlier in shifts)
            shifts.append(np.clip(each * compensate, -room, room))
        held = sum(int((kept != each * compensate).sum()) for kept, each in zip(shifts, wanted, strict=True))
        shifted = heard + sum(each[rows] for each, rows in zip(shifts, (talker_of, context_of), strict=False))
        knowledge = Knowledge(
            traces, shifts[0], *train_layer(np.nan_to_num(shifted), category_of, backend, progress), *shifts[1:]
        )
        network = circuit(knowledge)
        shared = {p: v for p, v in values.items() if p not in own or p.partition("[")[0] in network.parameters()}
        return cls(network.set(shared), knowledge, tokens.cues, centre, scale, talkers, categories, contexts, held)

    @property
    def duration(self) -> int:
        """The steps that `network` takes for one token."""
        return DURATION + (0 if self.contexts is None else CONTEXT_DELAY)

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
        talker = self.talkers.get_indexer(pd.Index(tokens.talkers))
        shifts = np.where(talker[:, None] >= 0, self.knowledge.shifts[talker], 0.0)
        if self.knowledge.context_shifts is not None:
            shifts = shifts + self._context_nodes(tokens)[:, :-1] @ self.knowledge.context_shifts
        return np.clip(self.standardise(tokens), -REACH, REACH) + shifts

    def _context_nodes(self, tokens: Tokens) -> np.ndarray:
        if self.contexts is None or tokens.contexts is None:
            raise DataError("The listener compensates for a second context, but the tokens have none. Give context=.")
        return np.eye(len(self.contexts) + 1)[self.contexts.get_indexer(pd.Index(tokens.contexts))]

    def inputs(self, tokens: Tokens) -> dict[str, np.ndarray]:
        """The tokens, with their talkers given, as `conditions` for a sweep or a fit of `network`."""
        own_node = self.talkers.get_indexer(pd.Index(tokens.talkers))[:, None] == np.arange(len(self.talkers))
        context = {} if self.contexts is None else {"context.values": self._context_nodes(tokens)}
        return sound(self.standardise(tokens)) | {"told.values": np.where(own_node, 1.0, -1.0)} | context

    def hear(
        self,
        tokens: Tokens,
        *,
        identify: Identify = "block",
        seed: int = 0,
        backend: Choice = "auto",
        progress: bool = True,
    ) -> Categorisation:
        """Run tokens through the fields. A block is all of one talker's tokens, in order.

        Args:
            tokens: The test tokens. Their categories are used only for scoring.
            identify: What the memory fields identify the talker from: the whole `"block"`, or the block
                so far (`"running"`). With `"given"`, the talker's node is switched on from outside.
            seed: For any noise that you have added to the circuit.
            backend: As in `simulate`.
            progress: Whether to show a progress bar.
        """
        if identify not in _WAYS:
            raise ModelError(f"There is no way to identify called {identify!r}. {suggestion(identify, _WAYS)}")
        if not len(tokens):
            raise DataError("There are no tokens to hear.")
        check_values(self.network, step=1.0)
        inputs, values = self.inputs(tokens), self.standardise(tokens)
        talker = self.talkers.get_indexer(pd.Index(tokens.talkers))
        if identify == "given":
            traces = np.broadcast_to(0.0, (*values.shape, VALUE.size))
        else:
            # Nothing is told, except that a talker with no memory is none of those who have one.
            inputs["told.values"] *= talker[:, None] < 0
            blocks = pd.factorize(tokens.talkers)[0]
            traces = hearing.remember(self.network, inputs, blocks, seed, backend, progress)
            if identify == "block":
                traces = traces[pd.Series(np.arange(len(tokens))).groupby(blocks).transform("max")]
        runs = hearing.categorise(self.network, inputs, traces, self.duration, seed, backend, progress)
        if not runs.ok.all():
            raise ModelError(f"The circuit diverged on {(~runs.ok).sum()} tokens. Weaken its excitation.")
        nodes = np.asarray(runs["talkers/output"])
        return Categorisation(
            activations=np.asarray(runs["categories"]),
            exact_activations=np.nan_to_num(self.exactly_shifted(tokens)) @ self.knowledge.weights
            + self.knowledge.biases,
            compensated=np.where(runs["rate/total"] > 0.5, cue_value(runs["rate"], runs["rate/total"]), np.nan),
            category=self.categories.get_indexer(pd.Index(tokens.categories)),
            talker=talker,
            winner=np.where(nodes.max(1) > 0.5, nodes.argmax(1), -1),
            missing=np.isnan(values),
            out_of_range=self.out_of_range(tokens),
            backend=runs.backend,
        )


def _count(labels: pd.Index | None) -> int:
    return 0 if labels is None else len(labels)
