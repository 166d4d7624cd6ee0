"""A user's code runs once for all steps, trials and runs, so NumPy's random numbers would be the same in each."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from dnfsim.core.errors import ModelError


def require_repeatable(function: Callable[[], Any], remedy: str) -> None:
    """Raise if two traces of the function hold other numbers."""
    if _numbers(function) != _numbers(function):
        raise ModelError(f"it draws random numbers outside JAX, which would be drawn only once. {remedy}")


def _numbers(function: Callable[[], Any]) -> list[bytes]:
    traced = jax.make_jaxpr(lambda: function())()  # JAX would remember the function itself
    read = [*(each for equation in traced.eqns for each in equation.invars), *traced.jaxpr.outvars]
    values = [*traced.consts, *(each.val for each in read if isinstance(each, Literal))]
    known = [each for each in values if not isinstance(each, jax.core.Tracer)]
    return [
        np.asarray(each).tobytes() for each in known if isinstance(getattr(each, "dtype", np.dtype(float)), np.dtype)
    ]
