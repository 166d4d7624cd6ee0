"""Where a field's peak is."""

from collections.abc import Mapping

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.axes import Axes, Axis, NamesField, as_names, describe, locate
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.engine.probes import Probe, View, threshold_for


class PeakPosition(Probe):
    """The position of the highest peak, in the axis's units; NaN if nothing is above `threshold`.

    It is the centre of mass of that peak's upper half, so it falls between sites, has a gradient, and is
    not pulled by other peaks. On a ring, a peak may straddle the seam. A peak that the end of a bounded
    axis cuts off reads a little inward.

    Args:
        signal: The field, or any other signal.
        axis: The axis to read along, if there are several. The maximum is taken over the others.
        threshold: What a peak must exceed. By default 0, as suits activation. An output needs one, such as 0.5.
        keep: Other axes whose sites each get a position of their own.
    """

    signal: str = eqx.field(static=True)
    axis: NamesField = eqx.field(static=True, default=(), converter=as_names)
    threshold: Parameter = parameter(None)
    keep: NamesField = eqx.field(static=True, default=(), converter=as_names)

    def axes(self, view: View) -> Axes:
        return tuple(view.axes(self.signal)[i] for i in self._dimensions(view.axes(self.signal))[:-1])

    def __call__(self, view: View) -> jax.Array:
        dimensions = self._dimensions(view.axes(self.signal))
        values = jnp.moveaxis(view[self.signal], dimensions, range(len(dimensions)))
        profiles = values.max(tuple(range(len(dimensions), values.ndim)))
        axis = view.axes(self.signal)[dimensions[-1]]
        threshold = threshold_for(self.signal, self.threshold)
        return jnp.vectorize(lambda profile: _centre(profile, axis, threshold), signature="(n)->()")(profiles)

    def period(self, signals: Mapping[str, Axes]) -> float | None:
        axis = signals[self.signal][self._dimensions(signals[self.signal])[-1]]
        return axis.length if axis.circular else None

    def _dimensions(self, axes: Axes) -> tuple[int, ...]:
        along = self.axis or tuple(axis.name for axis in axes if axis.name not in self.keep and axis.size > 1)
        try:
            if len(along) != 1:
                raise ModelError(f"it is on {describe(axes)}. Name the one to read along with axis=.")
            return locate(axes, self.keep + along)
        except ModelError as error:
            raise ModelError(f"PeakPosition of {self.signal!r}: {error}") from None


def _centre(profile: jax.Array, axis: Axis, threshold: Parameter) -> jax.Array:
    top, found = jnp.argmax(profile), profile.max() > threshold
    height = profile - (profile.max() + jnp.maximum(threshold, profile.min())) / 2
    # Walk up and down from the top until the profile drops: those sites are this peak.
    offsets = jnp.arange(axis.size) - top
    up, down = (offsets % axis.size, -offsets % axis.size) if axis.circular else (offsets, -offsets)
    reach_up, reach_down = (jnp.where((height < 0) & (way > 0), way, axis.size).min() for way in (up, down))
    above, below = (up >= 0) & (up < reach_up), (down > 0) & (down < reach_down)
    weights = jnp.where(above | below, height, 0.0) ** 2
    mass = weights.sum()
    index = top + (weights * jnp.where(above, up, -down)).sum() / jnp.where(mass > 0, mass, 1.0)
    if axis.circular:
        index = index % axis.size
        index = jnp.where(index < axis.size, index, index - axis.size)  # -1e-9 % n rounds to n
    return jnp.where(found & (mass > 0), axis.sites[0] + axis.spacing * index, jnp.nan)
