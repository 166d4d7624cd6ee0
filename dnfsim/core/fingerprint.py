"""Telling whether two requests are the same, from one process or day to the next."""

import dataclasses
import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

_PACKAGES = "dnfsim jax jaxlib equinox diffrax optimistix lineax optax numpy scipy pandas xarray"
_LIBRARIES = sys.stdlib_module_names | set(_PACKAGES.split())
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)


def fingerprint(request: Any) -> str:
    """A hash of all values and settings. Of the user's own code it covers the text, and the variables that it reads."""
    digest = hashlib.sha256()
    for piece in _Walk().pieces(request):
        digest.update(piece if isinstance(piece, bytes) else repr(piece).encode())
    return digest.hexdigest()


def _is_own(module: str | None) -> bool:
    return (module or "__main__").partition(".")[0] not in _LIBRARIES


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def pieces(self, value: Any) -> Iterator[Any]:
        if eqx.is_array(value):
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
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            code = [value.__code__, value.__defaults__, value.__kwdefaults__, _globals_read(value)]
            return [*code, cells] if _is_own(value.__module__) else [value.__name__, cells]
        if hasattr(value, "to_numpy"):
            return [np.asarray(value), np.asarray(getattr(value, "columns", ()))]
        return [type(value), getattr(value, "__dict__", None) if _is_own(type(value).__module__) else _name(value)]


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
