"""An LSTM that learns from sound alone, by contrastive predictive coding (van den Oord, Li & Vinyals 2018)."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.errors import DataError, positive_count
from dnfsim.core.model import DiscreteModel, Moment, State
from dnfsim.core.parameters import Parameter, in_working_precision, parameter
from dnfsim.core.projection import FULL_PRECISION, contract
from dnfsim.fitting.search.minibatches import train
from dnfsim.sweeping.sequences import frame_states

AHEAD = 12
"""How many frames it predicts."""
_CROP, _BATCH = 96, 32
_JITTER = (
    0.3  # in standard deviations of a band: noise and a change of level, so that it cannot learn a corpus by heart
)


class Layer(eqx.Module):
    """An affine map."""

    weights: Parameter = parameter()
    biases: Parameter = parameter()

    def __call__(self, values: jax.Array) -> jax.Array:
        return jnp.matmul(values, self.weights, precision=FULL_PRECISION) + jax.lax.broadcast_to_rank(
            self.biases, values.ndim
        )


class PredictiveLSTM(DiscreteModel):
    """Hears one frame at each step. Make one with `predictive_lstm`, and `train` it.

    An encoder of two layers turns a frame into a code. The LSTM reads the codes, and from its `hidden` state a
    linear map predicts each of the next 12. Its signals are `hidden` and `cell`; `input` holds the frames.
    """

    _: dataclasses.KW_ONLY
    input: Parameter = parameter()
    centre: Parameter = parameter()
    scale: Parameter = parameter(kind="positive")
    encoder: tuple[Layer, Layer]
    gates: Layer
    recurrent: Parameter = parameter()
    predictor: Layer

    def initial_state(self) -> State:
        return dict.fromkeys(("hidden", "cell"), jnp.zeros(len(self.recurrent)))

    def derive(self, varied: frozenset[str]) -> jax.Array:
        return self.gates(self._codes((self.input - jnp.atleast_2d(self.centre)) / jnp.atleast_2d(self.scale)))

    def step(self, now: Moment) -> State:
        frame = jnp.round(now.time).astype(int)
        return self._cell(now.state, jnp.take(now.derived, frame, axis=0, mode="fill", fill_value=0))

    def _codes(self, frames: jax.Array) -> jax.Array:
        return self.encoder[1](jax.nn.relu(self.encoder[0](frames)))

    def _cell(self, state: State, drive: jax.Array) -> State:
        total = drive + jnp.matmul(state["hidden"], self.recurrent, precision=FULL_PRECISION)
        take, forget, give, new = jnp.split(total, 4)
        cell = jax.nn.sigmoid(forget + 1) * state["cell"] + jax.nn.sigmoid(take) * jnp.tanh(new)
        return {"hidden": jax.nn.sigmoid(give) * jnp.tanh(cell), "cell": cell}

    def surprise(self, frames: jax.Array) -> jax.Array:
        """The contrastive loss on standardised frames: the cross-entropy of picking each coming code out of all."""
        codes = self._codes(frames)

        def hear(state: State, drive: jax.Array) -> tuple[State, jax.Array]:
            state = self._cell(state, drive)
            return state, state["hidden"]

        # A short crop needs none of the engine's checkpoints, which would compute it three times.
        hidden = jax.lax.scan(hear, self.initial_state(), self.gates(codes[:-AHEAD]))[1]
        guesses = self.predictor(hidden).reshape(len(hidden), AHEAD, -1) / np.sqrt(codes.shape[1])
        coming = jnp.stack([codes[ahead : ahead + len(hidden)] for ahead in range(1, AHEAD + 1)], axis=1)
        return (jax.nn.logsumexp(contract(guesses, "tac", codes, "uc", "tau"), -1) - (guesses * coming).sum(-1)).mean()

    def train(
        self,
        utterances: Sequence[np.ndarray],
        *,
        steps: int = 3500,
        learning_rate: float = 0.003,
        seed: int = 0,
        progress: bool = True,
    ) -> tuple["PredictiveLSTM", np.ndarray]:
        """A trained copy, and the loss at each step; chance is ln 96 = 4.56. A step is 32 crops of 96 frames."""
        frames = (_joined(utterances, len(self.centre)) - self.centre) / self.scale
        if len(frames) < _CROP:
            raise DataError(f"Training needs at least {_CROP} frames, but there are {len(frames)}.")

        def batch(step: int) -> np.ndarray:
            rng = np.random.default_rng([seed, step])
            crops = frames[rng.integers(len(frames) - _CROP + 1, size=(_BATCH, 1)) + np.arange(_CROP)]
            return crops + _JITTER * (rng.standard_normal(crops.shape, np.float32) + rng.normal(size=(_BATCH, 1, 1)))

        weights, steps = in_working_precision(self), positive_count("steps", steps)
        trained, losses = train(weights, PredictiveLSTM.surprise, batch, steps, learning_rate, progress)
        return dataclasses.replace(trained, input=self.input), losses

    def states(self, utterances: Sequence[np.ndarray], progress: bool = True) -> list[np.ndarray]:
        """The hidden state after each frame of each utterance."""
        return frame_states(self, "input", utterances, "hidden", progress=progress)


def _joined(utterances: Sequence[np.ndarray], bands: int | None = None) -> np.ndarray:
    shapes = {np.shape(each)[1:] for each in utterances}
    if len(shapes) != 1 or len(min(shapes)) != 1 or bands not in (None, *min(shapes)):
        raise DataError("Give a list of arrays by frame and band, such as log_mel gives, all with the model's bands.")
    return np.concatenate(utterances)


def predictive_lstm(utterances: Sequence[np.ndarray], *, units: int = 128, seed: int = 0) -> PredictiveLSTM:
    """An untrained model, which scales each band by its mean and standard deviation in these utterances.

    Args:
        utterances: Arrays by frame and band, such as `log_mel` gives.
        units: The size of the LSTM; 512 in Liu et al. The code has half as many.
        seed: For the weights.
    """
    frames, rng, code = _joined(utterances), np.random.default_rng(seed), (positive_count("units", units) + 1) // 2

    def layer(sources: int, targets: int) -> Any:
        return Layer(rng.normal(0, sources**-0.5, (sources, targets)), np.zeros(targets))

    return PredictiveLSTM(
        input=utterances[0],
        centre=frames.mean(0),
        scale=np.where(frames.std(0) > 0, frames.std(0), 1.0),
        encoder=(layer(frames.shape[1], units), layer(units, code)),
        gates=layer(code, 4 * units),
        recurrent=layer(units, 4 * units).weights,
        predictor=layer(units, AHEAD * code),
    )
