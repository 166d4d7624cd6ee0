"""From a user's choice of solver to a stepper."""

from typing import Any

import diffrax
import equinox as eqx

from dnfsim.core.errors import ModelError, suggestion
from dnfsim.core.model import DiscreteModel, Flow, Model, Moment, State
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.steady import Steady
from dnfsim.engine.steppers import FixedStep, Progress, Stepper, Update, require_ordinary

Solver = str | Adaptive | diffrax.AbstractSolver

_NAMED: dict[str, Stepper] = {
    "euler": FixedStep(diffrax.Euler()),
    "heun": FixedStep(diffrax.Heun(scan_kind="bounded")),
    "tsit5": Adaptive(),
    "steady": Steady(),
}


def stepper_for(model: Model, solver: Solver | None) -> Stepper:
    """The stepper for a model and a user's choice of solver."""
    if isinstance(model, DiscreteModel):
        if solver is not None:
            raise ModelError(f"{type(model).__name__} defines its own step. Leave the solver out.")
        return Update()
    chosen = _NAMED.get(solver.lower()) if isinstance(solver, str) else solver or _NAMED["euler"]
    if isinstance(chosen, Stepper):
        return chosen
    if not isinstance(chosen, diffrax.AbstractSolver):
        raise ModelError(f"There is no solver {solver!r}. {suggestion(solver, _NAMED)}")
    require_ordinary(chosen)
    if isinstance(chosen, diffrax.AbstractImplicitSolver):
        raise ModelError(f"{type(chosen).__name__} is implicit, so it needs a tolerance. Pass Adaptive(solver).")
    return FixedStep(_with_bounded_stages(chosen))


def euler_step(model: Flow, now: Moment) -> State:
    """The next state, for a discrete model that is made of a flow."""
    unwatched: Any = None
    return _NAMED["euler"].advance(model, now, now.time + now.dt, Progress(now.state, {}, {}, True), unwatched).state


def _with_bounded_stages(solver: diffrax.AbstractSolver) -> diffrax.AbstractSolver:
    """Diffrax's default loop over a solver's stages has no forward derivative and cannot be sharded."""
    if isinstance(solver, diffrax.AbstractWrappedSolver):
        return eqx.tree_at(lambda own: own.solver, solver, _with_bounded_stages(solver.solver))
    if isinstance(solver, diffrax.AbstractRungeKutta):
        return eqx.tree_at(lambda own: own.scan_kind, solver, "bounded", is_leaf=lambda leaf: leaf is None)
    return solver
