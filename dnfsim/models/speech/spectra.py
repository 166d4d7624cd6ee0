"""Log-mel spectrograms and cepstra, with librosa's conventions: Slaney's mel scale, Hann windows, centred frames."""

import functools
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axis
from dnfsim.core.errors import DataError, ModelError, positive_count
from dnfsim.core.projection import FULL_PRECISION
from dnfsim.fields.inputs import ArrayInput
from dnfsim.io.audio import RATE, Recording

HOP = 0.010
_LEAST_POWER = 1e-10
_BLOCK = 256  # frames; recordings of any length then share one program


def _mel(hertz: Any) -> Any:
    """Linear up to 1 kHz, and logarithmic above."""
    return np.where(hertz < 1000, 3 * hertz / 200, 15 + 27 * np.log(np.maximum(hertz, 1) / 1000) / np.log(6.4))


def _hertz(mel: np.ndarray) -> np.ndarray:
    return np.where(mel < 15, 200 * mel / 3, 1000 * 6.4 ** ((mel - 15) / 27))


@functools.lru_cache
def _filters(rate: int, length: int, bands: int) -> np.ndarray:
    """Triangles of equal area, by frequency and band."""
    edges, hertz = _hertz(np.linspace(0, _mel(rate / 2), bands + 2)), np.fft.rfftfreq(length, 1 / rate)[:, None]
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.maximum(np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle)), 0)
    if not triangles.any(0).all():
        raise ModelError(f"A window of {length} samples cannot resolve {bands} bands. Use fewer, or a longer window.")
    return 2 * triangles / (high - low)


@jax.jit
def _decibels(frames: jax.Array, filters: jax.Array) -> jax.Array:
    spectra = jnp.fft.rfft(frames * np.hanning(frames.shape[-1] + 1)[None, :-1])
    power = jnp.matmul(spectra.real**2 + spectra.imag**2, filters, precision=FULL_PRECISION)
    return 10 * jnp.log10(jnp.maximum(power, _LEAST_POWER))


def log_mel(
    sound: Recording | Any, rate: int = RATE, *, bands: int = 40, window: float = 0.025, hop: float = HOP
) -> Any:
    """Power in decibels, by frame and band. Frame `k` is centred on `k * hop` seconds.

    Args:
        sound: A `Recording`, or samples. For samples in a JAX array, the result is one too, and has a gradient.
        rate: Of the samples. A recording has its own.
        bands: From 0 to half the rate.
        window: In seconds.
        hop: In seconds.
    """
    samples, rate = (sound.samples, sound.rate) if isinstance(sound, Recording) else (sound, rate)
    xp: Any = jnp if isinstance(samples, jax.Array) else np
    if np.ndim(samples) != 1 or not len(samples) or not isinstance(samples[0], numbers.Real | jax.Array):
        raise DataError("Give one Recording, as read_audio gives, or the samples of one channel.")
    if max(window, hop) >= 1:
        raise ModelError(f"window is {window} and hop is {hop}. Give them in seconds, such as 0.025 and 0.01.")
    length, step = round(window * rate), round(hop * rate)
    if length < 2 or step < 1 or abs(step - hop * rate) > 1e-6:
        raise ModelError(f"At {rate} Hz a hop of {hop} s is no whole number of samples. Use a rate such as {RATE}.")
    filters = _filters(rate, length, positive_count("bands", bands))
    count = 1 + (len(samples) - length % 2) // step
    padded = xp.pad(xp.asarray(samples) * 1.0, (length // 2, length + _BLOCK * step))
    places = step * np.arange(_BLOCK)[:, None] + np.arange(length)
    blocks = [xp.asarray(_decibels(padded[first * step + places], filters)) for first in range(0, count, _BLOCK)]
    return xp.concatenate(blocks)[:count]


def mfcc(sound: Recording | Any, rate: int = RATE, *, count: int = 13, **options: Any) -> Any:
    """The first `count` mel cepstral coefficients, by frame: the orthonormal DCT of `log_mel`, with its options."""
    spectra = log_mel(sound, rate, **options)
    bands = spectra.shape[1]
    if positive_count("count", count) > bands:
        raise ModelError(f"{bands} bands have no more than {bands} coefficients, but count is {count}.")
    cosines = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(count))) * np.sqrt(2 / bands)
    cosines[:, 0] /= np.sqrt(2)
    return (
        jnp.matmul(spectra, cosines, precision=FULL_PRECISION) if isinstance(spectra, jax.Array) else spectra @ cosines
    )


def loudness(spectra: np.ndarray, span: float = 60.0) -> np.ndarray:
    """Decibels as numbers from 0 to 1: the loudest point is 1, and anything `span` or more below it is 0.

    Silence is 0 throughout.
    """
    return np.maximum(1 + (spectra - max(spectra.max(), span + 10 * np.log10(_LEAST_POWER))) / span, 0)


def spectrogram_input(sound: Recording, *, bands: int = 40, span: float = 60.0, **options: Any) -> ArrayInput:
    """The `loudness` of a recording's `log_mel`, as an input on the axis `frequency`. Time is in milliseconds.

    Its axis is `input.axes[0]`. The options are those of `ArrayInput`, such as `amplitude` and `onset`.
    """
    centres = np.linspace(0, _mel(sound.rate / 2), bands + 2)[1:-1]
    axis = Axis("frequency", bands, bounds=(centres[0], centres[-1]), unit="mel")
    return ArrayInput((axis,), loudness(log_mel(sound, bands=bands), span), frame_duration=1000 * HOP, **options)
