"""What the circuit knows, and how it comes by that from training tokens."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from dnfsim.models.cues import rehearsal, voices
from dnfsim.models.cues.axes import REACH
from dnfsim.models.cues.classifier import Layer, train_layer
from dnfsim.models.cues.shifts import Rule, StoredShifts, estimate, left_out


@dataclasses.dataclass(frozen=True)
class Memories:
    """What hearing the training tokens leaves, whether the circuit learns it or it is worked out.

    Attributes:
        traces: How often each value was heard, by cue, talker, category and site.
        stored: The shifts of the talkers, and of any second contexts.
        influence: The share that each training value has in its talker's shift.
    """

    traces: np.ndarray
    stored: list[StoredShifts]
    influence: np.ndarray

    @classmethod
    def preloaded(
        cls, values: np.ndarray, categories: np.ndarray, factors: Sequence[np.ndarray], rule: Rule
    ) -> "Memories":
        """By arithmetic, as in the paper."""
        traces = voices.traces(values, factors[0], categories)
        shifts, influence = estimate(values, categories, factors, rule)
        return cls(traces, [StoredShifts.of(each) for each in shifts], influence)


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """The circuit's weights, with cues in standard deviations.

    Attributes:
        memory: Of long-term memory, by cue, site, voice and category.
        frequencies: Of those categories.
        stored: The shifts of the talkers, and of any second contexts.
        layer: The output layer.
        correction: What is added to the layer as far as the talker is in doubt; `None` if nothing is.
        one_winner: Whether the talker who matches best takes all, as in the paper.
    """

    memory: np.ndarray
    frequencies: np.ndarray
    stored: list[StoredShifts]
    layer: Layer
    correction: Layer | None = None
    one_winner: bool = False

    @property
    def shifts(self) -> np.ndarray:
        """What is added to each cue, by talker and cue."""
        return self.stored[0].values

    @property
    def context_shifts(self) -> np.ndarray | None:
        """The same by second context; `None` if there is none."""
        return self.stored[1].values if self.stored[1:] else None

    @classmethod
    def consolidated(
        cls,
        memories: Memories,
        values: np.ndarray,
        categories: np.ndarray,
        factors: Sequence[np.ndarray],
        compensated: np.ndarray,
        rule: Rule,
    ) -> "Knowledge":
        """From the memories and the tokens that left them. `compensated` says which cues get their shifts."""
        stored, room = [], REACH * compensated
        for each in memories.stored:  # each gets the room that those before it leave in the adjustment field
            stored.append(dataclasses.replace(each, limit=room))
            room = room - np.abs(stored[-1].values).max(0)
        talkers, count, wanted = factors[0], categories.max() + 1, stored[0].wanted
        in_context = values + sum(each.values[own] for each, own in zip(stored[1:], factors[1:], strict=True))
        if rule == "paper":
            shifted = in_context + stored[0].values[talkers]
            layer = train_layer(shifted, np.zeros_like(shifted), categories, count)
            return cls(voices.as_in_the_paper(memories.traces), np.ones(1), stored, layer, one_winner=True)

        moves = left_out(in_context, wanted[talkers], categories, memories.influence)
        shifts = np.clip(moves, -stored[0].limit, stored[0].limit)
        layer = train_layer(in_context + shifts, shifts, categories, count)
        expected = voices.Voices.of(values, moves, categories, wanted)
        memory = expected.weights(memories.traces, expected.worth(values, talkers, categories))
        tokens = values, in_context, talkers, categories, memories.influence
        doubting = (
            rehearsal.correction(layer, expected.weights(), stored[0].values, *tokens) if compensated.any() else None
        )
        return cls(memory, np.bincount(categories) / len(categories), stored, layer, doubting)
