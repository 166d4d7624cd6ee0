"""The circuit of the cue-compensation model, as one `Network`.

The paper gives the architecture and no equations or values, so the values here are ours. They were chosen
for the precision of the transform, and fit any table because cues arrive in standard deviations.
Every field has a `cue` axis along which nothing interacts: that is the circuit's one copy per cue.
"""

import collections
import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import equinox as eqx
import numpy as np

from dnfsim.analysis.place_to_rate import PlaceToRate, RateToPlace
from dnfsim.core.axes import Axis
from dnfsim.core.connection import Connection, Weights
from dnfsim.core.network import Network
from dnfsim.core.part import Part
from dnfsim.fields.field import Field, Node
from dnfsim.fields.inputs import ArrayInput, Boost, GaussInput
from dnfsim.fields.kernels import GaussKernel, MexicanHat
from dnfsim.fields.memory import HebbianMemory
from dnfsim.fields.noise import Noise
from dnfsim.fields.transform import TransformField
from dnfsim.models.cues.axes import COMPENSATED, CONTEXT_SHIFT, HEARD, REACH, SHIFT, SHIFT_WIDTH, VALUE, bumps
from dnfsim.models.cues.classifier import Layer
from dnfsim.models.cues.knowledge import Knowledge
from dnfsim.models.cues.recent import HABIT, RecentSpeech
from dnfsim.models.cues.shifts import StoredShifts

SOUND = 6.0
"""The amplitude of a cue that is present."""

PEAK_MASS = 4.7
"""The summed output of a peak in working memory."""

IDENTIFYING = ("working memory", "long-term memory", "recent", "token ends")
"""The parts that are needless when the talker is given."""

_NOISE_WIDTH = 0.3
_TOLD_GAIN = 1e4  # outweighs any evidence
_STEEP = 1e5


def duration(with_context: bool) -> int:
    """The steps that one token takes."""
    return 60 if with_context else 40


def sound(values: np.ndarray) -> dict[str, np.ndarray]:
    """The values of the input `sound` for tokens, given in standard deviations and with NaN for a missing cue."""
    return {
        "sound.position": np.nan_to_num(np.clip(values, -REACH, REACH)),
        "sound.amplitude": np.where(np.isnan(values), 0.0, SOUND),
    }


def cue_value(rate: Any, total: Any, axis: Axis = COMPENSATED) -> Any:
    """The place that a rate unit stands for: it fires at 1.5 for 0, and rises by 1 across its field."""
    return (rate - 1.5 * total) * float(np.ptp(axis.sites))


Subcircuit = tuple[Mapping[str, Part], dict[str, Connection]]


def circuit(knowledge: Knowledge, noise: float = 0.0) -> Network:
    """All eight stages, listening to silence. A token is a value of `sound.position` and `sound.amplitude`."""
    talkers, cues = knowledge.shifts.shape
    cue, talker, contexts = Axis("cue", cues), Axis("talker", talkers), knowledge.stored[1:]
    return joined(
        perception(cue),
        _identification(cue, talker, knowledge),
        *_adjustment(cue, talker, knowledge.stored[0]),
        *(_second_context(cue, contexts[0]) if contexts else ()),
        compensation(cue, "total adjustment" if contexts else "adjustment"),
        *_categorisation(cue, knowledge),
        noise=noise,
    )


def joined(*stages: Subcircuit, noise: float = 0.0) -> Network:
    """One network of several stages. Any noise goes into each field over a cue's values."""

    def noisy(part: Part) -> Part:
        if not noise or not isinstance(part, Field) or part.axes[0].name != "cue":
            return part
        return dataclasses.replace(part, noise=Noise(noise, _NOISE_WIDTH, tuple(axis.name for axis in part.axes[1:])))

    return Network(
        [(name, noisy(part)) for parts, _ in stages for name, part in parts.items()],
        [pair for _, connections in stages for pair in connections.items()],
    )


def only(network: Network, parts: Mapping[str, Part]) -> Network:
    """With these parts alone, and the connections among them. It is not tried out again, as a new network is."""
    connections = collections.OrderedDict(
        (name, each)
        for name, each in network.connections.items()
        if all(end.partition("/")[0] in parts for end in (*each.signals, each.port))
    )
    return eqx.tree_at(lambda own: (own.parts, own.connections), network, (dict(parts), connections))


def without(network: Network, names: Collection[str]) -> Network:
    """Less some of its parts."""
    return only(network, {name: part for name, part in network.parts.items() if name not in names})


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


def centre(
    source: str, field: str, cue: Axis, axis: Axis, gain: float = 1.0, zero: Any = 0.0, limit: Any = REACH
) -> Subcircuit:
    """A field with its peak at the centre of mass of a pattern, which may have several humps, less `zero`."""
    rate, place = f"{source} rate", f"{source} centre"
    parts = {
        rate: PlaceToRate((cue, COMPENSATED)),
        place: RateToPlace((cue, axis), np.subtract.outer(COMPENSATED.sites[[0, -1]], zero), SHIFT_WIDTH, limit),
        field: ridge_field(cue, axis),
    }
    reading = link(source, rate, gain) | link(rate, place) | link(f"{rate}/total", f"{place}/total")
    return parts, reading | link(place, field, 7.0)


