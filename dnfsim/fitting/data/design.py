"""The runs that some data call for, and the compiled way from parameter values to each response's terms."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.model import State
from dnfsim.engine.batch import Batch
from dnfsim.engine.run import Run
from dnfsim.engine.trial_loop import run_trials
from dnfsim.fitting.data.variation import Variation
from dnfsim.fitting.free import LIKELIHOOD, Free
from dnfsim.fitting.likelihoods.base import Observed, Scoring
from dnfsim.io.cells import Table


class Cells(eqx.Module):
    """What tells the cells of a design apart. Every array is by sequence and cell.

    Attributes:
        conditions: Values by path, and any columns that phases read.
        groups: For each free path with several values, the one that applies.
        slopes: For each free path with slopes, what each of them multiplies.
        item_sets: The first of the design's items that belong to the cell, and their number.
    """

    conditions: dict[str, Any]
    groups: dict[str, Any] = eqx.field(default_factory=dict)
    slopes: dict[str, dict[str, Any]] = eqx.field(default_factory=dict)
    item_sets: Any = None

    def at(self, cell: Any) -> "Cells":
        """Of one cell, which is numbered through all sequences."""
        return jax.tree.map(lambda values: jnp.reshape(values, (-1, *values.shape[2:]))[cell], self)


class Design(eqx.Module):
    """Sequences of cells. A cell is one setting of the model, and one draw of the noise runs it `repeats` times.

    A sequence is one participant's trials if the model has a memory. Otherwise its cells differ only in what the
    likelihood does after the runs, and share those of the first.

    Attributes:
        items: Values by path that the repeats of every cell take in turn.
        bounds: For each free path, the least and the greatest value.
        keep: The state that carries over within a sequence.
    """

    batch: Batch
    likelihood: Scoring
    cells: Cells
    items: dict[str, Any]
    bounds: dict[str, Any]
    shape: tuple[int, int] = eqx.field(static=True)
    repeats: int = eqx.field(static=True)
    keep: tuple[str, ...] = eqx.field(static=True)

    @property
    def sharing(self) -> int:
        """How many cells share a prediction."""
        return 1 if self.keep else self.shape[1]

    @property
    def simulated(self) -> int:
        """The number of cells that are run."""
        return math.prod(self.shape) // self.sharing

    def own(self, values: Mapping[str, Any], cell: Any) -> tuple[dict[str, Any], Scoring]:
        """The model's values and the likelihood in a cell."""
        here = self.cells.at(cell)
        own = {path: values[path][here.groups[path]] if path in here.groups else values[path] for path in self.bounds}
        for path, slopes in here.slopes.items():
            own[path] = jnp.clip(own[path] + sum(values[n] * each for n, each in slopes.items()), *self.bounds[path])
        own |= here.conditions
        its = {path.removeprefix(LIKELIHOOD): own.pop(path) for path in list(own) if path.startswith(LIKELIHOOD)}
        return own, paths.replace(self.likelihood, its)

    def predict(self, values: Mapping[str, Any], sequence: Any, stream: Any, draw: Any) -> Any:
        """The likelihood's prediction for each cell of a sequence, on one draw of the noise; NaN if a run fails."""
        varied = self.cells.groups.keys() | self.cells.slopes.keys()
        shared = {p: values[p] for p in self.bounds if p not in varied and not p.startswith(LIKELIHOOD)}
        model, repeats = paths.replace(self.batch.model, shared), np.arange(self.repeats)
        key = jax.random.fold_in(jax.random.fold_in(self.batch.key, stream), draw)

        def cell(kept: State, place: Any) -> tuple[Run, Any]:
            number = sequence * self.shape[1] + place
            own, likelihood = self.own(values, number)
            changes = {path: own[path] for path in own if path not in shared}
            sets = self.cells.at(number).item_sets
            items = {
                path: jnp.asarray(each)[repeats % len(each) if sets is None else sets[0] + repeats % sets[1]]
                for path, each in self.items.items()
            }

            def run(kept: State, item: dict[str, Any], repeat: Any) -> Any:
                start = dataclasses.replace(self.batch.start, state=self.batch.start.state | kept)
                batch = dataclasses.replace(self.batch, model=model, start=start, key=key)
                return batch.run(changes | item, number * self.repeats + repeat)

            runs = jax.vmap(run)(kept, items, repeats)
            return runs, jax.tree.map(lambda v: jnp.where(runs.ok.all(), v, jnp.nan), likelihood.predict(runs))

        if not self.keep:
            return jax.tree.map(lambda v: v[None], cell({}, 0)[1])
        first = self.own(values, sequence * self.shape[1])[0]
        fresh = paths.replace(model, {path: first[path] for path in first if path in self.bounds})
        return run_trials(cell, fresh, self.keep, jnp.arange(self.shape[1]), (self.repeats,))[1]

    def scoring(self) -> "Design":
        """With only what `each` needs, which spares looking through the model."""
        conditions = {path: own for path, own in self.cells.conditions.items() if path.startswith(LIKELIHOOD)}
        cells = dataclasses.replace(self.cells, conditions=conditions)
        return dataclasses.replace(self, batch=None, items={}, cells=cells)  # type: ignore[arg-type]

    def each(
        self, method: Callable[..., Any], values: Any, predictions: Any, cells: Any, first: Any, *rest: Any
    ) -> Any:
        """`method(likelihood, prediction, *rest)` for each response. The predictions begin at the cell `first`."""

        places = np.arange(len(jax.tree.leaves(predictions)[0]) * self.sharing)
        prepared = jax.vmap(lambda cell, own: self.own(values, cell)[1].prepared(own))(
            jnp.minimum(first + places, math.prod(self.shape) - 1),
            jax.tree.map(lambda own: jnp.repeat(own, self.sharing, 0), predictions),
        )

        def one(cell: jax.Array, *rest: Any) -> Any:
            return method(self.own(values, cell)[1], jax.tree.map(lambda v: v[cell - first], prepared), *rest)

        return jax.vmap(one)(cells, *rest)


