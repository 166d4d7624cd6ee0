"""The way through a nest that a target chooses, and what it chooses by."""

from typing import NamedTuple

from dnfsim.fusion.indexing import Index
from dnfsim.fusion.nests import Nest

_LONGEST_SUM = 256


class Walk(NamedTuple):
    """The loops of a nest.

    Attributes:
        along: The axis that lies along the vectors, if any.
        width: Of a vector.
        levels: From the outside in, an axis and the step that its loop takes. An axis's last step is its block.
    """

    along: int | None
    width: int
    levels: list[tuple[int, int]]


def dependence(nest: Nest) -> list[frozenset[int]]:
    """For each value, the axes along which it changes."""
    found: list[frozenset[int]] = []
    for value in nest.values:
        found.append(axes_of(value.at, found).union(*(found[each] for each in value.operands)))
    return found


def axes_of(at: Index, found: list[frozenset[int]]) -> frozenset[int]:
    """The same for a position."""
    return frozenset().union(*({own} if own >= 0 else found[-1 - own] for own, _ in at.terms))


def step_along(at: Index, along: int, found: list[frozenset[int]]) -> int | None:
    """From one element to the next; `None` if they are looked up."""
    return None if any(own < 0 and along in found[-1 - own] for own, _ in at.terms) else dict(at.terms).get(along, 0)


def factors(nest: Nest, found: list[frozenset[int]]) -> list[frozenset[int]]:
    """If the nest is one sum of products, the axes along which each factor changes."""
    last = nest.values[nest.stores[0].value]
    return (
        [found[each] for each in last.operands] if nest.reduced and len(nest.stores) == 1 and last.op == "mul" else []
    )


def in_parts(nest: Nest, levels: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """A long sum is taken in parts, so that its rounding does not grow with its length."""
    if nest.reduced and nest.limit is None and nest.sizes[levels[-1][0]] > 4 * _LONGEST_SUM * levels[-1][1]:
        return [*levels[:-1], (levels[-1][0], _LONGEST_SUM * levels[-1][1]), levels[-1]]
    return levels
