"""An experiment's participants, run in chunks into a table."""

import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr

from dnfsim.core.model import Model
from dnfsim.engine.backends import Choice, backend_for
from dnfsim.engine.chunks import RowProgram, result_size
from dnfsim.engine.devices import footprint
from dnfsim.engine.experiment import Experiment
from dnfsim.engine.session import Outcome, Session, one_participant
from dnfsim.io.labelled import STATUS_TEXT
from dnfsim.io.store import Frame
from dnfsim.sweeping.collect import Job, Location, require_room_for

_DIMENSIONS = ("participant", "trial")


def run_experiment(
    model: Model,
    experiment: Experiment,
    *,
    store: Location = None,
    chunk_size: int | None = None,
    backend: Choice = "auto",
    progress: bool = True,
) -> pd.DataFrame:
    """A table with a row for each participant and trial, both counted from 0.

    Its other columns are those of the trials, the individual values, the results and `status`. A result
    that is an array fills one cell. A participant's results depend on neither the chunks nor the others.

    Args:
        model: Any model.
        experiment: What the participants do.
        store: A `.zarr` folder that results stream to. If it is from the same call, the experiment resumes.
        chunk_size: How many participants to compute at once.
        backend: As in `simulate`. The table's `attrs` say which ran.
        progress: Whether to show a progress bar.
    """
    session, people = experiment.prepare(model)
    order, individual, _ = people = jax.tree.map(np.asarray, people)

    def rows(numbers: np.ndarray) -> Any:
        return jax.tree.map(lambda values: values[numbers], people)

    chosen = backend_for(backend, *(phase.protocol for phase in session.phases))
    program, columns = RowProgram(_without_memory, session, chosen), experiment.columns()
    shapes = program.shapes(rows)
    variables = {label: _variable(label, ["trial"], np.zeros(s.shape, s.dtype)) for label, s in shapes.values.items()}
    variables["status"] = xr.Variable("trial", np.zeros(order.shape[1], STATUS_TEXT))
    require_room_for(variables, len(order), "ask for fewer, or keep less of each")
    given = {name: _variable(name, _DIMENSIONS, values[order]) for name, values in columns.items()}
    given |= {path: _variable(path, ["participant"], values) for path, values in individual.items()}
    numbers = dict(zip(_DIMENSIONS, map(np.arange, order.shape), strict=True))
    frame = Frame({"participant": len(order)}, xr.Dataset(coords=numbers | given), variables)

    run = footprint(model)._replace(result=result_size(shapes))
    data = Job(program, rows, people, run, chunk_size, frame).collect(store, "participants", progress)
    participant, trial = np.indices(order.shape).reshape(2, -1)
    table = (
        {"participant": participant, "trial": trial}
        | {name: values[order.ravel()] for name, values in columns.items()}
        | {path: values[participant] for path, values in individual.items()}
        | {label: data[label].to_numpy().reshape(order.size, *data[label].shape[2:]) for label in variables}
    )
    result = pd.DataFrame({name: _cells(values) for name, values in table.items()})
    result.attrs = data.attrs
    return result


def _variable(name: str, first: Any, values: np.ndarray) -> xr.Variable:
    """An array with names for its first dimensions, and numbered ones after those."""
    dimensions = [*first, *(f"{name}_{i}" for i in range(values.ndim - len(first)))]
    return xr.Variable(dimensions, values.astype(str) if values.dtype.hasobject else values)


def _without_memory(session: Session, participant: Any) -> Outcome:
    return dataclasses.replace(one_participant(session, participant), kept={})


def _cells(values: np.ndarray) -> Any:
    return values.ravel() if values.size == len(values) else list(values)
