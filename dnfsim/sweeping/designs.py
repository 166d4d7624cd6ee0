"""Which parameter values a sweep visits: grids, paired lists and space-filling samples."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.limits import require_memory
from dnfsim.core.model import Model, require_model
from dnfsim.engine.batch import condition_count, encoded, is_text, value_lists

MOST_RUNS = 2**31 - 1

Bounds = Mapping[str, tuple[float, float]]


class Paired(dict[str, Any]):
    """Lists of equal length by path. In place of a grid they are taken row by row, along the dimension `point`."""


def sobol(bounds: Bounds, count: int, seed: int = 0) -> Paired:
    """A scrambled Sobol sequence within `(low, high)` for each path. It is most even if `count` is a power of 2.

    With the same seed, a longer sequence begins with a shorter one.
    """
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about powers of 2
        return _sample(qmc.Sobol, bounds, count, seed)


def latin_hypercube(bounds: Bounds, count: int, seed: int = 0) -> Paired:
    """Random points within `(low, high)` for each path, with one in each of `count` equal parts of every range."""
    from scipy.stats import qmc

    return _sample(qmc.LatinHypercube, bounds, count, seed)


def _sample(engine: Any, bounds: Bounds, count: int, seed: int) -> Paired:
    if not bounds:
        raise ModelError("A design needs bounds for at least one path, such as {'u.tau': (5, 20)}.")
    for path, own in bounds.items():
        if np.shape(own) != (2,) or is_text(own) or not -math.inf < own[0] < own[1] < math.inf:
            raise ModelError(f"The bounds of {path} are {own!r}. Give two finite numbers, the lower first.")
    require_memory({f"{count:,} points": positive_count("count", count) * len(bounds)}, 6)
    unit = engine(len(bounds), rng=seed).random(count)
    return Paired({path: low + (high - low) * unit[:, i] for i, (path, (low, high)) in enumerate(bounds.items())})


@dataclasses.dataclass(frozen=True)
class Grid:
    """All the runs of a sweep. They are numbered with the last dimension changing fastest.

    Attributes:
        sizes: The length of each dimension.
        lists: For each path, its dimension and its values along that.
        shown: For each path, those values as the user gave them.
    """

    sizes: dict[str, int]
    lists: dict[str, tuple[str, np.ndarray]]
    shown: dict[str, np.ndarray]

    @property
    def count(self) -> int:
        """The number of runs."""
        return math.prod(self.sizes.values())

    def values(self) -> dict[str, np.ndarray]:
        """Each path's list."""
        return {path: values for path, (_, values) in self.lists.items()}

    def rows(self, numbers: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The values of the runs with these numbers, and the numbers."""
        index = dict(zip(self.sizes, np.unravel_index(numbers, tuple(self.sizes.values()) or 1), strict=False))
        return {path: values[index[dimension]] for path, (dimension, values) in self.lists.items()}, numbers

    def coordinates(self) -> dict[str, Any]:
        """For xarray. Values that are arrays cannot be coordinates, so they are only numbered."""
        require_memory(self.sizes, 2)
        labels = {path: (self.lists[path][0], values) for path, values in self.shown.items() if values.ndim == 1}
        return {name: np.arange(size) for name, size in self.sizes.items()} | labels


def lay_out(
    model: Model, grid: Mapping[str, Any], conditions: Mapping[str, Any] | None, repeats: int | None
) -> tuple[Model, Grid]:
    """The model with room for any texts, and the checked runs. `sweep` documents the arguments."""
    conditions = conditions or {}
    require_model(model)
    if twice := grid.keys() & conditions.keys():
        raise ModelError(f"{min(twice)} is in both grid and conditions. Keep it in one.")
    given = {**grid, **conditions}
    model, lists = encoded(model, given)
    lists = {path: np.asarray(values) for path, values in value_lists(model, lists, 0.0).items()}
    dimensions = {path: "point" if isinstance(grid, Paired) else path for path in grid}
    dimensions |= dict.fromkeys(conditions, "condition")
    sizes = {
        name: condition_count({path: lists[path] for path in lists if dimensions[path] == name})
        for name in dimensions.values()
    }
    if repeats is not None:
        sizes["repeat"] = positive_count("repeats", repeats)
    shown = {path: np.asarray(given[path], dtype=str) if is_text(given[path]) else lists[path] for path in lists}
    runs = Grid(sizes, {path: (dimensions[path], lists[path]) for path in lists}, shown)
    if runs.count > MOST_RUNS:
        size = f"{runs.count * 4 / 1e9:,.0f} GB for each number that a run keeps"
        raise ModelError(f"The grid has {runs.count:,} runs, or {size}; the most is {MOST_RUNS:,}. Use fewer values.")
    return model, runs
