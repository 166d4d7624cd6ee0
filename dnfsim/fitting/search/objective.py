"""The loss and its gradient at points of a `Space`, computed in blocks on all cores."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import ModelError
from dnfsim.core.limits import require_memory
from dnfsim.core.model import Model
from dnfsim.engine.backends import Backend
from dnfsim.engine.chunks import RowProgram, Rows, stacked
from dnfsim.engine.devices import Footprint, even_chunk, footprint, largest_chunk, on_cpu
from dnfsim.engine.identity import Identity
from dnfsim.engine.programs import call
from dnfsim.fitting.data.design import Data, Design
from dnfsim.fitting.free import LIKELIHOOD, Free, Space, check_bounds
from dnfsim.fitting.likelihoods.base import Observed, Scoring, Terms

_DRAWS_FOR = {"slopes": (10, 12), "variance": (20, 36), "report": (100, 104), "truth": (200, 220)}
_TOGETHER = 8
DRAWS_APART = 1000
"""Fits to other data start their draws of the noise this far apart."""


class _OwnLoss(eqx.Module):
    model: Any
    loss: Callable[[Any], jax.Array]
    space: Space

    def __call__(self, point: jax.Array, block: Any, draw: Any) -> jax.Array:
        value = self.loss(paths.replace(self.model, self.space.values(point)))
        if jnp.shape(value) != ():
            raise ModelError(f"The loss has shape {jnp.shape(value)}. Return one number, such as its mean.")
        return value


class _Blocks(eqx.Module):
    """The sequences in blocks of `size`, and the responses by block, padded with ones that count 0 times."""

    design: Design
    space: Space
    observed: Observed
    cells: Any
    frequencies: Any
    size: int = eqx.field(static=True)

    def predict(self, point: jax.Array, block: jax.Array, draw: jax.Array) -> Any:
        sequences = jnp.minimum(block * self.size + jnp.arange(self.size), self.design.shape[0] - 1)
        predictions = jax.vmap(self.design.predict, (None, 0, None))(self.space.values(point), sequences, draw)
        return jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:]), predictions)

    def __call__(self, point: jax.Array, block: jax.Array, draw: jax.Array) -> jax.Array:
        own = jax.tree.map(lambda values: jnp.asarray(values)[block], (self.cells, self.observed, self.frequencies))
        first, predictions = block * self.size * self.design.shape[1], self.predict(point, block, draw)
        terms = self.design.each(_terms, self.space.values(point), predictions, own[0], first, own[1])
        return (own[2] * losses(terms, self.design.likelihood.squares)).sum()


def _terms(likelihood: Scoring, prediction: Any, observed: Observed) -> Terms:
    """A response's terms as three arrays of one length."""
    values, weights, expected = likelihood.terms(prediction, observed)
    arrays = jnp.broadcast_arrays(values, weights, weights if expected is None else expected)
    return Terms(*(jnp.ravel(array).astype(float) for array in arrays))


def losses(terms: Terms, squares: bool) -> Any:
    """What each response adds to the loss."""
    return (terms.weights * (terms.values**2 if squares else -terms.values)).sum(-1)


def _value(loss: Any, row: tuple[jax.Array, ...]) -> jax.Array:
    return loss(*row)


