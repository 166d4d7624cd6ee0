"""How many runs a noisy fit needs."""

import math

import numpy as np

from dnfsim.engine.devices import footprint
from dnfsim.fitting.search.arrow import Inverse
from dnfsim.fitting.search.objective import GROUPS, Noise, Objective
from dnfsim.fitting.search.posterior import Posterior
from dnfsim.fitting.search.scoring import Plan
from dnfsim.fitting.search.slopes import Local
from dnfsim.fitting.search.stencil import steadied_curvature

_AIM, _ENOUGH = 0.12, 0.3  # the error of simulating, as a share of that of sampling
_MOST_NOISE = 0.2  # in the information
_CHEAP, _MOST_WORK = 4.5e9, 4e11  # numbers updated in a round: up to the first it goes for the aim
_MOST_RUNS = 2**21
_OVERHEAD = 8  # what a step costs beside the state's own numbers
_GROWTH = 16


def noise_in_information(posterior: Posterior, local: Local, plan: Plan) -> float:
    """Where much of what seems to be known is noise, an error of simulating that calls for as many more runs."""
    clean = steadied_curvature(posterior, local) + local.apparent_information * -1 + local.information
    apparent, variances = (own.entries().diagonal() for own in (plan.inverse, Inverse(clean, plan.inverse.moving)))
    share = np.max(1 - apparent[variances > 0] / variances[variances > 0], initial=0)
    return _ENOUGH * np.sqrt(share / _MOST_NOISE) if share > _MOST_NOISE else 0.0


def wanted_draws(objective: Objective, draws: int, error: float, points: int) -> int:
    """In each group of a round that runs so many points. They stay as they are if they are enough."""
    data, runs = objective.responses, objective.runs(Noise(0, GROUPS))
    if data.repeats is not None:
        return min(math.ceil(data.repeats / runs), _GROWTH * draws)
    steps = sum(protocol.steps + 1 for protocol in data.design.batch.protocols)
    work = points * runs * data.design.simulated * steps * (footprint(objective.model).state + _OVERHEAD)
    aim, enough, halfway = (draws * (error / share) ** 2 for share in (_AIM, _ENOUGH, 0.4))
    wanted = min(aim, max(enough, _CHEAP / work), _MOST_WORK / work, _MOST_RUNS / runs)
    if draws > 0.6 * wanted:
        return draws
    # Many runs are spent only where the estimates are close already, and the error has been measured well.
    return math.ceil(wanted if error < 0.7 else min(wanted, halfway, _GROWTH * draws))
