"""The circuit of the cue-compensation model, as one `Network`.

The paper gives the architecture and no equations or values, so the values here are ours. They were chosen
for the precision of the transform, and fit any table because cues arrive in standard deviations.
Every field has a `cue` axis along which nothing interacts: that is the circuit's one copy per cue.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from dnfsim.analysis.place_to_rate import PlaceToRate
from dnfsim.core.axes import Axis
from dnfsim.core.connection import Connection, Weights
from dnfsim.core.network import Network
from dnfsim.core.part import Part
from dnfsim.fields.field import Field, Node
from dnfsim.fields.inputs import ArrayInput, GaussInput
from dnfsim.fields.kernels import GaussKernel, GlobalKernel, MexicanHat
from dnfsim.fields.memory import HebbianMemory, MemoryTrace
from dnfsim.fields.transform import TransformField

REACH = 4.0
"""How far a cue or a shift may lie from 0, in standard deviations, with its whole peak inside the field."""

VALUE = Axis("value", 101, bounds=(-5, 5), unit="SD")
HEARD = Axis("heard", 41, bounds=(-5, 5), unit="SD")  # coarser, because the transform has the square of it
SHIFT = Axis("shift", 41, bounds=(-5, 5), unit="SD")
COMPENSATED = Axis("compensated", 81, bounds=(-10, 10), unit="SD")

DURATION = 40
"""The steps that one token takes."""

SOUND = 6.0
"""The amplitude of a cue that is present."""

TRACE_WIDTH = 0.15
"""The width of one token's trace in long-term memory."""

WEAKEST_MATCH = 0.5
"""The cosine between recent speech and a talker's memory below which that talker's node stays off."""

_MATCH_GAIN = 1000.0  # so high that close matches, too, are decided within a few steps
_SHIFT_WIDTH = 0.6


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """What the circuit has learned, with cues in standard deviations.

    Attributes:
        traces: How often each talker has used each value, by cue, site of `VALUE` and talker.
        shifts: What to add to each cue of each talker, by talker and cue.
        weights: From compensated cues to categories.
        biases: Of the categories.
    """

    traces: np.ndarray
    shifts: np.ndarray
    weights: np.ndarray
    biases: np.ndarray


