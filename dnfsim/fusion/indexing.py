"""Positions in an array, as sums of loop counters."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Index(NamedTuple):
    """`constant` plus, for each term, the counter of an axis times a step.

    The axes -1, -2 and so on stand for offsets that are known only when the program runs.
    """

    constant: int = 0
    terms: tuple[tuple[int, int], ...] = ()

    def __add__(self, other: "Index | int") -> "Index":  # type: ignore[override]
        if not isinstance(other, Index):
            return Index(self.constant + int(other), self.terms)
        steps = dict(self.terms)
        for own, step in other.terms:
            steps[own] = steps.get(own, 0) + step
        return Index(self.constant + other.constant, tuple(sorted(term for term in steps.items() if term[1])))

    def __mul__(self, factor: int) -> "Index":  # type: ignore[override]
        factor = int(factor)
        return Index(self.constant * factor, tuple((own, step * factor) for own, step in self.terms if factor))

    def at(self, counters: Sequence["Index"]) -> "Index":
        """With another index in the place of each axis's counter."""
        if (own := self.plain) is not None:
            return counters[own]
        return sum((counters[own] * step for own, step in self.terms), Index(self.constant))

    @property
    def plain(self) -> int | None:
        """The axis, if this is just one counter."""
        return self.terms[0][0] if not self.constant and len(self.terms) == 1 and self.terms[0][1] == 1 else None

    def span(self, sizes: Shape) -> tuple[int, int]:
        """The least and the greatest value, on axes of these sizes."""
        reaches = [step * (sizes[own] - 1) for own, step in self.terms]
        return self.constant + sum(min(r, 0) for r in reaches), self.constant + sum(max(r, 0) for r in reaches)


Indices = tuple[Index, ...]
ZERO = Index()


def axis(number: int) -> Index:
    """The counter of one axis."""
    return Index(0, ((int(number), 1),))


@functools.cache
def identity(rank: int) -> Indices:
    """The counters of the first axes."""
    return tuple(map(axis, range(rank)))


@functools.cache
def offsets(count: int) -> Indices:
    """What to put after a list of counters, so that `Index.at` leaves that many offsets as they are."""
    return tuple(map(axis, range(-count, 0)))


def composed(indices: Sequence[Index], counters: Sequence[Index]) -> Indices:
    """`Index.at` for each of several."""
    return tuple([index.at(counters) for index in indices])


def axes_in(indices: Indices) -> list[int]:
    """The axes whose counters appear, in that order and each once."""
    return list({own: None for index in indices for own, _ in index.terms})


def renumbered(rank: int, order: Sequence[int]) -> Indices:
    """For `Index.at`: the listed axes become the first, second and so on, and the others stay at 0."""
    return tuple([axis(order.index(own)) if own in order else ZERO for own in range(rank)])


def flat(indices: Sequence[Index], shape: Sequence[int]) -> Index:
    """The position among all elements, with the last axis fastest."""
    total = ZERO
    for index, size in zip(indices, shape, strict=True):
        total = total * size + index
    return total
