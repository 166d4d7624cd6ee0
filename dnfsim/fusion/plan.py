"""From the graph to a plan that any target can follow: statements, and a place in memory for each array."""

import bisect
import collections
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dnfsim.fusion.control import Branch, Call, Loop
from dnfsim.fusion.graph import Array, Node, Scope, live
from dnfsim.fusion.indexing import Shape
from dnfsim.fusion.merging import Group, merge
from dnfsim.fusion.nests import Nest, NestWriter
from dnfsim.fusion.ordering import Order, Task
from dnfsim.fusion.storing import choose_stored, hold_whole_arrays, is_map

ALIGNMENT = 64
_ROUND = 1024


class Compute(NamedTuple):
    """A nest, with the array and the first element that each of its own stands for. A node stands for its memory."""

    nest: Nest
    arrays: list[tuple[Node, int]]


class Repeat(NamedTuple):
    """The body runs `turns` times, or as long as `going` holds true."""

    turns: int | None
    counter: Node
    going: Node | None
    body: list["Statement"]


class Choose(NamedTuple):
    """One of the arms runs."""

    number: Node
    scopes: list[Scope]
    arms: list[list["Statement"]]


class Outside(NamedTuple):
    """XLA computes something. A result that is not needed is `None`."""

    call: Call
    arguments: list[Node]
    results: list[Node | None]


Statement = Compute | Repeat | Choose | Outside


@dataclasses.dataclass
class Plan:
    """A whole program.

    Attributes:
        shared: The arrays that NumPy sees, besides the inputs and constants.
        places: Where each array starts in the scratch memory, in bytes, unless it is an input, constant or output.
        scratch: The size of that memory.
    """

    statements: list[Statement]
    outputs: list[Node]
    shared: set[Node]
    places: dict[Node, int] = dataclasses.field(default_factory=dict)
    scratch: int = 0

    def extent(self, node: Node) -> Shape:
        """An array's shape in memory. Rows a round number of bytes apart would push each other out of the cache."""
        shape, size = list(node.shape), node.dtype.itemsize
        if node not in self.shared and node.op not in ("input", "constant"):
            for own in range(len(shape) - 1, 0, -1):
                if shape[own] * size % _ROUND == 0 and size <= 4 * ALIGNMENT:
                    shape[own] += math.ceil(ALIGNMENT / size)
                size *= shape[own]
        return tuple(shape)


def make_plan(outputs: Sequence[Array], root: Scope) -> Plan:
    """The plan for a graph, which this uses up."""
    held = hold_whole_arrays(outputs, root)
    nodes = live(node.whole for node in held)
    stored = choose_stored(nodes, held)
    order = Order(stored, held)
    users = collections.Counter(array.node for node in nodes for array in node.inputs)
    lone, tasks = {node for node, count in users.items() if count == 1}, order.tasks()
    in_memory = {*stored, *(node for own in tasks.values() for task in own for node in task.nodes)}
    calls = [node for node in stored if isinstance(node.detail, Call)]
    shared = map(order.home, [*held, *calls, *(array.node for node in calls for array in node.operands)])
    plan = Plan([], list(map(order.home, held)), set(shared))

    def statements(scope: Scope) -> list[Statement]:
        return [each for group in merge(tasks[scope], order) for each in statement(group)]

    def statement(group: Group) -> Iterator[Statement]:
        control, first = group.tasks[0].control, group.tasks[0].nodes[0]
        if isinstance(control, Loop):
            going = None if control.count else order.home(first.operands[1].node)
            yield Repeat(control.count, control.counter.node, going, statements(control))
        elif isinstance(control, Branch):
            yield Choose(order.home(first.operands[-1].node), control.arms, list(map(statements, control.arms)))
        elif isinstance(control, Call):
            results = [order.home(each.node) if each.node in stored else None for each in control.results]
            yield Outside(control, [order.home(array.node) for array in first.operands], results)
        elif 0 not in first.domain and not (is_map(first) and first.operands[0].node.op == "undefined"):
            members, writer = (
                [task.nodes[0] for task in group.tasks],
                NestWriter(in_memory, lone, order.home, plan.extent),
            )
            needed = {node for node in members if _is_needed(node, group.tasks, order)}
            yield Compute(writer.write(members, needed), writer.arrays)

    plan.statements = statements(root)
    _place(plan, plan.statements, root, [])
    return plan


def _is_needed(node: Node, together: Sequence[Task], order: Order) -> bool:
    return order.is_handed_over(node) or any(task not in together for task in order.readers(node))


def arrays_of(statement: Statement) -> list[Node]:
    """All that it reads or writes."""
    if isinstance(statement, Compute):
        return [node for node, _ in statement.arrays]
    if isinstance(statement, Outside):
        return [*statement.arguments, *filter(None, statement.results)]
    if isinstance(statement, Repeat):
        own, inner = [statement.counter, *filter(None, [statement.going])], statement.body
    else:
        own, inner = [statement.number], [each for arm in statement.arms for each in arm]
    return list(dict.fromkeys([*own, *(node for each in inner for node in arrays_of(each))]))


def _place(plan: Plan, statements: Sequence[Statement], scope: Scope, taken: list[tuple[int, int]]) -> None:
    """Each array takes the lowest gap that it fits, from its first statement to its last."""
    given = {*plan.outputs}
    uses = [[n for n in arrays_of(each) if n not in given and _belongs(n, scope)] for each in statements]
    last = {node: number for number, nodes in enumerate(uses) for node in nodes}
    spans: dict[Node, tuple[int, int]] = {}
    for number, (statement, nodes) in enumerate(zip(statements, uses, strict=True)):
        for node in (node for node in nodes if node not in spans):
            size, start = -(-max(math.prod(plan.extent(node)) * node.dtype.itemsize, 1) // ALIGNMENT) * ALIGNMENT, 0
            size += 3 * ALIGNMENT * (size % _ROUND == 0)
            for begins, ends in taken:
                if begins - start >= size:
                    break
                start = ends
            spans[node], plan.places[node], plan.scratch = (start, start + size), start, max(plan.scratch, start + size)
            bisect.insort(taken, spans[node])
        if isinstance(statement, Repeat):
            _place(plan, statement.body, statement.counter.scope, taken)
        elif isinstance(statement, Choose):
            for arm, own in zip(statement.arms, statement.scopes, strict=True):
                _place(plan, arm, own, taken)
        for node in {node for node in nodes if last[node] == number}:
            taken.remove(spans[node])


def _belongs(node: Node, scope: Scope) -> bool:
    return node.op not in ("input", "constant") and (node.scope.parent if node.op == "counter" else node.scope) is scope