def perception(cue: Axis) -> Subcircuit:
    """Stages 1 to 3: input, attention and working memory."""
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
    }
    return parts, (
        link("sound", "input")
        | link("input", "attention", 6.5, kernel=GaussKernel(0.2, over=("value",)))
        | link("input", "working memory", 2.5, kernel=GaussKernel(0.2, over=("value",)))
        | link("attention", "working memory", 2.5, kernel=GaussKernel(0.2, over=("value",)))
    )


def _identification(cue: Axis, talker: Axis, knowledge: Knowledge) -> Subcircuit:
    """Stages 4 and 5: long-term memory for each voice, and nodes that share one unit of output by its matches."""
    voices = Axis("voice", talker.size + 1), Axis("kind", len(knowledge.frequencies))
    end, paper = duration(bool(knowledge.stored[1:])), knowledge.one_winner
    parts = {
        "long-term memory": HebbianMemory((cue, VALUE), voices, weights=knowledge.memory, learning_rate=None),
        "recent": RecentSpeech((HABIT, *voices), knowledge.frequencies, **({"trust": 1.0} if paper else {})),
        "token ends": Boost(onset=end - 1, offset=end),
        "told": ArrayInput((talker,), np.zeros(talker.size)),
        "talkers": Field(
            (talker,), tau=2.0, resting_level=0.0, beta=_STEEP if paper else 1.0, output_function="competitive"
        ),
    }
    return parts, (
        link("working memory", "long-term memory", 1 / PEAK_MASS)
        | link("long-term memory", "recent")
        | link("token ends", "recent/gate")
        | link("recent", "talkers")
        | link("told", "talkers", _TOLD_GAIN)
    )


def _remainder() -> Node:
    """A node whose output is what its inhibition leaves of 1."""
    return Node(tau=2.0, resting_level=1.0, output_function="rectified")


def _adjustment(cue: Axis, talker: Axis, stored: StoredShifts) -> list[Subcircuit]:
    """The rest of stage 5: the talkers recall their shifts, and what they leave of the output recalls a shift of 0."""
    parts = {
        "stored shifts": HebbianMemory(talker, (cue, COMPENSATED), weights=stored.weights, learning_rate=None),
        "no winner": _remainder(),
        "default": ArrayInput((cue, COMPENSATED), stored.neutral),
    }
    connections = (
        link("talkers", "stored shifts")
        | link("talkers", "no winner", -1.0)
        | link("default", "stored shifts rate", gate="no winner")
    )
    return [(parts, connections), centre("stored shifts", "adjustment", cue, SHIFT, 1.0, stored.zero, stored.limit)]


def _second_context(cue: Axis, stored: StoredShifts) -> list[Subcircuit]:
    """A second transform field adds the context's shift to the talker's. The last context stands for unknown ones."""
    context, weights = Axis("context", len(stored.weights) + 1), np.stack([*stored.weights, stored.neutral])
    parts = {
        "context": ArrayInput((context,), np.eye(context.size)[-1]),
        "context shifts": HebbianMemory(context, (cue, COMPENSATED), weights=weights, learning_rate=None),
    }
    connections = (
        link("context", "context shifts")
        | ridge("adjustment", "context transform", SHIFT, strong=True)
        | ridge("context adjustment", "context transform", CONTEXT_SHIFT)
    )
    return [
        (parts, connections),
        centre("context shifts", "context adjustment", cue, CONTEXT_SHIFT, 1.0, stored.zero, stored.limit),
        transformation(("context transform", "total adjustment"), cue, (SHIFT, CONTEXT_SHIFT), SHIFT),
    ]


def compensation(cue: Axis, adjustment: str) -> Subcircuit:
    """Subcircuit 6: two ridges cross, and the diagonal through the crossing is cue plus adjustment."""
    parts, connections = transformation(("transform", "normalised"), cue, (HEARD, SHIFT), COMPENSATED)
    return parts, heard_ridge("transform") | ridge(adjustment, "transform", SHIFT) | connections


def _categorisation(cue: Axis, knowledge: Knowledge) -> list[Subcircuit]:
    """Stages 7 and 8: rate units for each cue, and one layer of sigmoid units for the categories."""
    units = {"rate": PlaceToRate((cue, COMPENSATED)), "adjustment rate": PlaceToRate((cue, SHIFT))}
    stages: list[Subcircuit] = [
        (units, link("normalised", "rate") | link("adjustment", "adjustment rate")),
        _layer("categories", knowledge.layer),
    ]
    if knowledge.correction is not None:
        doubting = link("talkers", "doubt", -1.0, gate="talkers") | link("correction/state", "categories", gate="doubt")
        stages += [_layer("correction", knowledge.correction), ({"doubt": _remainder()}, doubting)]
    return stages


def _layer(name: str, layer: Layer) -> Subcircuit:
    """A unit's two connections add up to its weights times `cue_value`. A peak also takes back its cue's absence."""
    connections: dict[str, Connection] = {}
    units = ("rate", COMPENSATED, layer.weights, layer.absences), ("adjustment rate", SHIFT, layer.shift_weights, 0.0)
    for unit, axis, weights, absences in units:
        connections |= link(unit, name, cue_value(1.0, 0.0, axis), weights=weights)
        connections |= link(f"{unit}/total", name, weights=cue_value(0.0, 1.0, axis) * weights - absences)
    category, biases = Axis("category", len(layer.biases)), layer.biases + layer.absences.sum(0)
    return {name: Field((category,), tau=1.0, resting_level=biases, beta=1.0)}, connections
