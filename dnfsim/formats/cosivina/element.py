"""What all cosivina elements have in common. Every value is a matrix, and parameters keep cosivina's names."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import parameter

Shape = tuple[int, int]
Source = tuple[str, str]
"""An element's label and one of its components."""
Components = dict[str, Any]


def setting(default: Any) -> Any:
    """Declare a size, flag or index: whole numbers that are structure, and cannot be set or fitted."""
    return eqx.field(static=True, default=default, metadata={"setting": True})


def matrix(default: Any, kind: Any = "real") -> Any:
    """Declare a parameter that keeps its rows and columns. Any other is one number."""
    field = parameter(default, kind)
    return dataclasses.field(default=default, metadata={**field.metadata, "matrix": True})


@dataclasses.dataclass(frozen=True)
class Step:
    """What an element knows as it updates.

    Attributes:
        inputs: Its inputs, in the file's order.
        own: Its `persistent` components before the update.
        derived: What its `derive` returned.
        dt: `deltaT`.
        within: From a matrix of time windows to how far each is on.
        noise: From a shape to white noise, already divided by the square root of the step.
    """

    inputs: Sequence[jax.Array]
    own: Components
    derived: Any
    dt: float
    within: Callable[[jax.Array], jax.Array]
    noise: Callable[[Shape], jax.Array]


class Element(eqx.Module):
    """One entry of an architecture.

    Attributes:
        inputs: Where each input comes from.
        least_inputs: How many it needs.
        most_inputs: How many it reads; any further ones are ignored.
        persistent: The components that cannot be worked out again from the inputs.
        main: The component that its label alone stands for.
        is_memory: Whether it carries over between trials.
        pointwise: Whether each site of its result depends on that site of its inputs alone.
        refreshed_by: The parameters whose change makes cosivina update the element at once.
        noise_levels: The parameters that scale its noise.
        stimuli: For a stimulus with a pattern, the parameter that scales it.
    """

    inputs: tuple[Source, ...] = eqx.field(static=True, default=())
    size: Shape = setting((1, 1))

    least_inputs: ClassVar[int] = 1
    most_inputs: ClassVar[int | None] = 1
    persistent: ClassVar[tuple[str, ...]] = ()
    main: ClassVar[str] = "output"
    is_memory: ClassVar[bool] = False
    pointwise: ClassVar[bool] = False
    refreshed_by: ClassVar[tuple[str, ...]] = ()
    noise_levels: ClassVar[tuple[str, ...]] = ()
    stimuli: ClassVar[tuple[str, ...]] = ()

    def unwired(self) -> "Element":
        """A copy with no inputs."""
        copied = copy.copy(self)
        object.__setattr__(copied, "inputs", ())
        return copied

    def declared(self) -> dict[str, Shape]:
        """The shape of each component before the first update."""
        return {"output": self.size}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        """The shape of each component after an update. Raises if the inputs do not fit."""
        return self.declared() | ({"output": broadcast(inputs)} if inputs else {})

    def stored_shape(self, shape: Shape) -> Shape:
        """How much of a component of that shape needs storing, since the rest repeats it."""
        return shape

    def initial(self) -> Components:
        """The components that do not start at 0."""
        return {}

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> Any:
        """What stays fixed during a run."""
        return None

    def constants(self, derived: Any) -> Components:
        """The components that no update changes. Those of `constant_names`."""
        return {}

    def constant_names(self) -> tuple[str, ...]:
        """The names of the `constants`."""
        return ()

    def update(self, step: Step) -> Components:
        """All other components after one step."""
        return {}

    def rings(self) -> tuple[bool | None, bool | None]:
        """Whether the element takes its rows and its columns for a ring, if it says."""
        return None, None


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """The shape of a sum or product."""
    try:
        rows, columns = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ModelError(f"it combines the sizes {list(shapes)}, which do not fit together.") from None
    return rows, columns


def require_fit(shapes: Sequence[Shape], size: Shape, what: str = "an input") -> None:
    """Raise unless each shape spreads over `size`."""
    for shape in shapes:
        if any(own not in (1, wanted) for own, wanted in zip(shape, size, strict=True)):
            raise ModelError(f"{what} has size {list(shape)}, which does not fit {list(size)}.")
