"""One participant's way through an experiment, compiled."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core import paths
from dnfsim.core.errors import ModelError, blame, suggestion
from dnfsim.core.model import Model, State
from dnfsim.core.repeatable import require_repeatable
from dnfsim.engine.execute import execute, fresh_state
from dnfsim.engine.protocol import Protocol
from dnfsim.engine.run import Snapshot, Status


class Stage(eqx.Module):
    """A `Phase`, checked. `steps` has its length in each row of the trials, if that varies."""

    protocol: Protocol
    changes: dict[str, Any]
    steps: Any
    reset: tuple[str, ...] = eqx.field(static=True)
    ends_trial: bool = eqx.field(static=True)
    name: str | None = eqx.field(static=True)


class Session(eqx.Module):
    """What all participants share."""

    model: Model
    stages: list[Stage]
    columns: dict[str, Any]
    key: jax.Array
    keep: tuple[str, ...] = eqx.field(static=True)


class Outcome(eqx.Module):
    """The results of an experiment. `outcome[label]` is an array by participant and trial.

    Attributes:
        values: Those arrays.
        status: Each trial's `Status`. The values of a trial that is not OK are NaN.
        kept: The state that each participant carried over at the end.
    """

    values: dict[str, jax.Array]
    status: jax.Array
    kept: State

    def __getitem__(self, label: str) -> jax.Array:
        return _Known(self.values)[label]

    def final(self, participant: int) -> Snapshot:
        """What one participant had learned by the end, for `having_learned`."""
        return Snapshot({name: values[participant] for name, values in self.kept.items()})


class _Known(dict[str, Any]):
    def __missing__(self, label: str) -> Any:
        raise ModelError(f"{label!r} is no numeric column or measure so far. {suggestion(label, self)}")


def one_participant(session: Session, participant: tuple[jax.Array, dict[str, jax.Array], jax.Array]) -> Outcome:
    """The trials in the given rows, one after another. Noise depends on the participant's number and the trial."""
    rows, individual, number = participant
    model = paths.replace(session.model, individual)
    key = jax.random.fold_in(jax.random.split(session.key)[0], number)

    @jax.checkpoint
    def trial(kept: State, turn: tuple[jax.Array, jax.Array]) -> tuple[State, tuple[dict[str, jax.Array], jax.Array]]:
        return _trial(session, model, frozenset(individual), kept, turn[0], jax.random.fold_in(key, turn[1]))

    fresh = fresh_state(model)
    kept = {name: fresh[name] for name in session.keep}
    kept, (values, status) = jax.lax.scan(trial, kept, (rows, jnp.arange(len(rows))))
    return Outcome(values, status, kept)


def all_participants(session: Session, people: Any) -> Outcome:
    """`one_participant` for each."""
    return jax.vmap(lambda person: one_participant(session, person))(people)


def _value(path: str, value: Any, known: _Known) -> Any:
    with blame(path, "The value for"):
        if not callable(value):
            return known[value] if isinstance(value, str) else value
        require_repeatable(lambda: jnp.asarray(value(known)), "Draw a column of the trials beforehand.")
        return value(known)


def _trial(
    session: Session, model: Model, varied: frozenset[str], kept: State, row: jax.Array, key: jax.Array
) -> tuple[State, tuple[dict[str, jax.Array], jax.Array]]:
    columns = {name: jnp.asarray(values)[row] for name, values in session.columns.items()}
    results: dict[str, jax.Array] = {}
    snapshot = Snapshot(kept, jnp.zeros(()), jnp.zeros((), jnp.int32))
    status, over = jnp.int8(Status.OK), None
    for stage in session.stages:
        known = _Known(columns | results)
        changes = {path: _value(path, value, known) for path, value in stage.changes.items()}
        model = paths.replace(model, changes)
        varied |= {path for path, value in stage.changes.items() if not eqx.is_array(value)}
        allowed = jnp.asarray(stage.protocol.steps) if stage.steps is None else jnp.asarray(stage.steps)[row]
        allowed = allowed if over is None else jnp.where(over, 0, allowed)
        start = Snapshot(
            {n: v for n, v in snapshot.state.items() if n not in stage.reset}, snapshot.time, snapshot.step
        )
        run = execute(model, stage.protocol, start, key, varied, None if stage.protocol.until is None else allowed)
        taken = run.final.step - snapshot.step
        results |= run.values | ({stage.name: taken * stage.protocol.dt} if stage.name else {})
        if stage.ends_trial:
            over = run.event | (False if over is None else over)
        snapshot, status = run.final, jnp.where(status == Status.OK, run.status, status)
    results = {label: jnp.where(status == Status.OK, value, jnp.nan) for label, value in results.items()}
    return {name: snapshot.state[name] for name in session.keep}, (results, status)
