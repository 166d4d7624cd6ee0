"""Loops, branches, and calls to XLA. Each has several outputs, which are nodes of the kind "result"."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from dnfsim.fusion.arrays import gather, scatter, undefined
from dnfsim.fusion.graph import INT, Array, Scope, current, leaf, literal, mapped
from dnfsim.fusion.indexing import axis, identity

USUAL_TURNS = 10
"""What to reckon with for a loop that has no count."""


class Loop(Scope):
    """A carry's operands are its first value and its next. A result's are its carry and, if there is one, `going`.

    Attributes:
        count: How often the body runs; or `None`, for as long as the carry `going` is true.
    """

    def __init__(self, parent: Scope, count: int | None) -> None:
        super().__init__(parent)
        self.count, self.counter = count, leaf("counter", INT, (), self, self)

    def carry(self, like: Array) -> Array:
        """A new value that passes from one turn to the next."""
        return leaf("carry", like.dtype, like.shape, self, self)

    def result(self, carry: Array, first: Array, following: Array, going: Sequence[Array] = ()) -> Array:
        """The last value of a carry, given its first value and its next."""
        carry.node.operands = _squeezed(first), _squeezed(following)
        return _result(self, self.parent, [carry, *going])


class Grid(Loop):
    """A loop whose turns have nothing to do with each other, so that they can be done at the same time."""


@dataclasses.dataclass(eq=False)
class Branch:
    """A result's operands are its value in each arm, and then the number of the arm to take."""

    arms: list[Scope]


@dataclasses.dataclass(eq=False)
class Call:
    """Something that XLA computes. Every result has all its arguments as operands.

    Attributes:
        name: Of the primitive.
        function: From NumPy arrays to a list of arrays.
        shapes: Of the arguments.
        results: All of them, needed or not.
    """

    name: str
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    results: list[Array] = dataclasses.field(default_factory=list)


def _squeezed(array: Array) -> Array:
    return array.transpose([own for own, size in enumerate(array.shape) if size != 1])


def _result(control: Any, scope: Scope | None, operands: Sequence[Array]) -> Array:
    result = leaf("result", operands[0].dtype, operands[0].shape, control, scope)
    result.node.operands = tuple(_squeezed(each.broadcast(result.shape)) for each in operands)
    return result


def loop(count: int | None, firsts: Sequence[Array], body: Callable[..., Sequence[Array]]) -> list[Array]:
    """Repeat `carries = body(counter, *carries)`. With no count, the first carry says whether to go on."""
    scope = Loop(current(), count)
    carries = [scope.carry(first) for first in firsts]
    with scope.entered():
        following = body(scope.counter, *carries)
    going = carries[:1] if count is None else []
    results = [scope.result(*each, going) for each in zip(carries, firsts, following, strict=True)]
    return [first if 0 in first.shape else result for first, result in zip(firsts, results, strict=True)]


def scan(
    count: int, firsts: Sequence[Array], rows: Sequence[Array], stacks: Sequence[Array], body: Any, reverse: bool
) -> list[Array]:
    """As `lax.scan`, for `body(*carries, *rows)` that gives carries and then rows. `stacks` show those stacked."""

    def turn(counter: Array, *carries: Array) -> list[Array]:
        row = count - 1 - counter if reverse else counter
        taken = [gather(each, each.shape[1:], (axis(-1), *identity(len(each.shape) - 1)), [row]) for each in rows]
        made = body(*carries[: len(firsts)], *taken)
        pairs = zip(carries[len(firsts) :], made[len(firsts) :], strict=True)
        return [*made[: len(firsts)], *(scatter(a, b, (axis(-1), *identity(len(b.shape))), [row]) for a, b in pairs)]

    starts = [*firsts, *(undefined(each.shape, each.dtype) for each in stacks)]
    if count <= 1:
        return turn(literal(0, INT), *starts) if count else starts
    return loop(count, starts, turn)


def branch(number: Array, operands: Sequence[Array], arms: Sequence[Callable[..., Sequence[Array]]]) -> list[Array]:
    """`arms[number](*operands)`, for a number that is in range."""
    if number.value is not None:
        return list(arms[int(number.value)](*operands))
    here = current()
    control, outputs = Branch([Scope(here) for _ in arms]), []
    for scope, arm in zip(control.arms, arms, strict=True):
        # A copy in the arm keeps there what follows from it. What does not change here can move out.
        own = [mapped("copy", a.dtype, [a], scope) if a.node.scope is here and a.value is None else a for a in operands]
        with scope.entered():
            outputs.append(arm(*own))
    return [
        each[0] if 0 in each[0].shape else _result(control, here, [*each, number])
        for each in zip(*outputs, strict=True)
    ]


def call(name: str, function: Callable[..., Any], arguments: Sequence[Array], results: Sequence[Array]) -> list[Array]:
    """What a function gives, shaped like `results`. It may move out of a loop, but not out of an arm: it can raise."""
    control, needed = Call(name, function, [each.shape for each in arguments]), {a.node.scope for a in arguments}
    scope = next(own for own in current().chain() if own in needed or not isinstance(own, Loop))
    control.results = [leaf("result", like.dtype, like.shape, control, scope) for like in results]
    for result in control.results:
        result.node.operands = tuple(map(_squeezed, arguments))
    return control.results
