"""Elements that move values between sites and dimensions."""

import functools
import math
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import diagonal_sums
from dnfsim.formats.cosivina.element import Components, Element, Step, setting
from dnfsim.formats.cosivina.shapes import ANY, Shape, lifted, require_input


def sum_shapes(shape: Shape) -> dict[str, Shape]:
    """The shapes of `all_sums`."""
    return {"verticalSum": (1, shape[1]), "horizontalSum": (1, shape[0]), "fullSum": (1, 1)}


def all_sums(x: jax.Array) -> Components:
    """The sums along each axis, both as rows, and the total."""
    vertical = x.sum(0)
    return {"verticalSum": vertical, "horizontalSum": x.sum(1), "fullSum": vertical.sum()}


class Transpose(Element):
    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return {"output": (inputs[0][1], inputs[0][0])}

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0].T}


class ExpandDimension2D(Element):
    expandDimension: int = setting(1)

    most_dimensions: ClassVar = ANY

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        if self.expandDimension not in (1, 2):
            raise ModelError(f"expandDimension is {self.expandDimension}, but must be 1 or 2.")
        if self.size[2:]:
            raise ModelError(f"size is {list(self.size)}, but must be rows and columns. Use ExpandDimension.")
        length = self.size[2 - self.expandDimension]
        require_input(inputs[0], math.prod(inputs[0]) == max(inputs[0]) == length, f"a row or column of {length}")
        return self.declared()

    def stored_shape(self, shape: Shape) -> Shape:
        return (1, shape[1]) if self.expandDimension == 1 else (shape[0], 1)

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0].reshape(self.stored_shape(self.size))}


class ExpandDimension(Element):
    """Dimension `i` of the input becomes dimension `dimensionMapping[i]`, and is repeated along all others."""

    inputSize: Shape = setting((1, 1))
    outputSize: Shape = setting((1, 1))
    dimensionMapping: tuple[int, ...] = setting((1, 2))

    most_dimensions: ClassVar = ANY

    def declared(self) -> dict[str, Shape]:
        return {"output": self.outputSize}

    def _mapped(self) -> list[tuple[int, int]]:
        """For each dimension of the input with several sites, its place in the output and its size."""
        return [(to - 1, size) for to, size in zip(self.dimensionMapping, self.inputSize, strict=False) if size > 1]

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        count, mapped = len(self.dimensionMapping), self._mapped()
        if count < len(self.inputSize) or len(dict(mapped).items() & enumerate(self.outputSize)) < len(mapped):
            raise ModelError(
                f"dimensionMapping is {list(self.dimensionMapping)}. Give each dimension of the inputSize, "
                f"{list(self.inputSize)}, its own of that size in the outputSize, {list(self.outputSize)}."
            )
        fits = len(inputs[0]) <= count and math.prod(inputs[0]) == math.prod(self.inputSize)
        require_input(inputs[0], fits, f"its inputSize, {list(self.inputSize)}")
        return self.declared()

    def stored_shape(self, shape: Shape) -> Shape:
        return tuple(dict(self._mapped()).get(dimension, 1) for dimension in range(len(shape)))

    def update(self, step: Step) -> Components:
        order = np.argsort(self.dimensionMapping, kind="stable").tolist()
        x = lifted(step.inputs[0], len(order)).transpose(order)
        return {"output": x.reshape(self.stored_shape(self.outputSize), order="F")}


class SumDimension(Element):
    """`dimensionOrder` counts the dimensions that the sum leaves with several sites."""

    sumDimensions: tuple[int, ...] = setting((1,))
    amplitude: Parameter = parameter(1.0)
    dimensionOrder: tuple[int, ...] = setting((1, 2))

    most_dimensions: ClassVar = ANY

    def _left(self, shape: Shape) -> list[int]:
        return [size for dimension, size in enumerate(shape, 1) if size > 1 and dimension not in self.sumDimensions]

    def _order(self, count: int) -> list[int]:
        """Of so many dimensions. Any that `dimensionOrder` does not name come last."""
        named = [each - 1 for each in self.dimensionOrder if each <= count]
        if count > 1 and sorted(self.dimensionOrder) != list(range(1, len(self.dimensionOrder) + 1)):
            raise ModelError(f"dimensionOrder is {list(self.dimensionOrder)}. Name each dimension once, from 1 on.")
        return [*named, *range(len(named), count)] if count > 1 else list(range(count))

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        left = self._left(inputs[0])
        require_input(inputs[0], math.prod(left) == math.prod(self.size), f"one whose sum fills {list(self.size)}")
        self._order(len(left))
        return self.declared()

    def update(self, step: Step) -> Components:
        (x,) = step.inputs
        summed = x.sum([i for i in range(x.ndim) if i + 1 in self.sumDimensions]).reshape(self._left(x.shape))
        return {"output": self.amplitude * summed.transpose(self._order(summed.ndim)).reshape(self.size, order="F")}


class SumAllDimensions(Element):
    main: ClassVar = "fullSum"

    def declared(self) -> dict[str, Shape]:
        return sum_shapes(self.size)

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return sum_shapes(inputs[0])

    def update(self, step: Step) -> Components:
        return all_sums(step.inputs[0])


class ShiftInput(Element):
    """Unless it is circular, it fills only the first page of an array with more than rows and columns."""

    shiftValue: tuple[int, ...] = setting((0, 0))
    amplitude: Parameter = parameter(1.0)
    circular: bool = setting(False)
    fillValue: Parameter = parameter(0.0)

    most_dimensions: ClassVar = ANY

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        if len(self.shiftValue) < 2:
            raise ModelError(f"shiftValue is {list(self.shiftValue)}, but needs a number for each dimension.")
        return super().shapes(inputs)

    def initial(self) -> Components:
        return {"output": self.fillValue}

    def update(self, step: Step) -> Components:
        (x,) = step.inputs
        shifts = self.shiftValue[: x.ndim if self.circular else 2]
        moved = self.amplitude * jnp.roll(x, shifts, range(len(shifts)))
        if self.circular:
            return {"output": moved}
        filled = [np.isin(np.arange(n) - shift, np.arange(n)) for n, shift in zip(x.shape, shifts, strict=False)]
        filled += [np.arange(n) == 0 for n in x.shape[2:]]
        return {"output": jnp.where(functools.reduce(np.logical_and.outer, filled), moved, self.fillValue)}


class DiagonalSum(Element):
    inputSize: Shape = setting((1, 1))
    amplitude: Parameter = parameter(0.0)

    def declared(self) -> dict[str, Shape]:
        return self.shapes([self.inputSize])

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_input(inputs[0], inputs[0] == self.inputSize, f"its inputSize, {list(self.inputSize)}")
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
        require_input(inputs[0], inputs[0] in ((1, length), (length, 1)), f"a row of {length}")
        return self.declared()

    def update(self, step: Step) -> Components:
        sites = jnp.arange(self.declared()["output"][0])
        return {"output": step.inputs[0].ravel()[sites[:, None] + sites[None]]}
