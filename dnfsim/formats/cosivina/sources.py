"""Stimuli and noise."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axis
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.formats.cosivina.element import Components, Element, Shape, Step, matrix, setting

_NEVER = ((np.inf, np.inf),)


def bell(distance: Any, sigma: Parameter) -> jax.Array:
    """cosivina's Gaussian. At width 0 it is 1 at distance 0 and nowhere else."""
    return jnp.where(sigma != 0, jnp.exp(-0.5 * (distance / jnp.maximum(abs(sigma), 1e-6)) ** 2), distance == 0)


def _bump(size: int, circular: bool, position: Parameter, sigma: Parameter) -> jax.Array:
    return bell(Axis("x", size, circular).displacement(position - 1), sigma)


class _Stimulus(Element):
    """Its `derive` gives its pattern."""

    least_inputs: ClassVar = 0
    most_inputs: ClassVar = 0


class _Static(_Stimulus):
    def constant_names(self) -> tuple[str, ...]:
        return ("output",)

    def constants(self, derived: Any) -> Components:
        return {"output": derived}


class _Bump1D(_Stimulus):
    sigma: Parameter = parameter(1.0, "width")
    amplitude: Parameter = parameter(0.0)
    position: Parameter = parameter(1.0)
    circular: bool = setting(True)

    stimuli: ClassVar = ("amplitude",)

    def factors(self) -> list[jax.Array]:
        return [_bump(self.size[1], self.circular, self.position, self.sigma)[None, :]]

    def rings(self) -> tuple[bool | None, bool | None]:
        return None, self.circular


class _Bump2D(_Stimulus):
    sigmaY: Parameter = parameter(1.0, "width")
    sigmaX: Parameter = parameter(1.0, "width")
    amplitude: Parameter = parameter(0.0)
    positionY: Parameter = parameter(1.0)
    positionX: Parameter = parameter(1.0)
    circularY: bool = setting(True)
    circularX: bool = setting(True)

    stimuli: ClassVar = ("amplitude",)

    def factors(self) -> list[jax.Array]:
        return [
            _bump(self.size[0], self.circularY, self.positionY, self.sigmaY)[:, None],
            _bump(self.size[1], self.circularX, self.positionX, self.sigmaX)[None, :],
        ]

    def rings(self) -> tuple[bool | None, bool | None]:
        return self.circularY, self.circularX


def _pattern(element: _Bump1D | _Bump2D, normalized: bool) -> jax.Array:
    pattern = element.amplitude
    for factor in element.factors():
        pattern = pattern * (factor / jnp.where(factor.sum() > 0, factor.sum(), 1.0) if normalized else factor)
    return pattern


class GaussStimulus1D(_Bump1D, _Static):
    normalized: bool = setting(False)

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return _pattern(self, self.normalized)


class GaussStimulus2D(_Bump2D, _Static):
    normalized: bool = setting(False)

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return _pattern(self, self.normalized)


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


class Timed(Element):
    """On within any row of `onTimes`, both ends included."""

    onTimes: Parameter = matrix(_NEVER, "time")

    def shares(self, step: Step) -> jax.Array:
        """How far each window is on and no earlier one is."""
        if self.onTimes.ndim != 2 or self.onTimes.shape[1] != 2:
            raise ModelError("onTimes needs one row [start, end] for each window.")
        on = step.within(self.onTimes)
        return on * jnp.cumprod(jnp.concatenate([jnp.ones(1), 1 - on[:-1]]))

    def update(self, step: Step) -> Components:
        return {"output": step.derived * self.shares(step).sum()}


class TimedGaussStimulus1D(_Bump1D, Timed):
    """As in cosivina, `normalized` has no effect."""

    refreshed_by: ClassVar = ("sigma", "amplitude", "position")

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return _pattern(self, False)


class TimedGaussStimulus2D(_Bump2D, Timed):
    """As in cosivina, `normalized` has no effect."""

    refreshed_by: ClassVar = ("sigmaY", "sigmaX", "amplitude", "positionY", "positionX")

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return _pattern(self, False)


class TimedCustomStimulus(_Stimulus, Timed):
    stimulusPattern: Parameter = matrix(0.0)

    refreshed_by: ClassVar = ("stimulusPattern",)
    stimuli: ClassVar = ("stimulusPattern",)

    def declared(self) -> dict[str, Shape]:
        return {"output": _own_shape(self.stimulusPattern, self.size)}

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> jax.Array:
        return self.stimulusPattern


class TimedBoost(_Stimulus, Timed):
    amplitude: Parameter = matrix(0.0)

    refreshed_by: ClassVar = ("amplitude",)

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, 1)}

    def update(self, step: Step) -> Components:
        if self.amplitude.size not in (1, len(self.onTimes)):
            raise ModelError(f"it has {self.amplitude.size} amplitudes for {len(self.onTimes)} time windows.")
        return {"output": (self.amplitude.ravel() * self.shares(step)).sum()}


class TimedSwitch(Timed):
    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0] * self.shares(step).sum()}
