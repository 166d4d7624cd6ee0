"""Finding the runs in a loop: an axis along which nothing interacts, so that it can be done a few runs at a time.

A gradient also adds its runs up. That is allowed as long as all that follows from such a sum is linear, for then
the results of a few runs at a time add up too.
"""

import collections
import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence

from dnfsim.fusion.control import USUAL_TURNS, Branch, Loop
from dnfsim.fusion.graph import Node, Scope
from dnfsim.fusion.indexing import Indices

Frame = tuple[Node, bool]
"""The axes of a node's shape, or those of its domain if it has one of its own."""
_Slot = tuple[Frame, int]


@dataclasses.dataclass
class Runs:
    """An independent axis.

    Attributes:
        axes: Where it is, in each frame that has it.
        sums: The nodes that hold a sum over it, or follow from one.
        share: Of the loop's work that has it.
    """

    size: int
    axes: dict[Frame, int]
    sums: set[Node] = dataclasses.field(default_factory=set)
    share: float = 0.0

    def in_shape(self, node: Node) -> int | None:
        """Its place among the node's axes."""
        return self.axes.get((node, False))

    def in_domain(self, node: Node) -> int | None:
        """Its place among the axes of the node's domain."""
        return self.axes.get((node, node.place is not None))

    def are_summed_by(self, node: Node) -> bool:
        """Whether the node itself combines the runs."""
        return (node, True) in self.axes and (node, False) not in self.axes


def independent_axes(nodes: Sequence[Node]) -> list[Runs]:
    """Those that most of the work has, among the nodes of a loop and its results."""
    users = collections.defaultdict(list)
    for node in nodes:
        for array in node.inputs:
            users[array.node].append(node)
    found: list[Runs] = []
    for slots in _free_classes(nodes):
        ((node, own_domain), number), axes = slots[0], dict(slots)
        runs = Runs((node.domain if own_domain else node.shape)[number], axes)
        if len(axes) < len(slots) or not _find_sums(runs, users):
            continue
        # Parts of a model that are not connected have the same runs all the same.
        for other in (other for other in found if other.size == runs.size and other.axes.keys().isdisjoint(axes)):
            if _find_sums(both := Runs(runs.size, other.axes | axes), users):
                other.axes, other.sums = both.axes, both.sums
                break
        else:
            found.append(runs)
    turns = functools.cache(turns_of)
    work = {node: math.prod(node.domain) * turns(node.scope) for node in nodes if node.op not in ("carry", "result")}
    total = max(sum(work.values()), 1)
    for runs in found:
        runs.share = sum(work.get(n, 0) for n, own_domain in runs.axes if own_domain == (n.place is not None)) / total
    return [runs for runs in found if runs.share > 0.5]


def turns_of(scope: Scope) -> int:
    """About how often it runs."""
    return math.prod(own.count or USUAL_TURNS for own in scope.chain() if isinstance(own, Loop))


def _links(node: Node) -> Iterator[tuple[Node, Indices, Frame]]:
    """Each array that the node reads or writes, the position in it, and the axes that this is in terms of."""
    domain = node, node.place is not None
    for array in node.inputs:
        yield array.node, array.index, (node, False) if array is node.base else domain
    if node.place is not None:
        yield node, node.place, domain


def _free_classes(nodes: Sequence[Node]) -> list[list[_Slot]]:
    """The sets of axes that go in step, but for any that is ever shifted, cut or looked up."""
    members, leaders, blocked = set(nodes), dict[_Slot, _Slot](), list[_Slot]()

    def leader(slot: _Slot) -> _Slot:
        while (above := leaders.setdefault(slot, slot)) != slot:
            leaders[slot] = slot = leaders[above]
        return slot

    for node in nodes:
        for target, indices, frame in _links(node):
            sizes, used = node.domain if frame[1] else node.shape, [own for i in indices for own, _ in i.terms]
            for number, index in enumerate(indices):
                slots = [(frame, own) for own, _ in index.terms if own >= 0]
                slots += [((target, False), number)] * (target in members)
                own = index.plain
                if own is None or own < 0 or sizes[own] != target.shape[number] or used.count(own) > 1:
                    blocked += slots
                else:
                    leaders[leader(slots[0])] = leader(slots[-1])
    classes, barred = collections.defaultdict(list), set(map(leader, blocked))
    for slot in list(leaders):
        classes[leader(slot)].append(slot)
    return sorted((slots for first, slots in classes.items() if first not in barred), key=len, reverse=True)


def added_inputs(node: Node) -> Sequence[int]:
    """The inputs in which the node is linear when they are taken together."""
    if node.op in ("add", "sub", "neg", "copy", "carry", "convert"):
        return range(len(node.operands))
    if node.op == "result":
        return range(len(node.operands) - 1) if isinstance(node.detail, Branch) else [0]
    if node.op == "scatter":
        return [0, len(node.operands)] if node.detail in ("set", "add", "sub") else []
    if node.op == "reduce":
        return [0] if node.detail == "add" and len(node.operands) == 1 else []
    return {"select": [1, 2], "gather": [0], "div": [0]}.get(node.op, [])


def _find_sums(runs: Runs, users: Mapping[Node, list[Node]]) -> bool:
    """Whether the sums over the runs can be taken in parts."""
    waiting = [node for node, _ in runs.axes if runs.are_summed_by(node)]
    if any(node.detail != "add" or node.dtype.kind != "f" for node in waiting):
        return False
    runs.sums = set(waiting)
    while waiting:
        for node in users[waiting.pop()]:
            summed = {place for place, array in enumerate(node.inputs) if array.node in runs.sums}
            scaled = len(summed) == 1 and (node.op == "mul" or (node.op, node.detail) == ("reduce", "add"))
            by_run = runs.in_domain(node) is not None and summed != {len(node.operands)}  # a base is not by run
            linear = node.dtype.kind == "f" and (scaled or summed <= set(added_inputs(node)))
            if by_run or runs.in_shape(node) is not None or not linear:
                return False
            waiting += [node] * (node not in runs.sums)
            runs.sums.add(node)
    return True
