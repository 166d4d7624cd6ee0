"""Refusing what cannot fit in memory, before any of it is allocated."""

import math
import os
from collections.abc import Mapping

import jax.numpy as jnp

from dnfsim.core.errors import ModelError

WORKING_COPIES = 4
"""The least number of arrays of its own size that a part needs during a step."""


def memory_size() -> float:
    """The machine's memory in bytes, where the system tells it."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def readable(size: float) -> str:
    """A number of bytes, in gigabytes."""
    return f"{size / 1e9:,.{0 if size >= 1e10 else 1}f} GB"


def require_memory(counts: Mapping[str, int], copies: int) -> None:
    """Raise unless `copies` of all these counts of numbers fit. The message names the largest."""
    needed = sum(counts.values()) * copies * jnp.result_type(float).itemsize
    if needed > memory_size():
        largest = max(counts, key=counts.__getitem__)
        raise ModelError(
            f"This needs {readable(needed)}, and the machine has {readable(memory_size())}. "
            f"The largest share is for {largest!r}, with {counts[largest]:,} numbers. Make it smaller."
        )
