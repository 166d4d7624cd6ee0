"""The elements that have dynamics."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import multiply_along
from dnfsim.formats.cosivina.element import Components, Element, Shape, Step, matrix, require_fit


class NeuralField(Element):
    tau: Parameter = parameter(10.0, "divisor")
    h: Parameter = parameter(-5.0)
    beta: Parameter = parameter(4.0)

    least_inputs: ClassVar = 0
    most_inputs: ClassVar = None
    persistent: ClassVar = ("activation", "output")
    main: ClassVar = "activation"
    pointwise: ClassVar = True

    def declared(self) -> dict[str, Shape]:
        return {"activation": self.size, "output": self.size, "h": (1, 1)}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_fit(inputs, self.size)
        return self.declared()

    def constant_names(self) -> tuple[str, ...]:
        return ("h",)

    def constants(self, derived: Any) -> Components:
        return {"h": self.h}

    def initial(self) -> Components:
        return {"activation": self.h, "output": jax.nn.sigmoid(self.beta * self.h)}

    def update(self, step: Step) -> Components:
        u = step.own["activation"]
        u = u + step.dt / self.tau * (sum(step.inputs, self.h) - u)
        return {"activation": u, "output": jax.nn.sigmoid(self.beta * u)}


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
    persistent: ClassVar = ("state",)
    main: ClassVar = "state"
    pointwise: ClassVar = True

    def declared(self) -> dict[str, Shape]:
        return {"state": self.size, "initialState": self.size}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_fit(inputs, self.size)
        require_fit([jnp.atleast_2d(self.initialState).shape], self.size, "initialState")  # type: ignore[list-item]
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
