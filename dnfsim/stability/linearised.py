"""How small disturbances of a steady state evolve, as one linear function. Delays become further variables.

The past of a delayed signal is a polynomial, kept at Chebyshev's points (Breda, Maset & Vermiglio 2005).
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from dnfsim.core import paths
from dnfsim.core.axes import as_names, shape_of
from dnfsim.core.following import call
from dnfsim.core.model import Flow
from dnfsim.core.schedule import at_moment
from dnfsim.engine.delays import longest
from dnfsim.engine.equations import HELD_RATE, Equations
from dnfsim.engine.protocol import time_constants

Degrees = tuple[tuple[str, int], ...]
"""For each delay that lies in a loop, the degree of its polynomial."""
Shifts = tuple[str, ...]
"""The names of axes."""

_SYMMETRIC = 1e-4
_LEAST_DEGREE, _MOST_DEGREE, _FEW_SITES = 12, 96, 16


def degrees_for(model: Flow, values: dict[str, Any]) -> Degrees:
    """A delay outside every loop changes no eigenvalue. `values` may stand in for the model's own, by path."""
    found, fastest = [], time_constants(model, values).min(initial=math.inf)
    for path, signal in model.delays().items():
        known = [np.max(own) for own in longest(model, path, values) if not isinstance(own, jax.core.Tracer)]
        if _is_in_loop(model, path, signal):
            least = _LEAST_DEGREE * (2 if math.prod(shape_of(model.signals()[signal])) <= _FEW_SITES else 1)
            degree = 4 * math.ceil((8 + 2 * max(known, default=0) / fastest) / 4)
            found.append((path, min(max(degree, least), _MOST_DEGREE)))
    return tuple(found)


def _is_in_loop(model: Any, path: str, signal: str) -> bool:
    links = getattr(model, "connections", {})
    if (own := links.get(path.removesuffix(".delay"))) is None:
        return True
    reached = {own.port.partition("/")[0]}
    for _ in links:
        for link in links.values():
            if any(source.partition("/")[0] in reached for source in link.signals):
                reached.add(link.port.partition("/")[0])
    return signal.partition("/")[0] in reached


class Limits(NamedTuple):
    """The eigenvalue of what is held, and the largest that the delays' polynomials are fine enough for."""

    held: Any
    largest: Any

    def admit(self, eigenvalues: Any) -> Any:
        """Which are the model's own."""
        return (abs(eigenvalues / self.held - 1) > 1e-4) & (abs(eigenvalues) < self.largest)


class Scheme(NamedTuple):
    """From a signal's values at the points, of which the first is now: its delayed value, and the others' rates."""

    weights: Any
    slopes: Any

    @classmethod
    def of(cls, delay: jax.Array, span: jax.Array, degree: int) -> "Scheme":
        """For points over that span of the past."""
        points = np.cos(np.pi * np.arange(degree + 1) / degree)
        coefficients = np.linalg.inv(chebyshev.chebvander(points, degree))
        slopes = chebyshev.chebvander(points[1:], degree - 1) @ chebyshev.chebder(coefficients)
        return cls(_polynomials(1 - 2 * delay / span, degree) @ coefficients, 2 / span * slopes)


