"""Telling whether two requests are the same, from one process or day to the next."""

import dataclasses
import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)


def fingerprint(request: Any) -> str:
    """A hash of all values and settings. Of the user's own code it covers the text, and the variables that it reads."""
    digest = hashlib.sha256()
    for piece in _Walk().pieces(request):
        digest.update(piece if isinstance(piece, bytes) else repr(piece).encode())
    return digest.hexdigest()


def own_code(structure: Any, leaves: Sequence[Any]) -> str:
    """A hash of the user's functions and classes in a flattened tree; empty if there are none.

    A compiled program holds the values that such code read when it was traced, so this is part of its identity.
    """
    code = [*_own_classes(structure), *filter(callable, leaves)]
    return fingerprint(code) if code else ""


@functools.lru_cache(maxsize=64)
def _own_classes(structure: Any) -> list[type]:
    def kinds(node: Any) -> Iterator[type]:
        if node.node_data() is not None:
            yield node.node_data()[0]
        for child in node.children():
            yield from kinds(child)

    return [kind for kind in dict.fromkeys(kinds(structure)) if _is_own(kind.__module__)]


def _is_own(module: str | None) -> bool:
    """Whether a module is the user's, and neither ours, nor Python's, nor an installed package's."""
    package = (module or "__main__").partition(".")[0]
    if package == "__main__":
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (
        package == "dnfsim" or package in sys.stdlib_module_names or "site-packages" in file or "dist-packages" in file
    )


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def pieces(self, value: Any) -> Iterator[Any]:
        if isinstance(value, jax.core.Tracer):
            yield id(value)
        elif eqx.is_array(value):
            keyed = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
            array = np.asarray(jax.random.key_data(value) if keyed else value)
            yield array.dtype.str, array.shape
            yield array.tolist() if array.dtype.hasobject else array.tobytes()
        elif isinstance(value, _PLAIN):
            yield (value,)
        elif isinstance(value, set | frozenset):
            yield sorted(map(fingerprint, value))
        else:
            members = self._members(value)
            yield len(members)
            for member in members:
                yield from self.pieces(member)

    def _members(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return [type(value), *(getattr(value, field.name, None) for field in dataclasses.fields(value))]
        if id(value) in self._seen:  # code can refer to itself
            return []
        self._seen[id(value)] = value
        if isinstance(value, type):
            own = [item for kind in value.__mro__ if _is_own(kind.__module__) for item in vars(kind).items()]
            # Of the special names, only `__call__` bears on a run. The others differ from one process to the next.
            return [value.__name__, *(i for i in own if i[0] == "__call__" or not i[0].startswith(("__", "_abc")))]
        if isinstance(value, property):
            return [value.fget]
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if isinstance(value, types.FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or () if _is_filled(cell)]
            if not _is_own(value.__module__):
                return [value.__name__, cells]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, _globals_read(value), cells]
        if hasattr(value, "to_numpy"):
            return [np.asarray(value), np.asarray(getattr(value, "columns", ()))]
        return [type(value), getattr(value, "__dict__", None) if _is_own(type(value).__module__) else _name(value)]


def _is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _name(value: Any) -> str:
    return getattr(value, "__name__", None) or repr(value).partition(" at 0x")[0]


def _globals_read(function: types.FunctionType) -> list[Any]:
    """The global variables that a function names, and those that it may take from the user's own modules."""

    def instructions(code: types.CodeType) -> list[dis.Instruction]:
        inner = (instructions(each) for each in code.co_consts if isinstance(each, types.CodeType))
        return sum(inner, list(dis.get_instructions(code)))

    loads = instructions(function.__code__)
    named = [load.argval for load in loads if load.opname in ("LOAD_ATTR", "LOAD_METHOD")]
    found = [function.__globals__.get(load.argval) for load in loads if load.opname == "LOAD_GLOBAL"]
    modules = [vars(each) for each in found if isinstance(each, types.ModuleType) and _is_own(each.__name__)]
    return found + [module[name] for module in modules for name in named if name in module]
