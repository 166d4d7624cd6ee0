"""Parameters that nobody asked for, such as a share of contaminants, stay at their least unless the data call for more.

Left free, one would follow chance, and take the others with it.
"""

import numpy as np

from dnfsim.fitting.search.arrow import Arrow
from dnfsim.fitting.search.objective import Objective
from dnfsim.fitting.search.optimiser import newton_step

_CLEARLY = 2.7  # standard errors


def implied(objective: Objective) -> np.ndarray:
    """A mask of their coordinates."""
    paths = objective.data.implied if objective.data else {}
    return np.array([slot.path in paths for slot in objective.space.each()], bool)


def without_needless(
    objective: Objective, place: np.ndarray, gradient: np.ndarray, curvature: Arrow
) -> tuple[np.ndarray | None, np.ndarray]:
    """The minimum with those at their lower bounds, if any has to move there; and upper bounds that keep them there."""
    space, high, found = objective.space, objective.space.high.copy(), None
    step, inverse = newton_step(place, gradient, curvature, space.low, high)
    for own in np.flatnonzero(implied(objective)):
        column, above = inverse @ (np.arange(len(place)) == own), (place + step - space.low)[own]
        if above < 1e-9 or above**2 < _CLEARLY**2 * column[own]:
            high[own] = space.low[own]
            if place[own] > high[own]:
                step -= column * above / (column[own] or 1)
                found = np.clip(place + step, space.low, high)
    return found, high
