"""One participant's way through an experiment, compiled."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from dnfsim.core import paths
from dnfsim.core.model import Model, State
from dnfsim.engine.phases import Known, PlannedPhase, run_phases
from dnfsim.engine.run import Run, Snapshot
from dnfsim.engine.trial_loop import run_trials


class Session(eqx.Module):
    """What all participants share."""

    model: Model
    phases: list[PlannedPhase]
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
        return Known(self.values)[label]

    def final(self, participant: int) -> Snapshot:
        """What one participant had learned by the end, for `having_learned`."""
        return Snapshot({name: values[participant] for name, values in self.kept.items()})


def one_participant(session: Session, participant: tuple[jax.Array, dict[str, jax.Array], jax.Array]) -> Outcome:
    """The trials in the given rows, one after another. Noise depends on the participant's number and the trial."""
    rows, individual, number = participant
    model = paths.replace(session.model, individual)
    key = jax.random.fold_in(jax.random.split(session.key)[0], number)

    def trial(kept: State, turn: tuple[jax.Array, jax.Array]) -> tuple[Run, Any]:
        columns = {name: jnp.asarray(values)[turn[0]] for name, values in session.columns.items()}
        start = Snapshot(kept, jnp.zeros(()), jnp.zeros((), jnp.int32))
        run = run_phases(session.phases, model, frozenset(individual), start, columns, jax.random.fold_in(key, turn[1]))
        ok = run.ok
        return run, ({label: jnp.where(ok, value, jnp.nan) for label, value in run.values.items()}, run.status)

    kept, (values, status) = run_trials(trial, model, session.keep, (rows, jnp.arange(len(rows))))
    return Outcome(values, status, kept)


def all_participants(session: Session, people: Any) -> Outcome:
    """`one_participant` for each."""
    return jax.vmap(lambda person: one_participant(session, person))(people)
