"""One trial, compiled: its phases in order. Like phases in a row share their code, as a scan."""

import dataclasses
import functools
import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core import paths
from dnfsim.core.errors import ModelError, blame, suggestion
from dnfsim.core.model import Model
from dnfsim.core.repeatable import require_repeatable
from dnfsim.engine.execute import execute
from dnfsim.engine.protocol import Protocol
from dnfsim.engine.run import Run, Snapshot, Status

_FEW = 4
"""So many phases compile quickly enough one by one, and are not padded to one length."""
_MOST_PADDING = 2
"""How many times their own steps phases may take in order to share their code."""


class PlannedPhase(eqx.Module):
    """A `Phase`, checked. If it can end early, `most_steps` is its length, or the column that has it."""

    protocol: Protocol
    changes: dict[str, Any]
    most_steps: int | str | None = eqx.field(static=True)
    reset: tuple[str, ...] = eqx.field(static=True)
    ends_trial: bool = eqx.field(static=True)
    name: str | None = eqx.field(static=True)

    def repeated(self, count: int, kept: Sequence[str]) -> "PlannedPhase":
        """See `Protocol.repeated`."""
        return dataclasses.replace(self, protocol=self.protocol.repeated(count, kept))


class Known(ChainMap[str, Any]):
    """Columns and results by label. A result that is still to come is `None`."""

    def __getitem__(self, label: str) -> Any:
        if label not in self or (value := super().__getitem__(label)) is None:
            raise ModelError(f"{label!r} is no numeric column or measure so far. {suggestion(label, self)}")
        return value


class _Ready(NamedTuple):
    """A phase, with the model as it has set it."""

    phase: PlannedPhase
    model: Model
    varied: frozenset[str]


class _SoFar(NamedTuple):
    """What goes from phase to phase. `over` is `None` until a phase could have ended the trial."""

    snapshot: Snapshot
    status: jax.Array
    over: jax.Array | None


def run_phases(
    phases: Sequence[PlannedPhase], model: Model, varied: frozenset[str], start: Snapshot, columns: Any, key: jax.Array
) -> Run:
    """The last phase's run, with the results of all phases and the first fault in any.

    `columns` has this trial's values by name.
    """
    results: dict[str, Any] = {}
    so_far, done = _SoFar(start, jnp.int8(Status.OK), None), 0
    while done < len(phases):
        # The first phase makes the state, so it is like no other.
        like = _leading_like(phases[done:] if done else phases[:1], model, varied, results, columns)
        for group in _groups(like):
            so_far, runs = _run_group(group, so_far, columns, key)
            for (phase, _, _), (run, taken) in zip(group, runs, strict=True):
                results |= zip(sorted(phase.protocol.recorders), run.values.values(), strict=True)
                results |= {phase.name: taken * phase.protocol.dt} if phase.name else {}
        (_, model, varied), done = like[-1], done + len(like)
    return dataclasses.replace(run, values=results, final=so_far.snapshot, status=so_far.status)


def _leading_like(
    phases: Sequence[PlannedPhase], model: Model, varied: frozenset[str], results: dict[str, Any], columns: Any
) -> list[_Ready]:
    """The first phase, and the like ones after it, up to any that needs the result of one of them."""
    like: list[_Ready] = []
    known = Known({}, results, columns)
    for phase in phases:
        varied |= {path for path, value in phase.changes.items() if not eqx.is_array(value)}
        if like and (varied != like[0].varied or _kind(phase) != _kind(like[0].phase)):
            break
        try:
            changes = {path: _value(path, value, known, columns) for path, value in phase.changes.items()}
        except ModelError:
            if like:
                break
            raise
        model = paths.replace(model, changes)
        like.append(_Ready(phase, model, varied))
        known.update(dict.fromkeys([*phase.protocol.recorders, *filter(None, [phase.name])]))
    return like


def _value(path: str, value: Any, known: Known, columns: Mapping[str, Any]) -> Any:
    with blame(path, "The value for"):
        if not callable(value):
            return columns[value] if isinstance(value, str) else value
        require_repeatable(lambda: jnp.asarray(value(known)), "Draw a column of the trials beforehand.")
        return value(known)


