"""Running tokens through the circuit: once into memory, and once more to categorise them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.model import State
from dnfsim.core.network import Network
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram, map_rows
from dnfsim.engine.devices import Footprint, footprint
from dnfsim.engine.protocol import plan
from dnfsim.engine.run import Run, Snapshot
from dnfsim.engine.simulate import as_key, as_start
from dnfsim.engine.trial_loop import run_trials
from dnfsim.models.cues.circuit import VALUE

_FIRST_HEARING = 25  # steps, by which the peak in working memory has settled
_MEASURES = ["categories", "talkers/output", "rate", "rate/total"]

Inputs = dict[str, Any]


def remember(
    network: Network, inputs: Inputs, blocks: np.ndarray, seed: int, backend: Choice, progress: bool
) -> np.ndarray:
    """The trace of recent speech after each token. It carries over within a block; all else starts afresh."""
    lanes, sites = _lanes(blocks), VALUE.size * inputs["sound.position"].shape[1]
    opens_block = np.diff(blocks[lanes], axis=1, prepend=-1) != 0
    batch = Batch(network, plan(network, _FIRST_HEARING, measure="recent"), as_start(None), as_key(seed))
    traces = map_rows(
        RowProgram(_hear_lane, batch, backend_for(backend)),
        lambda rows: ({path: v[lanes[rows]] for path, v in inputs.items()}, lanes[rows], opens_block[rows]),
        len(lanes),
        run=Footprint(8 * sites, 2 * sites),  # only the first stages are computed
        label="listening",
        progress=progress,
    )
    by_token = np.empty((len(blocks), *traces.shape[2:]), traces.dtype)
    by_token[lanes[lanes >= 0]] = traces[lanes >= 0]
    return by_token


def categorise(
    network: Network, inputs: Inputs, traces: np.ndarray, duration: int, seed: int, backend: Choice, progress: bool
) -> Run:
    """All tokens through all stages, each starting from a trace of recent speech to which it adds nothing."""
    network = network.set({"working memory to recent.strength": 0.0})
    batch = Batch(network, plan(network, duration, measure=_MEASURES), as_start(None), as_key(seed))
    program = RowProgram(_hear_token, batch, backend_for(backend))
    runs = map_rows(
        program,
        lambda rows: ({path: v[rows] for path, v in inputs.items()}, len(traces) + rows, traces[rows]),
        len(traces),
        run=footprint(network),
        label="categorising",
        progress=progress,
    )
    return dataclasses.replace(runs, backend=program.backend)


def _lanes(blocks: np.ndarray) -> np.ndarray:
    """Token numbers in rows as long as the longest block, padded with -1. Short blocks share a row."""
    sizes = np.bincount(blocks)
    rows: list[list[int]] = [[]]
    for block in np.split(np.argsort(blocks, kind="stable"), np.cumsum(sizes)[:-1]):
        if len(rows[-1]) + len(block) > sizes.max():
            rows.append([])
        rows[-1].extend(block)
    return np.array([row + [-1] * (sizes.max() - len(row)) for row in rows])


def _hear(batch: Batch, inputs: Inputs, number: jax.Array, trace: jax.Array) -> Run:
    return dataclasses.replace(batch, start=as_start(Snapshot({"recent": trace}))).run(inputs, number)


def _hear_token(batch: Batch, row: tuple[Inputs, jax.Array, jax.Array]) -> Run:
    return dataclasses.replace(_hear(batch, *row), final=as_start(None))


def _hear_lane(batch: Batch, lane: tuple[Inputs, jax.Array, jax.Array]) -> jax.Array:
    def trial(kept: State, token: tuple[Inputs, jax.Array, jax.Array]) -> tuple[Run, jax.Array]:
        inputs, number, opens_block = token
        run = _hear(batch, inputs, number, jnp.where(opens_block, 0.0, kept["recent"]))
        return run, run["recent"]

    return run_trials(trial, batch.model, ["recent"], lane)[1]
