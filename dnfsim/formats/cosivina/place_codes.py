"""Between a number and the place of a peak."""

from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.parameters import Parameter, parameter
from dnfsim.formats.cosivina.element import Components, Element, Step, setting
from dnfsim.formats.cosivina.gaussians import bump
from dnfsim.formats.cosivina.shapes import Shape, require_fit, require_input


class ScalarToGaussian(Element):
    inputScale: Parameter = parameter(1.0)
    inputOffset: Parameter = parameter(0.0)
    sigma: Parameter = parameter(1.0, "width")
    amplitude: Parameter = parameter(0.0)
    circular: bool = setting(True)
    normalized: bool = setting(False)

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, self.size[1]), "position": (1, 1)}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_input(inputs[0], inputs[0] == (1, 1), "one number")
        return self.declared()

    def rings(self) -> tuple[bool | None, ...]:
        return None, self.circular

    def update(self, step: Step) -> Components:
        position = self.inputScale * step.inputs[0][0, 0] + self.inputOffset
        pattern = bump(self.size[1], self.circular, position, self.sigma, self.normalized)
        return {"output": self.amplitude * pattern, "position": position}


class AttractorDynamics(Element):
    """Each site of the first input pulls an angle, the second input, towards its own. The row is one full turn."""

    amplitude: Parameter = parameter(0.0)
    zeroPosition: Parameter = parameter(0.5)

    least_inputs: ClassVar = 2
    most_inputs: ClassVar = 2
    main: ClassVar = "phiDot"

    def declared(self) -> dict[str, Shape]:
        return {"phiDot": (1, 1), "phiDotAll": (1, self.size[1])}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        require_fit(inputs[:1], (1, self.size[1]), "the first input")
        require_fit(inputs[1:], (1, 1), "the angle")
        return self.declared()

    def derive(self, inputs: Sequence[Shape], varied: frozenset[str]) -> tuple[jax.Array, jax.Array]:
        angles = (np.arange(1, self.size[1] + 1)[None] - self.zeroPosition) * (2 * np.pi / self.size[1])
        return jnp.sin(angles), jnp.cos(angles)

    def update(self, step: Step) -> Components:
        (weights, phi), (sines, cosines) = step.inputs, step.derived
        up, along = self.amplitude * (weights * sines).sum(), self.amplitude * (weights * cosines).sum()
        return {"phiDot": up * jnp.cos(phi) - along * jnp.sin(phi), "phiDotAll": up * cosines - along * sines}