@dataclasses.dataclass(frozen=True)
class Data:
    """Responses that are ready to be fitted.

    Attributes:
        design: With the fewest repeats that take in every item.
        observed: Arrays with an entry for each response.
        cells: The cell of the design in which each was given.
        frequencies: How often each counts.
        digest: The SHA-256 hash of the data as they were given.
        noisy: Whether the model says that it has noise.
        repeats: The runs that make a prediction, if the user chose them.
        variations: How each free path varies over the table.
        implied: Parameters of the likelihood that are estimated because the user gave no value.
        constant: A part of the loss that no parameter changes.
        left_out: The table's lines that were not used, by reason.
        table: The table, if there is one.
        rows: Its row for each response.
        columns: Those of its columns that tell the cells apart.
    """

    design: Design
    observed: Observed
    cells: np.ndarray
    frequencies: np.ndarray
    digest: str
    noisy: bool
    repeats: int | None
    variations: dict[str, Variation] = dataclasses.field(default_factory=dict)
    implied: dict[str, Free] = dataclasses.field(default_factory=dict)
    constant: float = 0.0
    left_out: dict[str, list[int]] = dataclasses.field(default_factory=dict)
    table: Table | None = None
    rows: Any = None
    columns: tuple[str, ...] = ()

    @functools.cached_property
    def distinct(self) -> tuple["Data", np.ndarray]:
        """With like responses in a cell counted together, and the number that each response has there."""
        if len(np.unique(self.cells)) == len(self.cells):
            return self, np.arange(len(self.cells))
        first, numbers = distinct_rows([self.cells, *jax.tree.leaves(self.observed)], len(self.cells))
        observed, frequencies = (
            jax.tree.map(lambda own: own[first], self.observed),
            np.bincount(numbers, self.frequencies),
        )
        return dataclasses.replace(self, observed=observed, cells=self.cells[first], frequencies=frequencies), numbers

    def repeated(self, runs: float) -> "Data":
        """With at least that many runs in a draw."""
        repeats = self.design.repeats * int(np.ceil(runs / self.design.repeats))
        return dataclasses.replace(self, design=dataclasses.replace(self.design, repeats=repeats))

    def sampled(self, count: int) -> "Data":
        """Some of the sequences, which stand for all."""
        total, length = self.design.shape
        chosen = np.sort(np.random.default_rng(0).choice(total, count, replace=False))
        kept = np.isin(self.cells // length, chosen)
        cells = jax.tree.map(lambda values: values[chosen], self.design.cells)
        return dataclasses.replace(
            self,
            design=dataclasses.replace(self.design, cells=cells, shape=(count, length)),
            observed=jax.tree.map(lambda values: values[kept], self.observed),
            cells=np.searchsorted(chosen, self.cells[kept] // length) * length + self.cells[kept] % length,
            frequencies=self.frequencies[kept] * self.frequencies.sum() / self.frequencies[kept].sum(),
        )


def distinct_rows(arrays: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """For arrays with that many rows: the first of each different row, and the number of each among those."""
    stacked = np.column_stack([np.zeros(count), *(np.reshape(own, (count, -1)) for own in arrays)])
    return np.unique(stacked, axis=0, return_index=True, return_inverse=True)[1:]