def _value_and_gradient(loss: Any, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
    return jax.value_and_grad(loss)(*row)


def _predictions(blocks: _Blocks, row: tuple[jax.Array, ...]) -> Any:
    return blocks.predict(*row)


def _for_each(design: Design, method: Callable[..., Any], values: Any, predictions: Any, cells: Any, *rest: Any) -> Any:
    return design.each(method, values, predictions, cells, 0, *rest)


@dataclasses.dataclass(frozen=True)
class Objective:
    """A loss of the user's own, or the summed loss of some data. Priors are no part of it.

    Attributes:
        loss: A JAX function of a point, a block and a draw of the noise. The blocks add up.
        backend: What to compile for.
        data: The data, unless the loss is the user's own.
        draws: The draws of the noise that the loss is averaged over.
        together: How many points an accelerator takes at once.
    """

    model: Any
    space: Space
    free: Mapping[str, Free]
    loss: Any
    backend: Backend
    blocks: int = 1
    data: Data | None = None
    draws: range = range(1)
    together: int = 1
    _programs: dict[Callable[..., Any], RowProgram] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_own_loss(
        cls, model: Any, loss: Callable[[Any], jax.Array], free: Mapping[str, Free], backend: Backend
    ) -> "Objective":
        """For a JAX function from the model to one number."""
        space = _space(model, None, free, {}, 0.0)
        return cls(model, space, free, _OwnLoss(model, loss, space), backend)

    @classmethod
    def of_data(cls, data: Data, free: Mapping[str, Free], backend: Backend) -> "Objective":
        """For data. The blocks suit the back end that serves, which is known only once it has compiled."""
        hoped = cls._in_blocks(data, free, backend, range(1))
        return hoped if hoped.backend_used.name == "fused" else cls._in_blocks(data, free, hoped.backend_used, range(1))

    def with_data(self, data: Data, draws: range = range(1)) -> "Objective":
        """For other responses or frequencies. In the same cells they need no new compilation."""
        return self._in_blocks(data, self.free, self.backend, draws)

    @classmethod
    def _in_blocks(cls, data: Data, free: Mapping[str, Free], backend: Backend, draws: range) -> "Objective":
        design, model = data.design, data.design.batch.model
        space = _space(model, design.likelihood, free, data.levels, design.batch.protocol.solver_step)
        run = footprint(model).times(design.repeats)
        checkpoints = sum(math.isqrt(protocol.steps + 1) for protocol in design.batch.protocols)
        require_memory({"one condition's repeats": run.state}, 8 * checkpoints)
        run = run._replace(state=run.state * checkpoints)
        size = even_chunk(design.shape[0], run, backend.name != "xla")
        count, block = math.ceil(design.shape[0] / size), data.cells // (size * design.shape[1])
        own = [np.flatnonzero(block == number) for number in range(count)]
        rows = np.array([np.pad(each, (0, max(map(len, own)) - len(each)), constant_values=-1) for each in own])
        cells = np.where(rows < 0, size * design.shape[1] * np.arange(count)[:, None], data.cells[rows])
        observed = jax.tree.map(lambda values: values[rows], data.observed)
        blocks = _Blocks(design, space, observed, cells, np.where(rows < 0, 0.0, data.frequencies[rows]), size)
        return cls(
            model,
            space,
            free,
            blocks,
            backend,
            count,
            data,
            draws,
            _TOGETHER if largest_chunk(run.times(size), False) >= _TOGETHER else 1,
        )

    def starting_at(self, point: np.ndarray) -> "Objective":
        """The same, with another first start."""
        return dataclasses.replace(self, space=eqx.tree_at(lambda space: space.start, self.space, point))

    @property
    def backend_used(self) -> Backend:
        """The one that computes the loss and its gradient."""
        program = self._program(_value_and_gradient)
        program.chunk_size(self._rows(self.space.start[None], [0]), 1, Footprint(1, 1))
        return program.backend

    def identity(self) -> Identity:
        """Of the loss and its gradient. The blocks, which depend on the machine, are no part of it."""
        loss, data = self.loss, self.data
        if data is not None:
            observed = jax.tree.map(lambda values: values[None], data.observed)
            loss = _Blocks(
                data.design, self.space, observed, data.cells[None], data.frequencies[None], data.design.shape[0]
            )
        return RowProgram(_value, loss, self.backend).identity(self._rows(self.space.start[None], [0]))

    @property
    def responses(self) -> Data:
        """The data, for what cannot be done without them."""
        if self.data is None:
            raise ModelError("This needs a fit to Trials or Observations, not to a loss of your own.")
        return self.data

    @property
    def squares(self) -> bool:
        """Whether the loss is a sum of squares."""
        return self.data is not None and self.data.design.likelihood.squares

    @functools.cached_property
    def count(self) -> float:
        """The number of observations."""
        data = self.responses
        return float((data.frequencies * (data.observed["present"].sum(1) if self.squares else 1)).sum())

    def _program(self, function: Callable[..., Any]) -> RowProgram:
        if function not in self._programs:
            self._programs[function] = RowProgram(function, self.loss, self.backend)
        return self._programs[function]

    def _rows(self, points: np.ndarray, draws: Sequence[int]) -> Rows:
        numbers = np.array(draws, np.int32)
        return lambda row: (
            points[row // self.blocks],
            (row % self.blocks).astype(np.int32),
            numbers[row // self.blocks],
        )

    def _map(self, function: Callable[..., Any], points: np.ndarray, draws: Sequence[int]) -> Any:
        """The function's results by point and block, each point on its own draw."""
        # A block fills a core's cache. An accelerator takes several points at once, in a program for each size.
        size, count = 1 if on_cpu() or len(points) == 1 else self.together, len(points) * self.blocks
        results = stacked(self._program(function).chunks(self._rows(points, draws), count, size), count)
        return jax.tree.map(lambda values: values.reshape(len(points), self.blocks, *values.shape[1:]), results)

    def by_draw(self, points: np.ndarray, draws: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The loss and its gradient, by point and draw."""
        results = self._map(_value_and_gradient, np.repeat(points, len(draws), 0), [*draws] * len(points))
        values, gradients = (own.sum(1, dtype=np.float64) for own in results)
        return values.reshape(len(points), -1), gradients.reshape(len(points), len(draws), -1)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss and its gradient at each point."""
        values, gradients = self.by_draw(points, self.draws)
        return values.mean(1), gradients.mean(1)

    def other_draws(self, purpose: str) -> range:
        """Draws that serve one purpose, and that the search never sees."""
        return range(*(self.draws.start + offset for offset in _DRAWS_FOR[purpose]))

    def predict(self, point: np.ndarray, draws: Sequence[int]) -> Any:
        """The prediction for each cell, averaged over some draws of the noise."""
        predictions = self._map(_predictions, np.tile(point, (len(draws), 1)), draws)
        return jax.tree.map(lambda values: values.mean(0).reshape(-1, *values.shape[3:]), predictions)

    def each(self, method: Callable[..., Any], point: np.ndarray, predictions: Any, *rest: Any) -> Any:
        """`method(likelihood, prediction, observed, *rest)` for each response."""
        data = self.responses
        arguments: Any = data.design, method, self.space.values(point), predictions, data.cells, data.observed, *rest
        return call(_for_each, arguments, self.backend)[0]

    def terms(self, point: np.ndarray, predictions: Any) -> Terms:
        """The terms of each response, in float64."""
        return Terms(*(array.astype(np.float64) for array in self.each(_terms, point, predictions)))


def _space(
    model: Any, likelihood: Any, free: Mapping[str, Free], levels: Mapping[str, Sequence[str]], step: float
) -> Space:
    values = {}
    for path, own in free.items():
        owner = {LIKELIHOOD[:-1]: likelihood} if path.startswith(LIKELIHOOD) and likelihood is not None else model
        values[path] = owner.get(path) if isinstance(owner, Model) else paths.get(owner, path)
        check_bounds(owner, path, own, step)
        if own.by and path not in levels:
            raise ModelError(f"{path} has by={own.by!r}, which needs a table. Fit to Trials.")
    return Space(values, free, levels)
