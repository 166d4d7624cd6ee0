"""Operators: functions of one array that are data, so that they can be stacked and looked into."""

import abc
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax

Operator = Callable[[jax.Array], jax.Array]
"""Ours are modules. A user's own may be any function."""


class Tunable(eqx.Module):
    """An operator that can do less work, once it is known how much any run of a batch needs."""

    @abc.abstractmethod
    def needs(self) -> jax.Array:
        """Some whole numbers, for this run. A greater one serves too."""

    @abc.abstractmethod
    def tuned(self, needs: tuple[int, ...]) -> Any:
        """An operator that does the same, for runs that need no more than this."""


class Total(eqx.Module):
    """`own` times the values, plus `weight` times their sum over some dimensions. Either may be left out."""

    own: Any
    weight: Any
    dimensions: tuple[int, ...] = eqx.field(static=True, default=())

    def __call__(self, values: jax.Array) -> jax.Array:
        if self.weight is None:
            return self.own * values
        total = self.weight * values.sum(self.dimensions, keepdims=True)
        return total if self.own is None else self.own * values + total
