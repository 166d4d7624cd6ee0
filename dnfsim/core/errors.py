"""The errors that a user's mistake raises."""

import contextlib
import contextvars
import difflib
import numbers
from collections.abc import Iterable, Iterator

_USE_JAX = "it uses `if`, NumPy or `math` on a value of the run. Use jnp.where and other jax.numpy functions."

in_command = contextvars.ContextVar("in_command", default=False)


class DnfsimError(ValueError):
    """A mistake in a model, a request or a table. The message says what to try."""


class ModelError(DnfsimError):
    """A model, or a request to run one, is wrong."""


class DataError(DnfsimError):
    """A table cannot be read or used."""


class DnfsimWarning(UserWarning):
    """Something that was asked for, but may not be what was meant."""


class PartError(ModelError):
    """A `ModelError` that names the part at fault."""


@contextlib.contextmanager
def blame(name: str, owner: object) -> Iterator[None]:
    """Put a part's name on whatever goes wrong inside it. `owner` is the part, or words for it."""
    try:
        yield
    except PartError:
        raise
    except (TypeError, ValueError) as error:
        kind = owner if isinstance(owner, str) else type(owner).__name__
        traced = type(error).__name__.startswith(("Tracer", "Concretization"))  # by name, so as not to import JAX
        raise PartError(f"{kind} {name!r}: {_USE_JAX if traced else error}") from error


def advice(python: str, command: str) -> str:
    """Whichever the user can follow, in a script or on the command line."""
    return command if in_command.get() else python


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the known names."""
    names = list(known)
    by_case = {other.casefold(): other for other in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_case, n=1)
    if nearest:
        return f"Did you mean {by_case[nearest[0]]!r}?"
    if not names:
        return "There are none to choose from."
    return "Choose from " + ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else ".")


def positive_count(name: str, value: object) -> int:
    """`value`, if it is a whole number above 0."""
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ModelError(f"{name} is {value!r}. Give a whole number above 0.")
    return int(value)