def bumps(axis: Axis, positions: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian of height 1 at each position, with the sites as a new last dimension."""
    return np.exp(-0.5 * ((axis.sites - positions[..., None]) / width) ** 2)


def cue_value(rate: Any, total: Any) -> Any:
    """The compensated cue that a rate unit stands for: it fires at 1.5 for 0, and rises by 1 across its field."""
    return (rate - 1.5 * total) * float(np.ptp(COMPENSATED.sites))


_Stage = tuple[Mapping[str, Part], dict[str, Connection]]


def circuit(knowledge: Knowledge) -> Network:
    """All eight stages, listening to silence. A token is a value of `sound.position` and `sound.amplitude`."""
    talkers, cues = knowledge.shifts.shape
    cue, talker = Axis("cue", cues), Axis("talker", talkers)
    stages = [
        _perception(cue),
        _identification(cue, talker, knowledge),
        _adjustment(cue, talker, knowledge),
        _compensation(cue),
        _categorisation(cue, knowledge),
    ]
    return Network(
        [pair for parts, _ in stages for pair in parts.items()],
        [pair for _, connections in stages for pair in connections.items()],
    )


def _link(source: str, target: str, strength: float = 1.0, **options: Any) -> dict[str, Connection]:
    return {f"{source} to {target}".replace("/", " "): Connection(source, target, strength, **options)}


def _perception(cue: Axis) -> _Stage:
    """Stages 1 to 3: input, attention and working memory, with the trace of the block so far."""
    axes, silence = (cue, VALUE), np.zeros(cue.size)
    parts = {
        "sound": GaussInput(axes, position=silence, width=0.3, amplitude=silence, over=("value",)),
        "input": Field(axes, tau=2.0, resting_level=-3.5, beta=3.0, kernel=GaussKernel(0.2, 1.0, over=("value",))),
        "attention": Field(
            axes, tau=3.0, resting_level=-4.0, beta=2.0, kernel=GaussKernel(0.45, 12.0, 8.0, over=("value",))
        ),
        "working memory": Field(
            axes, tau=3.0, resting_level=-4.0, beta=2.0, kernel=MexicanHat(24.0, 0.12, 24.0, 0.3, over=("value",))
        ),
        "recent": MemoryTrace(axes, tau_build=2e4, tau_decay=2e4),
    }
    return parts, (
        _link("sound", "input")
        | _link("input", "attention", 6.5, kernel=GaussKernel(0.2, over=("value",)))
        | _link("input", "working memory", 2.5, kernel=GaussKernel(0.2, over=("value",)))
        | _link("attention", "working memory", 2.5, kernel=GaussKernel(0.2, over=("value",)))
        | _link("working memory", "recent")
    )


def _identification(cue: Axis, talker: Axis, knowledge: Knowledge) -> _Stage:
    """Stages 4 and 5: long-term memory for each talker, and nodes that compete on its sums."""
    parts = {
        "long-term memory": HebbianMemory(
            (cue, VALUE), talker, weights=knowledge.traces, learning_rate=None, normalise=True
        ),
        "told": ArrayInput((talker,), np.zeros(talker.size)),
        "talkers": Field(
            (talker,),
            tau=2.0,
            resting_level=-_MATCH_GAIN * WEAKEST_MATCH,
            output_function="competitive",
            kernel=GlobalKernel(excitation=50.0),
        ),
    }
    return parts, (
        _link("recent", "long-term memory")
        | _link("long-term memory", "talkers", _MATCH_GAIN)
        | _link("told", "talkers", _MATCH_GAIN)
    )


def _adjustment(cue: Axis, talker: Axis, knowledge: Knowledge) -> _Stage:
    """The rest of stage 5: the winner recalls its shifts, and suppresses a default peak at 0."""
    stored = bumps(SHIFT, knowledge.shifts, _SHIFT_WIDTH)
    parts = {
        "stored shifts": HebbianMemory(talker, (cue, SHIFT), weights=stored, learning_rate=None, rule="outstar"),
        "no winner": Node(tau=2.0, resting_level=5.0),
        "default": GaussInput((SHIFT,), position=0.0, width=_SHIFT_WIDTH),
        "adjustment": Field(
            (cue, SHIFT), tau=3.0, resting_level=-5.0, beta=1.6, kernel=GaussKernel(0.4, 1.5, 1.0, over=("shift",))
        ),
    }
    return parts, (
        _link("talkers", "stored shifts")
        | _link("talkers", "no winner", -10.0)
        | _link("stored shifts", "adjustment", 7.0)
        | _link("default", "adjustment", 7.0, gate="no winner")
    )


def _compensation(cue: Axis) -> _Stage:
    """Stage 6: two ridges cross, and the diagonal through the crossing is cue plus adjustment."""
    coarsen = bumps(HEARD, VALUE.sites, 0.4)
    parts = {
        "transform": TransformField(
            (cue, HEARD, SHIFT),
            result=COMPENSATED,
            tau=3.0,
            resting_level=-12.0,
            beta=2.0,
            kernel=GaussKernel(0.3, 1.0, 0.5, over=("heard", "shift")),
        ),
        "normalised": Field(
            (cue, COMPENSATED),
            tau=2.0,
            resting_level=-8.0,
            beta=1.5,
            kernel=GaussKernel(0.4, 1.0, 1.0, over=("compensated",)),
        ),
    }
    return parts, (
        _link("attention", "transform", 1.5, weights=Weights(coarsen, ("value",), ("heard",)))
        | _link("adjustment", "transform", 9.5, kernel=GaussKernel(0.5, over=("shift",)))
        | _link("transform", "normalised", 35.0, kernel=GaussKernel(0.6, over=("compensated",)))
    )


def _categorisation(cue: Axis, knowledge: Knowledge) -> _Stage:
    """Stages 7 and 8: a rate unit for each cue, and one layer of sigmoid units for the categories."""
    category = Axis("category", len(knowledge.biases))
    parts = {
        "rate": PlaceToRate((cue, COMPENSATED)),
        "categories": Field((category,), tau=1.0, resting_level=knowledge.biases, beta=1.0),
    }
    # The two connections add up to the weights times `cue_value`. So a missing cue, with no rate and no
    # total, favours no category.
    return parts, (
        _link("normalised", "rate")
        | _link("rate", "categories", cue_value(1.0, 0.0), weights=knowledge.weights)
        | _link("rate/total", "categories", cue_value(0.0, 1.0), weights=knowledge.weights)
    )
