"""The elements that have dynamics."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import multiply_along
from dnfsim.formats.cosivina.element import Components, Element, Step, matrix, setting
from dnfsim.formats.cosivina.shapes import Shape, require_fit


class _Neural(Element):
    """What a field and a single node share."""

    tau: Parameter = parameter(10.0, "divisor")
    h: Parameter = parameter(-5.0)
    beta: Parameter = parameter(4.0)

    least_inputs: ClassVar = 0
    most_inputs: ClassVar = None
    adds_inputs: ClassVar = True
    main: ClassVar = "activation"
    pointwise: ClassVar = True

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_fit(inputs, self.declared()["activation"])
        return self.declared()

    def constant_names(self) -> tuple[str, ...]:
        return ("h",)

    def constants(self, derived: Any) -> Components:
        return {"h": self.h}

    def from_state(self, state: jax.Array) -> Components:
        return {"activation": state, "output": jax.nn.sigmoid(self.beta * state)}


class NeuralField(_Neural):
    persistent: ClassVar = ("activation", "output")

    def declared(self) -> dict[str, Shape]:
        return {"activation": self.size, "output": self.size, "h": (1, 1)}

    def initial(self) -> Components:
        return self.from_state(self.h)

    def update(self, step: Step) -> Components:
        u = step.own["activation"]
        return self.from_state(u + step.dt / self.tau * (sum(step.inputs, self.h) - u))


class SingleNodeDynamics(_Neural):
    """It moves by the rate of the step before, so its inputs act one step later than a field's."""

    selfExcitation: Parameter = parameter(0.0)
    noiseLevel: Parameter = parameter(0.0)
    range: tuple[float, ...] = setting((-10.0, 10.0))
    resolution: float = setting(0.1)

    persistent: ClassVar = ("activation", "output", "rateOfChange")
    noise_levels: ClassVar = ("noiseLevel",)

    def _count(self) -> int:
        """Of the sampling points. The last is not lost to a rounding."""
        if len(self.range) != 2 or not self.resolution or (self.range[1] - self.range[0]) / self.resolution < 0:
            raise ModelError(f"range is {list(self.range)}, which steps of {self.resolution:g} do not lead through.")
        return int((self.range[1] - self.range[0]) / self.resolution * (1 + 1e-15)) + 1

    def _points(self) -> np.ndarray:
        return self.range[0] + self.resolution * np.arange(self._count())[None]

    def declared(self) -> dict[str, Shape]:
        sampled = dict.fromkeys(("samplingPoints", "sampledRatesOfChange"), (1, self._count()))
        return {**dict.fromkeys((*self.persistent, "input", "h"), (1, 1)), **sampled}

    def constant_names(self) -> tuple[str, ...]:
        return "h", "samplingPoints"

    def constants(self, derived: Any) -> Components:
        return {"h": self.h, "samplingPoints": self._points()}

    def _at(self, u: jax.Array, inputs: Sequence[jax.Array]) -> Components:
        total = sum(inputs, 0.0)

        def rate(u: Any) -> jax.Array:
            return (self.h - u + self.selfExcitation * self.from_state(u)["output"] + total) / self.tau

        rates = {"rateOfChange": rate(u), "sampledRatesOfChange": rate(self._points())}
        return self.from_state(u) | rates | {"input": total}

    def _change(self, rate: jax.Array, step: Step) -> jax.Array:
        return rate + self.noiseLevel * step.noise((1, 1))

    def initial(self) -> Components:
        return self._at(self.h, ())

    def update(self, step: Step) -> Components:
        return self._at(step.own["activation"] + step.dt * self._change(step.own["rateOfChange"], step), step.inputs)

    def from_inputs(self, step: Step) -> Components:
        return self._at(step.own["activation"], step.inputs)

    def rate(self, step: Step) -> jax.Array:
        return self._change(self.from_inputs(step)["rateOfChange"], step)


class MemoryTrace(Element):
    """Its time constants count steps, whatever `deltaT` is."""

    tauBuild: Parameter = parameter(100.0, "divisor")
    tauDecay: Parameter = parameter(100.0, "divisor")
    threshold: Parameter = parameter(0.5)

    persistent: ClassVar = ("output",)
    is_memory: ClassVar = True
    pointwise: ClassVar = True

    def declared(self) -> dict[str, Shape]:
        return {"output": self.size, "activeRegions": self.size}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_fit(inputs, self.size)
        return self.declared() | {"activeRegions": inputs[0]}

    def update(self, step: Step) -> Components:
        x, m = step.inputs[0], step.own["output"]
        active = x > self.threshold
        change = jnp.where(active, (x - m) / self.tauBuild, -m / self.tauDecay)
        return {"output": jnp.where(active.any(), m + change, m), "activeRegions": active}


class DynamicVariable(Element):
    tau: Parameter = parameter(10.0, "divisor")
    initialState: Parameter = matrix(0.0)

    least_inputs: ClassVar = 0
    most_inputs: ClassVar = None
    adds_inputs: ClassVar = True
    persistent: ClassVar = ("state",)
    main: ClassVar = "state"
    pointwise: ClassVar = True

    def declared(self) -> dict[str, Shape]:
        return {"state": self.size, "initialState": self.size}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_fit(inputs, self.size)
        require_fit([jnp.atleast_2d(self.initialState).shape], self.size, "initialState")
        return self.declared()

    def constant_names(self) -> tuple[str, ...]:
        return ("initialState",)

    def constants(self, derived: Any) -> Components:
        return {"initialState": self.initialState}

    def initial(self) -> Components:
        return {"state": self.initialState}

    def update(self, step: Step) -> Components:
        return {"state": step.own["state"] + step.dt / self.tau * sum(step.inputs, 0.0)}


class AdaptiveWeightMatrix(Element):
    """Its learning rate is per step, whatever `deltaT` is."""

    learningRate: Parameter = parameter(0.1)

    least_inputs: ClassVar = 2
    most_inputs: ClassVar = 3
    persistent: ClassVar = ("weights", "output")
    main: ClassVar = "weights"
    is_memory: ClassVar = True

    def declared(self) -> dict[str, Shape]:
        return {"weights": self.size, "output": (1, self.size[1])}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        wanted = [(1, self.size[0]), (1, self.size[1]), (1, 1)][: len(inputs)]
        if list(inputs) != wanted:
            raise ModelError(f"its inputs have the sizes {list(inputs)}, but it needs {wanted}.")
        return self.declared()

    def update(self, step: Step) -> Components:
        (pre, post, *gate), weights = step.inputs, step.own["weights"]
        change = (gate[0] if gate else 1.0) * self.learningRate * pre.T * (post - weights)
        return {"weights": weights + change, "output": multiply_along(pre, weights, 1)}
