"""Free parameters as one vector, scaled so that a step means the same for each."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import numpy as np

from dnfsim.core import paths
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError

_HUGE = 1e30  # stands in for an infinite bound where the range is checked


class Bounds(eqx.Module):
    """The box that a fit searches. A coordinate is 0 at the lower bound and 1 at the upper.

    A parameter with an infinite bound keeps its own scale. Every element of an array is free.
    """

    low: Any
    high: Any
    origin: Any
    scale: Any
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = eqx.field(static=True)

    def __init__(self, model: Any, free: Mapping[str, tuple[float, float]]) -> None:
        if not (isinstance(free, Mapping) and free):
            raise ModelError(f"free is {free!r}. Give bounds by path, such as free={{'u.tau': (5, 50)}}.")
        self.shapes = tuple((path, np.shape(paths.get(model, path))) for path in free)
        pairs = [_checked(model, path, free[path]) for path in free]
        sizes = [int(np.prod(shape)) for _, shape in self.shapes]
        self.low, self.high = np.repeat(pairs, sizes, axis=0).T
        finite = np.isfinite(self.high - self.low)
        self.origin, self.scale = np.where(finite, self.low, 0.0), np.where(finite, self.high - self.low, 1.0)

    def coordinates(self, values: Any) -> np.ndarray:
        """The coordinates of a vector of values."""
        return (values - self.origin) / self.scale

    def start(self, model: Any) -> np.ndarray:
        """The coordinates of the model's own values."""
        return self.coordinates(np.concatenate([np.ravel(paths.get(model, path)) for path, _ in self.shapes]))

    def values(self, coordinates: Any) -> dict[str, Any]:
        """The parameters at some coordinates, by path."""
        return self.split(self.origin + self.scale * coordinates)

    def split(self, vector: Any) -> dict[str, Any]:
        """A vector with one entry for each coordinate, as arrays by path."""
        parts, first = {}, 0
        for path, shape in self.shapes:
            size = int(np.prod(shape))
            parts[path], first = vector[first : first + size].reshape(shape), first + size
        return parts


def finite_ends(pair: Any) -> np.ndarray:
    """A pair of bounds as two finite numbers."""
    return np.clip(np.asarray(pair, dtype=np.float64), -_HUGE, _HUGE)


def _checked(model: Any, path: str, pair: Any) -> tuple[float, float]:
    if np.shape(pair) != (2,) or not pair[0] < pair[1]:
        raise ModelError(f"The bounds of {path} are {pair!r}. Give (low, high), with low < high.")
    try:
        check_values(model, {path: finite_ends(pair)})
    except ModelError as error:
        raise ModelError(f"The bounds {pair!r} reach too far: {error}") from None
    start = np.ravel(paths.get(model, path))
    if (outside := start[(start < pair[0]) | (start > pair[1])]).size:
        raise ModelError(
            f"{path} starts at {outside[0]:g}, outside its bounds {pair!r}. Widen them, or choose another "
            "start with model.set."
        )
    return float(pair[0]), float(pair[1])
