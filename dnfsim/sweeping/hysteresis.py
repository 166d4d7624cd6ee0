"""Sweeps that carry the state up through one path's values, and down again."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.engine.batch import Batch
from dnfsim.engine.run import Run
from dnfsim.io.store import Frame
from dnfsim.sweeping.collect import kept
from dnfsim.sweeping.designs import Grid

DIRECTION = "direction"
DIRECTIONS = ("up", "down")


class RoundTrip(eqx.Module):
    """Runs that each begin where the last one ended.

    Attributes:
        visits: The path's values in the order of the runs.
        places: For each direction and each value as it was listed, the number of its run.
    """

    batch: Batch
    visits: Any
    places: Any
    path: str = eqx.field(static=True)

    @classmethod
    def of(cls, batch: Batch, grid: Grid, path: str) -> "RoundTrip":
        """Along a path that `require_line` allows."""
        values = grid.values()[path]
        order = np.argsort(values, kind="stable")
        ranks = np.argsort(order).astype(np.int32)
        return cls(batch, values[np.r_[order, order[::-1]]], np.stack([ranks, 2 * len(values) - 1 - ranks]), path)

    def run(self, values: Mapping[str, Any], number: jax.Array) -> Run:
        """What is `kept` of the runs, by direction and value. All that follow a failed one fail as it did."""

        def onwards(before: tuple[Any, jax.Array], value: jax.Array) -> tuple[tuple[Any, jax.Array], Run]:
            start, status = before
            run = dataclasses.replace(self.batch, start=start).run({**values, self.path: value}, number)
            run = dataclasses.replace(run, status=jnp.where(status, status, run.status))
            # The clock goes back, so that inputs come again. The count of steps goes on, so that the noise is new.
            end = dataclasses.replace(run.final, time=jnp.asarray(self.batch.start.time, run.final.time.dtype))
            return (end, run.status), kept(run)

        # A start may lack arrays that an end has, so the first run is outside the loop.
        after, first = onwards((self.batch.start, jnp.int8(0)), self.visits[0])
        others = jax.lax.scan(onwards, after, self.visits[1:])[1]
        return jax.tree.map(lambda one, rest: jnp.concatenate([one[None], rest])[self.places], first, others)


def require_line(grid: Grid, paths: Mapping[str, Any], path: str) -> None:
    """Raise unless the path is one of those, with numbers along a dimension of its own."""
    if not isinstance(path, str) or path not in paths:
        raise ModelError(f"hysteresis is {path!r}, but must be one of the grid's paths. {suggestion(path, paths)}")
    if grid.lists[path][0] != path:
        raise ModelError(
            f"Hysteresis needs a list for {path} alone. Use a plain grid, and conditions= for paired lists."
        )
    if grid.shown[path].ndim != 1 or grid.shown[path].dtype.kind == "U":
        raise ModelError(f"The values of {path} are not single numbers, so they have no up and down. Sweep one number.")


def both_ways(grid: Grid, paths: Mapping[str, Any]) -> Grid:
    """The runs of the result, with the direction after the dimensions of those paths."""
    sizes = {path: grid.sizes[path] for path in paths} | {DIRECTION: len(DIRECTIONS)} | grid.sizes
    labels = np.array(DIRECTIONS)
    return Grid(sizes, grid.lists | {DIRECTION: (DIRECTION, labels)}, grid.shown | {DIRECTION: labels})


def by_trip(grid: Grid, frame: Frame, path: str) -> tuple[Grid, Frame]:
    """The round trips of a grid, and the frame of `both_ways` with one of them as a run."""
    trips = Grid(*({k: v for k, v in own.items() if k != path} for own in (grid.sizes, grid.lists, grid.shown)))  # type: ignore[arg-type]
    within = {name: frame.runs[name] for name in (DIRECTION, path)}
    variables = {name: one.set_dims(within | dict(one.sizes)) for name, one in frame.variables.items()}
    labels = frame.coordinates.assign_coords({DIRECTION: frame.coordinates[DIRECTION].assign_attrs(path=path)})
    return trips, Frame(trips.sizes, labels, variables)
