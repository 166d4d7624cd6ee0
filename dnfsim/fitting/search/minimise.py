"""From an objective to its minimum."""

import dataclasses
import os
from typing import NamedTuple

import jax
import numpy as np

from dnfsim.core.errors import ModelError, positive_count
from dnfsim.core.limits import require_memory
from dnfsim.engine.chunks import progress_bar
from dnfsim.engine.identity import Identity, identity
from dnfsim.fitting.result import Solution
from dnfsim.fitting.search.checkpoint import Checkpoint
from dnfsim.fitting.search.objective import Objective
from dnfsim.fitting.search.optimiser import Point, Search
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.uncertainty.standard_errors import Information, information

_CLOSE = 0.005  # nats that may be left to gain: a tenth of a standard error
_ROUNDS = 6
_FINISHING_DRAWS = 4
_NUMBERS_A_START = 1000


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to search. `fit` documents these."""

    starts: int = 8
    steps: int = 300
    learning_rate: float = 0.05
    errors: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        require_memory({f"{self.starts} starts": positive_count("starts", self.starts)}, _NUMBERS_A_START)
        positive_count("steps", self.steps)


class SearchResult(NamedTuple):
    """A solution, and how the search for it went."""

    solution: Solution
    search: Search
    information: Information | None
    converged: bool
    blocked: bool


def solve(
    objective: Objective, settings: Settings, checkpoint: str | os.PathLike[str] | None, progress: bool
) -> SearchResult:
    """Search from several starts, polish the best, and check that it is a minimum."""
    space, posterior = objective.space, Posterior.of(objective)

    def problem() -> Identity:
        free = {path: dataclasses.replace(own, prior=None) for path, own in objective.free.items()}
        return identity(
            (objective.identity(), jax.make_jaxpr(posterior.log_prior)(space.start), repr((free, settings)))
        )

    with Checkpoint(checkpoint, problem) as file, progress_bar(settings.steps, "fit", "step", progress) as bar:
        search = Search(file.remembering(posterior), space.low, space.high, bar)
        starts = search.starts(space.start, settings.starts, settings.seed)
        if not starts:
            raise ModelError(
                "The loss or its gradient is not finite at any start. Simulate the model as it is: a run may "
                "diverge, have too long a step, or lack the peak or crossing that a read-out needs. A probability "
                "must not be negative. Onsets and offsets have a gradient only with fixed steps."
            )
        exploring = settings.steps // 5
        first, *others = search.descend(starts, exploring, settings.learning_rate)
        best, at_rest = search.polish(first, settings.steps - exploring)
        # The runner-up may be in a deeper valley, and is followed further only if it shows that soon.
        if others and (rival := search.polish(others[0], exploring // 2)[0]).value < best.value:
            best, at_rest = search.polish(rival, settings.steps - exploring)
        best = best._replace(place=np.where(search.has_mattered, best.place, space.start))

        draws = range(objective.draws.start, objective.draws.start + _FINISHING_DRAWS)
        noisy = objective.data is not None and np.ptp(objective.by_draw(best.place[None], draws[:2])[0]) != 0
        if noisy:  # one draw's loss has bumps, which can hold a search back in a shallow valley
            posterior = dataclasses.replace(posterior, objective=dataclasses.replace(objective, draws=draws))
            search.function = file.remembering(posterior)
            best = search.at(best.place)
        estimating = any(own.pooled is True for own in objective.free.values())
        known = curvature = None
        for turn in range(_ROUNDS if objective.data is not None and (settings.errors or estimating) else 0):
            known = information(posterior, best.place, noisy)
            if estimating and turn < _ROUNDS - 1:
                posterior = posterior.with_likeliest_spreads(best.place, best.gradient, known.matrix)
                search.function = file.remembering(posterior)
                best = search.at(best.place)
            nat = posterior.nat(known.variance)
            curvature, before = nat * (known.matrix + posterior.curvature(best.place)), best
            best = search.newton(best, curvature, (20 if noisy else 1) * _CLOSE * nat, max(exploring, 10))
            # The curvature predicts too much at a kink and where the loss is rough, so failing to gain counts too.
            gained, close = (before.value - best.value) / nat, search.predicted_gain(best, curvature) < 0.1 * nat
            at_rest = close or gained < (0.3 if noisy else 0.03)
            if at_rest and gained < 0.5 and not (estimating and turn == 0):
                break
        blocked = search.is_blocked(best)
    return SearchResult(Solution(posterior, best, curvature, noisy), search, known, at_rest and not blocked, blocked)


def refit(solution: Solution, posterior: Posterior, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Point:
    """The minimum of a problem close to one that is solved, within a box."""
    search = Search(posterior, low, high)
    best = search.at(start)
    if solution.curvature is not None:
        nat = posterior.nat(solution.point.value)
        # A loss on other rows changes in proportion to what is left of the step, so go closer than a fit needs to.
        best = search.newton(best, solution.curvature, _CLOSE * nat / (1 if solution.noisy else 50))
        if search.predicted_gain(best, solution.curvature) < 10 * _CLOSE * nat:
            return best
    return search.polish(best, 200)[0] if best.value < np.inf else best
