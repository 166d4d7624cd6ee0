"""What the Gaussian kernels share: cosivina's windows and taps, applied by our own convolution."""

import abc
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import convolution
from dnfsim.core.axes import Axis
from dnfsim.core.convolution import Separable, Term
from dnfsim.core.operators import Operator
from dnfsim.core.parameters import Parameter
from dnfsim.formats.cosivina.element import Components, Element, Step, setting
from dnfsim.formats.cosivina.gaussians import bell
from dnfsim.formats.cosivina.shapes import DIRECTIONS, Shape, lifted, padded

# A Gaussian: its amplitude, and for each axis its width and the furthest offset of its window.
Gaussian = tuple[Parameter, Sequence[tuple[Parameter, Any]]]


def reach_of(sigma: jax.Array, factor: jax.Array, shift: jax.Array | None = None) -> jax.Array:
    """A window's furthest offset. In float32, 0.6 * 5 must not come out just above 3 when it is 3 in float64."""
    product = sigma * jnp.minimum(factor, 1e30)
    product = product * (1 - 2.5e-7) if product.dtype == jnp.float32 else product
    if shift is None:
        return jnp.ceil(product)
    # The minimum keeps a compiler from adding before it has rounded the product.
    return jnp.ceil(jnp.minimum(product, 1e30) + shift - (product.dtype == jnp.float32) * 2.5e-7 * abs(shift))


def widest(first: tuple[Parameter, Parameter], second: tuple[Parameter, Parameter]) -> jax.Array:
    """Of two (amplitude, width) pairs, the larger width whose amplitude is not 0."""
    return jnp.maximum(*(jnp.where(amplitude != 0, sigma, 0.0) for amplitude, sigma in (first, second)))


def window_offsets(axis: Axis) -> np.ndarray:
    """The offset of each tap. On a ring, the opposite site lies ahead."""
    offsets = convolution.offsets(axis)
    return np.where(2 * offsets == -axis.size, -offsets, offsets) if axis.circular else offsets


class Kernel(Element):
    """A sum of Gaussians. It acts along the dimensions for which `rings` has a flag."""

    normalized: bool = setting(True)

    @abc.abstractmethod
    def gaussians(self) -> list[Gaussian]:
        """The Gaussians that add up to the kernel."""

    def uniform(self) -> jax.Array | None:
        """The weight of the input's sum."""
        return None

    def is_symmetric(self) -> bool:
        """Whether opposite offsets always have the same weight."""
        return True

    def taps(self, sigma: Parameter, reach: Any, declared: Axis, axis: Axis) -> jax.Array:
        """The window depends on the declared size, even if the input has another."""
        offsets = window_offsets(declared)
        taps = bell(offsets, sigma) * (np.abs(offsets) <= jnp.minimum(reach, declared.size - 1))
        taps = taps / taps.sum() if self.normalized else taps
        return taps if axis == declared else convolution.placed(taps, offsets, axis)

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> Operator:
        rings = self.rings()
        dimensions = [i for i, ring in enumerate(rings) if ring is not None]
        declared, axes = (
            tuple(map(Axis, DIRECTIONS, padded(shape, len(rings)), map(bool, rings)))
            for shape in (self.size, inputs[0])
        )
        terms = [
            Term(
                amplitude,
                [self.taps(*window, declared[i], axes[i]) for window, i in zip(each, dimensions, strict=True)],
            )
            for amplitude, each in self.gaussians()
        ]
        uniform = self.uniform() if self._spans(inputs[0]) else None
        if not self.is_symmetric():
            return Separable(terms, uniform, axes, dimensions, per_run=False).method
        return Separable(terms, uniform, axes, dimensions, bool(varied) and axes == declared)

    def _spans(self, shape: Shape) -> bool:
        """Whether it acts along all of an input."""
        return all(size == 1 or ring is not None for size, ring in zip(shape, self.rings(), strict=False))

    def update(self, step: Step) -> Components:
        x, uniform = lifted(step.inputs[0], len(self.rings())), self.uniform()
        return {
            "output": step.derived(x)
            if uniform is None or self._spans(x.shape)
            else step.derived(x) + uniform * x.sum()
        }
