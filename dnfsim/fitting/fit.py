"""Fitting a model's parameters by gradient."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import jax

from dnfsim.core.checks import check_values
from dnfsim.core.errors import DataError, ModelError
from dnfsim.core.model import require_model
from dnfsim.core.schedule import schedules_in
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.fitting.data.observations import Observations
from dnfsim.fitting.data.trials import Trials, duration_for
from dnfsim.fitting.free import LIKELIHOOD, Free, as_free
from dnfsim.fitting.result import Fit, Solution
from dnfsim.fitting.search.minimise import Settings, solve
from dnfsim.fitting.search.objective import Objective
from dnfsim.fitting.summary import report

_EXTENSIONS = 3


def fit(
    model: Any,
    target: Trials | Observations | Callable[[Any], jax.Array],
    free: Mapping[str, tuple[float, float] | Free] | None = None,
    *,
    starts: int = Settings.starts,
    steps: int = Settings.steps,
    learning_rate: float = Settings.learning_rate,
    errors: bool = Settings.errors,
    seed: int = Settings.seed,
    checkpoint: str | os.PathLike[str] | None = None,
    backend: Choice = "auto",
    progress: bool = True,
) -> Fit:
    """Find the values of the free parameters that minimise a loss, and their standard errors.

    A fifth of the steps go to Adam from all starts, and up to the rest to L-BFGS-B from the best. A noisy model is
    finished by Fisher scoring instead, on as many runs as its data call for. No value outside the bounds is ever tried.

    Args:
        model: Any model. Its own values are the first start.
        target: `Trials`, `Observations`, or a loss of your own: a JAX function from the model to one number.
        free: By path, `(low, high)` or a `Free`. A likelihood's own paths are like `likelihood.lapse`.
            With none, the model is scored as it is.
        starts: How many points to start from. The others are the best of four times as many within the bounds.
        steps: About how many times the loss and its gradient may be evaluated, one after another.
        learning_rate: Adam's first step, as a share of the distance between the bounds.
        errors: Whether to work out standard errors, which takes three runs for each number that is fitted.
        seed: For the starts. The noise has the target's seed.
        checkpoint: A file that keeps the progress. The same call then resumes, and ends as it would have.
        backend: As in `simulate`. The result's `settings` say which ran.
        progress: Whether to show a progress bar.
    """
    settings = Settings(starts, steps, learning_rate, errors, seed)
    free = {} if free is None else free
    found = solve(objective_for(model, target, free, backend), settings, checkpoint, progress)
    for _ in range(_EXTENSIONS if isinstance(target, Trials) and target.duration is None and not target.phases else 0):
        if (duration := _longer_duration(found.solution)) is None:
            break
        longer = objective_for(model, dataclasses.replace(target, duration=duration), free, backend)  # type: ignore[type-var]
        more = solve(
            longer.starting_at(found.solution.point.place), dataclasses.replace(settings, starts=1), None, progress
        )
        found = more._replace(history=[*found.history, *more.history])
    return report(found, settings)


def _longer_duration(solution: Solution) -> float | None:
    """What the responses call for, if the estimates have changed the pace so that they outlast the runs."""
    objective = solution.posterior.objective
    data, values = objective.responses, objective.space.values(solution.point.place)
    design, protocol = data.design, data.design.batch.protocol
    its = {path: values[path] for path in objective.free if path.startswith(LIKELIHOOD)}
    try:
        needed = duration_for(
            design.likelihood, data.observed, objective.model, its | design.scoring().cells.conditions
        )
    except DataError:  # a fitted lag has put the first rows before the run, so only a duration can say what is meant
        return None
    if needed <= 1.001 * (now := protocol.steps * protocol.dt) or not now:
        return None
    if not design.likelihood.is_cut_short(objective.predict(solution.point.place)):  # type: ignore[attr-defined]
        return None
    return protocol.dt * math.ceil(min(1.2 * needed, 4 * now) / protocol.dt)


def objective_for(model: Any, target: Any, free: Mapping[str, Any], backend: Choice = "auto") -> Objective:
    """The arguments of `fit`, checked."""
    check_values(model)
    if isinstance(target, Trials | Observations):
        require_model(model)
        for path in schedules_in(getattr(target, "likelihood", None)):
            raise ModelError(f"{LIKELIHOOD}{path} cannot follow a Schedule. Only a model's parameters can.")
        data = target.prepare(model, as_free(free))
        check_values({LIKELIHOOD[:-1]: data.design.likelihood})
        check_values(model, step=data.design.batch.protocol.solver_step)
        return Objective.of_data(data, as_free(free), backend_for(backend, data.design.batch.protocol))
    if not callable(target):
        raise ModelError(f"Cannot fit to a {type(target).__name__}. Pass Trials, Observations or a loss function.")
    if not as_free(free):
        raise ModelError(
            "Nothing is free. Give bounds by path, such as free={'u.tau': (5, 50)}, or just call the loss."
        )
    return Objective.of_own_loss(model, target, as_free(free), backend_for(backend))
