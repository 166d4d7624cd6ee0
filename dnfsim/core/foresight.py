"""What a large sweep finds out about all its runs before it compiles them.

A compiled program does not know the values of parameters, so it must be ready for any. But a sweep can first derive
every run under `survey`, and then compile them `knowing` the greatest answer to each question that was asked.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator, Sequence

import jax


@dataclasses.dataclass
class _Ledger:
    """An entry for each question, in the order in which a model's `derive` asks them."""

    known: Iterator[int]
    answers: list[jax.Array] | None


_ledger: contextvars.ContextVar[_Ledger | None] = contextvars.ContextVar("foresight", default=None)


@contextlib.contextmanager
def _using(ledger: _Ledger) -> Iterator[None]:
    token = _ledger.set(ledger)
    try:
        yield
    finally:
        _ledger.reset(token)


def survey(answers: list[jax.Array]) -> contextlib.AbstractContextManager[None]:
    """In this block, `greatest` adds one run's answers to the list."""
    return _using(_Ledger(iter(()), answers))


def knowing(known: Sequence[int]) -> contextlib.AbstractContextManager[None]:
    """In this block, `greatest` gives what a survey found."""
    return _using(_Ledger(iter(known), None))


def greatest(answer: Callable[[], jax.Array]) -> int | None:
    """The greatest value of a whole number in any run, if that is known."""
    ledger = _ledger.get()
    if ledger is None:
        return None
    if ledger.answers is not None:
        ledger.answers.append(answer())
    return next(ledger.known, None)
