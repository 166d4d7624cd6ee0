"""Running tokens through the circuit: once to find who talks, and once more to categorise them.

All that passes from one token to the next goes through the part `recent`. So the fields before it and those after
it hear all tokens at once, and only that part takes them in turn.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.network import Network
from dnfsim.core.parameters import in_working_precision
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram, map_rows
from dnfsim.engine.devices import footprint
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run
from dnfsim.engine.simulate import as_key, as_start
from dnfsim.fields.inputs import ArrayInput
from dnfsim.models.cues.circuit import IDENTIFYING, only, without
from dnfsim.models.cues.recent import RecentSpeech

_MATCHING = ("sound", "input", "attention", "working memory", "long-term memory")
_MEASURES = ["categories", "talkers/output", "rate", "rate/total", "adjustment rate", "adjustment rate/total"]

Inputs = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Hearing:
    """A circuit, and how to run it."""

    network: Network
    duration: int
    seed: int
    backend: Choice
    progress: bool

    def odds(self, sounds: Inputs, blocks: np.ndarray | None, both_ways: bool) -> np.ndarray:
        """What `recent` sends to the talkers' nodes on each token.

        Args:
            sounds: The tokens, in order.
            blocks: If given, tokens of one number have one voice.
            both_ways: Whether the tokens that follow count too, as they do if the speech is replayed backwards.
        """
        first_stages = only(self.network, {name: self.network.parts[name] for name in _MATCHING})
        runs = self._runs(first_stages, sounds, ["long-term memory"], 0, "listening")
        matches = runs["long-term memory"] * np.float32(self.network.get("long-term memory to recent.strength"))
        network = self.network if blocks is None else self.network.set({"recent.change": 0.0})
        blocks = np.zeros(len(matches), int) if blocks is None else blocks
        order = np.argsort(blocks, kind="stable")
        found = _follow(*in_working_precision((network.parts["recent"], matches[order], blocks[order], both_ways)))
        return np.asarray(found)[np.argsort(order)]

    def categorise(self, inputs: Inputs, odds: np.ndarray) -> Run:
        """All tokens through the stages that follow identification."""
        told = ArrayInput(self.network.parts["talkers"].axes, np.zeros(odds.shape[1]))
        network = only(self.network, without(self.network, IDENTIFYING).parts | {"recent": told})
        return self._runs(network, inputs | {"recent.values": odds}, _MEASURES, len(odds), "categorising")

    def _runs(self, network: Network, inputs: Inputs, measure: Sequence[str], first: int, label: str) -> Run:
        batch = Batch(network, plan(network, self.duration, measure=measure), as_start(None), as_key(self.seed))
        program = RowProgram(_hear, batch, backend_for(self.backend))
        runs = map_rows(
            program,
            lambda rows: ({path: values[rows] for path, values in inputs.items()}, first + rows),
            len(inputs["sound.position"]),
            run=footprint(network),
            label=label,
            progress=self.progress,
        )
        if not runs.ok.all():
            raise ModelError(f"The circuit diverged on {(~runs.ok).sum()} tokens. Weaken its excitation.")
        return dataclasses.replace(runs, backend=program.backend)


def _hear(batch: Batch, row: tuple[Inputs, jax.Array]) -> Run:
    return dataclasses.replace(batch.run(*row), final=as_start(None))


@jax.jit
def _follow(recent: RecentSpeech, matches: jax.Array, blocks: jax.Array, both_ways: jax.Array) -> jax.Array:
    fresh = recent.initial_state()

    def step(before: tuple[jax.Array, jax.Array], token: tuple[jax.Array, jax.Array]) -> tuple[Any, jax.Array]:
        belief = jnp.where(token[1] == before[1], before[0], fresh)
        return (recent.after(belief, token[0]), token[1]), belief.sum(2)

    earlier, later = (
        jax.lax.scan(step, (fresh, blocks[0]), (matches, blocks), reverse=reverse)[1] for reverse in (False, True)
    )
    return jax.vmap(recent.odds)((earlier * jnp.where(both_ways, later, 1.0)).sum(1), matches)
