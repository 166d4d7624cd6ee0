"""Strings of letters, shown one after another in the Rumelhart-Siple font."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Axis, Categories
from dnfsim.core.errors import ModelError
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment
from dnfsim.datasets.english import written_lexicon
from dnfsim.datasets.font import DETECTORS, FONT, SEGMENTS
from dnfsim.datasets.lexicon import Lexicon, as_lexicon

LETTER = Categories("symbol", FONT)
SEGMENT = Categories("segment", SEGMENTS.values())
DETECTOR = Categories("detector", ("absent", "present"))
FONT_TABLE = np.array([DETECTORS[letter] for letter in FONT])
"""By letter, segment and detector, whether the detector agrees with the letter."""


class Display(Part):
    """Feature detectors, by position, segment and whether it is seen to be absent or present.

    Args:
        axes: The positions, `SEGMENT` and `DETECTOR`.
        letters: The detectors in each frame. As text, such as `"READ ####"`, frames have spaces between them.
        onsets: When each frame appears. It stays until the next does.
        visibility: For each frame, the probability that a segment is seen, drawn once in a run.
    """

    letters: Parameter = parameter()
    onsets: Parameter = parameter(kind="time")
    visibility: Parameter = parameter(kind="probability")

    @classmethod
    def showing(cls, text: str, onsets: Sequence[float] | None, visibility: float | Sequence[float]) -> "Display":
        """The display of a text."""
        letters = _detectors(text)
        onsets = [0.0] if onsets is None else onsets
        if (
            np.shape(onsets) != (len(letters),)
            or np.any(np.diff(onsets) < 0)
            or np.size(visibility) not in (1, len(letters))
        ):
            raise ModelError(
                f"{text!r} has {len(letters)} frames. Give as many onsets, in order, and one visibility or as many."
            )
        axes = Axis("position", letters.shape[1]), SEGMENT, DETECTOR
        return cls(axes, letters, onsets, np.broadcast_to(visibility, len(letters)))

    def encode(self, path: str, texts: Sequence[str]) -> np.ndarray:
        if path != "letters":
            return super().encode(path, texts)
        for text in (text for text in texts if _detectors(text).shape != self.letters.shape):
            raise ModelError(f"it shows {len(self.letters)} frame(s) of {self.shape[0]} letters, so not {text!r}.")
        return np.array([_detectors(text) for text in texts])

    def ports(self) -> dict[str, Axes]:
        return {}

    def noise_levels(self) -> dict[str, float]:
        return {"visibility": 1.0}

    def output(self, now: PartMoment) -> jax.Array:
        shares = now.during(self.onsets, jnp.append(self.onsets[1:], jnp.inf))
        chance = jax.random.uniform(now.fixed_key, (*self.letters.shape[:-1], 1), jnp.float32)
        return (self.letters * (chance < self.visibility[:, None, None, None]) * shares[:, None, None, None]).sum(0)

    def jump_times(self) -> list[jax.Array]:
        return [self.onsets]


def _detectors(text: str) -> np.ndarray:
    frames = text.upper().split()
    for unknown in (character for frame in frames for character in frame if character not in DETECTORS):
        raise ModelError(f"The display {text!r} has {unknown!r}. Use A to Z, _ (blank), # (mask) or * (K or R).")
    if len(set(map(len, frames))) != 1:
        raise ModelError(f"The display {text!r} needs one or more frames of the same length. Pad with _.")
    return np.array([[DETECTORS[character] for character in frame] for frame in frames])


def readable_words(lexicon: Lexicon | Sequence[str] | None, length: int) -> tuple[Lexicon, np.ndarray]:
    """The words of that length, and the number of each one's letter at each position."""
    lexicon = written_lexicon(length) if lexicon is None else as_lexicon(lexicon)
    spelt = [(word, tuple(word.upper())) for word in lexicon.words]
    written = Lexicon(spelt, lexicon.frequencies).merged().of_length(length)
    return written, written.spelt(LETTER.labels, "letter")
