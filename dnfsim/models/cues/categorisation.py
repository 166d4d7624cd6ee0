"""What a listener made of some tokens, and how well it did."""

import dataclasses

import numpy as np

from dnfsim.engine.backends import Backend
from dnfsim.models.cues.classifier import log_shares


@dataclasses.dataclass(frozen=True, repr=False)
class Categorisation:
    """One row for each token. Categories and talkers are numbered as in the listener; -1 is none of them.

    Attributes:
        activations: Of the category units, through the fields.
        exact_activations: Of the same units, given each cue plus the true talker's exact shift.
        compensated: Where each normalised field peaked, in standard deviations; NaN if it did not.
        category: The intended category.
        talker: The true talker.
        winner: The talker whose node won.
        missing: Which cues had no value.
        out_of_range: Which cues were beyond the fields' range, and were heard at its edge.
        backend: As in a `Run`.
    """

    activations: np.ndarray
    exact_activations: np.ndarray
    compensated: np.ndarray
    category: np.ndarray
    talker: np.ndarray
    winner: np.ndarray
    missing: np.ndarray
    out_of_range: np.ndarray
    backend: Backend

    @property
    def shares(self) -> np.ndarray:
        """Each category unit's share of the layer's output."""
        return np.exp(np.asarray(log_shares(self.activations)))

    @property
    def accuracy(self) -> float:
        """How often the most active unit is the intended category."""
        return float(np.mean(self.activations.argmax(1) == self.category))

    @property
    def accuracy_probabilistic(self) -> float:
        """The intended category's mean share of the output."""
        own = self.shares[np.arange(len(self.category)), self.category]
        return float(np.mean(np.where(self.category >= 0, own, 0.0)))

    @property
    def arithmetic_accuracy(self) -> float:
        """The accuracy of the same output layer with the true talker's exact shift."""
        return float(np.mean(self.exact_activations.argmax(1) == self.category))

    @property
    def talker_identification(self) -> float:
        """The share of tokens on which the true talker's node won. An unknown talker has no node."""
        return float(np.mean((self.winner == self.talker) & (self.talker >= 0)))

    def __repr__(self) -> str:
        return f"Categorisation({len(self.category)} tokens, accuracy {self.accuracy:.3f})"
