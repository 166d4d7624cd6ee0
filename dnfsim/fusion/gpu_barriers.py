"""Where a block's threads must wait for each other: between two uses of the same memory, if either writes it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from dnfsim.fusion.graph import Node
from dnfsim.fusion.plan import Choose, Compute, Repeat

Span = tuple[Hashable, int, int]
"""A block of memory, and where in it an array begins and ends."""
Uses = list[tuple[Span, bool]]
"""Each with whether it writes."""


class Wait(NamedTuple):
    """No thread of the block goes on until all are here."""


def written_by(statement: Compute) -> list[Node]:
    """The arrays that it stores to."""
    return [statement.arrays[store.array][0] for store in statement.nest.stores]


def with_barriers(statements: Sequence[Any], span_of: Callable[[Node], Span]) -> list[Any]:
    """The statements with a `Wait` wherever one is needed."""

    def guarded(statements: Sequence[Any], recent: Uses) -> tuple[list[Any], Uses]:
        """`recent` are the uses since the last barrier, before the statements and then after them."""
        done: list[Any] = []
        for each in statements:
            own = [(span_of(node), writes) for node, writes in _uses(each)]
            if _clash(own, recent) or (recent and isinstance(each, Repeat)):
                done, recent = [*done, Wait()], []
            recent = [*recent, *own]
            if isinstance(each, Repeat):
                body, last = guarded(each.body, recent)
                body += [Wait()] * bool(last)
                each = each._replace(body=body)
            elif isinstance(each, Choose):
                arms = [guarded(arm, recent) for arm in each.arms]
                each, recent = each._replace(arms=[arm for arm, _ in arms]), list({u for _, own in arms for u in own})
            done.append(each)
        return done, recent

    return guarded(statements, [])[0]


def _uses(statement: Any) -> Iterable[tuple[Node, bool]]:
    """Of the statement itself, without those inside it. Each thread has its own counters."""
    if isinstance(statement, Compute):
        written = written_by(statement)
        return [(node, node in written) for node, _ in statement.arrays if node.op != "counter"]
    return [(node, False) for node in [statement.going if isinstance(statement, Repeat) else statement.number] if node]


def _clash(these: Uses, those: Uses) -> bool:
    return any(
        (one or other) and a[0] == b[0] and a[1] < b[2] and b[1] < a[2] for a, one in these for b, other in those
    )
