"""One steady state, and whether it is stable."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.checks import values_are_valid
from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.model import Flow, Model, State, summary
from dnfsim.core.parameters import working_type
from dnfsim.engine.backends import is_traced
from dnfsim.engine.roots import one_by_one
from dnfsim.engine.run import Snapshot
from dnfsim.engine.tracing import compiled
from dnfsim.stability.linearised import Degrees, Linearised, can_slide, degrees_for, slide, sliding_axes
from dnfsim.stability.search import Search, on_the_host, require_found, residuals
from dnfsim.stability.spectrum import UNCONVERGED, applied, leading

_SINGULAR = 2e-5
"""Of a mode's typical rate. Within rounding of a fold, its eigenvalue is about the square root of that rounding."""
_ALIKE = 0.5


class SteadyState(Snapshot):
    """A state at which nothing changes. Pass it as `start` to simulate from it, or to measure it.

    Attributes:
        state: The model's arrays, by name.
        time: The time whose inputs hold.
        eigenvalues: The leading ones of the Jacobian, with the largest real part first, per unit of time. With delays,
            the roots of the characteristic equation.
        modes: For each array of the state, how it changes in the mode of each eigenvalue.
        neutral: For each eigenvalue, whether its mode only shifts a bump that could as well be anywhere else.
        stable: Whether all other eigenvalues have negative real parts.
    """

    _: dataclasses.KW_ONLY
    eigenvalues: jax.Array
    modes: State
    neutral: jax.Array
    stable: jax.Array

    def __repr__(self) -> str:
        lines = [f"  {name}: {summary(values)}" for name, values in self.state.items()]
        if isinstance(self.stable, jax.core.Tracer) or np.ndim(self.stable):
            return "\n".join(["Steady states in a batch", *lines])
        values = [f"{own:.4g}" if own.imag else f"{own.real:.4g}" for own in np.asarray(self.eigenvalues)]
        values = [own + " (neutral)" * bool(neutral) for own, neutral in zip(values, self.neutral, strict=True)]
        return "\n".join(
            [f"{'Stable' if self.stable else 'Unstable'} steady state", *lines, f"  eigenvalues: {', '.join(values)}"]
        )


class _Faults(NamedTuple):
    found: jax.Array
    settled: jax.Array
    converged: jax.Array
    singular: jax.Array
    residuals: State


def steady_state(
    model: Model,
    *,
    start: Snapshot | None = None,
    time: float | None = None,
    hold: Iterable[str] | str = (),
    modes: int = 6,
) -> SteadyState:
    """The state that a model settles to without its noise. If it never settles, an unstable one that it moves around.

    It is computed in float64, and rounded to the precision in use. Under your own `jit`, `vmap` and `grad` it works in
    their precision, and a state that was not found is NaN. The state and the eigenvalues have gradients.

    Args:
        model: Any model in continuous time.
        start: A run's `final`, to settle from; or a guess as a `Snapshot`, near which an unstable state is found too.
        time: The inputs are held as they are then. By default, at the end of the run that `start` is from, or else
            after their last change.
        hold: Parts that keep their starting state, such as a slow memory. An idle memory or attractor is held anyway.
        modes: How many eigenvalues to give at most.
    """
    search, count = Search.checked(model, start, time, hold), positive_count("modes", modes)
    degrees: Degrees = degrees_for(model, {})  # type: ignore[arg-type]
    if is_traced():
        return _steady(model, search, degrees, count, True)[0]
    with on_the_host():
        steady, faults = jax.device_get(_steady(model, search, degrees, count, False))
    require_found(faults.found, faults.settled, faults.residuals)
    if not faults.converged:
        raise ModelError(UNCONVERGED)
    if faults.singular.any():
        part = max(steady.modes, key=lambda name: np.abs(steady.modes[name][faults.singular.argmax()]).max())
        raise ModelError(
            f"The Jacobian is singular: {part!r} can move without being drawn back. It is at a bifurcation, or has a "
            f"whole range of steady states. Move a parameter a little, or pass hold=[{part!r}]."
        )
    known = np.isfinite(steady.eigenvalues)
    leaders = jax.tree.map(
        lambda own: own[known], {name: getattr(steady, name) for name in ("eigenvalues", "modes", "neutral")}
    )
    return jax.tree.map(_in_working_precision, dataclasses.replace(steady, **leaders))


def _in_working_precision(values: np.ndarray) -> jax.Array:
    kinds: dict[str, Any] = {"f": working_type(), "c": np.result_type(working_type(), np.complex64)}
    return jnp.asarray(np.asarray(values, kinds.get(values.dtype.kind)))


@compiled
def _steady(
    model: Flow, search: Search, degrees: Degrees, count: int, differentiable: bool
) -> tuple[SteadyState, _Faults]:
    root = search.root(model)
    equations, frame, found = root.equations, root.equations.frame, root.found & values_are_valid(model, 0.0)
    fixed, vector = equations.without_gradient(), jax.lax.stop_gradient(root.vector)
    linear, axes = Linearised(fixed, vector, degrees), sliding_axes(fixed)
    wanted = max(count, len(axes) + 1)

    def leaders(function: Any) -> tuple[jax.Array, ...]:
        values, vectors = one_by_one(leading, function, linear.point, wanted, bool(degrees))
        true = linear.limits.admit(values)
        order = jnp.argsort(~true, stable=True)[:wanted]
        return jnp.where(true, values, jnp.nan)[order], (vectors * true[:, None])[order], jnp.isfinite(values[0])

    values, vectors, converged = leaders(linear)
    own = vectors[:, : len(vector)]
    peaks = jnp.take_along_axis(own, jnp.abs(own).argmax(1)[:, None], 1)
    own = own * jnp.sign(peaks).conj() / jnp.maximum(jnp.linalg.norm(own, axis=1, keepdims=True), 1e-30)
    neutral, flat = jnp.zeros(len(values), bool), jnp.abs(values) < _SINGULAR * (jnp.abs(own) ** 2 @ frame.speeds)
    for axis, can in can_slide(fixed, vector, axes).items():  # with several bumps, each has a mode of its own
        likeness = jnp.abs(own @ slide(fixed, vector, axis)) * ~neutral
        is_shift = (jnp.arange(len(values)) == likeness.argmax()) & (likeness > _ALIKE)
        neutral |= (is_shift | flat) & can
    stable = found & ~(~neutral & (flat | (values.real >= 0))).any() & converged
    if differentiable:
        transposed = jax.linear_transpose(linear, linear.point)
        left = leaders(lambda row: transposed(row)[0])[1]
        changed = (
            one_by_one(jnp.linalg.pinv, left @ vectors.T)
            @ left
            * applied(Linearised(equations, root.vector, degrees), vectors)
        ).sum(1)
        values += changed - jax.lax.stop_gradient(changed)
    steady = SteadyState(
        frame.arrays(jnp.where(found, root.vector, jnp.nan)),
        frame.time - model.clock()[0],
        search.start.step,
        eigenvalues=jnp.where(found, values, jnp.nan)[:count],
        modes=frame.arrays(own[:count]),
        neutral=neutral[:count],
        stable=stable,
    )
    return steady, _Faults(found, root.settled, converged, (flat & ~neutral)[:count], residuals(root))
