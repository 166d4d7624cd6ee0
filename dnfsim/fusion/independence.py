"""Finding the runs in a loop: an axis along which nothing interacts, so that it can be done a few runs at a time.

A gradient also adds its runs up. That is allowed as long as all that follows from such a sum is linear, for then
the results of a few runs at a time add up too.
"""

import collections
import dataclasses
import math
from collections.abc import Iterator, Sequence

from dnfsim.fusion.control import Branch, Loop
from dnfsim.fusion.graph import Node, Scope
from dnfsim.fusion.indexing import Indices

Frame = tuple[Node, bool]
"""The axes of a node's shape, or those of its domain if it has one of its own."""
_Slot = tuple[Frame, int]
_UNKNOWN_TURNS = 10


@dataclasses.dataclass
class Runs:
    """An independent axis.

    Attributes:
        axes: Where it is, in each frame that has it.
        sums: The nodes that hold a sum over it, or follow from one.
    """

    size: int
    axes: dict[Frame, int]
    sums: set[Node] = dataclasses.field(default_factory=set)

    def in_shape(self, node: Node) -> int | None:
        """Its place among the node's axes."""
        return self.axes.get((node, False))

    def in_domain(self, node: Node) -> int | None:
        """Its place among the axes of the node's domain."""
        return self.axes.get((node, node.place is not None))


def work(node: Node, loop: Scope) -> int:
    """How many elements a node computes while a loop runs."""
    if node.op in ("carry", "result", "counter"):
        return 0
    around = node.scope.chain()[: -len(loop.chain()) + 1]
    return math.prod(node.domain) * math.prod(s.count or _UNKNOWN_TURNS for s in around if isinstance(s, Loop))


def independent_axes(nodes: Sequence[Node]) -> list[Runs]:
    """Among the nodes of a loop, with its results."""
    found: list[Runs] = []
    for slots in _free_classes(nodes):
        ((node, own_domain), number), axes = slots[0], dict(slots)
        runs = Runs((node.domain if own_domain else node.shape)[number], axes)
        if len(axes) < len(slots) or not _find_sums(runs, nodes):
            continue
        # Parts of a model that are not connected have the same runs all the same.
        for other in found:
            both = Runs(runs.size, other.axes | axes)
            if other.size == runs.size and other.axes.keys().isdisjoint(axes) and _find_sums(both, nodes):
                other.axes, other.sums = both.axes, both.sums
                break
        else:
            found.append(runs)
    return found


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


def sums_runs(node: Node, runs: Runs) -> bool:
    """Whether the node itself combines the runs."""
    return node.place is not None and runs.in_domain(node) is not None and runs.in_shape(node) is None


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


def _find_sums(runs: Runs, nodes: Sequence[Node]) -> bool:
    """Whether the sums over the runs can be taken in parts."""
    runs.sums = sums = {node for node in nodes if sums_runs(node, runs)}
    if any(node.detail != "add" for node in sums):
        return False
    while sums and (more := {n for n in nodes if n not in sums and any(a.node in sums for a in n.inputs)}):
        for node in nodes:
            if node in more or any(array.node in sums for array in node.inputs):
                sums.add(node)
    for node in sums:
        summed = [place for place, array in enumerate(node.inputs) if array.node in sums]
        scaled = len(summed) == 1 and (node.op == "mul" or (node.op == "reduce" and node.detail == "add"))
        linear = scaled or set(summed) <= set(added_inputs(node))
        spread = runs.in_shape(node) is not None or (node.op == "reduce" and summed and sums_runs(node, runs))
        if not linear or spread or node.dtype.kind != "f" or (0 in summed and sums_runs(node, runs)):
            return False
    return True
