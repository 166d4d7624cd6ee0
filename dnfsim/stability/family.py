"""A model's equations with some parameters left open, as the compiled functions that following a curve needs."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.axes import Axes
from dnfsim.core.model import Flow
from dnfsim.engine.equations import Equations, Frame
from dnfsim.engine.packing import pack
from dnfsim.engine.probes import Probe, View
from dnfsim.engine.roots import solved, tolerances
from dnfsim.engine.tracing import compiled, traced
from dnfsim.stability.linearised import Degrees, Shifts, slide

_CHUNK = 64


class Family(eqx.Module):
    """A place is the state in units of its size, and then each parameter as a share of its range, the first one last.

    Attributes:
        shifts: The axes along which a bump could slide. That mode is left out of the eigenvalues.
        pinned: How firmly the bump is also kept from sliding. It is 0 where the grid sees to that.
    """

    model: Flow
    frame: Frame
    ranges: Any
    pinned: Any
    paths: tuple[str, ...] = eqx.field(static=True)
    degrees: Degrees = eqx.field(static=True)
    shifts: Shifts = eqx.field(static=True)

    def values(self, place: Any) -> Any:
        """Of the parameters, in the order of the paths."""
        shares = place[..., : -len(self.paths) - 1 : -1]
        low, high = (own.reshape((1,) * (place.ndim - 1) + own.shape) for own in self.ranges.T)
        return low * (1 - shares) + high * shares

    def at(self, place: jax.Array) -> tuple[Equations, jax.Array]:
        """The equations and the state's vector."""
        model = paths.replace(self.model, dict(zip(self.paths, self.values(place), strict=True)))
        return Equations(model, self.frame, frozenset(self.paths)), self.frame.size * place[: len(self.frame.held)]

    def residual(self, place: jax.Array, anchor: jax.Array) -> jax.Array:
        """A bump that is pinned is drawn back to where it was at the anchor."""
        (equations, vector), before = self.at(place), self.frame.size * anchor[: len(self.frame.held)]
        residual = equations.residual(vector)
        for direction in (slide(equations, before, axis) for axis in self.shifts):
            residual -= self.pinned * direction * (direction @ (vector - before))
        return residual / self.frame.size

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function of this family and of arrays, as one from NumPy's arrays to NumPy's."""
        layout, numbers = pack(self)
        numbers, made = jax.device_put(numbers), list[Any]()

        def call(*arrays: Any) -> Any:
            made.extend([] if made else [traced(function, layout, numbers, *arrays)])
            return jax.tree.map(np.asarray, made[0](numbers, *arrays))

        return call


def steady_step(family: Family, place: jax.Array, anchor: jax.Array, normal: jax.Array) -> Any:
    """A `Step` for a branch of steady states."""
    return _step(lambda place: family.residual(place, anchor), place, normal)


def fold_step(family: Family, place: jax.Array, anchor: jax.Array, normal: jax.Array) -> Any:
    """A `Step` for a curve of folds. The mode that is 0 there follows the state in the place (Moore & Spence 1980)."""
    count = len(family.frame.held)

    def residual(place: jax.Array) -> jax.Array:
        mode = place[count : 2 * count]
        along = jnp.zeros_like(place).at[:count].set(mode)
        return jnp.concatenate(
            [*jax.jvp(lambda own: family.residual(own, anchor), [place], [along]), (mode @ mode - 1)[None] / 2]
        )

    return _step(residual, place, normal)


def _step(function: Callable[[jax.Array], jax.Array], place: jax.Array, normal: jax.Array) -> Any:
    residual, linear = jax.linearize(function, place)

    def bordered(move: jax.Array) -> jax.Array:
        return jnp.append(linear(move) - tolerances().shift / 100 * move[:-1], -normal @ move)

    known = jnp.stack([jnp.append(residual, 0), jnp.append(jnp.zeros_like(residual), 1)])
    return jnp.abs(residual).max(), *-solved(bordered, known)


def measured(family: Family, probes: dict[str, Probe], places: np.ndarray) -> tuple[dict[str, Any], dict[str, Axes]]:
    """Each probe's values at the places, and their axes."""
    padded = np.resize(places, (-(-len(places) // _CHUNK), _CHUNK, places.shape[1]))
    chunks = [_measured(family, probes, chunk) for chunk in padded]
    values = {name: np.concatenate([own.values[name] for own in chunks])[: len(places)] for name in probes}
    return values, dict(chunks[0].axes)


class _Measures(eqx.Module):
    values: dict[str, jax.Array]
    axes: tuple[tuple[str, Axes], ...] = eqx.field(static=True)


@compiled
def _measured(family: Family, probes: dict[str, Probe], places: jax.Array) -> _Measures:
    def one(place: jax.Array) -> _Measures:
        equations, vector = family.at(place)
        view = View(equations.model, equations.moment(equations.confined(vector)), equations.model.signals())
        axes = tuple((name, view.axes_of(name, probe)) for name, probe in probes.items())
        return _Measures({name: probe(view) for name, probe in probes.items()}, axes)

    return jax.vmap(one)(places)
