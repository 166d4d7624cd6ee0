"""A plan as launches on a GPU, each with its blocks, its threads and its memory.

A grid is one launch, with a tile for each block. Outside the grids, a large nest is shared among many blocks, and all
that is small is done by one.
"""

import bisect
import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from dnfsim.fusion.control import Grid
from dnfsim.fusion.gpu_barriers import Span, with_barriers, written_by
from dnfsim.fusion.gpu_tiles import WARP, Limits
from dnfsim.fusion.gpu_walk import points
from dnfsim.fusion.graph import Node, Unsupported
from dnfsim.fusion.placing import Layout, lay_out
from dnfsim.fusion.plan import Choose, Compute, Outside, Plan, Repeat, Statement, arrays_of, within

THREADS = 256
"""Of a block. It has twice as many if it has its multiprocessor to itself."""
_RESIDENT_THREADS = 2048
_WIDE = 8 * THREADS
_MOST_ADDRESSES = 4000  # a launch's arguments may take 32 KB
_MOST_ELEMENTS = 2**30  # they are counted in 32 bits
_MOST_SPILL = 2**32


@dataclasses.dataclass(eq=False)
class Launch:
    """Code that a card runs at one go.

    Attributes:
        wide: Whether all blocks share each nest. Those must then have nothing to do with each other.
        resident: How many blocks a multiprocessor may come to hold.
        read: The arrays in the card's memory that it only reads.
        written: The others.
        shared: The arrays that each block has in its shared memory.
        spilled: Those for which that has no room, and which each block has in the card's memory.
    """

    statements: list[Any]
    wide: bool
    blocks: int
    threads: int
    resident: int
    read: list[Node]
    written: list[Node]
    shared: Layout
    spilled: Layout


def launches(plan: Plan, statements: Sequence[Statement], limits: Limits) -> list[Any]:
    """Launches; and between them calls to XLA, and loops and branches with launches inside."""
    found: list[Any] = []
    for kind, members in _groups(statements):
        first = members[0]
        if kind != "host":
            found.append(_launch(plan, members, kind == "wide", limits))
        elif isinstance(first, Repeat):
            found.append(first._replace(body=launches(plan, first.body, limits)))
        elif isinstance(first, Choose):
            found.append(first._replace(arms=[launches(plan, arm, limits) for arm in first.arms]))
        else:
            found.append(first)
    return found


def _is_grid(statement: Statement) -> bool:
    return isinstance(statement, Repeat) and isinstance(statement.counter.scope, Grid)


def _kind(statement: Statement) -> str:
    if _is_grid(statement):
        return "grid"
    if isinstance(statement, Compute):
        return "wide" if points(statement.nest) > _WIDE else "narrow"
    inner = (each for each, _ in within([statement]))
    large = ("grid", "wide") if isinstance(statement, Choose) else ("grid",)
    hosted = any((_is_grid(each) or isinstance(each, Compute)) and _kind(each) in large for each in inner)
    return "host" if hosted or isinstance(statement, Outside) else "narrow"


def _written(statements: Sequence[Statement]) -> set[Node]:
    computed = (written_by(each) for each, _ in within(statements) if isinstance(each, Compute))
    called = (filter(None, each.results) for each in statements if isinstance(each, Outside))
    return set().union(*computed, *called)


def _groups(statements: Sequence[Statement]) -> list[tuple[str, list[Statement]]]:
    """Each statement joins the first group of its kind that comes after all that it must wait for."""
    groups: list[tuple[str, list[Statement]]] = []
    last_written: dict[Node, int] = {}
    last_used: dict[Node, int] = {}
    for each in statements:
        kind, used, written = _kind(each), arrays_of(each), _written([each])
        floor = max((last_used if node in written else last_written).get(node, -1) for node in used)
        later = range(max(floor + (kind == "wide"), 0), len(groups)) if kind in ("wide", "narrow") else ()
        place = next((own for own in later if groups[own][0] == kind), len(groups))
        groups += [(kind, [])] * (place == len(groups))
        groups[place][1].append(each)
        last_written |= dict.fromkeys(written, place)
        last_used |= {node: max(last_used.get(node, 0), place) for node in used}
    return groups


def _launch(plan: Plan, statements: list[Any], wide: bool, limits: Limits) -> Launch:
    inner = list(within(statements))
    scopes = {each.counter.scope for each, _ in inner if isinstance(each, Repeat)}
    scopes |= {scope for each, _ in inner if isinstance(each, Choose) for scope in each.scopes}
    used, written = list(dict.fromkeys(node for each in statements for node in arrays_of(each))), _written(statements)
    outer = [node for node in used if node.scope not in scopes]
    if len(outer) > _MOST_ADDRESSES or any(math.prod(plan.extent(node)) > _MOST_ELEMENTS for node in used):
        raise Unsupported("a model this large on a GPU")
    sizes = {node: plan.bytes_of(node) for node in used if node.scope in scopes and node.op != "counter"}
    nests = [(each, turns * math.prod(each.nest.sizes)) for each, turns in inner if isinstance(each, Compute)]
    shared = _hottest_that_fit(statements, nests, sizes, limits.shared_bytes)
    spilled = lay_out(statements, None, {node: size for node, size in sizes.items() if node not in shared.places})

    def span_of(node: Node) -> Span:
        for number, layout in enumerate((shared, spilled)):
            if node in layout.places:
                return number, layout.places[node], layout.places[node] + sizes[node]
        return node, 0, 1

    if wide:
        blocks, threads = math.ceil(max(points(each.nest) for each in statements) / THREADS), THREADS
    else:
        blocks = statements[0].turns if _is_grid(statements[0]) else 1
        threads = _threads(nests, alone=blocks <= limits.processors or 2 * shared.size > limits.shared_bytes)
    room = limits.shared_bytes // shared.size if shared.size else blocks
    resident = min(_RESIDENT_THREADS // threads, room, math.ceil(blocks / limits.processors))
    if wide or spilled.size:  # no more than can run at once, and each goes on to further work
        blocks = min(blocks, limits.processors * resident, max(_MOST_SPILL // max(spilled.size, 1), 1))
    read, changed = ([node for node in outer if (node in written) == own] for own in (False, True))
    return Launch(with_barriers(statements, span_of), wide, blocks, threads, resident, read, changed, shared, spilled)


def _hottest_that_fit(
    statements: list[Statement], nests: list[tuple[Compute, int]], sizes: dict[Node, int], room: int
) -> Layout:
    """The arrays that are used most often for their size."""
    uses: collections.Counter[Node] = collections.Counter()
    for each, work in nests:
        uses.update({node: work for node, _ in each.arrays})
    ranked = sorted((node for node in sizes if sizes[node] <= room), key=lambda node: -uses[node] / sizes[node])

    def layout(count: int) -> Layout:
        return lay_out(statements, None, {node: sizes[node] for node in ranked[:count]})

    if (whole := layout(len(ranked))).size <= room:
        return whole
    return layout(bisect.bisect(range(len(ranked)), room, key=lambda count: layout(count).size) - 1)


def _threads(nests: list[tuple[Compute, int]], alone: bool) -> int:
    """Whole warps, among which the points of a typical nest divide evenly."""
    weights = sorted((points(each.nest), work * len(each.nest.values)) for each, work in nests)
    half = sum(weight for _, weight in weights) / 2
    typical = next((count for count, weight in weights if (half := half - weight) <= 0), 1)
    rounds = math.ceil(typical / (THREADS * (1 + alone)))
    return WARP * math.ceil(typical / rounds / WARP)