def _kind(phase: PlannedPhase) -> Any:
    """Equal for phases that differ only in their values, lengths and labels."""
    leaves, structure = jax.tree.flatten(_recast(phase.protocol, map(str, itertools.count()), 0))
    return structure, [(v.shape, v.dtype) if eqx.is_array(v) else v for v in leaves], phase.reset, phase.ends_trial


def _recast(protocol: Protocol, labels: Any, steps: int) -> Protocol:
    recorders = [protocol.recorders[label] for label in sorted(protocol.recorders)]
    return dataclasses.replace(protocol, recorders=dict(zip(labels, recorders, strict=False)), steps=steps)


def _length(ready: _Ready) -> tuple[int, bool]:
    return ready.phase.protocol.steps, ready.phase.most_steps is not None


def _groups(like: list[_Ready]) -> Iterator[list[_Ready]]:
    """Those that share code all take the steps of the longest, so the longest stay apart where that costs too much."""
    lengths = list(map(_length, like))
    longest, total = max(lengths), sum(steps for steps, _ in lengths)
    if len(set(lengths)) == 1 or (len(like) > _FEW and len(like) * longest[0] <= _MOST_PADDING * total):
        yield like
    else:
        for _, part in itertools.groupby(like, lambda ready: _length(ready) == longest):
            yield from _groups(list(part))


def _run_group(group: list[_Ready], so_far: _SoFar, columns: Any, key: jax.Array) -> tuple[_SoFar, list[Any]]:
    """Also gives each phase's run, under the last one's labels, and the steps that it took."""
    (last, _, varied), longest = group[-1], max(map(_length, group))
    limited = longest[1] or len(set(map(_length, group))) > 1

    def arguments(phase: PlannedPhase, model: Model, _: Any) -> Any:
        most = columns[phase.most_steps] if isinstance(phase.most_steps, str) else phase.protocol.steps
        protocol = _recast(phase.protocol, sorted(last.protocol.recorders), longest[0])
        return model, protocol, jnp.asarray(most, jnp.int32) if limited else None

    def one(so_far: _SoFar, own: tuple[Model, Protocol, Any]) -> tuple[_SoFar, Any]:
        (before, status, over), (model, protocol, most) = so_far, own
        start = dataclasses.replace(before, state={n: v for n, v in before.state.items() if n not in last.reset})
        run = execute(model, protocol, start, key, varied, most if over is None else jnp.where(over, 0, most))
        if last.ends_trial:
            over = run.event if over is None else run.event | over
        after = _SoFar(run.final, jnp.where(status == Status.OK, run.status, status), over)
        return after, (dataclasses.replace(run, final=Snapshot({}, None, None)), run.final.step - before.step)

    if len(group) == 1:
        so_far, result = one(so_far, arguments(*group[0]))
        return so_far, [result]
    if last.ends_trial and so_far.over is None:
        so_far = so_far._replace(over=jnp.array(False))
    return _scan(one, so_far, list(itertools.starmap(arguments, group)))


def _scan(function: Callable[[Any, Any], Any], carry: Any, trees: list[Any]) -> tuple[Any, list[Any]]:
    """`jax.lax.scan` from a list of like trees to a list of results. Only the leaves that differ are stacked."""
    shared, structure = jax.tree.flatten(trees[0])
    stacked = {
        place: jnp.stack(own)
        for place, own in enumerate(zip(*map(jax.tree.leaves, trees), strict=True))
        if any(eqx.is_array(leaf) and leaf.size and leaf is not own[0] for leaf in own)
    }

    def step(carry: Any, own: dict[int, jax.Array]) -> Any:
        return function(carry, jax.tree.unflatten(structure, itertools.starmap(own.get, enumerate(shared))))

    carry, results = jax.lax.scan(step, carry, stacked, length=len(trees))
    entry = functools.partial(jax.lax.index_in_dim, keepdims=False)
    return carry, [jax.tree.map(functools.partial(entry, index=i), results) for i in range(len(trees))]
