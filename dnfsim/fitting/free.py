"""Free parameters as one vector, scaled so that a step means the same for each."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError

LIKELIHOOD = "likelihood."
"""Starts the paths of a likelihood's own parameters."""

_HUGE = 1e30  # stands in for an infinite bound where the range is checked


@dataclasses.dataclass(frozen=True)
class Free:
    """A parameter to fit. A plain `(low, high)` stands for `Free(low, high)`. Every element of an array is free.

    Args:
        low: The lower bound, which may be infinite.
        high: The upper bound, likewise.
        by: A column of the trials, such as the participant or a condition. Each of its labels gets its own value.
        pooled: Whether those values are drawn towards their mean, as if from a normal distribution. With `True` its
            standard deviation is estimated; a number fixes it.
        prior: `(mean, sd)` of a normal prior, or a JAX function from the value to its log density.
    """

    low: float
    high: float
    by: str | None = None
    pooled: bool | float = False
    prior: tuple[float, float] | Callable[[Any], Any] | None = None

    def ends(self) -> np.ndarray:
        """The bounds as two finite numbers."""
        return np.clip(np.array([self.low, self.high], dtype=np.float64), -_HUGE, _HUGE)

    def log_prior(self, values: Any) -> Any:
        """The prior's log density, up to a constant."""
        if self.prior is None:
            return 0.0
        return jnp.sum(
            self.prior(values) if callable(self.prior) else -(((values - self.prior[0]) / self.prior[1]) ** 2) / 2
        )


def as_free(free: Mapping[str, Any]) -> dict[str, Free]:
    """What a user gave as `free`, checked."""
    if not (isinstance(free, Mapping) and free):
        raise ModelError(f"free is {free!r}. Give bounds by path, such as free={{'u.tau': (5, 50)}}.")
    checked = {}
    for path, given in free.items():
        own = given if isinstance(given, Free) else Free(*given) if np.shape(given) == (2,) else None
        if own is None or not own.low < own.high:
            raise ModelError(f"The bounds of {path} are {given!r}. Give (low, high), with low < high.")
        if own.pooled and (own.by is None or own.pooled < 0):
            raise ModelError(f"To pool {path}, give by= a column, and pooled=True or a standard deviation.")
        if not (own.prior is None or callable(own.prior) or (np.shape(own.prior) == (2,) and own.prior[1] > 0)):
            raise ModelError(
                f"The prior of {path} is {own.prior!r}. Give (mean, sd), or a function for its log density."
            )
        checked[path] = own
    return checked


def check_bounds(owner: Any, path: str, free: Free, step: float = 0.0) -> None:
    """Raise unless every value within the bounds is allowed."""
    try:
        check_values(owner, {path: free.ends()}, step=step)
    except ModelError as error:
        raise ModelError(f"The bounds {(free.low, free.high)} reach too far: {error}") from None


class Slot(NamedTuple):
    """Where one path's values lie in the vector. With `levels`, those are its first dimension."""

    path: str
    shape: tuple[int, ...]
    by: str | None
    levels: tuple[str, ...]
    first: int

    @property
    def places(self) -> slice:
        """Its part of the vector."""
        return slice(self.first, self.first + math.prod(self.shape))


class Space(eqx.Module):
    """The box that a fit searches. A coordinate is 0 at the lower bound and 1 at the upper.

    A parameter with an infinite bound keeps its own scale.

    Attributes:
        start: The coordinates of the model's own values. One outside its bounds starts midway, or else on them.
    """

    origin: Any
    scale: Any
    low: Any
    high: Any
    start: Any
    slots: tuple[Slot, ...] = eqx.field(static=True)

    def __init__(
        self, values: Mapping[str, Any], free: Mapping[str, Free], levels: Mapping[str, Sequence[str]]
    ) -> None:
        slots, columns, first = [], [], 0
        for path, own in free.items():
            labels = tuple(levels.get(path, ()))
            shape = (len(labels),) * bool(labels) + np.shape(values[path])
            slots.append(Slot(path, shape, own.by, labels, first))
            columns.append([np.broadcast_to(v, shape).ravel() for v in (own.low, own.high, values[path])])
            first += math.prod(shape)
        low, high, start = np.concatenate(columns, axis=1, dtype=np.float64)
        finite = np.isfinite(high - low)
        self.slots = tuple(slots)
        self.origin, self.scale = np.where(finite, low, 0.0), np.where(finite, high - low, 1.0)
        self.low, self.high, start = ((each - self.origin) / self.scale for each in (low, high, start))
        inside = np.clip(start, self.low, self.high)
        self.start = np.where(finite & (inside != start), 0.5, inside)

    def values(self, coordinates: Any) -> dict[str, Any]:
        """The parameters at some coordinates, by path."""
        return self.split(self.origin + self.scale * coordinates)

    def split(self, vector: Any) -> dict[str, Any]:
        """A vector with one entry for each coordinate, as arrays by path."""
        return {slot.path: vector[slot.places].reshape(slot.shape) for slot in self.slots}

    def labelled(self, vector: np.ndarray) -> dict[str, Any]:
        """The same, with a dict by label for each path that has a value for each."""
        parts = self.split(vector)
        return {
            s.path: dict(zip(s.levels, parts[s.path], strict=True)) if s.levels else parts[s.path][()]
            for s in self.slots
        }

    def names(self) -> list[str]:
        """A name for each coordinate, such as `u.tau`, `spot.position[1]` or `u.tau (subject 3)`."""
        names = []
        for slot in self.slots:
            for index in np.ndindex(slot.shape):
                level, element = (f" ({slot.by} {slot.levels[index[0]]})", index[1:]) if slot.levels else ("", index)
                names.append(slot.path + (str(list(element)) if element else "") + level)
        return names
