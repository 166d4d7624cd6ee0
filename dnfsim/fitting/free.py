"""How a user says what to fit."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import as_names
from dnfsim.core.checks import check_values
from dnfsim.core.errors import ModelError

LIKELIHOOD = "likelihood."
"""Starts the paths of a likelihood's own parameters."""

_HUGE = 1e30  # stands in for an infinite bound where the range is checked


@dataclasses.dataclass(frozen=True)
class Free:
    """A parameter to fit. A plain `(low, high)` stands for `Free(low, high)`. Every element of an array is free.

    Args:
        low: The lower bound, which may be infinite.
        high: The upper bound, likewise.
        by: A column of the trials, such as the participant or a condition. Each of its labels gets its own value.
        pooled: Whether those values are drawn towards their mean, as if from a normal distribution. With `True` its
            standard deviation is estimated; a number fixes it.
        prior: `(mean, sd)` of a normal prior, or a JAX function from the value to its log density.
        within: For pooled values, a column of groups, each with its own mean. The differences get intervals.
        linear: Columns that the parameter is a linear function of. One of numbers gets a slope, and one of texts a
            difference for each label but the first. The parameter's own estimate is that at the columns' means.
    """

    low: float
    high: float
    by: str | None = None
    pooled: bool | float = False
    prior: tuple[float, float] | Callable[[Any], Any] | None = None
    _: dataclasses.KW_ONLY
    within: str | None = None
    linear: str | Sequence[str] = ()

    def columns(self) -> list[str]:
        """Those that it varies with."""
        return [*filter(None, [self.by, self.within]), *as_names(self.linear)]

    def ends(self) -> np.ndarray:
        """The bounds as two finite numbers."""
        return np.clip(np.array([self.low, self.high], dtype=np.float64), -_HUGE, _HUGE)

    def log_prior(self, values: Any) -> Any:
        """The prior's log density, up to a constant."""
        if self.prior is None:
            return 0.0
        return jnp.sum(
            self.prior(values) if callable(self.prior) else -(((values - self.prior[0]) / self.prior[1]) ** 2) / 2
        )


def as_free(free: Mapping[str, Any]) -> dict[str, Free]:
    """What a user gave as `free`, checked."""
    if not isinstance(free, Mapping):
        raise ModelError(f"free is {free!r}. Give bounds by path, such as free={{'u.tau': (5, 50)}}.")
    checked = {}
    for path, given in free.items():
        own = given if isinstance(given, Free) else Free(*given) if np.shape(given) == (2,) else None
        if own is None or not own.low < own.high:
            raise ModelError(f"The bounds of {path} are {given!r}. Give (low, high), with low < high.")
        if own.pooled and (own.by is None or own.pooled < 0):
            raise ModelError(f"To pool {path}, give by= a column, and pooled=True or a standard deviation.")
        if own.within and not own.pooled:
            raise ModelError(
                f"{path} has groups, which need pooled values: give by= the participants' column, and pooled=True. "
                f"For one value in each group, give by={own.within!r}."
            )
        if not (own.prior is None or callable(own.prior) or (np.shape(own.prior) == (2,) and own.prior[1] > 0)):
            raise ModelError(
                f"The prior of {path} is {own.prior!r}. Give (mean, sd), or a function for its log density."
            )
        checked[path] = own
    return checked


def check_bounds(owner: Any, path: str, free: Free, step: float = 0.0) -> None:
    """Raise unless every value within the bounds is allowed."""
    try:
        check_values(owner, {path: free.ends()}, step=step)
    except ModelError as error:
        raise ModelError(f"The bounds {(free.low, free.high)} reach too far: {error}") from None