class Linearised:
    """A function of a disturbance: the state's numbers, and after them those of each delay's past."""

    def __init__(self, equations: Equations, vector: jax.Array, degrees: Degrees) -> None:
        self._equations, self._degrees, self._size = equations, dict(degrees), len(vector)
        model, fastest = at_moment(equations.model, equations.moment(vector)), equations.frame.speeds.max()
        delays = {path: paths.get(model, path) for path in self._degrees}
        # A short delay lies within a longer span, since a short span's variables would be very fast.
        spans = {path: jax.lax.stop_gradient(jnp.maximum(delay, 1 / fastest)) for path, delay in delays.items()}
        self.schemes = {path: Scheme.of(delays[path], spans[path], degree) for path, degree in degrees}
        self._shapes = {path: own.shape for path, own in self._signals(vector).items()}
        largest = jnp.array([math.inf, *(0.7 * degree / spans[path] for path, degree in degrees)]).min()
        self.limits = Limits(-HELD_RATE * fastest, largest)
        self.point = self.expanded(vector)
        self._linear = jax.linearize(self._rate, self.point)[1]

    def __call__(self, disturbance: jax.Array) -> jax.Array:
        return self._linear(disturbance)

    def expanded(self, vector: jax.Array) -> jax.Array:
        """A state, with the past that it would have if it had always been so."""
        pasts = [jnp.tile(own.ravel(), self._degrees[path]) for path, own in self._signals(vector).items()]
        return jnp.concatenate([vector, *pasts])

    def _signals(self, vector: jax.Array, past: Any = None) -> dict[str, jax.Array]:
        model, now = self._equations.model, self._equations.moment(vector, past=past)
        return {path: call("observe", model, now, model.delays()[path]) for path in self._degrees}

    def _rate(self, both: jax.Array) -> jax.Array:
        sizes = [self._degrees[path] * math.prod(shape) for path, shape in self._shapes.items()]
        vector, *pieces = jnp.split(both, np.cumsum([self._size, *sizes])[:-1])
        pasts = {path: own.reshape(self._degrees[path], -1) for path, own in zip(self._shapes, pieces, strict=True)}

        def series(path: str, present: jax.Array) -> jax.Array:
            return jnp.concatenate([present.reshape(1, -1), pasts[path]])

        def read(_: Any, path: str, present: jax.Array, delay: Any) -> jax.Array:
            if path not in pasts:
                return present
            return (self.schemes[path].weights @ series(path, present)).reshape(present.shape)

        signals = self._signals(vector, read)
        slopes = [(self.schemes[path].slopes @ series(path, own)).ravel() for path, own in signals.items()]
        return jnp.concatenate([self._equations.rate(vector, past=read), *slopes])


def _polynomials(place: jax.Array, degree: int) -> jax.Array:
    def following(last: tuple[jax.Array, jax.Array], _: None) -> Any:
        return (last[1], 2 * place * last[1] - last[0]), last[0]

    return jax.lax.scan(following, (jnp.ones_like(place), place), length=degree + 1)[1]


def shifted(equations: Equations, vector: jax.Array, axis: str, sites: int) -> jax.Array:
    """With every array that lies on an axis moved along it."""
    arrays, axes = equations.frame.arrays(vector), {name: as_names(own) for name, own in equations.axes.items()}
    moved = {n: jnp.roll(own, sites, axes[n].index(axis)) for n, own in arrays.items() if axis in axes[n]}
    return equations.frame.vector(arrays | moved)


def can_slide(equations: Equations, vector: jax.Array, axes: Shifts) -> dict[str, jax.Array]:
    """For each axis, whether the state has a pattern along it that the model would treat alike one site further on."""
    moved = [shifted(equations, vector, axis, 1) for axis in axes]
    (here, *there), found = jax.vmap(equations.residual)(jnp.stack([vector, *moved])), {}
    for axis, own, residual in zip(axes, moved, there, strict=True):
        difference, change = jnp.abs(residual - shifted(equations, here, axis, 1)).max(), jnp.abs(own - vector).max()
        found[axis] = (difference < _SYMMETRIC * change) & (change > _SYMMETRIC * equations.frame.size)
    return found


def slide(equations: Equations, vector: jax.Array, axis: str, expanded: Any = jnp.asarray) -> jax.Array:
    """The direction in which sliding changes the state, with a length of 1."""
    change = expanded(shifted(equations, vector, axis, 1)) - expanded(shifted(equations, vector, axis, -1))
    return change * jax.lax.rsqrt(jnp.maximum(change @ change, 1e-30))


def sliding_axes(equations: Equations) -> Shifts:
    """Those on which there is room for a bump."""
    return tuple(dict.fromkeys(axis.name for own in equations.axes.values() for axis in own if axis.size > 8))
