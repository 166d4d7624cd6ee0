"""Projections and arithmetic."""

import math
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import diagonal_sums, multiply_along
from dnfsim.formats.cosivina.element import Components, Element, Shape, Step, matrix, setting


def sum_shapes(shape: Shape) -> dict[str, Shape]:
    """The shapes of `all_sums`."""
    return {"verticalSum": (1, shape[1]), "horizontalSum": (1, shape[0]), "fullSum": (1, 1)}


def all_sums(x: jax.Array) -> Components:
    """The sums along each axis, both as rows, and the total."""
    vertical = x.sum(0)
    return {"verticalSum": vertical, "horizontalSum": x.sum(1), "fullSum": vertical.sum()}


def _require(shape: Shape, fits: bool, wanted: str) -> None:
    if not fits:
        raise ModelError(f"its input has size {list(shape)}, but it needs {wanted}.")


class ScaleInput(Element):
    amplitude: Parameter = parameter(0.0)

    pointwise: ClassVar = True

    def update(self, step: Step) -> Components:
        return {"output": self.amplitude * step.inputs[0]}


class SumInputs(Element):
    least_inputs: ClassVar = 0
    most_inputs: ClassVar = None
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


class Transpose(Element):
    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return {"output": (inputs[0][1], inputs[0][0])}

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0].T}


class WeightMatrix(Element):
    weights: Parameter = matrix(0.0)

    def _matrix_shape(self) -> Shape:
        return self.weights.shape if self.weights.ndim else self.size

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, self._matrix_shape()[1])}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        rows, columns = self._matrix_shape()
        _require(inputs[0], inputs[0][1] == rows, f"{rows} columns, as its weights have rows")
        return {"output": (inputs[0][0], columns)}

    def update(self, step: Step) -> Components:
        return {"output": multiply_along(step.inputs[0], jnp.broadcast_to(self.weights, self._matrix_shape()), 1)}


class ExpandDimension2D(Element):
    expandDimension: int = setting(1)

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        if self.expandDimension not in (1, 2):
            raise ModelError(f"expandDimension is {self.expandDimension}, but must be 1 or 2.")
        length = self.size[2 - self.expandDimension]
        _require(inputs[0], inputs[0] in ((1, length), (length, 1)), f"a row or column of {length}")
        return self.declared()

    def stored_shape(self, shape: Shape) -> Shape:
        return (1, shape[1]) if self.expandDimension == 1 else (shape[0], 1)

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0].reshape(self.stored_shape(self.size))}


class SumDimension(Element):
    sumDimensions: tuple[int, ...] = setting((1,))
    amplitude: Parameter = parameter(1.0)

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        left = math.prod(size for axis, size in enumerate(inputs[0], 1) if axis not in self.sumDimensions)
        _require(inputs[0], left == math.prod(self.size), f"one whose sum fills {list(self.size)}")
        return self.declared()

    def update(self, step: Step) -> Components:
        summed = step.inputs[0].sum([axis for axis in (0, 1) if axis + 1 in self.sumDimensions])
        return {"output": self.amplitude * summed.reshape(self.size, order="F")}


class SumAllDimensions(Element):
    main: ClassVar = "fullSum"

    def declared(self) -> dict[str, Shape]:
        return sum_shapes(self.size)

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return sum_shapes(inputs[0])

    def update(self, step: Step) -> Components:
        return all_sums(step.inputs[0])


class ShiftInput(Element):
    shiftValue: tuple[int, int] = setting((0, 0))
    amplitude: Parameter = parameter(1.0)
    circular: bool = setting(False)
    fillValue: Parameter = parameter(0.0)

    def initial(self) -> Components:
        return {"output": self.fillValue}

    def update(self, step: Step) -> Components:
        x = step.inputs[0]
        moved = self.amplitude * jnp.roll(x, self.shiftValue, (0, 1))
        rows, columns = (np.isin(np.arange(n) - s, np.arange(n)) for n, s in zip(x.shape, self.shiftValue, strict=True))
        return {"output": moved if self.circular else jnp.where(rows[:, None] & columns, moved, self.fillValue)}


class DiagonalSum(Element):
    inputSize: Shape = setting((1, 1))
    amplitude: Parameter = parameter(0.0)

    def declared(self) -> dict[str, Shape]:
        return self.shapes([self.inputSize])

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        _require(inputs[0], inputs[0] == self.inputSize, f"its inputSize, {list(self.inputSize)}")
        return {"output": (1, sum(self.inputSize) - 1)}

    def update(self, step: Step) -> Components:
        return {"output": self.amplitude * diagonal_sums(step.inputs[0])}


class DiagonalExpansion(Element):
    """As in cosivina, `amplitude` has no effect."""

    inputSize: Shape = setting((1, 1))
    amplitude: Parameter = parameter(0.0)

    def declared(self) -> dict[str, Shape]:
        side = (math.prod(self.inputSize) + 1) // 2
        return {"output": (side, side)}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        length = 2 * self.declared()["output"][0] - 1
        _require(inputs[0], inputs[0] in ((1, length), (length, 1)), f"a row of {length}")
        return self.declared()

    def update(self, step: Step) -> Components:
        sites = jnp.arange(self.declared()["output"][0])
        return {"output": step.inputs[0].ravel()[sites[:, None] + sites[None]]}
