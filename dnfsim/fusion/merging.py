"""Letting tasks share their loops, so that an array passes through the core once for all of them."""

import collections
import dataclasses
import math
from collections.abc import Sequence

from dnfsim.fusion.graph import Node
from dnfsim.fusion.indexing import Shape, axes_in
from dnfsim.fusion.ordering import Order, Task
from dnfsim.fusion.storing import is_map

_MOST_ARRAYS = 24
_TINY = 128
"""Up to this many elements, starting a loop costs as much as its work, so unrelated tasks share one too."""
_LOOK_BACK = 4


@dataclasses.dataclass(eq=False)
class Group:
    """Tasks that are done together, point by point.

    Attributes:
        domain: `None` if it must stay alone.
        kept: If any task reduces, the axes that it keeps.
        touched: The memory that it reads or writes, and whether only at the current point.
    """

    tasks: list[Task]
    domain: Shape | None
    kept: list[int] | None
    written: set[Node]
    touched: dict[Node, bool]

    def suits(self, other: "Group") -> bool:
        """Whether sharing loops with a neighbour is right, and worth it."""
        shared = self.touched.keys() & other.touched.keys()
        in_step = {home for home in shared if self.touched[home] and other.touched[home]}
        return (
            shared & (self.written | other.written) <= in_step
            and (self.kept is None or other.kept is None or self.kept == other.kept)
            and (bool(in_step) or math.prod(self.domain or ()) <= _TINY)
            and len(self.touched) + len(other.touched) - len(shared) <= _MOST_ARRAYS
        )

    def absorb(self, other: "Group", before: bool) -> None:
        """Take on another group's tasks."""
        self.tasks = other.tasks + self.tasks if before else self.tasks + other.tasks
        self.kept = other.kept if self.kept is None else self.kept
        self.written |= other.written
        self.touched |= {home: own and self.touched.get(home, True) for home, own in other.touched.items()}


def merge(tasks: Sequence[Task], order: Order, sums_too: bool) -> list[Group]:
    """Each task moves up to an earlier group if it can, and then each group down to a later one."""
    return _joined(_joined([_alone(task, order, sums_too) for task in tasks], False)[::-1], True)[::-1]


def _alone(task: Task, order: Order, sums_too: bool) -> Group:
    node, touched = task.nodes[0], dict[Node, bool]()
    for source, in_step in [*task.reads.items(), *((own, is_map(own)) for own in task.nodes)]:
        touched[order.home(source)] = in_step and touched.get(order.home(source), True)
    kept = axes_in(node.place or ()) if node.op == "reduce" else None
    domain = node.domain if task.control is None and (sums_too or kept is None) and _is_sociable(node, kept) else None
    return Group([task], domain, kept, set(map(order.home, task.nodes)), touched)


def _is_sociable(node: Node, kept: list[int] | None) -> bool:
    """Products, and sums down columns, need a walk of their own. A scatter that looks places up is not vectorised."""
    if kept is not None:
        leading = [own for own in kept if own != len(node.domain) - 1]
        return len(node.operands) == 1 and leading == list(range(len(leading)))
    if node.op == "scatter":
        return not any(shift.index for shift in node.operands[2:]) and len(axes_in(node.place or ())) >= len(
            node.domain
        )
    return node.operands[0].node.op != "undefined"


def _joined(groups: Sequence[Group], backwards: bool) -> list[Group]:
    joined: list[Group] = []
    places: dict[Shape | None, list[int]] = collections.defaultdict(list)
    last_written: dict[Node, int] = {}
    last_touched: dict[Node, int] = {}
    for group in groups:
        floor = max((last_touched if home in group.written else last_written).get(home, 0) for home in group.touched)
        nearby = places[group.domain][-_LOOK_BACK:] if group.domain is not None else []
        place = next((own for own in nearby if own >= floor and joined[own].suits(group)), len(joined))
        if place < len(joined):
            joined[place].absorb(group, backwards)
        else:
            joined.append(group)
            places[group.domain].append(place)
        last_written |= dict.fromkeys(group.written, place)
        last_touched |= {home: max(last_touched.get(home, 0), place) for home in group.touched}
    return joined
