"""The ways to advance a model from one time to the next."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError
from dnfsim.core.following import call, current
from dnfsim.core.model import DiscreteModel, Flow, Moment, State

Watch = Callable[[Any, Moment, jax.Array], Any]
"""From some recorders' memories, a moment within a turn and the share of the turn that has gone, to new memories."""


class Progress(NamedTuple):
    """What goes from one turn of the time loop to the next.

    Attributes:
        drift: For some arrays of the state, the changes that were too small to show in them so far.
        watched: The memories of the recorders that an adaptive solver feeds itself.
        solved: Whether the solver has got to the end of every turn.
    """

    state: State
    drift: State
    watched: dict[str, Any]
    solved: Any


class Stepper(eqx.Module):
    """Advances a model by one turn of the time loop."""

    @abc.abstractmethod
    def advance(self, model: Any, now: Moment, end: jax.Array, before: Progress, watch: Watch) -> Progress:
        """To the time `end`."""


class Update(Stepper):
    """A discrete model's own step."""

    def advance(self, model: DiscreteModel, now: Moment, end: jax.Array, before: Progress, watch: Watch) -> Progress:
        return before._replace(state=call("step", model, now))


class FixedStep(Stepper):
    """One step of a Diffrax solver.

    Noise is held constant within the step, at `draw / sqrt(dt)`. That makes Euler's method
    Euler-Maruyama, and Heun's the stochastic Heun method.
    """

    solver: diffrax.AbstractSolver

    def advance(self, model: Flow, now: Moment, end: jax.Array, before: Progress, watch: Watch) -> Progress:
        forcing = {name: draw / math.sqrt(now.dt) for name, draw in call("noise", model, now).items()}

        def rate(elapsed: Any, state: State) -> State:
            rates = call("rate", model, dataclasses.replace(now, time=now.time + elapsed, state=state))
            return rates | {name: rates[name] + force for name, force in forcing.items()}

        # The solver's clock starts at 0 in each step, so that late steps are not rounded to other lengths.
        step = (with_drift(rate), jnp.zeros(()), jnp.full((), now.dt), (now.state, before.drift), None)
        both, _, _, _, result = self.solver.step(*step, self.solver.init(*step), made_jump=True)
        return finished(current(model, now)[0], before, both, result)


def with_drift(rate: Callable[[Any, State], State]) -> diffrax.ODETerm:
    """The equation for a state and its drift, which gets the same changes but begins near 0."""

    def rates(time: Any, both: tuple[State, State], _: Any) -> tuple[State, State]:
        own = rate(time, both[0])
        return own, {name: own[name] for name in both[1]}

    return diffrax.ODETerm(rates)


def finished(model: Flow, before: Progress, both: tuple[State, State], result: Any) -> Progress:
    """After a solver's work. What rounding keeps of a drift goes into the state, and the rest stays (Kahan 1965)."""
    moved = {name: before.state[name] + change for name, change in both[1].items()}
    state = model.confine(both[0] | moved)
    drift = {n: jnp.where(state[n] == moved[n], both[1][n] - (moved[n] - before.state[n]), 0.0) for n in moved}
    solved = before.solved & (result == diffrax.RESULTS.successful)
    return Progress(state, jax.lax.stop_gradient(drift), before.watched, solved)


def require_ordinary(solver: Any) -> None:
    """Raise unless a solver is for one ordinary equation, and can begin anew at any step."""
    inner = solver.solver if isinstance(solver, diffrax.AbstractWrappedSolver) else solver
    if not isinstance(inner, diffrax.AbstractSolver) or inner.term_structure is not diffrax.AbstractTerm:
        fault = "is not for plain equations of the form du/dt = f(u)"
    elif isinstance(inner, diffrax.AbstractRungeKutta | diffrax.ReversibleHeun) or not _has_memory(inner):
        return
    else:
        fault = "looks back at earlier steps, which inputs that switch, noise and bounds make misleading"
    raise ModelError(f"The solver {type(inner).__name__} {fault}. Use 'heun', 'tsit5' or a Runge-Kutta solver.")


def _has_memory(solver: diffrax.AbstractSolver) -> bool:
    term = diffrax.ODETerm(lambda time, value, _: -value)
    return jax.eval_shape(lambda value: solver.init(term, 0.0, 1.0, value, None), 1.0) is not None
