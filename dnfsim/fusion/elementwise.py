"""JAX's elementwise primitives, with XLA's results where the processor's differ or are not defined."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dnfsim.fusion import functions
from dnfsim.fusion.arrays import add, clip, full, where
from dnfsim.fusion.graph import Array, Unsupported, apply

_DIRECT = "sub neg abs max min and or xor not eq ne lt le sqrt floor ceil sin cos tan asin acos atan atan2 sinh cosh"


def convert(x: Array, dtype: Any) -> Array:
    """A float becomes the nearest integer that there is, towards 0; NaN becomes 0."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b" and x.dtype != dtype:
        return apply("ne", x, 0)
    if x.dtype.kind != "f" or dtype.kind == "f":
        return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    inside = where((x >= float(low)) & (x < float(high + 1)), x, 0).astype(dtype)
    return where(x >= float(high + 1), high, where(x < float(low), low, inside))


def _divide(op: str, x: Array, y: Array) -> Array:
    """Integers never trap: by 0, the quotient has all bits set and the remainder is `x`."""
    if x.dtype.kind == "f":
        return apply(op, x, y)
    by_zero = apply("eq", y, 0)
    if x.dtype.kind == "i":
        y = where(apply("eq", y, -1) & apply("eq", x, np.iinfo(x.dtype).min), 1, y)
    return where(by_zero, x if op == "rem" else ~full((), 0, x.dtype), apply(op, x, where(by_zero, 1, y)))


def _shift(op: str, kind: str, x: Array, places: Array) -> Array:
    """By all the bits or more, nothing is left but the sign."""
    size, unsigned = x.dtype.itemsize, places.astype(f"u{x.dtype.itemsize}")
    own = f"{kind}{size}"
    shifted = apply(op, x.astype(own), apply("min", unsigned, 8 * size - 1).astype(own)).astype(x.dtype)
    return shifted if kind == "i" else where(unsigned < 8 * size, shifted, 0)


def _select(which: Array, *cases: Array) -> Array:
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = where(which if which.dtype.kind == "b" else which >= number, case, result)
    return result


def _integer_pow(x: Array, y: int) -> Array:
    if y <= 1:
        return x if y == 1 else full(x.shape, 1, x.dtype) if y == 0 else 1 / _integer_pow(x, -y)
    return _integer_pow(x * x, y // 2) * (x if y % 2 else 1)


def _bitcast(x: Array, new_dtype: Any) -> Array:
    if np.dtype(new_dtype).itemsize != x.dtype.itemsize:
        raise Unsupported
    return apply("bitcast", x, dtype=np.dtype(new_dtype))


def _reduce_precision(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    if exponent_bits < np.finfo(x.dtype).nexp or mantissa_bits < np.finfo(x.dtype).nmant:
        raise Unsupported
    return x


def _in_total_order(op: str, x: Array, y: Array) -> Array:
    """Floats compare as their bits do, in which the sign stands apart."""
    if x.dtype.kind == "f":
        bits = [apply("bitcast", each, dtype=np.dtype(f"i{x.dtype.itemsize}")) for each in (x, y)]
        x, y = (where(each < 0, each ^ np.iinfo(each.dtype).max, each) for each in bits)
    return apply(op, x, y)


def _half_turns(cosine: bool, x: Array) -> Array:
    """The sine or cosine of `pi x`, with whole half turns taken off exactly."""
    whole = apply("roundeven", x)
    part = apply("sin", math.pi * (0.5 - abs(x - whole) if cosine else x - whole))
    return where(apply("floor", whole / 2) < whole / 2, -part, part)


def _polynomial(x: Array, *coefficients: Array, unroll: Any = None) -> Array:
    return functools.reduce(lambda total, lower: add(total * x, lower), reversed(coefficients))


def _multiply(x: Array, y: Array, out_dtype: Any = None) -> Array:
    return x * y if out_dtype is None else convert(x, out_dtype) * convert(y, out_dtype)


RULES: dict[str, Callable[..., Array]] = {
    **{name: functools.partial(apply, name) for name in _DIRECT.split()},
    **{name: getattr(functions, name) for name in ("exp", "expm1", "log", "log1p", "logistic", "tanh")},
    **{name: getattr(functions, name) for name in ("erf", "erfc", "erf_inv", "lgamma", "digamma")},
    "add": add,
    "add_any": add,
    **{f"{op}_to": functools.partial(_in_total_order, op) for op in ("eq", "lt", "le")},
    "population_count": functools.partial(apply, "ctpop"),
    "gt": lambda x, y: x > y,
    "ge": lambda x, y: x >= y,
    "div": functools.partial(_divide, "div"),
    "rem": functools.partial(_divide, "rem"),
    "pow": lambda x, y: apply("pow", x, y.astype(x.dtype)),
    "sinpi": functools.partial(_half_turns, False),
    "cospi": functools.partial(_half_turns, True),
    "polynomial": _polynomial,
    "fmuladd": lambda x, y, z: add(x * y, z),
    "square": lambda x: x * x,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "rsqrt": lambda x: 1 / apply("sqrt", x),
    "exp2": lambda x: functions.exp(x * math.log(2)),
    "log2": lambda x: functions.log(x) / math.log(2),
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, x)),
    "is_finite": lambda x: abs(x) < np.inf,
    "clamp": lambda low, x, high: clip(x, low, high),
    "select_n": _select,
    "shift_left": functools.partial(_shift, "shl", "u"),
    "shift_right_logical": functools.partial(_shift, "shr", "u"),
    "shift_right_arithmetic": functools.partial(_shift, "shr", "i"),
    "mul": _multiply,
    "integer_pow": _integer_pow,
    "round": lambda x, rounding_method: apply("roundeven" if rounding_method else "round", x),
    "convert_element_type": lambda x, new_dtype: convert(x, new_dtype),
    "bitcast_convert_type": _bitcast,
    "reduce_precision": _reduce_precision,
}
