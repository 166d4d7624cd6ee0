"""The elements that cosivina computes by FFTs: kernels with no cutoff, over any number of dimensions.

A spectrum is kept as the array that it is the spectrum of, so the transform and its inverse cost nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import convolution
from dnfsim.core.axes import Axis
from dnfsim.core.errors import ModelError, blame
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.formats.cosivina.arithmetic import PointwiseProduct, ScaleInput, SumInputs
from dnfsim.formats.cosivina.element import Components, Element, Source, Step, matrix, setting
from dnfsim.formats.cosivina.gaussians import bell
from dnfsim.formats.cosivina.separable import Gaussian, Kernel, reach_of, widest
from dnfsim.formats.cosivina.shapes import ANY, Shape, is_vector
from dnfsim.formats.cosivina.sources import TimedSwitch


class _Uncut(Kernel):
    """Lateral interactions with no cutoff. A list has an entry for each dimension, or one for a row or column."""

    sigmaExc: Parameter = matrix(1.0, "width")
    amplitudeExc: Parameter = parameter(0.0)
    sigmaInh: Parameter = matrix(1.0, "width")
    amplitudeInh: Parameter = parameter(0.0)
    amplitudeGlobal: Parameter = parameter(0.0)

    most_dimensions: ClassVar = ANY
    refreshed_by: ClassVar[tuple[str, ...]] = (
        "sigmaExc",
        "amplitudeExc",
        "sigmaInh",
        "amplitudeInh",
        "amplitudeGlobal",
    )

    def flags(self) -> tuple[int, ...]:
        """The list that says which dimensions are rings."""
        return (1,)

    def padding(self, sigma: jax.Array) -> Any:
        """How many zeros lie on each side of a bounded axis, for that width."""
        return 0

    def _lengths(self) -> set[int]:
        return {self.sigmaExc.size, self.sigmaInh.size, len(self.flags())}

    def _dimensions(self) -> Sequence[int]:
        """Those that it acts along. The lists tell of any sizes of 1 at the end."""
        count = max(len(self.size), *self._lengths())
        return [int(self.size[0] == 1)] if count == 2 and is_vector(self.size) else range(count)

    def rings(self) -> tuple[bool | None, ...]:
        own = {i: bool(_entry(self.flags(), i)) for i in self._dimensions()}
        return tuple(map(own.get, range(max(2, len(own)))))

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        if inputs[0] != self.size or self._lengths() - {1, min(len(self.rings()), ANY)}:
            raise ModelError(f"it needs an input of size {list(self.size)}, and one width for each axis.")
        return self.declared()

    def uniform(self) -> jax.Array:
        return self.amplitudeGlobal

    def gaussians(self) -> list[Gaussian]:
        """In place of a reach, each axis has its padding."""
        amplitudes, lists = (self.amplitudeExc, -self.amplitudeInh), (self.sigmaExc.ravel(), self.sigmaInh.ravel())
        sigmas = [[_entry(own, i) for own in lists] for i in self._dimensions()]
        paddings = [self.padding(widest(*zip(amplitudes, pair, strict=True))) for pair in sigmas]
        return [
            (amplitude, [(pair[which], padding) for pair, padding in zip(sigmas, paddings, strict=True)])
            for which, amplitude in enumerate(amplitudes)
        ]

    def taps(self, sigma: Parameter, reach: Any, declared: Axis, axis: Axis) -> jax.Array:
        if axis.circular:
            return super().taps(sigma, np.inf, declared, axis)
        ring, distance = axis.size + 2 * reach, np.abs(convolution.offsets(axis))
        taps = bell(jnp.minimum(distance, ring - distance), sigma) * (distance < axis.size)
        return taps / _ring_sum(sigma, ring) if self.normalized else taps


def _entry(values: Any, dimension: int) -> Any:
    return values[min(dimension, len(values) - 1)]


def _ring_sum(sigma: Parameter, ring: jax.Array) -> jax.Array:
    """The sum of a Gaussian over a ring whose length is traced: exact for widths up to 2,000 sites."""
    distance = np.arange(1, 2**14)
    return 1 + (bell(distance, sigma) * jnp.clip(ring - 2 * distance + 1, 0, 2)).sum()


class KernelFFT(_Uncut):
    """A bounded axis is padded with zeros, and treated as a ring."""

    circular: tuple[int, ...] = setting((1,))
    paddingFactor: Parameter = parameter(5.0, "non-negative")

    refreshed_by: ClassVar[tuple[str, ...]] = (*_Uncut.refreshed_by, "paddingFactor")

    def flags(self) -> tuple[int, ...]:
        return self.circular

    def padding(self, sigma: jax.Array) -> jax.Array:
        return reach_of(sigma, self.paddingFactor)


class KernelInverseFFT(_Uncut):
    """As in cosivina, `amplitudeGlobal` has no effect while both other amplitudes are 0."""

    def uniform(self) -> jax.Array:
        return jnp.where((self.amplitudeExc != 0) | (self.amplitudeInh != 0), self.amplitudeGlobal, 0.0)


class FastFourierTransform(Element):
    most_dimensions: ClassVar = ANY

    def update(self, step: Step) -> Components:
        return {"output": step.inputs[0]}


def spectra(elements: Mapping[str, Element], shapes: Mapping[Source, Shape]) -> frozenset[Source]:
    """The components that stand for their spectra. Raises if one is put to a use that is not linear in it."""
    found = {(label, "output") for label, element in elements.items() if isinstance(element, FastFourierTransform)}
    linear = {
        n: e for n, e in elements.items() if isinstance(e, ScaleInput | SumInputs | TimedSwitch | PointwiseProduct)
    }
    while more := {(label, "output") for label, e in linear.items() if not found.isdisjoint(e.inputs)} - found:
        found |= more
    for label, element in elements.items():
        own = [source for source in element.inputs if source in found]
        others = [shapes[source] for source in element.inputs if source not in found]
        if not own and not isinstance(element, KernelInverseFFT):
            continue
        gains = [(1, 1)] * isinstance(element, PointwiseProduct)
        takes_spectra = label in linear or isinstance(element, KernelInverseFFT)
        if not (takes_spectra and others == gains and all(shapes[source] == shapes[label, "output"] for source in own)):
            with blame(label, element):
                raise ModelError(
                    f"{own[0][0]!r} gives a spectrum, which may only be added to others of its size, multiplied by a "
                    "number, and given to a KernelInverseFFT."
                    if own
                    else "its input is no spectrum. Put a FastFourierTransform before it, or use a KernelFFT."
                )
    return frozenset(found)
