"""A model whose parameters follow schedules: what depends on them is derived again at every moment, and only that."""

import dataclasses
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.extend.core
import jax.numpy as jnp

from dnfsim.core.model import Flow, Model, Moment
from dnfsim.core.schedule import at_first, at_moment, schedules_in
from dnfsim.core.stacks import Needs, is_whole, tuned

AnyModel = TypeVar("AnyModel", bound=Model)


class _Moving(NamedTuple):
    """Stands in for what `derive` gives. `fixed` has those of its pieces that never change, by their place."""

    varied: frozenset[str]
    fixed: dict[int, Any]


def derived_for(model: Model, now: Moment, varied: frozenset[str] = frozenset(), needs: Needs = ()) -> Any:
    """The `derived` of a run's moments, which reach the model through `current`."""
    if not (scheduled := schedules_in(model)):
        return tuned(model.derive(varied), needs)
    varied = varied.union(scheduled)

    def derive(time: jax.Array) -> Any:
        return at_moment(model, dataclasses.replace(now, time=time, step_start=time)).derive(varied)

    traced = jax.make_jaxpr(lambda time: eqx.filter(derive(time), eqx.is_array))(now.time).jaxpr
    reached = set(traced.invars)
    for equation in traced.eqns:
        if any(isinstance(each, jax.extend.core.Var) and each in reached for each in equation.invars):
            reached.update(equation.outvars)
    moves = iter([isinstance(each, jax.extend.core.Var) and each in reached for each in traced.outvars])
    pieces, structure = jax.tree.flatten(derived := derive(now.time), is_leaf=is_whole)
    # A function may have closed over anything.
    moving = [any([next(moves) if eqx.is_array(v) else callable(v) for v in jax.tree.leaves(own)]) for own in pieces]  # noqa: C419
    ready = structure.flatten_up_to(tuned(derived, needs))  # type: ignore[attr-defined]
    return _Moving(varied, {place: piece for place, piece in enumerate(ready) if not moving[place]})


def current(model: AnyModel, now: Moment) -> tuple[AnyModel, Moment]:
    """The model with the values that its parameters have now, and the moment with what follows from them."""
    if not isinstance(now.derived, _Moving):
        return model, now
    model = at_moment(model, now)
    pieces, structure = jax.tree.flatten(model.derive(now.derived.varied), is_leaf=is_whole)
    pieces = [now.derived.fixed.get(place, piece) for place, piece in enumerate(pieces)]
    return model, dataclasses.replace(now, derived=jax.tree.unflatten(structure, pieces))


def call(method: str, model: Model, now: Moment, *arguments: Any) -> Any:
    """One of the model's methods that take a moment."""
    model, now = current(model, now)
    return getattr(type(model), method)(model, now, *arguments)  # binding a method walks the whole model


def jump_times(model: Flow) -> jax.Array:
    """The model's own and those of its schedules, in one row."""
    times = [*at_first(model).jump_times(), *(own.jump_times() for own in schedules_in(model).values())]
    return jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, times)])
