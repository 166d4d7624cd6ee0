"""How JSONlab, which cosivina saves with, spells lists and arrays."""

import contextlib
import functools
import json
import re
from typing import Any, Literal

import numpy as np

from dnfsim.core.errors import ModelError
from dnfsim.formats.cosivina.shapes import trimmed
from dnfsim.io.text import decoded

_WORDS = {"_Inf_": np.inf, "-_Inf_": -np.inf, "_NaN_": np.nan}
# From version 1.9.8 on, JSONlab lists an array with its last index fastest. A file does not name the version,
# but only those write "no inputs" as [], and JSONlab indents with tabs.
_LAST_INDEX_FASTEST = re.compile(r'\t"input": ?\[\]')


def parsed(content: bytes) -> Any:
    """The JSON in a file's bytes, with every array as nested lists."""
    text = decoded(content)
    try:
        return json.loads(
            text, object_hook=functools.partial(_unpacked, "C" if _LAST_INDEX_FASTEST.search(text) else "F")
        )
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise ModelError("This is neither a saved model nor JSON.") from None
        labels = re.findall(r'"label"\s*:\s*"([^"]*)"\s*,\s*"class"', error.doc[: error.pos])
        near = f", in or after the element {labels[-1]!r}" if labels else ""
        raise ModelError(f"The JSON is malformed at line {error.lineno}{near}: {error.msg}.") from None
    except ValueError:
        raise ModelError("The JSON has a number with thousands of digits. Correct it.") from None


def _unpacked(order: Literal["C", "F"], item: dict[str, Any]) -> Any:
    """An array that is empty, or has three dimensions or more, is an object with its size and a flat list."""
    if "_ArraySize_" not in item or item.get("_ArrayIsComplex_") or item.get("_ArrayIsSparse_"):
        return item
    size = listed(item["_ArraySize_"])
    if 0 in size:
        return []
    with contextlib.suppress(TypeError, ValueError):  # what stays an object is refused under its parameter's name
        return np.array(listed(item.get("_ArrayData_")), object).reshape(size, order=order).tolist()
    return item


def listed(value: Any) -> list[Any]:
    """A list of one is written as a bare object, and an empty one as `null`."""
    return [] if value is None else value if isinstance(value, list) else [value]


def array(name: str, value: Any) -> np.ndarray:
    """A number is 1 x 1, a flat list is a row, and a list of lists has a row in each."""

    def numbers(item: Any) -> Any:
        if isinstance(item, list):
            return [numbers(inner) for inner in item]
        return _WORDS[item] if isinstance(item, str) else float(item)

    try:
        values = np.array(numbers(listed(value)), dtype=np.float64, ndmin=2)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ModelError(f"{name} is {str(value)[:60]!r}, but must be a number or an array of numbers.") from None
    return values.reshape(trimmed(values.shape))


def number(name: str, value: Any) -> np.ndarray:
    """An array that must have one value."""
    values = array(name, value)
    if values.size != 1:
        raise ModelError(f"{name} has {values.size} values, but must be one number.")
    return values.reshape(())
