"""A solver that chooses its own steps, and shows the recorders what happens within them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError
from dnfsim.core.following import call, current, jump_times
from dnfsim.core.model import Flow, Moment, State
from dnfsim.engine.steppers import Progress, Stepper, Watch, finished, require_ordinary, with_drift

_LOOKS = 32
"""In each of the solver's steps, which are at most a few time constants long."""


class Adaptive(Stepper):
    """A solver that chooses its own steps, and stops at every onset and offset. Not for noise or delays.

    Gradients with respect to the times of jumps, such as onsets, are NaN: fit those with fixed steps.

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

    def __check_init__(self) -> None:
        require_ordinary(self.solver)
        if not isinstance(self.solver, diffrax.AbstractAdaptiveSolver):
            raise ModelError(f"{type(self.solver).__name__} has no error estimate. Pass it as the solver by itself.")

    def advance(self, model: Flow, now: Moment, end: jax.Array, before: Progress, watch: Watch) -> Progress:
        for path in model.delays():
            raise ModelError(f"An adaptive solver cannot follow {path}. Use solver='euler' or 'heun'.")
        call("noise", model, now)  # raises if any part asks for a key
        bounded = current(model, now)[0]
        controller: Any = diffrax.PIDController(rtol=self.rtol, atol=self.atol, norm=_error_of_state)
        if (jumps := jump_times(model)).size:
            controller = diffrax.ClipStepSizeController(controller, jump_ts=_undifferentiable(jumps))

        def moment(time: jax.Array, state: State) -> Moment:
            inside = jnp.minimum(time, end - jnp.finfo(end.dtype).eps * jnp.abs(end))  # a jump at the end is not ours
            return dataclasses.replace(now, time=time, step_start=inside, state=state)

        def look(memories: Any, time: jax.Array, both: tuple[State, State]) -> Any:
            return watch(memories, moment(time, bounded.confine(both[0])), (time - now.time) / (end - now.time))

        solution = diffrax.diffeqsolve(
            with_drift(lambda time, state: call("rate", model, moment(time, state))),
            _Watched(self.solver, look, before.watched) if before.watched else self.solver,
            now.time,
            end,
            None,
            (now.state, before.drift),
            saveat=diffrax.SaveAt(t1=True, solver_state=bool(before.watched)),
            stepsize_controller=controller,
            max_steps=self.max_steps,
            throw=False,
        )
        watched = solution.solver_state[1] if before.watched else {}
        both = jax.tree.map(lambda saved: saved[-1], solution.ys)
        return finished(bounded, before._replace(watched=watched), both, solution.result)


def _error_of_state(errors: tuple[State, State]) -> Any:
    return diffrax.PIDController.norm(errors[0])


class _Watched(diffrax.AbstractAdaptiveSolver, diffrax.AbstractWrappedSolver):
    """Keeps the recorders' memories beside the solver's own, where Diffrax drops them if it rejects a step."""

    solver: diffrax.AbstractSolver  # type: ignore[misc]
    look: Callable[..., Any]
    memories: Any

    @property
    def term_structure(self) -> Any:
        return self.solver.term_structure

    @property
    def interpolation_cls(self) -> Any:  # type: ignore[override]
        return self.solver.interpolation_cls

    @property
    def root_finder(self) -> Any:
        return self.solver.root_finder  # type: ignore[attr-defined]

    def order(self, terms: Any) -> Any:
        return self.solver.order(terms)

    def error_order(self, terms: Any) -> Any:
        return self.solver.error_order(terms)

    def func(self, terms: Any, t0: Any, y0: Any, args: Any) -> Any:
        return self.solver.func(terms, t0, y0, args)

    def init(self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any) -> Any:
        return self.solver.init(terms, t0, t1, y0, args), self.memories

    def step(self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any, solver_state: Any, made_jump: Any) -> Any:
        y1, error, dense, own, result = self.solver.step(terms, t0, t1, y0, args, solver_state[0], made_jump)
        path = self.interpolation_cls(t0=t0, t1=t1, **dense)

        def look(memories: Any, time: jax.Array) -> tuple[Any, None]:
            return self.look(memories, time, path.evaluate(time)), None

        memories = jax.lax.scan(look, solver_state[1], jnp.linspace(t0, t1, _LOOKS + 1))[0]
        return y1, error, dense, (own, memories), result


@jax.custom_jvp
def _undifferentiable(jumps: jax.Array) -> jax.Array:
    """Diffrax's gradient for a jump is wrong if it is close to another or to a stop. NaN cannot mislead."""
    return jumps


_undifferentiable.defjvps(lambda tangent, *_: tangent * jnp.nan)
