"""The letter-word model of McClelland & Rumelhart (1981)."""

from collections.abc import Sequence

import equinox as eqx
import jax
import numpy as np

from dnfsim.core.axes import Axes, Categories
from dnfsim.core.connection import Connection, Weights
from dnfsim.core.errors import ModelError
from dnfsim.core.network import Network
from dnfsim.datasets.lexicon import Lexicon
from dnfsim.engine.probes import Probe, View
from dnfsim.models.letters.display import DETECTOR, FONT_TABLE, LETTER, SEGMENT, Display, readable_words
from dnfsim.pools.pool import Pool
from dnfsim.pools.response import LuceChoice

_RAREST = -0.9262  # the score of the rarest word in the 1981 list


def letter_word_model(
    display: str,
    lexicon: Lexicon | Sequence[str] | None = None,
    *,
    onsets: Sequence[float] | None = None,
    visibility: float | Sequence[float] = 1.0,
) -> Network:
    """Features excite letters and letters excite words, which compete and feed back to the letters.

    The pools are `letter` and `word`, and the probabilities of reporting their units are `letter report` and
    `word report`. `display.letters` can be set and swept as text.

    Args:
        display: Frames with spaces between them, such as `"READ ####"`. Besides letters, `_` is a blank, `#` a
            mask and `*` a letter that could be K or R.
        lexicon: By default `written_lexicon`. Only its words of the display's length take part.
        onsets: When each frame appears, if there are several. A frame with onset 15 acts from cycle 16.
        visibility: The probability that a segment is seen, for all frames or for each.
    """
    shown = Display.showing(display, onsets, visibility)
    position = shown.axes[0]
    lexicon, spelt = readable_words(lexicon, position.size)
    scores = lexicon.log_frequencies()
    if max(lexicon.frequencies) > 0 and scores.min() < 0:
        scores *= _RAREST / scores.min()
    letters, words = (position, LETTER), (Categories("lexeme", lexicon.words),)
    contains = np.eye(LETTER.size)[spelt]
    agrees = np.moveaxis(FONT_TABLE, 0, -1)
    parts = {
        "display": shown,
        "letter": Pool(letters, decay=0.07, rest=0.0, inhibition=0.0, within=(LETTER.name,)),
        "word": Pool(words, decay=0.07, rest=0.0, inhibition=0.21, scores=scores, score_gain=0.05),
        "letter report": LuceChoice(letters, scale=10.0),
        "word report": LuceChoice(words, scale=20.0),
    }
    by_feature = {"source": (SEGMENT.name, DETECTOR.name), "target": (LETTER.name,)}
    connections = {
        "feature to letter": Connection("display", "letter", 0.005, weights=Weights(agrees, **by_feature)),
        "feature against letter": Connection("display", "letter", -0.15, weights=Weights(1 - agrees, **by_feature)),
        "letter to word": Connection("letter", "word", 0.07, weights=np.moveaxis(contains, 0, -1)),
        "letter against word": Connection("letter", "word", -0.04, weights=np.moveaxis(1 - contains, 0, -1)),
        "word to letter": Connection("word", "letter", 0.3, weights=contains),
    }
    for pool in ("letter", "word"):
        connections[f"{pool} state"] = Connection(f"{pool}/state", f"{pool} report")
        connections[f"{pool} rest"] = Connection(f"{pool}/rest", f"{pool} report/rest")
    return Network(parts, connections)


class ForcedChoice(Probe):
    """The accuracy of a choice between two letters. A report of any other letter leads to a guess.

    The 1981 program keeps the highest value in a trial, which is `RunningMax(ForcedChoice(...))`.

    Args:
        position: The position that is probed, from 0.
        correct: The letter that was there.
        foil: The alternative.
        signal: The probabilities of reporting each letter at each position.
    """

    position: int = eqx.field(static=True)
    correct: str = eqx.field(static=True)
    foil: str = eqx.field(static=True)
    signal: str = eqx.field(static=True, default="letter report")

    def axes(self, view: View) -> Axes:
        return ()

    def __call__(self, view: View) -> jax.Array:
        if self.position not in range(len(view[self.signal])):
            raise ModelError(f"ForcedChoice: the position must be from 0 to {len(view[self.signal]) - 1}.")
        correct, foil = (view[self.signal][self.position, LETTER.index(c.upper())] for c in (self.correct, self.foil))
        return correct + (1 - correct - foil) / 2
