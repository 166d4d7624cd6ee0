"""A listener: the circuit, with what it has learned from training tokens."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from dnfsim.core.checks import check_values
from dnfsim.core.errors import DataError, ModelError, suggestion
from dnfsim.core.network import Network
from dnfsim.models.cues import hearing
from dnfsim.models.cues.circuit import REACH, SOUND, TRACE_WIDTH, VALUE, Knowledge, bumps, circuit, cue_value
from dnfsim.models.cues.classifier import train_layer
from dnfsim.models.cues.responses import Responses
from dnfsim.models.cues.tokens import Tokens

Identify = Literal["block", "running", "given"]
_WAYS = ("block", "running", "given")


@dataclasses.dataclass(frozen=True)
class Listener:
    """The speech cue-compensation model of Jenkins & Tupper. Make one with `Listener.train`.

    Attributes:
        network: The circuit, which simulates, sweeps and fits like any other model.
        knowledge: What was preloaded into it.
        cues: The cues' names.
        centre: Each cue's mean over the training tokens.
        scale: Each cue's standard deviation over them.
        talkers: The known talkers, in the order of their nodes.
        categories: The categories, in the order of their units.
        shifts_out_of_range: How many stored shifts were beyond the adjustment field, and held at its edge.
    """

    network: Network
    knowledge: Knowledge
    cues: tuple[str, ...]
    centre: np.ndarray
    scale: np.ndarray
    talkers: pd.Index
    categories: pd.Index
    shifts_out_of_range: int

    @classmethod
    def train(cls, tokens: Tokens, *, compensate: bool = True, progress: bool = True) -> "Listener":
        """Preload the talkers' memories and shifts, and train the output layer on the shifted tokens.

        Args:
            tokens: The training tokens. Nothing else informs the listener.
            compensate: If false, every talker's shift is 0.
            progress: Whether to show a progress bar.
        """
        # Numbered by first appearance, so that renaming changes nothing.
        talker_of, talkers = pd.factorize(pd.Index(tokens.talkers))
        category_of, categories = pd.factorize(pd.Index(tokens.categories))
        if len(categories) < 2:
            raise DataError(f"Training needs two categories or more, but the tokens have {list(categories)}.")
        for cue in np.flatnonzero(np.isnan(tokens.values).all(0))[:1]:
            raise DataError(f"The cue {tokens.cues[cue]!r} has no value in any training token. Leave it out.")
        varies = np.nanmax(tokens.values, 0) > np.nanmin(tokens.values, 0)
        centre, scale = np.nanmean(tokens.values, 0), np.where(varies, np.nanstd(tokens.values, 0), 1.0)
        values = np.clip((tokens.values - centre) / scale, -REACH, REACH)

        means = pd.DataFrame(values).groupby(talker_of).mean().to_numpy()
        wanted = np.nan_to_num(np.nanmean(values, 0) - means) * compensate
        shifts = np.clip(wanted, -REACH, REACH)
        # Hebbian learning with a talker's node on settles at that talker's mean pattern.
        patterns = [np.nan_to_num(bumps(VALUE, values[talker_of == t], TRACE_WIDTH)) for t in range(len(talkers))]
        traces = np.stack([pattern.mean(0) for pattern in patterns], axis=-1)
        layer = train_layer(np.nan_to_num(values + shifts[talker_of]), category_of, progress)
        knowledge = Knowledge(traces, shifts, *layer)
        held = int((shifts != wanted).sum())
        return cls(circuit(knowledge), knowledge, tokens.cues, centre, scale, talkers, categories, held)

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
        """What perfect fields would make of the tokens: each cue plus its true talker's shift."""
        talker = self.talkers.get_indexer(pd.Index(tokens.talkers))
        shifts = np.where(talker[:, None] >= 0, self.knowledge.shifts[talker], 0.0)
        return np.clip(self.standardise(tokens), -REACH, REACH) + shifts

    def inputs(self, tokens: Tokens) -> dict[str, np.ndarray]:
        """The tokens, with their talkers given, as `conditions` for a sweep or a fit of `network`."""
        values = self.standardise(tokens)
        own_node = self.talkers.get_indexer(pd.Index(tokens.talkers))[:, None] == np.arange(len(self.talkers))
        return {
            "sound.position": np.nan_to_num(np.clip(values, -REACH, REACH)),
            "sound.amplitude": np.where(np.isnan(values), 0.0, SOUND),
            "told.values": np.where(own_node, 1.0, -1.0),
        }

    def hear(self, tokens: Tokens, *, identify: Identify = "block", seed: int = 0, progress: bool = True) -> Responses:
        """Run tokens through the fields. A block is all of one talker's tokens, in order.

        Args:
            tokens: The test tokens. Their categories are used only for scoring.
            identify: What the memory fields identify the talker from: the whole `"block"`, or the block
                so far (`"running"`). With `"given"`, the talker's node is switched on from outside.
            seed: For any noise that you have added to the circuit.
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
            traces = hearing.remember(self.network, inputs, blocks, seed, progress)
            if identify == "block":
                traces = traces[pd.Series(np.arange(len(tokens))).groupby(blocks).transform("max")]
        runs = hearing.categorise(self.network, inputs, traces, seed, progress)
        if not runs.ok.all():
            raise ModelError(f"The circuit diverged on {(~runs.ok).sum()} tokens. Weaken its excitation.")
        nodes = np.asarray(runs["talkers/output"])
        return Responses(
            activations=np.asarray(runs["categories"]),
            exact_activations=np.nan_to_num(self.exactly_shifted(tokens)) @ self.knowledge.weights
            + self.knowledge.biases,
            compensated=np.where(runs["rate/total"] > 0.5, cue_value(runs["rate"], runs["rate/total"]), np.nan),
            category=self.categories.get_indexer(pd.Index(tokens.categories)),
            talker=talker,
            winner=np.where(nodes.max(1) > 0.5, nodes.argmax(1), -1),
            missing=np.isnan(values),
            out_of_range=self.out_of_range(tokens),
        )
