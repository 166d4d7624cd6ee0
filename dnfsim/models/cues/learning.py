"""The circuit that learns talkers' memories and shifts while it listens.

A known category recalls the value that it expects. A transform field subtracts the heard value from that, and the
talker stores the difference. The category in turn stores the heard value plus the talker's shift so far.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnfsim.core.axes import Axis
from dnfsim.core.connection import Connection
from dnfsim.core.errors import ModelError
from dnfsim.core.network import Network
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.chunks import progress_bar
from dnfsim.engine.execute import fresh_state
from dnfsim.engine.experiment import Experiment, Phase
from dnfsim.engine.programs import call
from dnfsim.engine.run import Snapshot
from dnfsim.engine.session import all_participants
from dnfsim.fields.inputs import ArrayInput, Boost, GaussInput
from dnfsim.fields.memory import HebbianMemory
from dnfsim.models.cues import circuit
from dnfsim.models.cues.axes import COMPENSATED, EXPECTED, HEARD, SHIFT, SHIFT_WIDTH, VALUE, shares
from dnfsim.models.cues.circuit import Subcircuit, centre, link
from dnfsim.models.cues.knowledge import Memories
from dnfsim.models.cues.shifts import StoredShifts

_RATE = 1e-4
"""What one token adds. It is so small that a memory is the sum of its tokens, until there are thousands."""
_BATCH = 128


def learning_circuit(cues: int, talkers: int, categories: int, contexts: int = 0, noise: float = 0.0) -> Network:
    """The circuit with empty memories, for those numbers of each. It learns in the step after `learning.onset`.

    A token sets `sound.position` and `sound.amplitude`, and 1 at its own place in `talker.values`,
    `category.values` and any `context.values`. Run tokens as the trials of an `Experiment`.
    """
    cue = Axis("cue", cues)
    nodes = {
        name: Axis(name, n) for name, n in (("talker", talkers), ("category", categories), ("context", contexts)) if n
    }
    settled = circuit.duration(contexts > 0)
    parts = {
        **{name: ArrayInput((axis,), np.zeros(axis.size)) for name, axis in nodes.items()},
        "learning": Boost(onset=settled, offset=settled + 1),
        "long-term memory": HebbianMemory((cue, VALUE), (nodes["talker"], nodes["category"]), learning_rate=_RATE),
        "default": GaussInput((SHIFT,), position=0.0, width=SHIFT_WIDTH),
    }
    connections = (
        link("working memory", "long-term memory")
        | link("talker", "long-term memory/post", gate="category")
        | link("learning", "long-term memory/gate")
        # Until a talker has a shift, the adjustment is 0.
        | link("default", "adjustment", 7.0)
        | {"known shift": Connection("default", "adjustment", -7.0, gate="stored shifts rate/total")}
        | circuit.heard_ridge("subtraction")
        | circuit.ridge("expectation", "subtraction", EXPECTED)
    )
    return circuit.joined(
        circuit.perception(cue),
        (parts, connections),
        circuit.compensation(cue, "adjustment"),
        _memory("expected values", cue, nodes["category"], "normalised"),
        centre("expected values", "expectation", cue, EXPECTED, 1 / _RATE),
        circuit.transformation(("subtraction", "difference"), cue, (EXPECTED, HEARD), COMPENSATED, "subtract"),
        _memory("stored shifts", cue, nodes["talker"], "difference"),
        centre("stored shifts", "adjustment", cue, SHIFT, 1 / _RATE),
        *(_second_context(cue, nodes["context"]) if contexts else ()),
        noise=noise,
    )


def _memory(name: str, cue: Axis, nodes: Axis, source: str) -> Subcircuit:
    """Each of the nodes stores the peaks that a field has while it is on."""
    memory = HebbianMemory(nodes, (cue, COMPENSATED), learning_rate=_RATE, rule="outstar")
    return {name: memory}, link(nodes.name, name) | link(source, f"{name}/post") | link("learning", f"{name}/gate")


def _second_context(cue: Axis, context: Axis) -> list[Subcircuit]:
    """The context stores the difference that the talker's shift leaves."""
    names = "context subtraction", "context difference"
    return [
        centre("normalised", "compensated", cue, HEARD),
        circuit.transformation(names, cue, (EXPECTED, HEARD), COMPENSATED, "subtract"),
        (
            {},
            circuit.ridge("expectation", names[0], EXPECTED)
            | circuit.ridge("compensated", names[0], HEARD, strong=True),
        ),
        _memory("context shifts", cue, context, names[1]),
    ]


def learn(
    network: Network,
    values: np.ndarray,
    categories: np.ndarray,
    factors: Sequence[np.ndarray],
    seed: int,
    backend: Choice,
    progress: bool,
) -> Memories:
    """What the circuit has stored after hearing the tokens once. The factors are their talkers and any contexts."""
    labels = {"category": categories, **dict(zip(("talker", "context"), factors, strict=False))}
    # Long-term memory is large and feeds nothing back, so its sum of peaks is taken here and not at every step.
    traces = np.zeros(network.parts["long-term memory"].shape).transpose(2, 3, 0, 1)
    network = circuit.without(network, ["long-term memory"])
    kept = list(network.memory())
    network = network.having_learned(Snapshot(fresh_state(network)), kept)
    with progress_bar(len(values), "learning", "token", progress) as bar:
        for first in range(0, len(values), _BATCH):
            own, count = slice(first, first + _BATCH), min(_BATCH, len(values) - first)
            nodes = {f"{n}.values": rows[own, None] == np.arange(rows.max() + 1) for n, rows in labels.items()}
            # Silence fills the last batch, so that all share one program.
            spare = [(0, _BATCH - count), (0, 0)]
            trials = {path: np.pad(rows, spare) for path, rows in (circuit.sound(values[own]) | nodes).items()}
            end, peaks = float(network.get("learning.offset")), {"peaks": "working memory/output"}
            phase = Phase(end, {path: path for path in trials}, measure=peaks)
            session = Experiment([phase], trials, keep=kept, seed=seed * len(values) + first).prepare(network)
            outcome = call(all_participants, session, backend_for(backend))[0]
            if np.any(outcome.status):
                raise ModelError("The circuit diverged while it was learning. Weaken its excitation.")
            network = network.having_learned(outcome.final(0), kept)
            np.add.at(traces, (factors[0][own], categories[own]), np.asarray(outcome["peaks"])[0, :count])
            bar.update(count)
    learned = network.learned or {}
    stored = [
        _stored(learned[name], own) for name, own in zip(("stored shifts", "context shifts"), factors, strict=False)
    ]
    influence = np.broadcast_to(1 / np.bincount(factors[0])[factors[0], None], values.shape)
    return Memories(np.moveaxis(traces, 2, 0) / circuit.PEAK_MASS, stored, influence)


def _stored(memory: Any, numbers: np.ndarray) -> StoredShifts:
    """The learned weights, scaled so that those who talked most do not weigh most.

    The circuit's zero is its first talker, and the listener's the average one. That one also stands in for a talker
    who never gave a cue.
    """
    memory = np.asarray(memory, float)
    known = memory.sum(-1, keepdims=True) > _RATE / 2
    average = shares(np.tensordot(np.bincount(numbers), shares(memory) * known, 1) + 1e-9)
    return StoredShifts(np.where(known, shares(memory), average), average @ COMPENSATED.sites)
