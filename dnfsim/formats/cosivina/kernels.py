"""Interaction kernels: cosivina's windows and taps, applied by our own convolution."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import convolution
from dnfsim.core.axes import Axis
from dnfsim.core.convolution import Separable, Term
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.formats.cosivina.arithmetic import all_sums, sum_shapes
from dnfsim.formats.cosivina.element import Components, Element, Shape, Step, matrix, setting
from dnfsim.formats.cosivina.sources import bell

# A Gaussian: its amplitude, and for each axis its width and the furthest offset of its window.
Gaussian = tuple[Parameter, Sequence[tuple[Parameter, Any]]]


def _reach(sigma: jax.Array, factor: jax.Array) -> jax.Array:
    """In float32, 0.6 * 5 must not come out just above 3 when it is 3 in float64."""
    product = sigma * jnp.minimum(factor, 1e30)
    return jnp.ceil(product * (1 - 2.5e-7) if product.dtype == jnp.float32 else product)


def _widest(first: tuple[Parameter, Parameter], second: tuple[Parameter, Parameter]) -> jax.Array:
    """Of two (amplitude, width) pairs, the larger width whose amplitude is not 0."""
    return jnp.maximum(*(jnp.where(amplitude != 0, sigma, 0.0) for amplitude, sigma in (first, second)))


class _Kernel(Element):
    normalized: bool = setting(True)

    @abc.abstractmethod
    def gaussians(self) -> list[Gaussian]:
        """The Gaussians that add up to the kernel."""

    def uniform(self) -> Parameter | None:
        """The weight of the input's sum."""
        return None

    def taps(self, sigma: Parameter, reach: Any, declared: Axis, axis: Axis) -> jax.Array:
        """The window depends on the declared size, even if the input has another."""
        offsets = convolution.offsets(declared)
        if declared.circular:
            offsets = np.where(2 * offsets == -declared.size, -offsets, offsets)
        taps = bell(offsets, sigma) * (np.abs(offsets) <= jnp.minimum(reach, declared.size - 1))
        taps = taps / taps.sum() if self.normalized else taps
        return taps if axis == declared else convolution.placed(taps, offsets, axis)

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> Separable:
        dimensions = [i for i, ring in enumerate(self.rings()) if ring is not None]
        declared, axes = (
            tuple(Axis(name, size, bool(ring)) for name, size, ring in zip("yx", shape, self.rings(), strict=True))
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
        return Separable(terms, uniform, axes, dimensions, bool(varied) and axes == declared)

    def _spans(self, shape: tuple[int, ...]) -> bool:
        """Whether it acts along all of an input."""
        return all(size == 1 or ring is not None for size, ring in zip(shape, self.rings(), strict=True))

    def update(self, step: Step) -> Components:
        (x, *_), uniform = step.inputs, self.uniform()
        return {
            "output": step.derived(x)
            if uniform is None or self._spans(x.shape)
            else step.derived(x) + uniform * x.sum()
        }


class _Kernel1D(_Kernel):
    circular: bool = setting(True)
    cutoffFactor: Parameter = parameter(5.0, "limit")

    def rings(self) -> tuple[bool | None, bool | None]:
        return None, self.circular


class _Kernel2D(_Kernel):
    circularY: bool = setting(True)
    circularX: bool = setting(True)
    cutoffFactor: Parameter = parameter(5.0, "limit")

    def rings(self) -> tuple[bool | None, bool | None]:
        return self.circularY, self.circularX

    def gaussian(self, amplitude: Parameter, *sigmas: Parameter) -> Gaussian:
        return amplitude, [(sigma, _reach(sigma, self.cutoffFactor)) for sigma in sigmas]


class GaussKernel1D(_Kernel1D):
    sigma: Parameter = parameter(1.0, "limit")
    amplitude: Parameter = parameter(0.0)

    refreshed_by: ClassVar = ("sigma", "amplitude", "cutoffFactor")

    def gaussians(self) -> list[Gaussian]:
        return [(self.amplitude, [(self.sigma, _reach(self.sigma, self.cutoffFactor))])]


class MexicanHatKernel1D(_Kernel1D):
    """Both Gaussians share one window."""

    sigmaExc: Parameter = parameter(1.0, "width")
    amplitudeExc: Parameter = parameter(0.0)
    sigmaInh: Parameter = parameter(1.0, "width")
    amplitudeInh: Parameter = parameter(0.0)

    refreshed_by: ClassVar = ("sigmaExc", "amplitudeExc", "sigmaInh", "amplitudeInh", "cutoffFactor")

    def gaussians(self) -> list[Gaussian]:
        pairs = (self.amplitudeExc, self.sigmaExc), (-self.amplitudeInh, self.sigmaInh)
        reach = _reach(_widest(*pairs), self.cutoffFactor)
        return [(amplitude, [(sigma, reach)]) for amplitude, sigma in pairs]


class LateralInteractions1D(MexicanHatKernel1D):
    amplitudeGlobal: Parameter = parameter(0.0)

    def uniform(self) -> Parameter:
        return self.amplitudeGlobal

    def declared(self) -> dict[str, Shape]:
        return {"output": self.size, "fullSum": (1, 1)}

    def update(self, step: Step) -> Components:
        return super().update(step) | {"fullSum": step.inputs[0].sum()}


class GaussKernel2D(_Kernel2D):
    sigmaY: Parameter = parameter(1.0, "limit")
    sigmaX: Parameter = parameter(1.0, "limit")
    amplitude: Parameter = parameter(0.0)

    refreshed_by: ClassVar = ("sigmaY", "sigmaX", "amplitude", "cutoffFactor")

    def gaussians(self) -> list[Gaussian]:
        return [self.gaussian(self.amplitude, self.sigmaY, self.sigmaX)]


class MexicanHatKernel2D(_Kernel2D):
    """Each of the four Gaussians has its own window."""

    sigmaExcY: Parameter = parameter(1.0, "width")
    sigmaExcX: Parameter = parameter(1.0, "width")
    amplitudeExc: Parameter = parameter(0.0)
    sigmaInhY: Parameter = parameter(1.0, "width")
    sigmaInhX: Parameter = parameter(1.0, "width")
    amplitudeInh: Parameter = parameter(0.0)

    refreshed_by: ClassVar = (
        *("sigmaExcY", "sigmaExcX", "amplitudeExc"),
        *("sigmaInhY", "sigmaInhX", "amplitudeInh", "cutoffFactor"),
    )

    def gaussians(self) -> list[Gaussian]:
        return [
            self.gaussian(self.amplitudeExc, self.sigmaExcY, self.sigmaExcX),
            self.gaussian(-self.amplitudeInh, self.sigmaInhY, self.sigmaInhX),
        ]


class LateralInteractions2D(MexicanHatKernel2D):
    amplitudeGlobal: Parameter = parameter(0.0)

    def uniform(self) -> Parameter:
        return self.amplitudeGlobal

    def declared(self) -> dict[str, Shape]:
        return self.shapes([self.size])

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return {"output": inputs[0]} | sum_shapes(inputs[0])

    def update(self, step: Step) -> Components:
        return super().update(step) | all_sums(step.inputs[0])


class LateralInteractionsDiscrete(Element):
    amplitudeExc: Parameter = parameter(0.0)
    amplitudeGlobal: Parameter = parameter(0.0)

    refreshed_by: ClassVar = ("amplitudeExc",)

    def update(self, step: Step) -> Components:
        return {"output": self.amplitudeExc * step.inputs[0] + self.amplitudeGlobal * step.inputs[0].sum()}


class KernelFFT(_Kernel):
    """Lateral interactions with no cutoff. A bounded axis is padded with zeros, and treated as a ring."""

    sigmaExc: Parameter = matrix(1.0, "width")
    amplitudeExc: Parameter = parameter(0.0)
    sigmaInh: Parameter = matrix(1.0, "width")
    amplitudeInh: Parameter = parameter(0.0)
    amplitudeGlobal: Parameter = parameter(0.0)
    circular: tuple[int, ...] = setting((1,))
    paddingFactor: Parameter = parameter(5.0, "non-negative")

    refreshed_by: ClassVar = (
        "sigmaExc",
        "amplitudeExc",
        "sigmaInh",
        "amplitudeInh",
        "amplitudeGlobal",
        "paddingFactor",
    )

    def rings(self) -> tuple[bool | None, bool | None]:
        return (bool(self.circular[0]) if self.size[0] > 1 else None), bool(self.circular[-1])

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        if inputs[0] != self.size or max(self.sigmaExc.size, self.sigmaInh.size, len(self.circular)) > 2:
            raise ModelError(f"it needs an input of size {list(self.size)}, and one width for each axis.")
        return self.declared()

    def uniform(self) -> Parameter:
        return self.amplitudeGlobal

    def gaussians(self) -> list[Gaussian]:
        """In place of a reach, each axis has its padding."""
        excitation, inhibition = self.sigmaExc.ravel(), self.sigmaInh.ravel()
        entries = [0, -1] if self.size[0] > 1 else [-1]
        widest = [_widest((self.amplitudeExc, excitation[i]), (self.amplitudeInh, inhibition[i])) for i in entries]
        return [
            (amplitude, [(sigmas[i], _reach(w, self.paddingFactor)) for i, w in zip(entries, widest, strict=True)])
            for amplitude, sigmas in ((self.amplitudeExc, excitation), (-self.amplitudeInh, inhibition))
        ]

    def taps(self, sigma: Parameter, reach: Any, declared: Axis, axis: Axis) -> jax.Array:
        if axis.circular:
            return super().taps(sigma, np.inf, declared, axis)
        ring, distance = axis.size + 2 * reach, np.abs(convolution.offsets(axis))
        taps = bell(jnp.minimum(distance, ring - distance), sigma) * (distance < axis.size)
        return taps / _ring_sum(sigma, ring) if self.normalized else taps


def _ring_sum(sigma: Parameter, ring: jax.Array) -> jax.Array:
    """The sum of a Gaussian over a ring whose length is traced: exact for widths up to 2,000 sites."""
    distance = np.arange(1, 2**14)
    return 1 + (bell(distance, sigma) * jnp.clip(ring - 2 * distance + 1, 0, 2)).sum()
