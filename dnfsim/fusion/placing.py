"""Laying arrays out in one block of memory, which those that are never needed at the same time share."""

import bisect
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dnfsim.fusion.graph import Node, Scope
from dnfsim.fusion.plan import Choose, Repeat, Statement, arrays_of


class Layout(NamedTuple):
    """Where each array starts, and the size of the block, in bytes."""

    places: dict[Node, int]
    size: int


def lay_out(statements: Sequence[Statement], scope: Scope | None, sizes: Mapping[Node, int]) -> Layout:
    """Each of the arrays in `sizes` takes the lowest gap that it fits, from its first statement to its last."""
    places: dict[Node, int] = {}
    taken: list[tuple[int, int]] = []

    def place(statements: Sequence[Statement], scope: Scope | None) -> None:
        uses = [[node for node in arrays_of(each) if node in sizes and _owner(node) is scope] for each in statements]
        last = {node: number for number, nodes in enumerate(uses) for node in nodes}
        for number, (statement, nodes) in enumerate(zip(statements, uses, strict=True)):
            for node in (node for node in nodes if node not in places):
                places[node] = _gap(taken, sizes[node])
                bisect.insort(taken, (places[node], places[node] + sizes[node]))
            if isinstance(statement, Repeat):
                place(statement.body, statement.counter.scope)
            elif isinstance(statement, Choose):
                for arm, own in zip(statement.arms, statement.scopes, strict=True):
                    place(arm, own)
            for node in (node for node in nodes if last[node] == number):
                taken.remove((places[node], places[node] + sizes[node]))

    place(statements, scope)
    return Layout(places, max((start + sizes[node] for node, start in places.items()), default=0))


def _gap(taken: Sequence[tuple[int, int]], size: int) -> int:
    start = 0
    for begins, ends in taken:
        if begins - start >= size:
            break
        start = ends
    return start


def _owner(node: Node) -> Scope | None:
    return node.scope.parent if node.op == "counter" else node.scope
