"""Sums, products and functions of inputs."""

from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import FULL_PRECISION, multiply_along
from dnfsim.formats.cosivina.element import Components, Element, Step, matrix, setting
from dnfsim.formats.cosivina.shapes import Shape, require_input


class ScaleInput(Element):
    amplitude: Parameter = parameter(0.0)

    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": self.amplitude * step.inputs[0]}


class SumInputs(Element):
    least_inputs: ClassVar = 0
    most_inputs: ClassVar = None
    adds_inputs: ClassVar = True
    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": sum(step.inputs, 0.0)}


class PointwiseProduct(Element):
    least_inputs: ClassVar = 2
    most_inputs: ClassVar = 2
    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0] * step.inputs[1]}


class Sigmoid(Element):
    beta: Parameter = parameter(1.0)
    threshold: Parameter = parameter(0.0)

    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": jax.nn.sigmoid(self.beta * (step.inputs[0] - self.threshold))}


class HalfWaveRectification(Element):
    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": jax.nn.relu(step.inputs[0])}


class WeightMatrix(Element):
    weights: Parameter = matrix(0.0)

    def _matrix_shape(self) -> Shape:
        return self.weights.shape if self.weights.ndim else self.size

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, self._matrix_shape()[1])}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        rows, columns, *pages = self._matrix_shape()
        if pages:
            raise ModelError(f"weights has size {[rows, columns, *pages]}, but must be a matrix.")
        require_input(inputs[0], inputs[0][1] == rows, f"{rows} columns, as its weights have rows")
        return {"output": (inputs[0][0], columns)}

    def update(self, step: Step) -> Components:
        return {"output": multiply_along(step.inputs[0], jnp.broadcast_to(self.weights, self._matrix_shape()), 1)}


class Convolution(Element):
    """Of its first input with its second, as MATLAB's `conv2` has it.

    A `flipInputs` of 1 or 2 turns that input round, and 3 the result.
    """

    flipInputs: int = setting(0)
    shape: str = setting("same")

    least_inputs: ClassVar = 2
    most_inputs: ClassVar = 2

    def _padding(self, taps: int) -> tuple[int, int]:
        paddings = {"full": (taps - 1, taps - 1), "same": ((taps - 1) // 2, taps // 2), "valid": (0, 0)}
        if self.shape not in paddings:
            raise ModelError(f"there is no shape {self.shape!r}. {suggestion(self.shape, paddings)}")
        return paddings[self.shape]

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        if self.flipInputs not in range(4):
            raise ModelError(f"flipInputs is {self.flipInputs}, but must be 0, 1, 2 or 3.")
        shape = tuple(size + sum(self._padding(taps)) - taps + 1 for size, taps in zip(*inputs, strict=True))
        require_input(inputs[0], min(shape) > 0, f"at least the size of its second input, {list(inputs[1])}")
        return {"output": shape}

    def update(self, step: Step) -> Components:
        x, taps = step.inputs
        x = jnp.flip(x) if self.flipInputs == 1 else x
        taps = taps if self.flipInputs == 2 else jnp.flip(taps)  # JAX correlates
        padding = list(map(self._padding, taps.shape))
        result = jax.lax.conv_general_dilated(
            x[None, None], taps[None, None], (1, 1), padding, precision=FULL_PRECISION
        )
        return {"output": (jnp.flip(result) if self.flipInputs == 3 else result)[0, 0]}
