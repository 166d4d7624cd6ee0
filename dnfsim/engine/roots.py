"""Finding a steady state by Newton's method, and its gradient by the implicit function theorem."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import lineax as lx
import optimistix as optx

from dnfsim.core.model import Flow, State
from dnfsim.engine.devices import on_cpu
from dnfsim.engine.equations import Equations, Frame
from dnfsim.engine.settling import settled

Linear = Callable[[jax.Array], jax.Array]

LARGEST_MATRIX = 600
"""Beyond this many numbers in the state, no Jacobian is ever made."""
_TRIES = 60
_STRIDE = 0.2
"""The longest move of one step of Newton's, as a share of the state's size."""
_CAUTIOUS, _BOLD = (0.02, 1.0, 1e4), (1e4, 1.0, 0.02)


class Tolerances(NamedTuple):
    """As shares of the state's size, for one precision."""

    settled: float
    root: float
    acceptable: float
    shift: float


def tolerances() -> Tolerances:
    """`shift` keeps a bump's neutral mode from making a Jacobian singular."""
    return (
        Tolerances(1e-5, 1e-12, 1e-9, 1e-9)
        if jnp.result_type(float) == jnp.float64
        else Tolerances(2e-4, 2e-6, 3e-5, 2e-6)
    )


class Root(NamedTuple):
    """`vector` is the best that was found, even if that is no root, and `residual` is what is left there."""

    equations: Equations
    vector: jax.Array
    residual: jax.Array
    found: jax.Array
    settled: jax.Array


class _Attempt(NamedTuple):
    number: jax.Array
    frame: Frame
    vector: jax.Array
    residual: jax.Array
    settled: jax.Array

    @property
    def found(self) -> jax.Array:
        return jnp.abs(self.residual).max() <= tolerances().acceptable * self.frame.size


def find_root(model: Flow, state: State, since: Any, time: Any, hold: tuple[str, ...], nearest: Any = False) -> Root:
    """Where a model goes from a state at the time `since`, if its inputs stay as they are from `time` on.

    With `nearest`, a steady state close to that one comes first, even if it is unstable.
    """
    equations = Equations.around(model, time, state, hold)
    fixed, first = equations.without_gradient(), equations.frame.vector(state)
    start = jax.lax.stop_gradient(first)

    def attempt(before: _Attempt) -> _Attempt:
        runs = before.number > 0
        guess, is_still = settled(fixed, start, since, tolerances().settled, runs)
        own = fixed.suited_to(guess)
        reaches = jnp.where(is_still, jnp.array(_CAUTIOUS), jnp.array(_BOLD))
        solver = _Newton(tolerances().root, 0.0, optx.max_norm, own.frame.size, reaches)
        result: Any = optx.root_find(lambda vector, _: own.residual(vector), solver, guess, max_steps=None, throw=False)
        return _Attempt(before.number + 1, own.frame, result.value, result.state.residual, is_still)

    none = _Attempt(jnp.where(nearest, 0, 1), fixed.frame, start, jnp.full_like(start, jnp.inf), jnp.array(False))
    last = one_by_one(jax.lax.while_loop, lambda own: (own.number < 2) & ~own.found, attempt, none)
    kept = last.frame.arrays(last.frame.vector(last.frame.state) + (first - start))  # with the start's gradient
    equations = equations.changed(**vars(last.frame) | {"state": kept})

    def shifted(vector: jax.Array) -> jax.Array:
        return equations.residual(vector) - tolerances().shift * (vector - jax.lax.stop_gradient(vector))

    def implicit(linear: Linear, known: jax.Array) -> jax.Array:
        return jax.lax.custom_linear_solve(linear, known, *[functools.partial(one_by_one, solved)] * 2)

    vector = jax.lax.custom_root(shifted, last.vector, lambda _, root: root, implicit)
    return Root(equations, equations.confined(vector), last.residual, last.found, last.settled)


def one_by_one(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function that is not differentiated. On a CPU, a `vmap` around it becomes a loop.

    Each run then takes only the steps that it needs. And LAPACK would share a batch among XLA's threads and wait for
    them, which never ends if they all do so at once.
    """
    if not on_cpu():
        return function(*arguments)
    arrays, others = eqx.partition(eqx.filter_closure_convert(lambda: function(*arguments)), eqx.is_array)
    return jax.custom_batching.sequential_vmap(lambda own: eqx.combine(own, others)())(jax.lax.stop_gradient(arrays))


def solved(linear: Linear, known: jax.Array) -> jax.Array:
    """The vector that a linear function takes to this one; or for several in rows, those."""
    rows, precision = jnp.atleast_2d(known), tolerances().root
    operator: Any = lx.FunctionLinearOperator(linear, jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype))
    if rows.shape[1] <= LARGEST_MATRIX:
        return jnp.linalg.solve(operator.as_matrix(), rows.T).T.reshape(known.shape)
    solver = lx.GMRES(precision, precision, max_steps=20, restart=30)

    def one(row: jax.Array) -> jax.Array:
        size = jnp.abs(row).max()
        return size * lx.linear_solve(operator, row / jnp.where(size > 0, size, 1), solver, throw=False).value

    return jax.lax.map(one, rows).reshape(known.shape)


class _Search(NamedTuple):
    guess: jax.Array
    best: jax.Array
    residual: jax.Array
    least: jax.Array
    steps: jax.Array


class _Newton(optx.AbstractRootFinder):
    """Steps of implicit Euler that grow as the residual shrinks, and so become Newton's (Kelley & Keyes 1998).

    It tries each of the `reaches` from the guess in turn. A short one follows the dynamics, and is not thrown along a
    neutral mode. A long one finds unstable states too.
    """

    rtol: float
    atol: float
    norm: Callable[[Any], Any]
    size: jax.Array
    reaches: jax.Array

    def init(self, fn: Any, y: jax.Array, *_: Any) -> _Search:
        return _Search(y, y, jnp.full_like(y, jnp.inf), jnp.array(jnp.inf, y.dtype), jnp.zeros((), jnp.int32))

    def step(self, fn: Any, y: jax.Array, args: Any, options: Any, state: _Search, tags: Any) -> Any:
        y = jnp.where(state.steps % _TRIES == 0, state.guess, y)
        residual, linear = jax.linearize(lambda vector: fn(vector, args)[0], y)
        error = self.norm(residual) / self.size
        shift = error / self.reaches[state.steps // _TRIES]
        move = solved(lambda vector: shift * vector - linear(vector), residual)
        move *= jnp.minimum(1, _STRIDE * self.size / self.norm(move))
        new = _Search(state.guess, y, residual, error, state.steps)
        best = jax.tree.map(functools.partial(jnp.where, error < state.least), new, state)
        return y + move, best._replace(steps=state.steps + 1), None

    def terminate(self, fn: Any, y: Any, args: Any, options: Any, state: _Search, tags: Any) -> Any:
        enough = (state.steps % _TRIES == 0) & (state.least <= tolerances().acceptable)
        return (state.least <= self.rtol) | enough | (
            state.steps >= _TRIES * len(self.reaches)
        ), optx.RESULTS.successful

    def postprocess(self, fn: Any, y: Any, aux: Any, args: Any, options: Any, state: _Search, *_: Any) -> Any:
        return state.best, aux, {}
