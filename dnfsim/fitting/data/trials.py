"""A table of trials, and how its columns map to a model."""

import dataclasses
import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError, ModelError, advice, positive_count, suggestion
from dnfsim.core.model import Model
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.batch import Batch, condition_count, encoded, value_lists
from dnfsim.engine.experiment import Phase, plan_phases, require_phases, with_texts_encoded
from dnfsim.engine.protocol import fine_step, plan
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.solvers import Solver, stepper_for
from dnfsim.fitting.data import phased
from dnfsim.fitting.data.design import Data, Design
from dnfsim.fitting.data.non_trials import non_trials
from dnfsim.fitting.free import Free
from dnfsim.fitting.likelihoods.base import Likelihood
from dnfsim.fitting.likelihoods.choices import counts_in
from dnfsim.io.cells import Table
from dnfsim.io.tables import TableLike, as_table

NOISY_REPEATS = 500


@dataclasses.dataclass(frozen=True)
class Trials:
    """Behavioural data for `fit`: a table with a row for each trial, or for each set of like trials.

    Rows with the same conditions share their runs. If the model has a memory, each participant's rows are instead
    run one after another, in the table's order, including any that are left out of the loss. Rows that are no trials,
    such as the instructions in a raw export, are left out and counted.

    Args:
        table: A file, a pandas table, or one from `read_table`.
        likelihood: `Choices`, `ReactionTimes`, `Reports`, `TimeCourses`, or a `Likelihood` of your own.
        duration: How long a run lasts. For reaction times and time courses, by default as long as the data.
        conditions: By path, what sets it in each row: a column; `(column, {label: value})`; or an array with an
            entry for each row.
        phases: In place of a duration, what happens in a trial, as in an `Experiment`. The likelihood reads the last
            phase, with times counted from its start. Conditions and free values apply before the first.
        count: A column that says how many trials each row stands for.
        participant: The column of participants, for a model with a memory. Time courses need none.
        items: Lists of equal length by path, for what varied in the experiment but is not in the table.
            Predictions are averaged over them.
        repeats: How many runs make one prediction. By default 500 if the model is noisy, else one for each item.
        keep: The parts whose state carries over; by default, memory traces and learning weights.
        dt: The step.
        solver: As in `simulate`.
        seed: For the noise.
    """

    table: TableLike
    likelihood: Likelihood
    duration: float | None = None
    _: dataclasses.KW_ONLY
    conditions: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    phases: Sequence[Phase] | None = None
    count: str | None = None
    participant: str | None = None
    items: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    repeats: int | None = None
    keep: Sequence[str] | None = None
    dt: float | None = None
    solver: Solver | None = None
    seed: Seed = 0

    def prepare(self, model: Model, free: Mapping[str, Free]) -> Data:
        """The responses and the runs that they call for, all checked."""
        if not isinstance(self.likelihood, Likelihood):
            raise ModelError(f"The likelihood is a {type(self.likelihood).__name__}. Pass Choices(...) or the like.")
        if self.phases is not None:
            self._check_phases(self.phases, free)
        in_phases = phased.named_columns(self.phases or ())
        named = [*(own[0] if _is_lookup(own) else own for own in self.conditions.values()), *in_phases]
        columns = tuple(dict.fromkeys(c for c in [*named, *(own.by for own in free.values())] if isinstance(c, str)))
        whole = as_table(
            self.table, [*columns, *filter(None, [self.count, self.participant]), *self.likelihood.columns()]
        )
        keep = tuple(model.memory() if self.keep is None else model.state_of(self.keep))
        if self.keep is None and self.participant is None and not self.likelihood.rows_are_trials:
            keep = ()
        responses = self.likelihood.columns()
        idle = non_trials(whole, [column for column in named if isinstance(column, str)], responses)
        if keep and responses:  # a trial that was answered has left its mark, so it cannot just be left out
            idle &= np.any([whole.gaps(column) for column in responses], 0)
        if idle.all():
            idle[:] = False  # so that the message says what is missing
        table = whole.taking(~idle)
        given = {path: _values(table, path, own, ~idle) for path, own in self.conditions.items()}
        try:
            model, conditions = encoded(model, given)
        except ModelError as error:
            remedy = advice("give (column, {label: value}) as its condition", "add a column with a number for each")
            raise (
                ModelError(f"{error} For labels in {table.source}, {remedy}.")
                if "takes numbers" in str(error)
                else error
            ) from None
        model, items = encoded(model, self.items)
        read = {name: phased.read_column(table, name) for name in in_phases}
        model, phases, read = with_texts_encoded(model, self.phases or (), read)
        if twice := free.keys() & (conditions.keys() | items.keys()):
            raise ModelError(f"{min(twice)} is both free and set by conditions or items. Keep it in one.")
        likelihood, (observed, masks, rows, frequencies, constant) = self.likelihood.read(table, model)

        rows = np.arange(len(table.cells)) if rows is None else rows
        counts = counts_in(table, self.count)[rows] if self.count else np.ones(len(rows))
        frequencies = counts if frequencies is None else counts * frequencies
        used, left_out = (
            np.ones(len(rows), bool),
            {"no trial in them": whole.lines[idle].tolist()} if idle.any() else {},
        )
        for reason, mask in [*masks.items(), ("a missing count", np.isnan(frequencies))]:
            if (mask & used).any():
                left_out[reason], used = np.unique(table.lines[rows[mask & used]]).tolist(), used & ~mask
        used &= frequencies != 0
        if not used.any():
            raise DataError(f"There is nothing to fit: every row has {' or '.join(left_out) or 'a count of 0'}.")
        observed, rows = jax.tree.map(lambda values: values[used], observed), rows[used]

        values = {path: [own.low, own.high] for path, own in free.items()} | conditions | items
        if phases:
            if "record" in likelihood.request():
                phased.require_fixed_end(phases, type(likelihood).__name__)
            last = {"measure": None} | self._options(model, likelihood, phases[-1].duration, values)
            planned, read = plan_phases(model, phases, read, values, last, dt=self.dt, solver=self.solver)
            more = phased.read_by_functions(planned, model, table, read)
            protocol, read, columns = planned[-1].protocol, read | more, tuple(dict.fromkeys([*columns, *more]))
        else:
            duration = likelihood.duration(observed, model) if self.duration is None else self.duration
            options = self._options(model, likelihood, duration, values)
            dt = options["dt"] or model.clock()[1]
            duration = dt * math.ceil(duration / dt - 1e-6) if self.duration is None else duration
            protocol = plan(model, duration, solver=self.solver, values=values, **options)
        conditions, items = (value_lists(model, lists, protocol.solver_step) for lists in (conditions, items))
        conditions |= {phased.COLUMN + name: own for name, own in read.items()}
        grouped = {path: pd.factorize(table.labels(own.by)) for path, own in free.items() if own.by}
        groups = {path: numbers for path, (numbers, _) in grouped.items()}
        layout, cells = self._sequences(table) if keep else _distinct([*conditions.values(), *groups.values()], rows)
        batch = Batch(model, protocol.repeated(layout.shape[1], keep), as_start(None), as_key(self.seed))
        if phases:
            planned = [phase.repeated(layout.shape[1] * len(planned), keep) for phase in planned]
            batch = phased.PhasedBatch(model, planned[-1].protocol, batch.start, batch.key, planned)
        conditions, groups = (jax.tree.map(lambda values: values[layout], each) for each in (conditions, groups))
        repeats = self._repeats(model, condition_count(items), values, phases)
        return Data(
            Design(batch, likelihood, conditions, groups, items, layout.shape, repeats, keep),
            observed,
            cells[rows] if keep else cells,
            frequencies[used],
            {path: tuple(labels) for path, (_, labels) in grouped.items()},
            hashlib.sha256(repr((whole.header, whole.cells.tolist())).encode()).hexdigest(),
            constant,
            left_out,
            table,
            rows,
            columns,
        )

    def _check_phases(self, phases: Sequence[Phase], free: Mapping[str, Free]) -> None:
        require_phases(phases)
        if self.duration is not None:
            raise ModelError("Trials has both a duration and phases, which have their own. Leave the duration out.")
        for path in sorted({*free, *self.conditions, *self.items}):
            if {path, path.partition("[")[0]} & phases[0].set.keys():
                raise ModelError(f"The first phase sets {path}, so it cannot also be free, a condition or an item.")

    def _options(self, model: Model, likelihood: Likelihood, duration: Any, values: Any) -> dict[str, Any]:
        """For `plan`: what the likelihood keeps of a run, and the step."""
        request = likelihood.request()
        if self.dt is None and "record" in request and isinstance(stepper_for(model, self.solver), Adaptive):
            return request | {"dt": fine_step(model, duration, values)}
        return request | {"dt": self.dt}

    def _sequences(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The table's row by participant and trial, and each row's cell. Short sequences repeat their last row."""
        afresh = advice("keep=()", "--afresh")
        if self.count:
            raise ModelError(f"A model with a memory needs a row for each trial, not counts. Or give {afresh}.")
        if self.participant is None:
            raise ModelError(
                "The model has a memory, so each participant's trials run in order. Name the column with "
                f"{advice('participant=', '--participant')}, or give {afresh} to start every trial afresh."
            )
        people = pd.factorize(table.labels(self.participant))[0]
        own = [np.flatnonzero(people == person) for person in range(people.max() + 1)]
        length = max(map(len, own))
        cells = people * length + pd.Series(people).groupby(people).cumcount().to_numpy()
        return np.array([np.pad(rows, (0, length - len(rows)), "edge") for rows in own]), cells

    def _repeats(self, model: Model, items: int, values: Mapping[str, Any], phases: Sequence[Phase]) -> int:
        if self.repeats is None:
            changes = [
                {path: np.nan if callable(v) or isinstance(v, str) else v for path, v in p.set.items()} for p in phases
            ]
            wanted = NOISY_REPEATS if any(map(model.is_noisy, [values, *changes])) else 1
        else:
            wanted = positive_count("repeats", self.repeats)
        return items * math.ceil(wanted / items)


def _is_lookup(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def _values(table: Table, path: str, given: Any, used: np.ndarray) -> Any:
    """A parameter's value in each row."""
    if _is_lookup(given):
        labels, values = table.labels(given[0]), {str(label): value for label, value in given[1].items()}
        for row in (row for row, label in enumerate(labels) if label not in values):
            raise DataError(
                f"{table.where(given[0], row)}: {labels[row]!r} has no value for {path}. "
                f"{suggestion(labels[row], values)}"
            )
        return [values[label] for label in labels]
    if not isinstance(given, str):
        if np.shape(given)[:1] != used.shape:
            raise ModelError(f"The condition {path} needs a column's name, or a value for each of {len(used)} rows.")
        return given if used.all() else np.asarray(given)[used]
    if table.name(given) not in table.numeric_columns():
        return table.labels(given).tolist()
    numbers = table.numbers(given)
    for row in np.flatnonzero(np.isnan(numbers))[:1]:
        raise DataError(f"{table.where(given, row)} is missing, but sets {path}. Fill it in, or remove the row.")
    return numbers


def _distinct(settings: list[np.ndarray], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of the table's rows for each different setting, and the number of the setting in each of `rows`."""
    stacked = np.column_stack([np.zeros(len(rows)), *(np.reshape(own[rows], (len(rows), -1)) for own in settings)])
    _, first, cells = np.unique(stacked, axis=0, return_index=True, return_inverse=True)
    return rows[first, None], cells
