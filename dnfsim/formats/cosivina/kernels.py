"""The interaction kernels that are cut off at a multiple of their width."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import convolution
from dnfsim.core.axes import Axis
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.formats.cosivina.element import Components, Element, Step, setting
from dnfsim.formats.cosivina.gaussians import bell, unit_bell
from dnfsim.formats.cosivina.projections import all_sums, sum_shapes
from dnfsim.formats.cosivina.separable import Gaussian, Kernel, reach_of, widest, window_offsets
from dnfsim.formats.cosivina.shapes import ANY, Shape, require_input


class _Kernel1D(Kernel):
    circular: bool = setting(True)
    cutoffFactor: Parameter = parameter(5.0, "limit")

    def rings(self) -> tuple[bool | None, ...]:
        return None, self.circular


class _Kernel2D(Kernel):
    """Each Gaussian has its own window along each of the `directions`."""

    circularY: bool = setting(True)
    circularX: bool = setting(True)
    cutoffFactor: Parameter = parameter(5.0, "limit")

    directions: ClassVar[str] = "YX"

    def rings(self) -> tuple[bool | None, ...]:
        return tuple(getattr(self, f"circular{direction}") for direction in self.directions)

    def gaussian(self, amplitude: Parameter, name: str) -> Gaussian:
        sigmas = [getattr(self, name + direction) for direction in self.directions]
        return amplitude, [(sigma, reach_of(sigma, self.cutoffFactor)) for sigma in sigmas]


class _Kernel3D(_Kernel2D):
    circularZ: bool = setting(True)

    directions: ClassVar = "YXZ"
    most_dimensions: ClassVar = 3

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_input(inputs[0], inputs[0] == self.size, f"its own size, {list(self.size)}")
        return self.declared()


class _Global(Kernel):
    """A kernel that adds a multiple of its input's sum."""

    def uniform(self) -> Parameter:
        return self.amplitudeGlobal  # type: ignore[attr-defined]

    def declared(self) -> dict[str, Shape]:
        return {"output": self.size, "fullSum": (1, 1)}

    def update(self, step: Step) -> Components:
        return super().update(step) | {"fullSum": step.inputs[0].sum()}


class GaussKernel1D(_Kernel1D):
    sigma: Parameter = parameter(1.0, "limit")
    amplitude: Parameter = parameter(0.0)

    refreshed_by: ClassVar[tuple[str, ...]] = ("sigma", "amplitude", "cutoffFactor")

    def gaussians(self) -> list[Gaussian]:
        return [(self.amplitude, [(self.sigma, reach_of(self.sigma, self.cutoffFactor))])]


class MexicanHatKernel1D(_Kernel1D):
    """Both Gaussians share one window."""

    sigmaExc: Parameter = parameter(1.0, "width")
    amplitudeExc: Parameter = parameter(0.0)
    sigmaInh: Parameter = parameter(1.0, "width")
    amplitudeInh: Parameter = parameter(0.0)

    refreshed_by: ClassVar[tuple[str, ...]] = ("sigmaExc", "amplitudeExc", "sigmaInh", "amplitudeInh", "cutoffFactor")

    def window(self, sigma: jax.Array) -> Any:
        """How far the window for that width reaches."""
        return reach_of(sigma, self.cutoffFactor)

    def gaussians(self) -> list[Gaussian]:
        pairs = (self.amplitudeExc, self.sigmaExc), (-self.amplitudeInh, self.sigmaInh)
        reach = self.window(widest(*pairs))
        return [(amplitude, [(sigma, reach)]) for amplitude, sigma in pairs]


class LateralInteractions1D(_Global, MexicanHatKernel1D):
    amplitudeGlobal: Parameter = parameter(0.0)


class LateralInteractionsShifted1D(LateralInteractions1D):
    """The window follows the shift on a ring, and grows both ways on a bounded axis. It always holds offset 0."""

    shift: Parameter = parameter(0.0)

    refreshed_by: ClassVar[tuple[str, ...]] = (*LateralInteractions1D.refreshed_by, "shift")

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        fits = inputs[0] == self.size if self.circular else inputs[0][0] == 1
        require_input(inputs[0], fits, f"a row of {self.size[1]}")
        return super().shapes(inputs)

    def is_symmetric(self) -> bool:
        return False

    def window(self, sigma: jax.Array) -> Any:
        sides = (-self.shift, self.shift) if self.circular else (abs(self.shift),) * 2
        return [jnp.maximum(reach_of(sigma, self.cutoffFactor, side), 0) for side in sides]

    def taps(self, sigma: Parameter, reach: Any, declared: Axis, axis: Axis) -> jax.Array:
        offsets = window_offsets(declared)
        inside = (-reach[0] <= offsets) & (offsets <= reach[1]) & (np.abs(offsets) < declared.size)
        distance = offsets - self.shift
        taps = unit_bell(distance, sigma, inside) if self.normalized else bell(distance, sigma) * inside
        return convolution.placed(taps, offsets, axis)


