"""A table of trials, and how its columns map to a model."""

import dataclasses
import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from dnfsim.core import paths
from dnfsim.core.checks import check_values
from dnfsim.core.errors import DataError, ModelError, advice, positive_count
from dnfsim.core.model import Model
from dnfsim.core.parameters import as_array
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.batch import Batch, encoded, value_lists
from dnfsim.engine.experiment import Phase, plan_phases, require_phases, with_texts_encoded
from dnfsim.engine.protocol import fine_step, plan
from dnfsim.engine.simulate import Seed, as_key, as_start
from dnfsim.engine.solvers import Solver, stepper_for
from dnfsim.fitting.data import phased
from dnfsim.fitting.data.conditions import columns_in, item_sets, values_in, with_texts
from dnfsim.fitting.data.design import Cells, Data, Design, distinct_rows
from dnfsim.fitting.data.non_trials import non_trials
from dnfsim.fitting.data.variation import variation_in
from dnfsim.fitting.free import LIKELIHOOD, Free
from dnfsim.fitting.likelihoods.base import Likelihood, Observed, Responses
from dnfsim.fitting.likelihoods.choices import counts_in
from dnfsim.io.cells import Table
from dnfsim.io.tables import TableLike, as_table

_MOST_PADDING = 8


@dataclasses.dataclass(frozen=True)
class Trials:
    """Behavioural data for `fit`: a table with a row for each trial, or for each set of like trials.

    Rows with the same conditions share their runs. If the model has a memory, each participant's rows are instead
    run one after another, in the table's order, including any that are left out of the loss. Rows that are no trials,
    such as the instructions in a raw export, are left out and counted.

    Args:
        table: A file, a pandas table, or one from `read_table`.
        likelihood: `Choices`, `ReactionTimes`, `Reports`, `TimeCourses`, `Fixations`, or a `Likelihood` of your own.
        duration: How long a run lasts. For reaction times and time courses, by default as long as the data.
        conditions: By path, what sets it in each row: a column; a list of columns, one for each element;
            `(column, {label: value})`; or an array with an entry for each row. The likelihood's paths serve too.
        phases: In place of a duration, what happens in a trial, as in an `Experiment`. The likelihood reads the last
            phase, with times counted from its start. Conditions and free values apply before the first.
        count: A column that says how many trials each row stands for.
        participant: The column of participants, for a model with a memory. Time courses need none.
        items: Lists of equal length by path, or a table of them, for what varied in the experiment but is not in the
            table. Predictions are averaged over them. A list named for one of its columns says which rows an item
            belongs to.
        repeats: How many runs of a noisy model make one prediction. By default, `fit` chooses.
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
    items: Mapping[str, Any] | TableLike = dataclasses.field(default_factory=dict)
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
        whole, idle, keep = self._table(model, free)
        table = whole.taking(~idle)
        given = {path: values_in(whole, ~idle, model, path, own) for path, own in self.conditions.items()}
        its = {path: as_array(given.pop(path)) for path in list(given) if path.startswith(LIKELIHOOD)}
        items, sets, set_columns, repeats = item_sets(self.items, table, model)
        model, conditions = with_texts(model, given, table)
        model, items = encoded(model, items)
        read = {name: phased.read_column(table, name) for name in phased.named_columns(self.phases or ())}
        model, phases, read = with_texts_encoded(model, self.phases or (), read)
        if twice := free.keys() & {*self.conditions, *items}:
            raise ModelError(f"{min(twice)} is both free and set by conditions or items. Keep it in one.")
        likelihood, responses = self.likelihood.read(table, model)
        observed, rows, frequencies, left_out = self._usable(table, responses)
        left_out = ({"no trial in them": whole.lines[idle].tolist()} if idle.any() else {}) | left_out

        values = {path: [own.low, own.high] for path, own in free.items()} | conditions | items
        changes = [
            {p: np.nan if callable(v) or isinstance(v, str) else v for p, v in own.set.items()} for own in phases
        ]
        noisy = any(map(model.is_noisy, [values, *changes]))
        varied = paths.below([*free, *its], LIKELIHOOD[:-1])
        likelihood, unknown = likelihood.completed(observed, noisy, varied)
        implied = {LIKELIHOOD + name: Free(*bounds) for name, bounds in unknown.items() if name not in varied}
        check_values({LIKELIHOOD[:-1]: likelihood}, its)
        if phases:
            if "record" in likelihood.request():
                phased.require_fixed_end(phases, type(likelihood).__name__)
            last = {"measure": None} | self._options(model, likelihood, phases[-1].duration, values)
            planned, read = plan_phases(model, phases, read, values, last, dt=self.dt, solver=self.solver)
            protocol, read = planned[-1].protocol, read | phased.read_by_functions(planned, model, table, read)
        else:
            duration = duration_for(likelihood, observed, model, its) if self.duration is None else self.duration
            options = self._options(model, likelihood, duration, values)
            dt = options["dt"] or model.clock()[1]
            duration = dt * math.ceil(duration / dt - 1e-6) if self.duration is None else duration
            protocol = plan(model, duration, solver=self.solver, values=values, **options)
        conditions, items = (value_lists(model, lists, protocol.solver_step) for lists in (conditions, items))
        variations = {path: variation_in(table, path, own) for path, own in free.items() if own.columns()}
        by_row = Cells(
            conditions | its | {phased.COLUMN + name: own for name, own in read.items()},
            {path: own.levels for path, own in variations.items() if own.labels},
            {path: own.slopes for path, own in variations.items() if own.slopes},
            sets,
        )
        if keep:
            layout, cells = self._sequences(table)
        else:
            layout, cells = _sharing(by_row, rows, likelihood)
        trials = layout.shape[1] if keep else 1
        batch = Batch(model, protocol.repeated(trials, keep), as_start(None), as_key(self.seed))
        if phases:
            planned = [phase.repeated(trials * len(planned), keep) for phase in planned]
            batch = phased.PhasedBatch(model, planned[-1].protocol, batch.start, batch.key, planned)
        bounds = {path: own.ends() for path, own in {**free, **implied}.items()}
        by_cell = jax.tree.map(lambda own: own[layout], by_row)
        # Columns that set several elements, or the target, are what a trial shows and not a condition to split by.
        single = [names[0] for own in self.conditions.values() if len(names := columns_in(own, whole)) == 1]
        columns = [
            *single,
            *filter(table.has, read),
            *set_columns,
            *(name for own in free.values() for name in own.columns()),
        ]
        return Data(
            Design(batch, likelihood, by_cell, items, bounds, layout.shape, repeats, keep),
            observed,
            cells[rows] if keep else cells,
            frequencies,
            hashlib.sha256(repr((whole.header, whole.cells.tolist())).encode()).hexdigest(),
            noisy,
            None if self.repeats is None else positive_count("repeats", self.repeats),
            variations,
            implied,
            responses.constant,
            left_out,
            table,
            rows,
            tuple(name for name in dict.fromkeys(columns) if name != getattr(likelihood, "target", None)),
        )

    def _table(self, model: Model, free: Mapping[str, Free]) -> tuple[Table, np.ndarray, tuple[str, ...]]:
        """Also gives a mask of its rows that are no trials, and the state that carries over between the others."""

        def setting(table: Table | None) -> list[str]:
            own = [name for given in self.conditions.values() for name in columns_in(given, table)]
            return [*own, *phased.named_columns(self.phases or ())]

        responses, others = self.likelihood.columns(), [name for own in free.values() for name in own.columns()]
        whole = as_table(
            self.table, [*setting(None), *others, *filter(None, [self.count, self.participant]), *responses]
        )
        keep = tuple(model.memory() if self.keep is None else model.state_of(self.keep))
        if self.keep is None and self.participant is None and not self.likelihood.rows_are_trials:
            keep = ()
        idle = non_trials(whole, setting(whole), responses)
        if keep and responses:  # a trial that was answered has left its mark, so it cannot just be left out
            idle &= np.any([whole.gaps(column) for column in responses], 0)
        return whole, idle & ~idle.all(), keep  # if all are, the message will say what is missing

    def _usable(self, table: Table, responses: Responses) -> tuple[Observed, np.ndarray, np.ndarray, dict[str, Any]]:
        """The responses that count, with their rows and frequencies; and the lines of the others, by reason."""
        rows = np.arange(len(table.cells)) if responses.rows is None else responses.rows
        counts = counts_in(table, self.count)[rows] if self.count else np.ones(len(rows))
        frequencies = counts if responses.frequencies is None else counts * responses.frequencies
        used, left_out = np.ones(len(rows), bool), {}
        for reason, mask in [*responses.left_out.items(), ("a missing count", np.isnan(frequencies))]:
            if (mask & used).any():
                left_out[reason], used = np.unique(table.lines[rows[mask & used]]).tolist(), used & ~mask
        used &= frequencies != 0
        if not used.any():
            raise DataError(f"There is nothing to fit: every row has {' or '.join(left_out) or 'a count of 0'}.")
        return jax.tree.map(lambda values: values[used], responses.observed), rows[used], frequencies[used], left_out

    def _check_phases(self, phases: Sequence[Phase], free: Mapping[str, Free]) -> None:
        require_phases(phases)
        if self.duration is not None:
            raise ModelError("Trials has both a duration and phases, which have their own. Leave the duration out.")
        for path in sorted({*free, *self.conditions, *(self.items if isinstance(self.items, Mapping) else ())}):
            if {path, path.partition("[")[0]} & phases[0].set.keys():
                raise ModelError(f"The first phase sets {path}, so it cannot also be free, a condition or an item.")

    def _options(self, model: Model, likelihood: Likelihood, duration: Any, values: Any) -> dict[str, Any]:
        """For `plan`: what the likelihood keeps of a run, and the step."""
        request = likelihood.request()
        if self.dt is None and "record" in request and isinstance(stepper_for(model, self.solver), Adaptive):
            return request | {"dt": fine_step(model, duration, values)}
        return request | {"dt": self.dt}

    def _sequences(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The table's row by participant and trial, and each row's cell."""
        afresh = advice("keep=()", "--afresh")
        if self.count:
            raise ModelError(f"A model with a memory needs a row for each trial, not counts. Or give {afresh}.")
        if self.participant is None:
            raise ModelError(
                "The model has a memory, so each participant's trials run in order. Name the column with "
                f"{advice('participant=', '--participant')}, or give {afresh} to start every trial afresh."
            )
        return _padded(pd.factorize(table.labels(self.participant))[0])


