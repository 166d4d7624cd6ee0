"""Trials with phases: the columns that the phases read, and the run of the last one, which a likelihood sees."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import ModelError
from dnfsim.core.model import Model
from dnfsim.engine.batch import Batch
from dnfsim.engine.experiment import Phase
from dnfsim.engine.phases import PlannedPhase, run_phases
from dnfsim.engine.protocol import Protocol
from dnfsim.engine.run import Run
from dnfsim.engine.simulate import as_key, as_start
from dnfsim.io.cells import Table

COLUMN = "column: "
"""Starts the name of a column that phases read, where it stands among values by path."""


class PhasedBatch(Batch):
    """Runs that go through phases. `protocol` is the last one's."""

    phases: list[PlannedPhase]

    @property
    def protocols(self) -> list[Protocol]:
        return [phase.protocol for phase in self.phases]

    def run(self, values: Mapping[str, Any], number: jax.Array) -> Run:
        """The last phase, with times from its start. Values by path apply before the first."""
        columns = {name.removeprefix(COLUMN): value for name, value in values.items() if name.startswith(COLUMN)}
        own = {path: value for path, value in values.items() if not path.startswith(COLUMN)}
        key = jax.random.fold_in(self.key, number)
        run = run_phases(self.phases, paths.replace(self.model, own), frozenset(own), self.start, columns, key)
        return dataclasses.replace(run, values={n: run[n] for n in self.protocol.recorders}, times=self.protocol.times)


def named_columns(phases: Sequence[Phase]) -> list[str]:
    """Those that the phases take a duration or a value from."""
    return [given for phase in phases for given in (phase.duration, *phase.set.values()) if isinstance(given, str)]


def require_fixed_end(phases: Sequence[Phase], likelihood: str) -> None:
    """Raise unless the last phase is as long in every run, as a time course needs."""
    if isinstance(phases[-1].duration, str) or phases[-1].until is not None or any(p.ends_trial for p in phases):
        raise ModelError(
            f"{likelihood} reads the whole of the last phase, so that must always run to its end. "
            "Give it a number as its duration and no until=, and give no phase ends_trial."
        )


def read_column(table: Table, name: str) -> np.ndarray:
    """As an `Experiment` would have it: texts, truth values, whole numbers or numbers."""
    if table.name(name) not in table.numeric_columns():
        texts = table.labels(name).astype(str)
        return np.char.lower(texts) == "true" if np.isin(np.char.lower(texts), ["true", "false"]).all() else texts
    numbers = table.complete_numbers(name, "a phase reads it")
    whole = all(cell.lstrip("+-").isdigit() for cell in table.text(name)) and np.abs(numbers).max() < 2**31
    return numbers.astype(int) if whole else numbers


def read_by_functions(phases: Sequence[PlannedPhase], model: Model, table: Table, columns: Any) -> dict[str, Any]:
    """The table's further columns that the phases' functions read. No others may tell two trials apart."""
    row = _FirstRow(table, dict(columns))
    if any(callable(value) for phase in phases for value in phase.changes.values()):
        jax.eval_shape(lambda: run_phases(phases, model, frozenset(), as_start(None), row, as_key(0)))
    return {name: values for name, values in row.read.items() if name not in columns}


@dataclasses.dataclass
class _FirstRow(Mapping[str, Any]):
    """Reads each column of numbers as it is asked for."""

    table: Table
    read: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> jax.Array:
        if name not in self.read:
            if not self.table.has(name) or (values := read_column(self.table, name)).dtype.kind == "U":
                raise KeyError(name)
            self.read[name] = values
        return jnp.asarray(self.read[name][0])

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.read, *self.table.numeric_columns()]))

    def __len__(self) -> int:
        return sum(1 for _ in self)
