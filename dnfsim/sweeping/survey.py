"""Looking at all runs before a large sweep, to find the work that none of them needs."""

import dataclasses
from typing import Any

import jax
import numpy as np

from dnfsim.core import paths
from dnfsim.core.model import Model
from dnfsim.core.schedule import at_first
from dnfsim.core.stacks import needs_of
from dnfsim.engine.backends import Backend
from dnfsim.engine.batch import Batch
from dnfsim.engine.chunks import RowProgram
from dnfsim.engine.devices import Footprint
from dnfsim.sweeping.designs import Grid

_LEAST_WORK = 2**24
"""Numbers of state times steps times runs, from which a survey saves more than it costs."""


def surveyed(batch: Batch, runs: Grid, run: Footprint, backend: Backend) -> Batch:
    """A large batch without the frequencies that no kernel needs, or the terms whose gain is always 0."""
    if runs.count * batch.protocol.steps * run.state < _LEAST_WORK:
        return batch
    program, repeats = RowProgram(_needs, batch.model, backend), runs.sizes.get("repeat", 1)

    def rows(points: np.ndarray) -> Any:
        return runs.rows(points * repeats)

    needed = {path: np.zeros(own.shape, int) for path, own in program.shapes(rows).items()}
    if needed:
        points = runs.count // repeats
        for chunk in program.chunks(rows, points, program.chunk_size(rows, points, run)):
            needed = {path: np.maximum(most, chunk[path].max(0)) for path, most in needed.items()}
    needs = tuple((path, tuple(most.tolist())) for path, most in needed.items())
    return dataclasses.replace(batch, protocol=dataclasses.replace(batch.protocol, needs=needs))


def _needs(model: Model, row: Any) -> dict[str, jax.Array]:
    return needs_of(at_first(paths.replace(model, row[0])).derive(frozenset(row[0])))
