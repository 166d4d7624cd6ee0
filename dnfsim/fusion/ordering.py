"""Putting the work in order, so that a carry or an array that is updated can be overwritten where it lies."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from dnfsim.fusion.control import Branch, Call, Loop
from dnfsim.fusion.graph import Node, Scope
from dnfsim.fusion.indexing import identity
from dnfsim.fusion.storing import GIVEN, Reads, copy_of, is_map


@dataclasses.dataclass(eq=False)
class Task:
    """Working out one node; or a loop, a branch or a call, with its results.

    Attributes:
        reads: The nodes of its scope or beyond that it reads, and whether only at the position that it writes.
        after: The tasks that must come first, as an ordered set.
    """

    scope: Scope
    nodes: list[Node]
    control: Any = None
    reads: dict[Node, bool] = dataclasses.field(default_factory=dict)
    after: dict["Task", None] = dataclasses.field(default_factory=dict)


class Order:
    """The tasks of each scope, and which nodes share their memory."""

    def __init__(self, stored: dict[Node, Reads], outputs: Sequence[Node]) -> None:
        self._tasks: dict[Any, Task] = {}  # by node, loop, branch, arm or call
        self._readers: dict[Node, dict[Task, None]] = collections.defaultdict(dict)
        self._replaces: dict[Node, Node] = {}
        self._replaced_by: dict[Node, Node] = {}
        self._kept = collections.Counter(outputs)  # to the end of their scope
        results = self._add_tasks(stored)
        self._add_reads(stored)
        for node in (node for node in stored if node.base):
            self._take_over(node, node.base.node)  # type: ignore[union-attr]
        for carry, result in results.items():
            self._take_over(result, carry.operands[0].node)
        self._hand_on(results)
        for result in (node for node in stored if isinstance(node.detail, Branch)):
            for value in (array.node for array in result.operands[:-1]):
                free = self._root(value).scope is value.scope
                self._replaces[self._root(value) if free else self._copy(value)] = result
        self._replaces |= results

    def home(self, node: Node) -> Node:
        """The first of the nodes that lie in the same memory."""
        while node in self._replaces:
            node = self._replaces[node]
        return node

    _root = home

    def is_handed_over(self, node: Node) -> bool:
        """Whether it is needed in memory, whatever reads its elements."""
        return node in self._replaced_by or self._kept[node] > 0

    def readers(self, node: Node) -> Iterable[Task]:
        """The tasks of its own scope that need it."""
        return self._readers[node]

    def tasks(self) -> dict[Scope, list[Task]]:
        """For each scope, in an order in which they can be done."""
        done: dict[Task, None] = {}
        waiting = [(task, False) for task in reversed(self._tasks.values())]
        while waiting:
            task, ready = waiting.pop()
            if ready:
                done[task] = None
            elif task not in done:
                waiting += [(task, True), *((first, False) for first in reversed(task.after) if first not in done)]
        by_scope = collections.defaultdict(list)
        for task in done:
            by_scope[task.scope].append(task)
        return by_scope

    def _add_tasks(self, stored: Iterable[Node]) -> dict[Node, Node]:
        """Returns the result of each carry, whether or not that is needed."""
        results = {n.operands[0].node: n for n in stored if n.op == "result" and isinstance(n.detail, Loop)}
        for carry in (node for node in stored if node.op == "carry" and node not in results):
            results[carry] = Node("result", carry.dtype, carry.shape, carry.detail.parent, detail=carry.detail)
        for node in dict.fromkeys([*stored, *results.values()]):
            if node.op == "result":
                task = self._tasks.setdefault(node.detail, Task(node.scope, [], node.detail))
                task.nodes.append(node)
                self._tasks |= dict.fromkeys([node, *getattr(node.detail, "arms", ())], task)
            elif node.op not in GIVEN:
                self._tasks[node] = Task(node.scope, [node])
        return results

    def _add_reads(self, stored: dict[Node, Reads]) -> None:
        for node, reads in stored.items():
            for source, index in reads:
                same = is_map(node) or node.op == "reduce" or node.op == "scatter"
                self._read(
                    self._tasks[node], source, same and source.shape == node.domain and index == identity(len(index))
                )
            if node.base:
                self._need(self._tasks[node], node.base.node)
            elif node.op == "carry":
                self._need(self._tasks[node.detail], node.operands[0].node)
                self._kept[node.operands[1].node] += 1
            elif isinstance(node.detail, Branch | Call):
                values = node.operands[:-1] if isinstance(node.detail, Branch) else ()
                self._kept.update(array.node for array in values)
                for array in node.operands[len(values) :]:
                    self._read(self._tasks[node], array.node, False)

    def _read(self, task: Task, source: Node, in_step: bool) -> None:
        """What a task reads from outside its scope, the loops and branches around it read too."""
        task.reads[source] = task.reads.get(source, True) and in_step
        if task.scope is source.scope:
            self._need(task, source)
        else:
            self._read(self._tasks[task.scope], source, False)

    def _need(self, task: Task, source: Node) -> None:
        self._readers[source][task] = None
        if source in self._tasks:
            task.after[self._tasks[source]] = None

    def _copy(self, source: Node) -> Node:
        copy = copy_of(source.whole, source.scope)
        self._tasks[copy] = Task(source.scope, [copy])
        self._read(self._tasks[copy], source, True)
        self._kept[copy] += 1
        return copy

    def _overwrite(self, new: Node, old: Node) -> bool:
        """Let a node take the place of another, if all else that needs the old one can come first."""
        task = self._tasks[new]
        first = [other for other in [*self._readers[old], self._tasks.get(old)] if other and other is not task]
        harmless = old not in task.reads or (is_map(new) and task.reads[old])
        if self.is_handed_over(old) or not harmless or self._tasks.get(old) is task or _waits_for(first, task):
            return False
        task.after |= dict.fromkeys(first)
        self._replaces[new], self._replaced_by[old] = old, new
        return True

    def _take_over(self, new: Node, old: Node) -> None:
        if not self._overwrite(new, old):
            copy = self._copy(old)
            self._kept[copy] -= 1
            self._overwrite(new, copy)

    def _hand_on(self, carries: Iterable[Node]) -> None:
        """Each carry's next value goes where the carry lies, by way of one or two copies if it has to."""
        following = {carry: carry.operands[1].node for carry in carries}
        for carry, value in following.items():
            if (root := self._root(value)).op == "carry" and root is not carry:
                following[carry] = self._copy(value)
                self._kept[value] -= 1
        for carry, value in following.items():
            last = carry
            while last in self._replaced_by:
                last = self._replaced_by[last]
            while (root := self._root(value)) is not carry and (root.op == "carry" or not self._overwrite(root, last)):
                value = self._copy(value)


def _waits_for(tasks: Sequence[Task], awaited: Task) -> bool:
    seen, waiting = set(tasks), list(tasks)
    while waiting:
        new = waiting.pop().after.keys() - seen
        seen |= new
        waiting += new
    return awaited in seen
