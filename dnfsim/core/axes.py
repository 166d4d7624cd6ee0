"""Named axes, and the geometry of their sites."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.parameters import Converted


@dataclasses.dataclass(frozen=True)
class Axis:
    """One dimension of a field. Connections match parts up by their axes' names.

    Args:
        name: What the axis stands for.
        size: The number of sites.
        circular: A ring if true. Otherwise nothing lies beyond the two ends.
        bounds: `(low, high)` in physical units, which positions and widths then share. Both are sites
            of a bounded axis; on a ring `high` is the same place as `low`. Without bounds, the sites
            lie at 0, 1, ... `size - 1`.
        unit: The unit of the bounds, for labels.
    """

    name: str
    size: int
    circular: bool = False
    bounds: Sequence[float] | None = None
    unit: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ModelError(f"An axis needs a name, but got {self.name!r}. Try Axis('x', size=101).")
        if not isinstance(self.size, numbers.Integral) or self.size < 1:
            raise ModelError(f"Axis {self.name!r}: size is {self.size!r}. Give a whole number, 1 or more.")
        if self.bounds is not None:
            bounds = tuple(float(bound) for bound in np.ravel(self.bounds))
            if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf or self.size < 2:
                raise ModelError(
                    f"Axis {self.name!r}: bounds are {self.bounds!r} for {self.size} sites. "
                    "Give (low, high) with low < high, and at least 2 sites."
                )
            object.__setattr__(self, "bounds", bounds)

    @property
    def spacing(self) -> float:
        """The distance between neighbouring sites."""
        if self.bounds is None:
            return 1.0
        return (self.bounds[1] - self.bounds[0]) / (self.size if self.circular else self.size - 1)

    @property
    def length(self) -> float:
        """Round a ring, or from the first site of a bounded axis to the last."""
        return self.spacing * (self.size if self.circular else self.size - 1)

    @property
    def sites(self) -> np.ndarray:
        """The position of each site."""
        return (self.bounds[0] if self.bounds else 0.0) + self.spacing * np.arange(self.size)

    @property
    def coordinates(self) -> np.ndarray:
        """What labels the sites in results."""
        return self.sites

    def displacement(self, position: ArrayLike) -> jax.Array:
        """From `position` to each site, the shorter way round on a ring. The sites are a new last axis."""
        difference = np.expand_dims(self.sites, tuple(range(jnp.ndim(position)))) - jnp.asarray(position)[..., None]
        if not self.circular:
            return difference
        return difference - self.length * jnp.round(difference / self.length)

    def __str__(self) -> str:
        span = f", {self.bounds[0]:g} to {self.bounds[1]:g} {self.unit}".rstrip() if self.bounds else ""
        return f"{self.name} ({self.size} sites{', ring' if self.circular else ''}{span})"


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Categories(Axis):
    """An axis whose sites are things with names, such as words or responses.

    Args:
        name: What the axis stands for.
        labels: The name of each site.
    """

    labels: tuple[str, ...] = ()

    def __init__(self, name: str, labels: Iterable[object]) -> None:
        object.__setattr__(self, "labels", tuple(map(str, labels)))
        super().__init__(name, len(self.labels))

    @property
    def coordinates(self) -> np.ndarray:
        return np.array(self.labels)

    def index(self, label: str) -> int:
        """The first site with this label."""
        if label not in self._indices:
            raise ModelError(f"There is no {self.name} {label!r}. {suggestion(label, self.labels)}")
        return self._indices[label]

    @functools.cached_property
    def _indices(self) -> dict[str, int]:
        return {label: i for i, label in reversed(list(enumerate(self.labels)))}

    def __hash__(self) -> int:
        return hash((self.name, self.size))  # the labels may be a whole lexicon

    def __repr__(self) -> str:
        return f"Categories({self.name!r}, {self.size} labels)"


Axes = tuple[Axis, ...]
Names = tuple[str, ...]
AxesField = Converted[Axis | Iterable[Axis], Axes]
NamesField = Converted[str | Axis | Iterable[str | Axis], Names]


def as_axes(axes: Axis | Iterable[Axis]) -> Axes:
    """One axis or several, as a tuple."""
    found = tuple(axes) if isinstance(axes, Iterable) else (axes,)
    if not all(isinstance(axis, Axis) for axis in found):
        raise ModelError(f"Expected an Axis or a list of them, but got {axes!r}. Try Axis('x', size=101).")
    return found


def as_names(axes: str | Axis | Iterable[str | Axis]) -> Names:
    """One axis or several, each given itself or by name, as a tuple of names."""
    listed = (axes,) if isinstance(axes, str | Axis) else axes
    return tuple(axis.name if isinstance(axis, Axis) else axis for axis in listed)


def shape_of(axes: Axes) -> tuple[int, ...]:
    """The shape of an array on these axes."""
    return tuple(axis.size for axis in axes)


def cell_size(axes: Iterable[Axis]) -> float:
    """What one site counts for in an integral over these axes."""
    return math.prod(axis.spacing for axis in axes)


def describe(axes: Axes) -> str:
    """The axes in words, for messages."""
    return " by ".join(map(str, axes)) or "no axes"


def locate(axes: Axes, names: Names) -> tuple[int, ...]:
    """Where each of `names` stands among `axes`."""
    known = as_names(axes)
    for name in names:
        if name not in known:
            raise ModelError(f"there is no axis {name!r} in {describe(axes)}. {suggestion(name, known)}")
        if names.count(name) > 1:
            raise ModelError(f"the axis {name!r} is named twice. Name it once.")
    return tuple(known.index(name) for name in names)


def without(axes: Axes, names: Names) -> Axes:
    """The axes that are not among `names`."""
    return tuple(axis for axis in axes if axis.name not in names)
