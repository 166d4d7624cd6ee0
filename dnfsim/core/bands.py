"""Leaving out the frequencies that a smooth kernel removes anyway.

How many frequencies a kernel needs depends on its width, which a compiled program does not know. So a large
sweep first derives all its runs' kernels under `survey`, and then compiles them `limited` to what it found.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp

_TOLERANCE = 4
"""A frequency may go if its gain is below this many roundings of the taps' total: less than a product's own error."""
_MULTIPLE = 8  # products are fastest on whole vectors, and similar sweeps then share a program


@dataclasses.dataclass
class _Ledger:
    """An entry for each axis of each kernel, in the order in which a model derives them."""

    limits: Iterator[int]
    needs: list[jax.Array] | None


_ledger: contextvars.ContextVar[_Ledger | None] = contextvars.ContextVar("bands", default=None)


@contextlib.contextmanager
def _using(ledger: _Ledger) -> Iterator[None]:
    token = _ledger.set(ledger)
    try:
        yield
    finally:
        _ledger.reset(token)


def survey(needs: list[jax.Array]) -> contextlib.AbstractContextManager[None]:
    """Kernels that are derived in this block add the numbers of frequencies that they need to the list."""
    return _using(_Ledger(iter(()), needs))


def limited(bands: Sequence[int]) -> contextlib.AbstractContextManager[None]:
    """Kernels that are derived in this block may keep to the numbers of frequencies that a survey found."""
    return _using(_Ledger(iter(bands), None))


def band(taps: Sequence[jax.Array]) -> int | None:
    """How many of the lowest frequencies serve all these symmetric taps, if that is known."""
    ledger = _ledger.get()
    if ledger is None:
        return None
    if ledger.needs is not None:
        ledger.needs.append(jnp.stack([_needed(own) for own in taps]).max())
    return next(ledger.limits, None)


def _needed(taps: jax.Array) -> jax.Array:
    gains = jnp.abs(jnp.fft.rfft(taps))
    negligible = gains <= _TOLERANCE * jnp.finfo(taps.dtype).eps * jnp.abs(taps).sum()
    count = jnp.where(negligible, 1, jnp.arange(1, len(gains) + 1)).max()
    return jnp.minimum(-(-count // _MULTIPLE) * _MULTIPLE, len(gains))
