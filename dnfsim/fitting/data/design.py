"""The runs that some data call for, and the compiled way from parameter values to each response's terms."""

import dataclasses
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
from dnfsim.fitting.free import LIKELIHOOD
from dnfsim.fitting.likelihoods.base import Observed, Scoring
from dnfsim.io.cells import Table


class Design(eqx.Module):
    """Sequences of cells. A cell is one setting of the model, and is simulated `repeats` times.

    A sequence is one participant's trials if the model has a memory, and otherwise a single cell.

    Attributes:
        conditions: Values by path, and any columns that phases read, then by sequence and cell.
        groups: For each free path with several values, the one that applies, by sequence and cell.
        items: Values by path that the repeats of every cell take in turn.
        keep: The state that carries over within a sequence.
    """

    batch: Batch
    likelihood: Scoring
    conditions: dict[str, Any]
    groups: dict[str, Any]
    items: dict[str, Any]
    shape: tuple[int, int] = eqx.field(static=True)
    repeats: int = eqx.field(static=True)
    keep: tuple[str, ...] = eqx.field(static=True)

    def own(self, values: Mapping[str, Any], cell: Any) -> tuple[dict[str, Any], Scoring]:
        """The model's values and the likelihood in a cell, which is numbered through all sequences."""
        own = {p: v[jnp.ravel(self.groups[p])[cell]] if p in self.groups else v for p, v in values.items()}
        its = {path.removeprefix(LIKELIHOOD): own.pop(path) for path in values if path.startswith(LIKELIHOOD)}
        return own, paths.replace(self.likelihood, its)

    def predict(self, values: Mapping[str, Any], sequence: Any, draw: jax.Array) -> Any:
        """The likelihood's prediction for each cell of a sequence, on one draw of the noise; NaN if a run fails."""
        shared = {p: v for p, v in values.items() if p not in self.groups and not p.startswith(LIKELIHOOD)}
        model, repeats = paths.replace(self.batch.model, shared), np.arange(self.repeats)
        key = jax.random.fold_in(self.batch.key, draw)
        items = {path: jnp.asarray(own)[repeats % len(own)] for path, own in self.items.items()}

        def cell(kept: State, place: Any) -> tuple[Run, Any]:
            number = sequence * self.shape[1] + place
            own, likelihood = self.own(values, number)
            changes = {path: own[path] for path in own if path not in shared}
            changes |= {path: jnp.asarray(each)[sequence, place] for path, each in self.conditions.items()}

            def run(kept: State, item: dict[str, Any], repeat: Any) -> Any:
                start = dataclasses.replace(self.batch.start, state=self.batch.start.state | kept)
                batch = dataclasses.replace(self.batch, model=model, start=start, key=key)
                return batch.run(changes | item, number * self.repeats + repeat)

            runs = jax.vmap(run)(kept, items, repeats)
            return runs, jax.tree.map(lambda v: jnp.where(runs.ok.all(), v, jnp.nan), likelihood.predict(runs))

        if not self.keep:
            return jax.tree.map(lambda v: v[None], cell({}, 0)[1])
        first = paths.replace(model, self.own(values, sequence * self.shape[1])[0])
        return run_trials(cell, first, self.keep, jnp.arange(self.shape[1]), (self.repeats,))[1]

    def each(
        self, method: Callable[..., Any], values: Any, predictions: Any, cells: Any, first: Any, *rest: Any
    ) -> Any:
        """`method(likelihood, prediction, *rest)` for each response. The predictions begin at the cell `first`."""

        def one(cell: jax.Array, *rest: Any) -> Any:
            return method(self.own(values, cell)[1], jax.tree.map(lambda v: v[cell - first], predictions), *rest)

        return jax.vmap(one)(cells, *rest)


@dataclasses.dataclass(frozen=True)
class Data:
    """Responses that are ready to be fitted.

    Attributes:
        observed: Arrays with an entry for each response.
        cells: The cell of the design in which each was given.
        frequencies: How often each counts.
        levels: The labels of each free path's several values.
        digest: The SHA-256 hash of the data as they were given.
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
    levels: dict[str, tuple[str, ...]]
    digest: str
    constant: float = 0.0
    left_out: dict[str, list[int]] = dataclasses.field(default_factory=dict)
    table: Table | None = None
    rows: Any = None
    columns: tuple[str, ...] = ()
