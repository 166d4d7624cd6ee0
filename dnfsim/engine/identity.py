"""Telling whether two requests are the same, by what they trace to.

A function can read anything: a global, an attribute, a file. Whatever it read is in its jaxpr, and nothing else is.
"""

import functools
import hashlib
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import Literal

from dnfsim.core.errors import DnfsimError
from dnfsim.fusion.translate import plain


class Identity(NamedTuple):
    """The same in every process.

    Attributes:
        digest: A hash of all operations and numbers.
        callbacks: The user's Python functions that are called during a run, whose results no trace shows.
    """

    digest: str
    callbacks: tuple[Any, ...] = ()

    def require(self, digest: str, path: object) -> None:
        """Raise unless the work in a file, which was saved with that digest, is surely for this request."""
        if digest != self.digest:
            cause = "is from another model, data or settings, or another version of dnfsim or JAX"
        elif self.callbacks:
            cause = "cannot be resumed: the runs call back into Python, and nothing shows whether that code has changed"
        else:
            return
        raise DnfsimError(f"{path} {cause}. It is left as it is. Choose another name, or delete it.")


def identity(value: Any) -> Identity:
    """Of jaxprs, arrays and plain data, in tuples, lists and dicts."""
    return _identity(_pieces(value, True))


def _identity(pieces: Iterator[Any]) -> Identity:
    digest = hashlib.sha256()
    callbacks: list[Any] = []
    for piece in pieces:
        if isinstance(piece, Identity):
            callbacks += piece.callbacks
            piece = piece.digest
        digest.update(piece.encode() + b"\0" if isinstance(piece, str) else piece)
    return Identity(digest.hexdigest(), tuple(callbacks))


_known: dict[bool, weakref.WeakKeyDictionary[Any, Identity]] = {
    rules: weakref.WeakKeyDictionary() for rules in (False, True)
}


def _pieces(value: Any, rules: bool) -> Iterator[Any]:
    if isinstance(value, jax.core.Tracer):
        yield f"traced {value.dtype} {value.shape}"
    elif eqx.is_array(value):
        array = np.asarray(plain(value))
        yield f"{array.dtype.str} {array.shape}"
        yield repr(array.tolist()) if array.dtype.hasobject else array.tobytes()
    elif isinstance(value, Identity):
        yield value
    elif hasattr(value, "eqns"):
        jaxpr = getattr(value, "jaxpr", value)
        if jaxpr not in _known[rules]:  # JAX shares the jaxprs of its own functions, and so do we
            _known[rules][jaxpr] = _identity(_equations(jaxpr, rules))
        yield _known[rules][jaxpr]
        yield from _pieces(list(getattr(value, "consts", ())), rules)
    elif isinstance(value, tuple | list | Mapping):
        yield f"{len(value)} items"
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _pieces(item, rules)
    elif isinstance(value, jax.tree_util.PyTreeDef):
        yield from _pieces((value.node_data(), value.children()), rules)
    elif isinstance(value, eqx.Module):
        yield from _pieces(jax.tree.flatten(value), rules)
    elif hasattr(value, "callback_func"):
        ours = getattr(value.callback_func, "__module__", "").startswith("equinox.")  # it only raises errors
        yield Identity("callback", () if ours else (value.callback_func,))
    else:
        yield repr(value).partition(" at 0x")[0]


def _equations(jaxpr: Any, rules: bool) -> Iterator[Any]:
    numbers: dict[Any, str] = {}

    def made(variables: Any) -> str:
        for variable in variables:
            numbers[variable] = str(len(numbers))
        return " ".join(f"{variable.aval.dtype.name}{variable.aval.shape}" for variable in variables)

    def read(variables: Any) -> Iterator[Any]:
        for each in variables:
            yield from _pieces(np.asarray(each.val), rules) if isinstance(each, Literal) else (numbers[each],)

    yield made([*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        yield from read(equation.invars)
        yield made(equation.outvars)
        if equation.primitive.name.startswith(("custom_jvp", "custom_vjp")):
            yield from _pieces(equation.params["call_jaxpr"], rules)
            yield from _pieces(_derivative(equation) if rules else None, False)
        elif equation.params:
            yield from _pieces(equation.params, rules)
    yield from read(jaxpr.outvars)


def _derivative(equation: Any) -> Any:
    """A custom rule is Python too, and is in no jaxpr until something is differentiated."""
    function = functools.partial(equation.primitive.bind, **equation.primitive.get_bind_params(equation.params))
    shapes = [variable.aval for variable in equation.invars]

    def pulled_back(*arguments: Any) -> Any:
        results, back = jax.vjp(function, *arguments)
        return back(results)

    try:
        return jax.make_jaxpr(pulled_back)(*shapes)
    except Exception:  # then nobody can differentiate it
        return None
