"""From the graph to a plan that any target can follow: statements, and the arrays that they work on."""

import collections
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dnfsim.fusion.control import USUAL_TURNS, Branch, Call, Loop
from dnfsim.fusion.graph import Array, Node, Scope, live
from dnfsim.fusion.indexing import Shape
from dnfsim.fusion.merging import Group, merge
from dnfsim.fusion.nests import Nest, NestWriter, clashing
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
        shared: The arrays that NumPy or JAX sees, besides the inputs and constants.
    """

    root: Scope
    statements: list[Statement]
    outputs: list[Node]
    shared: set[Node]

    def extent(self, node: Node) -> Shape:
        """An array's shape in memory. Rows a round number of bytes apart would push each other out of the cache."""
        shape, size = list(node.shape), node.dtype.itemsize
        if node not in self.shared and node.op not in ("input", "constant"):
            for own in range(len(shape) - 1, 0, -1):
                if shape[own] * size % _ROUND == 0 and size <= 4 * ALIGNMENT:
                    shape[own] += math.ceil(ALIGNMENT / size)
                size *= shape[own]
        return tuple(shape)

    def bytes_of(self, node: Node) -> int:
        """The room that an array takes, with a gap after it for the same reason."""
        size = -(-max(math.prod(self.extent(node)) * node.dtype.itemsize, 1) // ALIGNMENT) * ALIGNMENT
        return size + 3 * ALIGNMENT * (size % _ROUND == 0)


def make_plan(outputs: Sequence[Array], root: Scope, threaded: bool) -> Plan:
    """The plan for a graph, which this uses up.

    If many threads share each nest, nothing joins one that only a few can share: a sum, or a scatter that may clash.
    """
    held = hold_whole_arrays(outputs, root)
    nodes = live(node.whole for node in held)
    updates = (node.operands[0].node for node in nodes if threaded and node.op == "scatter" and clashing(node))
    stored = choose_stored(nodes, [*held, *updates])
    order = Order(stored, held)
    users = collections.Counter(array.node for node in nodes for array in node.inputs)
    lone, tasks = {node for node, count in users.items() if count == 1}, order.tasks()
    in_memory = {*stored, *(node for own in tasks.values() for task in own for node in task.nodes)}
    calls = [node for node in stored if isinstance(node.detail, Call)]
    shared = map(order.home, [*held, *calls, *(array.node for node in calls for array in node.operands)])
    plan = Plan(root, [], list(map(order.home, held)), set(shared))

    def statements(scope: Scope) -> list[Statement]:
        return [each for group in merge(tasks[scope], order, sums_too=not threaded) for each in statement(group)]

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
    return plan


def _is_needed(node: Node, together: Sequence[Task], order: Order) -> bool:
    return order.is_handed_over(node) or any(task not in together for task in order.readers(node))


def within(statements: Sequence[Any], turns: int = 1) -> Iterator[tuple[Any, int]]:
    """The statements and all inside them, each with about how often it is done."""
    for each in statements:
        yield each, turns
        if isinstance(each, Repeat):
            yield from within(each.body, turns * (each.turns or USUAL_TURNS))
        elif isinstance(each, Choose):
            yield from within([inner for arm in each.arms for inner in arm], turns)


def arrays_of(statement: Statement) -> list[Node]:
    """All that it reads or writes."""
    found: list[Node | None] = []
    for each, _ in within([statement]):
        if isinstance(each, Compute):
            found += [node for node, _ in each.arrays]
        elif isinstance(each, Outside):
            found += [*each.arguments, *each.results]
        else:
            found += [each.counter, each.going] if isinstance(each, Repeat) else [each.number]
    return list(dict.fromkeys(filter(None, found)))
