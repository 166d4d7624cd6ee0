"""The compiled loss and predictions for a block of cells, which is what one core takes at a time."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.limits import require_memory
from dnfsim.engine.backends import Backend
from dnfsim.engine.devices import Footprint, even_chunk, footprint
from dnfsim.fitting.data.design import Data, Design
from dnfsim.fitting.likelihoods.base import Observed, Scoring, Terms
from dnfsim.fitting.space import Space


class Predictor(eqx.Module):
    """A design's sequences in blocks of `size`."""

    design: Design
    space: Space
    size: int = eqx.field(static=True)
    noisy: bool = eqx.field(static=True)

    @classmethod
    def of(cls, data: Data, space: Space, backend: Backend) -> "Predictor":
        """With blocks that suit the back end."""
        run = sequence_footprint(data.design)
        require_memory({"one condition's repeats": run.state}, 8)
        return cls(data.design, space, even_chunk(data.design.shape[0], run, backend.name != "xla"), data.noisy)

    @property
    def count(self) -> int:
        """The number of blocks."""
        return math.ceil(self.design.shape[0] / self.size)

    def __call__(self, point: jax.Array, block: jax.Array, stream: Any, draw: Any) -> Any:
        """The prediction for each cell of a block, on one draw of the noise."""
        sequences = jnp.minimum(block * self.size + jnp.arange(self.size), self.design.shape[0] - 1)
        each = jax.vmap(self.design.predict, (None, 0, None, None))(self.space.values(point), sequences, stream, draw)
        return jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:]), each)


class Loss(eqx.Module):
    """The responses by block, padded with ones that count 0 times."""

    predictor: Predictor
    observed: Observed
    cells: Any
    frequencies: Any

    @classmethod
    def of(cls, data: Data, predictor: Predictor) -> "Loss":
        """For the data that the predictor's design is from."""
        span = predictor.size * data.design.shape[1]
        own = [np.flatnonzero(data.cells // span == number) for number in range(predictor.count)]
        rows = np.array([np.pad(each, (0, max(map(len, own)) - len(each)), constant_values=-1) for each in own])
        cells = np.where(rows < 0, span * np.arange(predictor.count)[:, None], data.cells[rows])
        observed = jax.tree.map(lambda values: values[rows], data.observed)
        return cls(predictor, observed, cells, np.where(rows < 0, 0.0, data.frequencies[rows]))

    def __call__(self, point: jax.Array, block: jax.Array, stream: Any) -> jax.Array:
        """A block's loss on the first draw of a stream of noise."""
        own = jax.tree.map(lambda values: jnp.asarray(values)[block], (self.cells, self.observed, self.frequencies))
        design, values = self.predictor.design, self.predictor.space.values(point)
        first, predictions = block * self.predictor.size * design.shape[1], self.predictor(point, block, stream, 0)
        terms = design.each(terms_of, values, predictions, own[0], first, own[1])
        return (own[2] * losses(terms, design.likelihood.squares)).sum()


def sequence_footprint(design: Design) -> Footprint:
    """Of one draw for one sequence, with what a gradient keeps."""
    run = footprint(design.batch.model).times(design.repeats)
    return run._replace(state=run.state * sum(math.isqrt(protocol.steps + 1) for protocol in design.batch.protocols))


def terms_of(likelihood: Scoring, prediction: Any, observed: Observed) -> Terms:
    """A response's terms as three arrays of one length."""
    values, weights, expected = likelihood.terms(prediction, observed)
    arrays = jnp.broadcast_arrays(values, weights, weights if expected is None else expected)
    return Terms(*(jnp.ravel(array).astype(float) for array in arrays))


def losses(terms: Terms, squares: bool) -> Any:
    """What each response adds to the loss."""
    return (terms.weights * (terms.values**2 if squares else -terms.values)).sum(-1)
