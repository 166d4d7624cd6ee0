"""Running a model on inputs of different lengths, such as utterances."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from dnfsim.core import paths
from dnfsim.core.errors import DataError, ModelError
from dnfsim.core.model import Model
from dnfsim.engine.chunks import progress_bar
from dnfsim.engine.protocol import whole_steps
from dnfsim.engine.simulate import as_key
from dnfsim.sweeping.grid import sweep

_SHORTEST = 64


def frame_states(
    model: Model, path: str, inputs: Sequence[Any], signal: Any, *, seed: int = 0, progress: bool = True, **options: Any
) -> list[np.ndarray]:
    """For each input, a signal after every one of its frames, as an array by frame and unit.

    Args:
        model: Any model with a parameter that holds a sequence of frames.
        path: That parameter, such as an `ArrayInput`'s `values`. A frame lasts for the `frame_duration` beside
            it, or else for one step of the model.
        inputs: Arrays with the frames first.
        signal: A signal's name, a read-out or a function, as in `simulate`. Its axes are flattened.
        seed: For the noise.
        progress: Whether to show a progress bar.
        options: For `sweep`, such as `dt` and `solver`.
    """
    shape, known, owner = np.shape(model.get(path))[1:], model.parameters(), path[: path.rfind(".") + 1]
    frame, onset = float(known.get(f"{owner}frame_duration", model.clock()[1])), float(known.get(f"{owner}onset", 0))
    whole_steps("A frame's duration and the onset", [frame, onset], options.get("dt") or model.clock()[1])
    for number, each in enumerate(inputs):
        if np.shape(each)[1:] != shape or not np.ndim(each) or not len(each):
            raise DataError(
                f"Input {number} has shape {np.shape(each)}. Give a list of arrays, with frames of shape {shape}."
            )
    # Lengths are rounded up to powers of 2, so that a few programs serve all.
    lengths = np.array([max(1 << (len(each) - 1).bit_length(), _SHORTEST) for each in inputs])
    leaves, structure = jax.tree.flatten(model)
    found: dict[int, np.ndarray] = {}
    with progress_bar(len(inputs), "listening", "input", progress) as bar:
        for length in map(int, np.unique(lengths)):
            numbers = np.flatnonzero(lengths == length).tolist()
            padded = np.zeros((len(numbers), length, *shape))
            for room, number in zip(padded, numbers, strict=True):
                room[: len(inputs[number])] = inputs[number]
            leaves[paths.entries(model)[path].leaf] = padded[0]
            times = onset + frame * np.arange(1, length + 1)
            own: dict[str, Any] = {
                "record": {"states": signal},
                "times": times,
                "seed": jax.random.fold_in(as_key(seed), length),
            }
            runs = sweep(
                jax.tree.unflatten(structure, leaves), {path: padded}, times[-1], progress=False, **own | options
            )
            for number, status, states in zip(numbers, runs["status"].values, runs["states"].values, strict=True):
                if status != "ok":
                    raise ModelError(f"The run on input {number} ended as {status!r}. See Status.")
                found[number] = states.reshape(length, -1)[: len(inputs[number])].copy()
            bar.update(len(numbers))
    return [found[number] for number in range(len(inputs))]
