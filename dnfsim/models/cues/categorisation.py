"""What a listener made of some tokens, and how well it did."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from dnfsim.engine.backends import Backend
from dnfsim.models.cues.scores import Scores


@dataclasses.dataclass(frozen=True, repr=False)
class Categorisation(Scores):
    """One row for each token. Categories and talkers are numbered as in the listener; -1 is none of them.

    Attributes:
        talkers: The listener's.
        centre: The listener's mean of each cue.
        scale: Its standard deviation.
        activations: Of the category units, through the fields.
        exact_activations: Of the same units, given each cue plus the true talker's exact shift.
        compensated: Where each normalised field peaked, in standard deviations; NaN if it did not.
        adjustment: Likewise for the adjustment field, which holds the shift for the talker.
        talker_nodes: Each talker's share of the recall. What is left of 1 is a stranger's.
        out_of_range: Which cues were beyond the fields' range, and were heard at its edge.
        backend: As in a `Run`.
    """

    talkers: pd.Index
    centre: np.ndarray
    scale: np.ndarray
    activations: np.ndarray
    exact_activations: np.ndarray
    compensated: np.ndarray
    adjustment: np.ndarray
    talker_nodes: np.ndarray
    out_of_range: np.ndarray
    backend: Backend

    @property
    def talker(self) -> np.ndarray:
        """The true talker."""
        return self.talkers.get_indexer(pd.Index(self.tokens.talkers))

    @property
    def winner(self) -> np.ndarray:
        """The talker with the largest share of the recall, unless a stranger's is larger."""
        nodes = self.talker_nodes
        return np.where(nodes.max(1) > 1.001 * (1 - nodes.sum(1)), nodes.argmax(1), -1)

    @property
    def missing(self) -> np.ndarray:
        """Which cues had no value."""
        return np.isnan(self.tokens.values)

    @property
    def arithmetic_accuracy(self) -> float:
        """The accuracy of the same output layer with the true talker's exact shift."""
        return float(np.mean(self.exact_activations.argmax(1) == self.category))

    @property
    def talker_identification(self) -> float:
        """The share of tokens on which the true talker's node won. An unknown talker has no node."""
        return float(np.mean((self.winner == self.talker) & (self.talker >= 0)))

    def cues_by_stage(self) -> dict[str, np.ndarray]:
        """The cues as they were `heard`, and `compensated` as the normalised fields held them, in the table's units."""
        stages = {"heard": self.tokens.values, "compensated": self.compensated * self.scale + self.centre}
        return {stage: np.exp(values).round(9) if self.tokens.log else values for stage, values in stages.items()}

    def to_table(self) -> pd.DataFrame:
        """A row for each token: the response, each category's share, who was heard, and the cues in their own units."""
        tokens, scores = self.tokens, self._by_token()
        columns: dict[str, Any] = {
            "talker": tokens.talkers,
            **({} if tokens.contexts is None else {"context": tokens.contexts}),
            "category": tokens.categories,
            "response": self.categories[self.shares.argmax(1)],
            "correct": scores["accuracy"].astype(int),
            **scores.filter(["listeners"]),
            "talker_heard": np.where(self.winner >= 0, self.talkers.to_numpy(object)[self.winner], None),
            "talker_share": self.talker_nodes.max(1) * (self.winner >= 0),
        }
        columns |= {f"P({name})": own for name, own in zip(self.categories, self.shares.T, strict=True)}
        for stage, values in self.cues_by_stage().items():
            columns |= {f"{cue} {stage}": own for cue, own in zip(tokens.cues, values.T, strict=True)}
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return f"Categorisation({len(self.category)} tokens, accuracy {self.accuracy:.3f})"
