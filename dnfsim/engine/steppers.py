"""The ways to advance a model from one time to the next."""

import abc
import dataclasses
import math
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.model import DiscreteModel, Flow, Model, Moment, State


class Stepper(eqx.Module):
    """Advances a model by one turn of the time loop."""

    @abc.abstractmethod
    def advance(self, model: Any, now: Moment, end: jax.Array) -> tuple[State, Any]:
        """The state at time `end`, and whether the solver got there."""


class Update(Stepper):
    """A discrete model's own step."""

    def advance(self, model: DiscreteModel, now: Moment, end: jax.Array) -> tuple[State, Any]:
        return model.step(now), True


class FixedStep(Stepper):
    """One step of a Diffrax solver.

    Noise is held constant within the step, at `draw / sqrt(dt)`. That makes Euler's method
    Euler-Maruyama, and Heun's the stochastic Heun method.
    """

    solver: diffrax.AbstractSolver

    def advance(self, model: Flow, now: Moment, end: jax.Array) -> tuple[State, Any]:
        forcing = {name: draw / math.sqrt(now.dt) for name, draw in model.noise(now).items()}

        def rate(elapsed: Any, state: State, _: Any) -> State:
            rates = model.rate(dataclasses.replace(now, time=now.time + elapsed, state=state))
            return rates | {name: rates[name] + force for name, force in forcing.items()}

        # The solver's clock starts at 0 in each step, so that late steps are not rounded to other lengths.
        step = (diffrax.ODETerm(rate), jnp.zeros(()), jnp.full((), now.dt), now.state, None)
        state, _, _, _, result = self.solver.step(*step, self.solver.init(*step), made_jump=True)
        return model.confine(state), result == diffrax.RESULTS.successful


class Adaptive(Stepper):
    """A solver that chooses its own steps, and stops at every onset and offset. Not for noisy models.

    Gradients with respect to onsets, offsets and frame durations are NaN: fit those with fixed steps.

    Args:
        solver: A Diffrax solver with an error estimate.
        rtol: The relative error allowed in each step.
        atol: The absolute error allowed in each step.
        max_steps: The most steps between two looks at the state. Beyond it the run's status says so.
    """

    solver: diffrax.AbstractSolver = eqx.field(default_factory=diffrax.Tsit5)
    rtol: float = eqx.field(static=True, default=1e-5)
    atol: float = eqx.field(static=True, default=1e-6)
    max_steps: int = eqx.field(static=True, default=16384)

    def advance(self, model: Flow, now: Moment, end: jax.Array) -> tuple[State, Any]:
        model.noise(now)  # raises if any part asks for a key
        controller: Any = diffrax.PIDController(rtol=self.rtol, atol=self.atol)
        if jumps := [jnp.ravel(times) for times in model.jump_times()]:
            controller = diffrax.ClipStepSizeController(controller, jump_ts=_undifferentiable(jnp.concatenate(jumps)))

        def rate(time: Any, state: State, _: Any) -> State:
            inside = jnp.minimum(time, end - jnp.finfo(end.dtype).eps * jnp.abs(end))  # a jump at the end is not ours
            return model.rate(dataclasses.replace(now, time=time, step_start=inside, state=state))

        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(rate),
            self.solver,
            now.time,
            end,
            None,
            now.state,
            stepsize_controller=controller,
            max_steps=self.max_steps,
            throw=False,
        )
        state = jax.tree.map(lambda saved: saved[-1], solution.ys)
        return model.confine(state), solution.result == diffrax.RESULTS.successful


@jax.custom_jvp
def _undifferentiable(jumps: jax.Array) -> jax.Array:
    """Diffrax's gradient for a jump is wrong if it is close to another or to a stop. NaN cannot mislead."""
    return jumps


_undifferentiable.defjvps(lambda tangent, *_: tangent * jnp.nan)

Solver = str | Adaptive | diffrax.AbstractSolver

_NAMED: dict[str, Adaptive | diffrax.AbstractSolver] = {
    "euler": diffrax.Euler(),
    "heun": diffrax.Heun(),
    "tsit5": Adaptive(),
}


def stepper_for(model: Model, solver: Solver | None) -> Stepper:
    """The stepper for a model and a user's choice of solver."""
    if isinstance(model, DiscreteModel):
        if solver is not None:
            raise ModelError(f"{type(model).__name__} defines its own step. Leave the solver out.")
        return Update()
    chosen = _NAMED.get(solver.lower()) if isinstance(solver, str) else solver or _NAMED["euler"]
    if isinstance(chosen, Adaptive):
        return chosen
    if not isinstance(chosen, diffrax.AbstractSolver):
        raise ModelError(f"There is no solver {solver!r}. {suggestion(solver, _NAMED)}")
    if isinstance(chosen, diffrax.AbstractImplicitSolver):
        raise ModelError(f"{type(chosen).__name__} is implicit, so it needs a tolerance. Pass Adaptive(solver).")
    if isinstance(chosen, diffrax.AbstractRungeKutta):
        # Diffrax's default loop over a solver's stages has no forward derivative and cannot be sharded.
        chosen = eqx.tree_at(lambda s: s.scan_kind, chosen, "bounded", is_leaf=lambda leaf: leaf is None)
    return FixedStep(chosen)
