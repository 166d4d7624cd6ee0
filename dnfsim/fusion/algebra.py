"""What is known of an elementwise operation before the program runs, given which of its operands are plain numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

COMPARISONS = ("lt", "le", "eq", "ne")

_EXACT: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "convert": np.asarray,
}


def folded(op: str, values: Sequence[Any], dtype: np.dtype) -> Any:
    """The result, or `None`. An operand that is not known is `None` too."""
    if op not in _EXACT or any(value is None for value in values):
        return None
    return _EXACT[op](*values).astype(dtype)


def unchanged(op: str, values: Sequence[Any]) -> int | None:
    """Which operand the result equals, if one must."""
    if op in ("select", "seldom"):
        return None if values[0] is None else 1 if values[0] else 2
    for place in (1, 0) if op in ("add", "mul", "and", "or") else (1,) if op in ("sub", "div") else ():
        if values[place] is not None and values[place] == neutral(
            {"sub": "add", "div": "mul"}.get(op, op), values[place].dtype
        ):
            return 1 - place
    return None


def neutral(op: str, dtype: np.dtype) -> Any:
    """The number that changes nothing under an operation that combines two."""
    if op in ("max", "min") and dtype.kind == "f":
        return dtype.type(np.inf if op == "min" else -np.inf)
    if op in ("max", "min") and dtype.kind != "b":
        return dtype.type(np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min)
    return ~dtype.type(0) if op in ("and", "min") else dtype.type(op == "mul")
