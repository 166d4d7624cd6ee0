"""An experiment's participants, run in chunks into a table."""

import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd

from dnfsim.core.model import Model
from dnfsim.engine.batch import state_size
from dnfsim.engine.batching import map_rows
from dnfsim.engine.experiment import Experiment
from dnfsim.engine.session import Outcome, Session, one_participant
from dnfsim.io.labelled import status_words


def run_experiment(
    model: Model, experiment: Experiment, *, chunk_size: int | None = None, progress: bool = True
) -> pd.DataFrame:
    """A table with a row for each participant and trial, both counted from 0.

    Its other columns are those of the trials, the individual values, the results and `status`. A result
    that is an array fills one cell. A participant's results depend on neither the chunks nor the others.

    Args:
        model: Any model.
        experiment: What the participants do.
        chunk_size: How many participants to compute at once.
        progress: Whether to show a progress bar.
    """
    session, people = experiment.prepare(model)
    rows, individual, _ = people = jax.tree.map(np.asarray, people)
    outcome = map_rows(
        _without_memory,
        session,
        lambda numbers: jax.tree.map(lambda values: values[numbers], people),
        len(rows),
        state_size=state_size(model),
        chunk_size=chunk_size,
        label="participants",
        progress=progress,
    )
    participant, trial = np.indices(rows.shape).reshape(2, -1)
    columns = (
        {"participant": participant, "trial": trial}
        | {name: values[rows.ravel()] for name, values in experiment.columns().items()}
        | {path: values[participant] for path, values in individual.items()}
        | {label: values.reshape(rows.size, *values.shape[2:]) for label, values in outcome.values.items()}
        | {"status": status_words(outcome.status).ravel()}
    )
    return pd.DataFrame({name: _cells(values) for name, values in columns.items()})


def _without_memory(session: Session, participant: Any) -> Outcome:
    return dataclasses.replace(one_participant(session, participant), kept={})


def _cells(values: np.ndarray) -> Any:
    return values.ravel() if values.size == len(values) else list(values)
