"""Reading an input between its sites, as MATLAB's `interp1` does."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.projection import multiply_along
from dnfsim.formats.cosivina.element import Components, Element, Step, matrix, setting
from dnfsim.formats.cosivina.shapes import ANY, Shape, is_vector, require_input, trimmed


def _extended(rises: jax.Array) -> jax.Array:
    """With one more at each end, on the parabola through the last three sites."""
    return jnp.concatenate([2 * rises[:1] - rises[1:2], rises, 2 * rises[-1:] - rises[-2:-1]])


def _centred(rises: jax.Array) -> jax.Array:
    rises = _extended(rises)
    return (rises[:-1] + rises[1:]) / 2


def _monotone(rises: jax.Array) -> jax.Array:
    """Fritsch and Carlson's slopes, with which the curve stays between its sites' values."""
    before, after, ends = rises[:-1], rises[1:], _centred(rises)
    alike = jnp.sign(before) * jnp.sign(after) > 0
    inner = jnp.where(alike, 2 * before * (after / jnp.where(alike, before + after, 1.0)), 0.0)

    def limited(slope: jax.Array, rise: jax.Array) -> jax.Array:
        return jnp.clip(slope, jnp.minimum(3 * rise, 0), jnp.maximum(3 * rise, 0))

    return jnp.concatenate([limited(ends[:1], rises[:1]), inner, limited(ends[-1:], rises[-1:])])


def _akima(rises: jax.Array) -> jax.Array:
    """Akima's slopes, with the weights that keep a flat stretch flat."""
    rises = _extended(_extended(rises))
    weights = abs(rises[1:] - rises[:-1]) + abs(rises[1:] + rises[:-1]) / 2
    total = weights[:-2] + weights[2:]
    return rises[1:-2] + (rises[2:-1] - rises[1:-2]) * (weights[:-2] / jnp.where(total > 0, total, 1.0))


def _spline(rises: jax.Array) -> jax.Array:
    """The slopes of a not-a-knot spline, which are linear in the rises."""
    from scipy.interpolate import CubicSpline

    sites = np.arange(len(rises) + 1)
    return multiply_along(rises, CubicSpline(sites, sites[:, None] > sites[None, :-1])(sites, 1).T, 0)


_SITE: dict[str, Callable[[jax.Array], jax.Array]] = {
    "nearest": lambda place: jnp.floor(place + 0.5),
    "previous": jnp.floor,
    "next": jnp.ceil,
}
_SLOPES = {"pchip": _monotone, "cubic": _monotone, "v5cubic": _centred, "makima": _akima, "spline": _spline}
_METHODS = ("linear", *_SITE, *_SLOPES)
_NOT_NUMBERS = ("extrap", "_NaN_")


class Interpolation1D(Element):
    """Along a row or a column, or else down each column.

    `outside` is empty, or the word that the file has in place of a number for `extrapValue`.
    """

    interpolationPoints: Parameter = matrix(((1.0,),))
    method: str = setting("linear")
    extrapValue: Parameter = parameter(0.0)
    outside: str = setting("")

    most_dimensions: ClassVar = ANY

    @classmethod
    def respelt(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("extrapValue") in _NOT_NUMBERS:
            return given | {"extrapValue": 0, "outside": given["extrapValue"]}
        return given | ({"outside": ""} if "extrapValue" in given else {})

    def _method(self) -> str:
        return self.method.lower().removeprefix("*")

    def declared(self) -> dict[str, Shape]:
        return {"output": (1, max(self.interpolationPoints.shape))}

    def shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        (shape,), points = inputs, self.interpolationPoints.shape
        if self._method() not in _METHODS:
            raise ModelError(f"there is no method {self.method!r}. {suggestion(self.method, _METHODS)}")
        require_input(shape, (max(shape) if is_vector(shape) else shape[0]) > 1, "two sites or more to read between")
        if is_vector(shape):
            return {"output": points}
        return {"output": trimmed(((math.prod(points),) if is_vector(points) else points) + shape[1:])}

    def update(self, step: Step) -> Components:
        (x,), method = step.inputs, self._method()
        sites = x.reshape(x.size if is_vector(x.shape) else len(x), -1)
        place, last = jnp.ravel(self.interpolationPoints) - 1, len(sites) - 1
        if method in _SITE:
            values = sites[jnp.clip(_SITE[method](place), 0, last).astype(int)]
        else:
            left, rises = jnp.clip(jnp.floor(place), 0, last - 1).astype(int), sites[1:] - sites[:-1]
            share, rise = (place - left)[:, None], rises[left]
            values = sites[left] + share * rise
            if method in _SLOPES and last > 1:  # a cubic with these slopes at the two sites
                slopes = _SLOPES[method](rises)
                values += (
                    share * (1 - share) * ((1 - share) * (slopes[left] - rise) - share * (slopes[left + 1] - rise))
                )
        if self.outside != "extrap":
            within = ((place >= 0) & (place <= last))[:, None]
            values = jnp.where(within, values, jnp.nan if self.outside else self.extrapValue)
        return {"output": values.reshape(self.shapes([x.shape])["output"])}
