"""The circuit that learns talkers' memories and shifts while it listens.

A known category recalls the value that it expects. A transform field subtracts the heard value from that, and the
talker stores the difference. The category in turn stores the heard value plus the talker's shift so far.
"""

import dataclasses

import numpy as np

from dnfsim.analysis.place_to_rate import PlaceToRate, RateToPlace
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
from dnfsim.models.cues.circuit import COMPENSATED, HEARD, REACH, SHIFT, SHIFT_WIDTH, VALUE, Subcircuit, link

EXPECTED = dataclasses.replace(SHIFT, name="expected")

_RATE = 1e-4
"""What one token adds. It is so small that a memory is the sum of its tokens, until there are thousands."""
_BATCH = 128


def learning_circuit(cues: int, talkers: int, categories: int, contexts: int = 0) -> Network:
    """The circuit with empty memories, for those numbers of each. It learns in the step after `learning.onset`.

    A token sets `sound.position` and `sound.amplitude`, and 1 at its own place in `talker.values`,
    `category.values` and any `context.values`. Run tokens as the trials of an `Experiment`.
    """
    cue = Axis("cue", cues)
    nodes = {
        name: Axis(name, n) for name, n in (("talker", talkers), ("category", categories), ("context", contexts)) if n
    }
    settled = circuit.DURATION + (circuit.CONTEXT_DELAY if contexts else 0)
    parts = {
        **{name: ArrayInput((axis,), np.zeros(axis.size)) for name, axis in nodes.items()},
        "learning": Boost(onset=settled, offset=settled + 1),
        "long-term memory": HebbianMemory((cue, VALUE), nodes["talker"], learning_rate=_RATE),
        "default": GaussInput((SHIFT,), position=0.0, width=SHIFT_WIDTH),
    }
    connections = (
        link("working memory", "long-term memory")
        | link("talker", "long-term memory/post")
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
        _centre("expected values", "expectation", cue, EXPECTED, 1 / _RATE),
        circuit.transformation(("subtraction", "difference"), cue, (EXPECTED, HEARD), COMPENSATED, "subtract"),
        _memory("stored shifts", cue, nodes["talker"], "difference"),
        _centre("stored shifts", "adjustment", cue, SHIFT, 1 / _RATE),
        *(_second_context(cue, nodes["context"]) if contexts else ()),
    )


def _memory(name: str, cue: Axis, nodes: Axis, source: str) -> Subcircuit:
    """Each of the nodes stores the peaks that a field has while it is on."""
    memory = HebbianMemory(nodes, (cue, COMPENSATED), learning_rate=_RATE, rule="outstar")
    return {name: memory}, link(nodes.name, name) | link(source, f"{name}/post") | link("learning", f"{name}/gate")


def _centre(source: str, field: str, cue: Axis, axis: Axis, gain: float) -> Subcircuit:
    """A field with its peak at the centre of mass of a pattern, which may have several humps."""
    rate, place = f"{source} rate", f"{source} centre"
    parts = {
        rate: PlaceToRate((cue, COMPENSATED)),
        place: RateToPlace((cue, axis), COMPENSATED.bounds, SHIFT_WIDTH, REACH),
        field: circuit.ridge_field(cue, axis),
    }
    reading = link(source, rate, gain) | link(rate, place) | link(f"{rate}/total", f"{place}/total")
    return parts, reading | link(place, field, 7.0)


def _second_context(cue: Axis, context: Axis) -> list[Subcircuit]:
    """The context stores the difference that the talker's shift leaves."""
    names = "context subtraction", "context difference"
    return [
        _centre("normalised", "compensated", cue, HEARD, 1.0),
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
    talkers: np.ndarray,
    categories: np.ndarray,
    contexts: np.ndarray | None,
    backend: Choice,
    progress: bool,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The traces and shifts that `preloading` would give, after hearing the tokens once."""
    labels = {"talker": talkers, "category": categories} | ({} if contexts is None else {"context": contexts})
    kept = [name for name in network.memory() if name != "recent"]
    network = network.having_learned(Snapshot(fresh_state(network)), kept)
    with progress_bar(len(values), "learning", "token", progress) as bar:
        for first in range(0, len(values), _BATCH):
            own = slice(first, first + _BATCH)
            nodes = {f"{n}.values": rows[own, None] == np.arange(rows.max() + 1) for n, rows in labels.items()}
            # Silence fills the last batch, so that all share one program.
            spare = [(0, _BATCH - len(values[own])), (0, 0)]
            trials = {path: np.pad(rows, spare) for path, rows in (circuit.sound(values[own]) | nodes).items()}
            phase = Phase(float(network.get("learning.offset")), {path: path for path in trials})
            session = Experiment([phase], trials, keep=kept, seed=first).prepare(network)
            outcome = call(all_participants, session, backend_for(backend))[0]
            if np.any(outcome.status):
                raise ModelError("The circuit diverged while it was learning. Weaken its excitation.")
            network = network.having_learned(outcome.final(0), kept)
            bar.update(len(values[own]))
    learned = {name: np.asarray(weights, float) for name, weights in (network.learned or {}).items()}
    counts = np.bincount(talkers)
    shifts = [_centres(learned["stored shifts"], counts)]
    if contexts is not None:
        shifts.append(_centres(learned["context shifts"], np.bincount(contexts)))
    return learned["long-term memory"] / (_RATE * counts), shifts


def _centres(memory: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The shifts in a memory, less their mean: the circuit's zero is its first talker, and ours the average one."""
    masses = memory.sum(-1)
    known = masses > _RATE / 2
    centres = memory @ COMPENSATED.sites / np.where(known, masses, 1.0)
    return np.where(known, centres - counts @ (centres * known) / np.maximum(counts @ known, 1), 0.0)
