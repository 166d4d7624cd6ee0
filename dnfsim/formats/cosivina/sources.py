"""Stimuli and noise."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.model import Moment
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import contract
from dnfsim.core.schedule import Schedule
from dnfsim.formats.cosivina.element import Components, Element, Step, matrix, setting
from dnfsim.formats.cosivina.gaussians import bump
from dnfsim.formats.cosivina.shapes import ANY, Shape, padded

_NEVER = ((np.inf, np.inf),)


class _Stimulus(Element):
    """Its `derive` gives its pattern."""

    least_inputs: ClassVar = 0
    most_inputs: ClassVar = 0
    most_dimensions: ClassVar = ANY


class _Static(_Stimulus):
    def constant_names(self) -> tuple[str, ...]:
        return ("output",)

    def constants(self, derived: Any) -> Components:
        return {"output": derived}


class _Bump(_Stimulus):
    """`ends` has, for each dimension that it varies along, how the names of that one's parameters end."""

    ends: ClassVar[dict[int, str]]
    stimuli: ClassVar = ("amplitude",)

    def rings(self) -> tuple[bool | None, ...]:
        return tuple(
            getattr(self, f"circular{self.ends[i]}") if i in self.ends else None for i in range(self.most_dimensions)
        )

    def scheduled(self, name: str, schedule: Schedule, now: Moment) -> jax.Array:
        """On a ring, a position takes the short way round."""
        size, rings = padded(self.size, self.most_dimensions), self.rings()
        return schedule.at(now, {f"position{end}": size[i] for i, end in self.ends.items() if rings[i]}.get(name))

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        """As in cosivina, a timed one is never normalised."""
        pattern, size = self.amplitude, padded(self.size, self.most_dimensions)  # type: ignore[attr-defined]
        for dimension, end in self.ends.items():
            own = (getattr(self, name + end) for name in ("circular", "position", "sigma"))
            factor = bump(size[dimension], *own, getattr(self, "normalized", False))  # type: ignore[call-arg]
            pattern = pattern * jnp.expand_dims(factor, [i for i in range(len(size)) if i != dimension])
        return pattern


class _Bump1D(_Bump):
    sigma: Parameter = parameter(1.0, "width")
    amplitude: Parameter = parameter(0.0)
    position: Parameter = parameter(1.0)
    circular: bool = setting(True)

    ends: ClassVar = {1: ""}
    most_dimensions: ClassVar = 2


class _Bump2D(_Bump):
    sigmaY: Parameter = parameter(1.0, "width")
    sigmaX: Parameter = parameter(1.0, "width")
    amplitude: Parameter = parameter(0.0)
    positionY: Parameter = parameter(1.0)
    positionX: Parameter = parameter(1.0)
    circularY: bool = setting(True)
    circularX: bool = setting(True)

    ends: ClassVar = {0: "Y", 1: "X"}
    most_dimensions: ClassVar = 2


class GaussStimulus1D(_Bump1D, _Static):
    normalized: bool = setting(False)


class GaussStimulus2D(_Bump2D, _Static):
    normalized: bool = setting(False)


class GaussStimulus3D(GaussStimulus2D):
    sigmaZ: Parameter = parameter(1.0, "width")
    positionZ: Parameter = parameter(1.0)
    circularZ: bool = setting(True)

    ends: ClassVar = {0: "Y", 1: "X", 2: "Z"}
    most_dimensions: ClassVar = 3


class BoostStimulus(_Static):
    amplitude: Parameter = parameter(0.0)

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, 1)}

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return self.amplitude


def _own_shape(pattern: Any, size: Shape) -> Shape:
    return pattern.shape if pattern.ndim else size


class CustomStimulus(_Static):
    pattern: Parameter = matrix(0.0)

    def declared(self) -> dict[str, Shape]:
        return {"output": _own_shape(self.pattern, self.size)}

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return self.pattern


class NormalNoise(_Stimulus):
    amplitude: Parameter = parameter(0.0)

    persistent: ClassVar = ("output",)
    noise_levels: ClassVar = ("amplitude",)

    def update(self, step: Step) -> Components:
        return {"output": self.amplitude * step.noise(self.size)}


def _shares(element: Element, step: Step) -> jax.Array:
    """How far each of an element's windows is on and no earlier one is."""
    on = step.within(element.windows())
    return on * jnp.cumprod(jnp.concatenate([jnp.ones(1), 1 - on[:-1]]))


class CustomStimulusSequence(_Stimulus):
    """The last pattern whose time has come. The patterns are the rows of a matrix, or the pages of an array."""

    stimulusSize: Shape = setting((1, 1))
    stimulusPatterns: Parameter = matrix(((0.0,),))
    startTimes: Parameter = matrix(np.inf, "time")

    stimuli: ClassVar = ("stimulusPatterns",)

    def declared(self) -> dict[str, Shape]:
        shape = self.stimulusPatterns.shape
        if shape[3:] or self.startTimes.size > shape[2 if shape[2:] else 0]:
            raise ModelError(
                f"stimulusPatterns has size {list(shape)}, but needs a row or a page for each of "
                f"{self.startTimes.size} startTimes."
            )
        return {"output": shape[:2] if shape[2:] else (1, shape[1])}

    def windows(self) -> jax.Array:
        starts = jnp.ravel(self.startTimes)[::-1]
        return jnp.stack([starts, jnp.full_like(starts, jnp.inf)], 1)

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        patterns = self.stimulusPatterns
        return (jnp.moveaxis(patterns, 2, 0) if patterns.ndim == 3 else patterns[:, None])[: self.startTimes.size][::-1]

    def update(self, step: Step) -> Components:
        return {"output": contract(_shares(self, step), "k", step.derived, "kyx", "yx")}


class _Timed(Element):
    """On within any row of `onTimes`, both ends included."""

    onTimes: Parameter = matrix(_NEVER, "time")

    def windows(self) -> jax.Array:
        if self.onTimes.ndim != 2 or self.onTimes.shape[1] != 2:
            raise ModelError("onTimes needs one row [start, end] for each window.")
        return self.onTimes

    def update(self, step: Step) -> Components:
        return {"output": step.derived * _shares(self, step).sum()}


class TimedGaussStimulus1D(_Bump1D, _Timed):
    refreshed_by: ClassVar = ("sigma", "amplitude", "position")


class TimedGaussStimulus2D(_Bump2D, _Timed):
    refreshed_by: ClassVar = ("sigmaY", "sigmaX", "amplitude", "positionY", "positionX")


class TimedCustomStimulus(_Stimulus, _Timed):
    stimulusPattern: Parameter = matrix(0.0)

    refreshed_by: ClassVar = ("stimulusPattern",)
    stimuli: ClassVar = ("stimulusPattern",)

    def declared(self) -> dict[str, Shape]:
        return {"output": _own_shape(self.stimulusPattern, self.size)}

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return self.stimulusPattern


class TimedBoost(_Stimulus, _Timed):
    amplitude: Parameter = matrix(0.0)

    refreshed_by: ClassVar = ("amplitude",)

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, 1)}

    def update(self, step: Step) -> Components:
        if self.amplitude.size not in (1, len(self.onTimes)):
            raise ModelError(f"it has {self.amplitude.size} amplitudes for {len(self.onTimes)} time windows.")
        return {"output": (self.amplitude.ravel() * _shares(self, step)).sum()}


class TimedSwitch(_Timed):
    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0] * _shares(self, step).sum()}