class GaussKernel2D(_Kernel2D):
    sigmaY: Parameter = parameter(1.0, "limit")
    sigmaX: Parameter = parameter(1.0, "limit")
    amplitude: Parameter = parameter(0.0)

    refreshed_by: ClassVar[tuple[str, ...]] = ("sigmaY", "sigmaX", "amplitude", "cutoffFactor")

    def gaussians(self) -> list[Gaussian]:
        return [self.gaussian(self.amplitude, "sigma")]


class MexicanHatKernel2D(_Kernel2D):
    sigmaExcY: Parameter = parameter(1.0, "width")
    sigmaExcX: Parameter = parameter(1.0, "width")
    amplitudeExc: Parameter = parameter(0.0)
    sigmaInhY: Parameter = parameter(1.0, "width")
    sigmaInhX: Parameter = parameter(1.0, "width")
    amplitudeInh: Parameter = parameter(0.0)

    refreshed_by: ClassVar[tuple[str, ...]] = (
        *("sigmaExcY", "sigmaExcX", "amplitudeExc"),
        *("sigmaInhY", "sigmaInhX", "amplitudeInh", "cutoffFactor"),
    )

    def gaussians(self) -> list[Gaussian]:
        return [self.gaussian(self.amplitudeExc, "sigmaExc"), self.gaussian(-self.amplitudeInh, "sigmaInh")]


class LateralInteractions2D(_Global, MexicanHatKernel2D):
    amplitudeGlobal: Parameter = parameter(0.0)

    def declared(self) -> dict[str, Shape]:
        return self.shapes([self.size])

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        return {"output": inputs[0]} | sum_shapes(inputs[0])

    def update(self, step: Step) -> Components:
        return super().update(step) | all_sums(step.inputs[0])


class GaussKernel3D(_Kernel3D, GaussKernel2D):
    """As in cosivina, X wraps round only if Y does, but its window is that of `circularX`."""

    sigmaZ: Parameter = parameter(1.0, "limit")

    refreshed_by: ClassVar[tuple[str, ...]] = (*GaussKernel2D.refreshed_by, "sigmaZ")

    def rings(self) -> tuple[bool | None, ...]:
        return self.circularY, self.circularX and self.circularY, self.circularZ

    def is_symmetric(self) -> bool:
        return self.circularY or not self.circularX or self.size[1] % 2 == 1

    def taps(self, sigma: Parameter, reach: Any, declared: Axis, axis: Axis) -> jax.Array:
        if axis.name != "x" or axis.circular == self.circularX:
            return super().taps(sigma, reach, declared, axis)
        ring = Axis("x", axis.size, True)
        taps, offsets = super().taps(sigma, reach, ring, ring), window_offsets(ring)
        is_even = (axis.size % 2 == 0) & (2 * reach >= axis.size)  # its middle is then taken to be at offset 1
        return jnp.where(is_even, convolution.placed(taps, offsets - 1, axis), convolution.placed(taps, offsets, axis))


class MexicanHatKernel3D(_Kernel3D, MexicanHatKernel2D):
    sigmaExcZ: Parameter = parameter(1.0, "width")
    sigmaInhZ: Parameter = parameter(1.0, "width")

    refreshed_by: ClassVar[tuple[str, ...]] = (*MexicanHatKernel2D.refreshed_by, "sigmaExcZ", "sigmaInhZ")


class LateralInteractions3D(_Global, MexicanHatKernel3D):
    amplitudeGlobal: Parameter = parameter(0.0)


class LateralInteractionsDiscrete(Element):
    amplitudeExc: Parameter = parameter(0.0)
    amplitudeGlobal: Parameter = parameter(0.0)

    most_dimensions: ClassVar = ANY
    refreshed_by: ClassVar[tuple[str, ...]] = ("amplitudeExc",)

    def update(self, step: Step) -> Components:
        return {"output": self.amplitudeExc * step.inputs[0] + self.amplitudeGlobal * step.inputs[0].sum()}
