"""Free parameters as one vector, scaled so that a step means the same for each."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import equinox as eqx
import numpy as np
import scipy  # its parts load on first use, which spares other commands a second

from dnfsim.fitting.data.variation import Variation
from dnfsim.fitting.free import Free


class Slot(NamedTuple):
    """Where some numbers lie in the vector. With `levels`, those are its first dimension.

    Attributes:
        name: The path, or a name such as `u.tau (per contrast)`.
        role: A `"slope"` adds to the path's `"value"`. A `"mean"` or a `"difference"` between two is that of a
            population of values, and does not enter the runs.
    """

    name: str
    path: str
    role: Literal["value", "slope", "mean", "difference"]
    shape: tuple[int, ...]
    first: int
    by: str | None = None
    levels: tuple[str, ...] = ()

    @property
    def places(self) -> slice:
        """Its part of the vector."""
        return slice(self.first, self.first + math.prod(self.shape))

    @property
    def is_of_population(self) -> bool:
        """Whether it only describes other values."""
        return self.role in ("mean", "difference")


class Space(eqx.Module):
    """The box that a fit searches. A coordinate is 0 at the lower bound and 1 at the upper.

    A parameter with an infinite bound keeps its own scale. A slope or a difference is 1 where it spans the bounds.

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
        self, values: Mapping[str, Any], free: Mapping[str, Free], variations: Mapping[str, Variation]
    ) -> None:
        slots: list[Slot] = []
        columns = [np.zeros((5, 0))]

        def add(slot: Slot, *numbers: Any) -> None:
            slots.append(slot._replace(first=slots[-1].places.stop if slots else 0))
            columns.append(np.array([np.broadcast_to(each, slot.shape).ravel() for each in numbers], np.float64))

        for path, own in free.items():
            varied, shape, finite = (
                variations.get(path, Variation()),
                np.shape(values[path]),
                own.high - own.low < np.inf,
            )
            origin, scale = (own.low, own.high - own.low) if finite else (0.0, 1.0)
            low, high, start = ((each - origin) / scale for each in (own.low, own.high, values[path]))
            inside = np.clip(start, low, high)
            box = origin, scale, low, high, np.where(finite & (inside != start), 0.5, inside)
            count = (len(varied.labels),) * bool(varied.labels)
            add(Slot(path, path, "value", count + shape, 0, own.by, varied.labels), *box)
            for name in list(varied.means)[:1]:
                add(Slot(name, path, "mean", shape, 0), *box)
            for name in list(varied.means)[1:]:
                add(Slot(name, path, "difference", shape, 0), 0, scale, low - high, high - low, 0)
            for name, column in varied.slopes.items():
                add(Slot(name, path, "slope", shape, 0), 0, scale / np.ptp(column), low - high, high - low, 0)
        self.slots = tuple(slots)
        self.origin, self.scale, self.low, self.high, self.start = np.concatenate(columns, axis=1)

    def values(self, coordinates: Any) -> dict[str, Any]:
        """The numbers at some coordinates, by name."""
        return self.split(self.origin + self.scale * coordinates)

    def split(self, vector: Any) -> dict[str, Any]:
        """A vector with one entry for each coordinate, as arrays by name."""
        return {slot.name: vector[slot.places].reshape(slot.shape) for slot in self.slots}

    def labelled(self, vector: np.ndarray) -> dict[str, Any]:
        """The same, with a dict by label for each path that has a value for each."""
        parts = self.split(vector)
        return {
            s.name: dict(zip(s.levels, parts[s.name], strict=True)) if s.levels else parts[s.name][()]
            for s in self.slots
        }

    def each(self) -> list[Slot]:
        """The slot of each coordinate."""
        return [slot for slot in self.slots for _ in range(math.prod(slot.shape))]

    def labels(self) -> list[str]:
        """For each coordinate its label in the column `by`, or nothing."""
        return [s.levels[index[0]] if s.levels else "" for s in self.slots for index in np.ndindex(s.shape)]

    def names(self) -> list[str]:
        """A name for each coordinate, such as `u.tau`, `spot.position[1]` or `u.tau (subject 3)`."""
        names = []
        for slot in self.slots:
            for index in np.ndindex(slot.shape):
                level, element = (f" ({slot.by} {slot.levels[index[0]]})", index[1:]) if slot.levels else ("", index)
                level += slot.name.removeprefix(slot.path)
                names.append(slot.path + (str(list(element)) if element else "") + level)
        return names

    def scattered(self, count: int, seed: int) -> np.ndarray:
        """Points spread over the box. Pooled values start at their mean, and slopes and differences at 0."""
        spread = scipy.stats.qmc.LatinHypercube(len(self.start), seed=seed).random(count)
        around = self.start + (2 * spread - 1) * np.maximum(np.abs(self.start), 1)
        places = np.clip(np.where(np.isfinite(self.high - self.low), spread, around), self.low, self.high)
        for before, slot in zip(self.slots, self.slots[1:], strict=False):
            if slot.role == "mean":
                places[:, before.places] = np.tile(places[:, slot.places], len(before.levels))
            elif slot.role != "value":
                places[:, slot.places] = 0
        return places