def _sharing(by_row: Cells, rows: np.ndarray, likelihood: Likelihood) -> tuple[np.ndarray, np.ndarray]:
    """The table's row by sequence and cell, where a sequence shares its runs; and the cell of each of `rows`."""
    first, cells = distinct_rows([own[rows] for own in jax.tree.leaves(by_row)], len(rows))
    settings = [*by_row.conditions.items(), *by_row.groups.items(), *by_row.slopes.items(), ("", by_row.item_sets)]
    running = jax.tree.leaves([own for path, own in settings if likelihood.needs_runs(path)])
    sequences = distinct_rows([own[rows[first]] for own in running], len(first))[1]
    if (sequences.max() + 1) * np.bincount(sequences).max() > _MOST_PADDING * len(first):
        return rows[first, None], cells
    layout, places = _padded(sequences)
    return rows[first][layout], places[cells]


def _padded(sequences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each entry's sequence: the entries by sequence, short ones repeating their last; and their places."""
    sizes, order = np.bincount(sequences), np.argsort(sequences, kind="stable")
    layout = order[(np.cumsum(sizes) - sizes)[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)]
    return layout, sequences * sizes.max() + pd.Series(sequences).groupby(sequences).cumcount().to_numpy()


def duration_for(likelihood: Any, observed: Observed, model: Model, values: Mapping[str, Any]) -> float:
    """Long enough for the responses, whichever of these values by path the likelihood has."""
    own = {path.removeprefix(LIKELIHOOD): each for path, each in values.items()}
    ends = [{name: pick(each) for name, each in own.items()} for pick in (np.min, np.max)]
    mixed = [end | {name: other[name]} for end, other in (ends, ends[::-1]) for name in own]
    return max(paths.replace(likelihood, each).duration(observed, model) for each in [*ends, *mixed])
