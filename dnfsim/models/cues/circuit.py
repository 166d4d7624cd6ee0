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
CONTEXT_SHIFT = dataclasses.replace(SHIFT, name="context shift")
COMPENSATED = Axis("compensated", 81, bounds=(-10, 10), unit="SD")

DURATION = 40
"""The steps that one token takes."""
CONTEXT_DELAY = 20
"""How many more it takes with a second context."""

SOUND = 6.0
"""The amplitude of a cue that is present."""

TRACE_WIDTH = 0.15
"""The width of one token's trace in long-term memory."""

WEAKEST_MATCH = 0.5
"""The cosine between recent speech and a talker's memory below which that talker's node stays off."""

_MATCH_GAIN = 1000.0  # so high that close matches, too, are decided within a few steps
SHIFT_WIDTH = 0.6


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """What the circuit has learned, with cues in standard deviations.

    Attributes:
        traces: How often each talker has used each value, by cue, site of `VALUE` and talker.
        shifts: What to add to each cue of each talker, by talker and cue.
        weights: From compensated cues to categories.
        biases: Of the categories.
        context_shifts: What to add in each second context, by context and cue; `None` if there is none.
    """

    traces: np.ndarray
    shifts: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    context_shifts: np.ndarray | None = None


def bumps(axis: Axis, positions: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian of height 1 at each position, with the sites as a new last dimension."""
    return np.exp(-0.5 * ((axis.sites - positions[..., None]) / width) ** 2)


def sound(values: np.ndarray) -> dict[str, np.ndarray]:
    """The values of the input `sound` for tokens, given in standard deviations and with NaN for a missing cue."""
    return {
        "sound.position": np.nan_to_num(np.clip(values, -REACH, REACH)),
        "sound.amplitude": np.where(np.isnan(values), 0.0, SOUND),
    }


def cue_value(rate: Any, total: Any) -> Any:
    """The compensated cue that a rate unit stands for: it fires at 1.5 for 0, and rises by 1 across its field."""
    return (rate - 1.5 * total) * float(np.ptp(COMPENSATED.sites))


Subcircuit = tuple[Mapping[str, Part], dict[str, Connection]]


def circuit(knowledge: Knowledge) -> Network:
    """All eight stages, listening to silence. A token is a value of `sound.position` and `sound.amplitude`."""
    talkers, cues = knowledge.shifts.shape
    cue, talker = Axis("cue", cues), Axis("talker", talkers)
    contexts = knowledge.context_shifts
    return joined(
        perception(cue),
        _identification(cue, talker, knowledge),
        _adjustment(cue, talker, knowledge),
        *([] if contexts is None else [_second_context(cue, contexts)]),
        compensation(cue, "adjustment" if contexts is None else "total adjustment"),
        _categorisation(cue, knowledge),
    )


def joined(*stages: Subcircuit) -> Network:
    """One network of several stages."""
    return Network(
        [pair for parts, _ in stages for pair in parts.items()],
        [pair for _, connections in stages for pair in connections.items()],
    )


def ridge_field(cue: Axis, axis: Axis) -> Field:
    """A field that makes one peak of an input of height 7, for `ridge` to send on."""
    return Field(
        (cue, axis), tau=3.0, resting_level=-5.0, beta=1.6, kernel=GaussKernel(0.4, 1.5, 1.0, over=(axis.name,))
    )


def ridge(source: str, target: str, axis: Axis, *, strong: bool = False) -> dict[str, Connection]:
    """From a `ridge_field` into a transform field. Of its two ridges, one must be as strong as `heard_ridge`."""
    return link(source, target, 13.3 if strong else 9.5, kernel=GaussKernel(0.5, over=(axis.name,)))


def heard_ridge(target: str) -> dict[str, Connection]:
    """From the attended cue into a transform field."""
    return link("attention", target, 1.5, weights=Weights(bumps(HEARD, VALUE.sites, 0.4), ("value",), ("heard",)))


def transformation(
    names: tuple[str, str], cue: Axis, operands: tuple[Axis, Axis], result: Axis, operation: Any = "add"
) -> Subcircuit:
    """A transform field, and the field that its diagonal drives."""
    kernel = GaussKernel(0.3, 1.0, 0.5, over=tuple(axis.name for axis in operands))
    parts = {
        names[0]: TransformField(
            (cue, *operands), result=result, operation=operation, tau=3.0, resting_level=-12.0, beta=2.0, kernel=kernel
        ),
        names[1]: Field(
            (cue, result), tau=2.0, resting_level=-8.0, beta=1.5, kernel=GaussKernel(0.4, 1.0, 1.0, over=(result.name,))
        ),
    }
    return parts, link(*names, 35.0, kernel=GaussKernel(0.6, over=(result.name,)))


def link(source: str, target: str, strength: float = 1.0, **options: Any) -> dict[str, Connection]:
    """A connection, under a name that says what it joins."""
    return {f"{source} to {target}".replace("/", " "): Connection(source, target, strength, **options)}


def perception(cue: Axis) -> Subcircuit:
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
        link("sound", "input")
        | link("input", "attention", 6.5, kernel=GaussKernel(0.2, over=("value",)))
        | link("input", "working memory", 2.5, kernel=GaussKernel(0.2, over=("value",)))
        | link("attention", "working memory", 2.5, kernel=GaussKernel(0.2, over=("value",)))
        | link("working memory", "recent")
    )


def _identification(cue: Axis, talker: Axis, knowledge: Knowledge) -> Subcircuit:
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
        link("recent", "long-term memory")
        | link("long-term memory", "talkers", _MATCH_GAIN)
        | link("told", "talkers", _MATCH_GAIN)
    )


def _adjustment(cue: Axis, talker: Axis, knowledge: Knowledge) -> Subcircuit:
    """The rest of stage 5: the winner recalls its shifts, and suppresses a default peak at 0."""
    stored = bumps(SHIFT, knowledge.shifts, SHIFT_WIDTH)
    parts = {
        "stored shifts": HebbianMemory(talker, (cue, SHIFT), weights=stored, learning_rate=None, rule="outstar"),
        "no winner": Node(tau=2.0, resting_level=5.0),
        "default": GaussInput((SHIFT,), position=0.0, width=SHIFT_WIDTH),
        "adjustment": ridge_field(cue, SHIFT),
    }
    return parts, (
        link("talkers", "stored shifts")
        | link("talkers", "no winner", -10.0)
        | link("stored shifts", "adjustment", 7.0)
        | link("default", "adjustment", 7.0, gate="no winner")
    )


def _second_context(cue: Axis, shifts: np.ndarray) -> Subcircuit:
    """A second transform field adds the context's shift to the talker's. The last context stands for unknown ones."""
    context = Axis("context", len(shifts) + 1)
    stored = bumps(CONTEXT_SHIFT, np.vstack([shifts, np.zeros(cue.size)]), SHIFT_WIDTH)
    parts, connections = transformation(("context transform", "total adjustment"), cue, (SHIFT, CONTEXT_SHIFT), SHIFT)
    return {
        "context": ArrayInput((context,), np.eye(context.size)[-1]),
        "context shifts": HebbianMemory(context, (cue, CONTEXT_SHIFT), weights=stored, learning_rate=None),
        "context adjustment": ridge_field(cue, CONTEXT_SHIFT),
        **parts,
    }, (
        link("context", "context shifts")
        | link("context shifts", "context adjustment", 7.0)
        | ridge("adjustment", "context transform", SHIFT, strong=True)
        | ridge("context adjustment", "context transform", CONTEXT_SHIFT)
        | connections
    )


def compensation(cue: Axis, adjustment: str) -> Subcircuit:
    """Subcircuit 6: two ridges cross, and the diagonal through the crossing is cue plus adjustment."""
    parts, connections = transformation(("transform", "normalised"), cue, (HEARD, SHIFT), COMPENSATED)
    return parts, heard_ridge("transform") | ridge(adjustment, "transform", SHIFT) | connections


def _categorisation(cue: Axis, knowledge: Knowledge) -> Subcircuit:
    """Stages 7 and 8: a rate unit for each cue, and one layer of sigmoid units for the categories."""
    category = Axis("category", len(knowledge.biases))
    parts = {
        "rate": PlaceToRate((cue, COMPENSATED)),
        "categories": Field((category,), tau=1.0, resting_level=knowledge.biases, beta=1.0),
    }
    # The two connections add up to the weights times `cue_value`. So a missing cue, with no rate and no
    # total, favours no category.
    return parts, (
        link("normalised", "rate")
        | link("rate", "categories", cue_value(1.0, 0.0), weights=knowledge.weights)
        | link("rate/total", "categories", cue_value(0.0, 1.0), weights=knowledge.weights)
    )
