"""Looking at all runs before a large sweep, to find the work that none of them needs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import foresight, paths
from dnfsim.core.model import Model
from dnfsim.engine.backends import Backend
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram
from dnfsim.engine.devices import Footprint
from dnfsim.sweeping.designs import Grid

_LEAST_WORK = 2**24
"""Numbers of state times steps times runs, from which a survey saves more than it costs."""


def with_foresight(batch: Batch, runs: Grid, run: Footprint, backend: Backend) -> Batch:
    """A large batch without the frequencies that no kernel needs, or the terms whose gain is always 0."""
    if runs.count * batch.protocol.steps * run.state < _LEAST_WORK:
        return batch
    program, repeats = RowProgram(_answers, batch.model, backend), runs.sizes.get("repeat", 1)

    def rows(points: np.ndarray) -> Any:
        return runs.rows(points * repeats)

    needed = np.zeros(program.shapes(rows).shape, int)
    if needed.size:
        points = runs.count // repeats
        for chunk in program.chunks(rows, points, program.chunk_size(rows, points, run)):
            needed = np.maximum(needed, chunk.max(0))
    return dataclasses.replace(batch, protocol=dataclasses.replace(batch.protocol, foreseen=tuple(needed.tolist())))


def _answers(model: Model, row: Any) -> jax.Array:
    needs: list[jax.Array] = []
    with foresight.survey(needs):
        paths.replace(model, row[0]).derive(frozenset(row[0]))
    return jnp.array(needs, int)
