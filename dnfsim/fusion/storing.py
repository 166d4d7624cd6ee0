"""Choosing the nodes that go to memory. The others are worked out where they are used, and stay in registers."""

import collections
import math
from collections.abc import Iterable, Sequence

from dnfsim.fusion.control import Branch, Call
from dnfsim.fusion.graph import Array, Node, Scope, live
from dnfsim.fusion.indexing import Indices, axes_in, composed, offsets

Reads = dict[tuple[Node, Indices], None]
"""An ordered set of nodes, each with a position in it."""

FREE = ("literal", "undefined", "iota")
GIVEN = ("input", "constant", "counter", "carry")
_CHEAP = {"add", "sub", "mul", "neg", "abs", "max", "min", "select", "convert", "bitcast", "lt", "le", "eq", "ne"}
_CHEAP_OPERATIONS = 2
_DEEPEST = 150


def is_map(node: Node) -> bool:
    """Whether each element is worked out by itself."""
    return node.place is None and node.op not in ("result", *FREE, *GIVEN)


def copy_of(array: Array, scope: Scope) -> Node:
    """A new node with the same values."""
    return Node("copy", array.dtype, array.shape, scope, array.shape, (array,))


def _held(array: Array, scope: Scope | None) -> Array:
    assert scope is not None
    own = array.node
    usable = array.is_whole and own.scope is scope and own.op not in ("input", "constant", "counter", *FREE)
    return array if usable else copy_of(array, scope).whole


def hold_whole_arrays(outputs: Sequence[Array], root: Scope) -> list[Node]:
    """Give all that is handed over whole a node of its own shape, in the right scope. Returns those of the outputs."""
    shared: dict[object, Sequence[Array]] = {}
    for node in live(outputs):
        control = node.detail
        node.base = node.base and _held(node.base, node.scope)
        if node.op == "carry":
            node.operands = _held(node.operands[0], control.parent), _held(node.operands[1], control)
        elif isinstance(control, Branch):
            *values, number = node.operands
            held = shared.setdefault(control, [_held(Array(number.node, (), number.index), node.scope)])
            node.operands = *map(_held, values, control.arms), *held
        elif isinstance(control, Call):
            node.operands = tuple(shared.setdefault(control, [_held(each, root) for each in node.operands]))
    kept = (each.transpose([own for own, size in enumerate(each.shape) if size != 1]) for each in outputs)
    return [_held(each, root).node for each in kept]


def choose_stored(nodes: Sequence[Node], outputs: Iterable[Node]) -> dict[Node, Reads]:
    """For each node that goes to memory, in order, those of them that working it out reads."""
    bases = {node.base.node for node in nodes if node.base}
    whole = {*outputs, *bases, *(a.node for node in nodes if node.op in ("carry", "result") for a in node.operands)}
    costs: dict[Node, float] = {}
    for node in nodes:
        costs[node] = _cost(node, costs)
    sites: dict[Node, Reads] = collections.defaultdict(dict)
    depths: dict[Node, int] = collections.defaultdict(int)
    stored: dict[Node, Reads] = {}
    for node in reversed(nodes):
        own = sites.pop(node, {})
        if node.op in FREE:
            continue
        rewritten = node.op == "gather" and node.operands[0].node in bases
        if (
            node in whole
            or not is_map(node)
            or rewritten
            or depths[node] > _DEEPEST
            or not _pays(node, own, costs[node])
        ):
            for user, index in own:
                stored[user][node, index] = None
            stored[node], own, depths[node] = {}, {(node, node.whole.index): None}, 0
        for array in () if node.op in ("carry", "result") else filter(lambda a: a is not node.base, node.inputs):
            depths[array.node] = max(depths[array.node], depths[node] + 1)
            for user, index in own:
                position = array.index if user is node else composed(array.index, index + offsets(len(node.operands)))
                sites[array.node][user, position] = None
    return dict(reversed(stored.items()))


def _large_operands(node: Node) -> list[Node]:
    return list({array.node: None for array in node.operands if len(axes_in(array.index)) >= max(len(node.shape), 1)})


def _cost(node: Node, costs: dict[Node, float]) -> float:
    """The operations that it takes from one array in memory; infinite if that is more than a load is worth."""
    if not is_map(node):
        return 0
    large = _large_operands(node)
    if node.op == "copy" or (node.op == "gather" and not any(shift.index for shift in node.operands[1:])):
        own = 0.0
    else:
        own = 1 if node.op in _CHEAP or node.op == "gather" else math.inf
    return math.inf if len(large) > 1 else own + sum(costs[each] for each in large if each.scope is node.scope)


def _pays(node: Node, sites: Reads, cost: float) -> bool:
    """Whether to work a node out at each of the places where it is used."""
    size, users = math.prod(node.shape), [user for user, _ in sites]
    if any(user.scope is not node.scope for user in users):
        return (
            cost <= 1
            and node.op != "gather"
            and len(node.shape) > 1
            and not _large_operands(node)
            and _seldom(size, users)
        )
    (_, index), *others = sites
    if node.op == "gather" and any(user.limit for user in users):
        return True
    once = not others and min(axes_in(index), default=0) >= 0 and (size == 1 or math.prod(users[0].domain) <= size)
    return once or (cost == 0 and size > 1) or (cost <= _CHEAP_OPERATIONS and size > 1 and _seldom(size, users))


def _seldom(size: int, users: Sequence[Node]) -> bool:
    return all(math.prod(user.domain) <= 4 * size for user in users)
