"""The weights of long-term memory: what each voice is expected to sound like.

They are by cue, site of `VALUE`, voice and category. The voices are the known talkers, and last a stranger.
"""

import dataclasses

import numpy as np
import pandas as pd

from dnfsim.core.limits import require_memory
from dnfsim.models.cues.axes import VALUE, bumps, shares

TRACE_WIDTH = 0.15
"""The width of one token's trace by the paper's rule."""

_MATCH_GAIN = 20.0  # makes the differences between the paper's cosines about as large as log odds
_PEAK_WIDTH = 0.14
_NARROWEST = 0.07
_OWN_WIDTH = 0.7  # of a talker's own token, as a share of its category's spread
_FLOOR = 1e-3  # the density of a value that nobody has used, so that one stray cue rules out no voice
_WORTHS = np.array([4, 2, 8, 1, 16, 64, 256, np.inf])  # the first is taken where the tokens cannot tell
_PADDED = 256  # sites, so that a trace that is moved does not wrap round
_FREQUENCIES = 2 * np.pi * np.fft.rfftfreq(_PADDED, VALUE.spacing)


def traces(values: np.ndarray, talkers: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """How often each value was heard, by cue, talker, category and site."""
    shape = values.shape[1], talkers.max() + 1, categories.max() + 1, VALUE.size
    require_memory({"the memory of each talker's categories": int(np.prod(shape))}, 12)
    counts, (token, cue) = np.zeros(shape), np.nonzero(~np.isnan(values))
    np.add.at(counts, (cue, talkers[token], categories[token], _site(values[token, cue])), 1)
    return counts


def peaks(values: np.ndarray) -> np.ndarray:
    """About what long-term memory receives from working memory, with the sites as a new last dimension."""
    return shares(bumps(VALUE, values, _PEAK_WIDTH))


def as_in_the_paper(heard: np.ndarray) -> np.ndarray:
    """Each talker's own traces, whatever the category, at unit length. The stranger's are flat."""
    own = heard.sum(2) @ bumps(VALUE, VALUE.sites, TRACE_WIDTH)
    patterns = np.concatenate([own, np.ones_like(own[:, :1])], axis=1)
    lengths = np.maximum(np.linalg.norm(patterns, axis=(0, 2), keepdims=True), 1e-30)
    return _MATCH_GAIN * (patterns / lengths).swapaxes(1, 2)[..., None]


@dataclasses.dataclass(frozen=True)
class Voices:
    """Densities by cue, voice, category and site.

    Attributes:
        general: Everyone's compensated tokens, moved back by each talker's shift. The stranger has them as they came.
        spreads: Of the compensated tokens, by cue and category.
    """

    general: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, moves: np.ndarray, categories: np.ndarray, shifts: np.ndarray) -> "Voices":
        """From the tokens' values, what compensates each, and the talkers' shifts."""
        general, spreads = [], []
        for own, back in ((values + moves, shifts), (values, np.zeros_like(shifts[:1]))):
            by_category = pd.DataFrame(own).groupby(categories)
            spread = by_category.std().fillna(1.0).to_numpy().T
            widths = np.maximum(spread * np.maximum(by_category.count().to_numpy().T, 1) ** -0.2, _NARROWEST)
            pooled = shares(traces(own, np.zeros_like(categories), categories))
            general.append(_smoothed(pooled, widths, -back.T))
            spreads.append(spread)
        return cls(np.concatenate(general, axis=1), spreads[0])

    @property
    def _own_widths(self) -> np.ndarray:
        return np.maximum(_OWN_WIDTH * self.spreads, _NARROWEST)

    def _own(self, heard: np.ndarray) -> np.ndarray:
        return _smoothed(heard, self._own_widths, np.zeros(heard.shape[:2]))

    def worth(self, values: np.ndarray, talkers: np.ndarray, categories: np.ndarray) -> float:
        """How many of a talker's own tokens the general memory is worth: what best predicts each from the others."""
        heard, (token, cue) = traces(values, talkers, categories), np.nonzero(~np.isnan(values))
        cell = cue, talkers[token], categories[token]
        place = *cell, _site(values[token, cue])
        itself = 1 / (np.sqrt(2 * np.pi) * self._own_widths[cue, categories[token]])
        count = heard.sum(-1)[cell] - 1
        others = np.maximum(self._own(heard)[place] - itself, 0) * (count > 0)
        fits = [np.log(_blend(others, count, self.general[place], worth)).sum() for worth in _WORTHS]
        return float(_WORTHS[np.argmax(np.round(fits, 6))])

    def weights(self, heard: np.ndarray | None = None, worth: float = np.inf) -> np.ndarray:
        """Log densities, with the talkers' own `traces` blended in. Summed over the cues they are a log likelihood."""
        densities = self.general + _FLOOR
        if heard is not None:
            densities[:, :-1] = _blend(self._own(heard), heard.sum(-1, keepdims=True), self.general[:, :-1], worth)
        # A peak reads several sites, which blurs a narrow density more than a wide one. So it is the reading that
        # must integrate to 1.
        logs = np.log(densities)
        logs -= np.log(np.exp(logs @ peaks(VALUE.sites).T).sum(-1, keepdims=True) * VALUE.spacing)
        return np.moveaxis(logs, -1, 1)


def _blend(own: np.ndarray, count: np.ndarray, general: np.ndarray, worth: float) -> np.ndarray:
    return (own / worth + general) / (count / worth + 1) + _FLOOR


def _site(values: np.ndarray) -> np.ndarray:
    return np.clip(np.rint((values - VALUE.sites[0]) / VALUE.spacing), 0, VALUE.size - 1).astype(int)


def _smoothed(counts: np.ndarray, widths: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Densities from counts, with Gaussian widths by cue and category, and moves by cue and voice."""

    def of_cue(own: np.ndarray, width: np.ndarray, move: np.ndarray) -> np.ndarray:
        gains = np.exp(-0.5 * (width[:, None] * _FREQUENCIES) ** 2) * np.exp(-1j * move[:, None, None] * _FREQUENCIES)
        return np.fft.irfft(np.fft.rfft(own, _PADDED) * gains)[..., : VALUE.size].clip(0) / VALUE.spacing

    return np.stack(list(map(of_cue, counts, widths, moves)))
