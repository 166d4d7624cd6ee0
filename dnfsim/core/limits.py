"""Refusing what cannot fit in memory, before any of it is allocated."""

import functools
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import jax.numpy as jnp

from dnfsim.core.errors import ModelError

WORKING_COPIES = 4
"""The least number of arrays of its own size that a part needs during a step."""
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # in versions 2 and 1


@functools.cache
def memory_size() -> float:
    """The bytes that this process may use, where the system tells it."""
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    if sys.platform == "linux":
        import resource

        if (most := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            whole = min(whole, most)
    return min(whole, allowance(Path("/")))


def allowance(root: Path) -> float:
    """The least memory limit of the Linux control groups that hold this process, as SLURM and containers set them."""
    membership, limits = root / "proc/self/cgroup", [math.inf]
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            own = Path(group.lstrip("/"))
            files = (
                root / "sys/fs/cgroup" / controller / each / _LIMIT_FILES[controller] for each in (own, *own.parents)
            )
            limits += [float(file.read_text().replace("max", "inf")) for file in files if os.access(file, os.R_OK)]
    return min(limits)


def readable(size: float) -> str:
    """A number of bytes, in gigabytes."""
    return f"{size / 1e9:,.{0 if size >= 1e10 else 1}f} GB"


def require_memory(counts: Mapping[str, int], copies: int) -> None:
    """Raise unless `copies` of all these counts of numbers fit. The message names the largest."""
    needed = sum(counts.values()) * copies * jnp.result_type(float).itemsize
    if needed > memory_size():
        largest = max(counts, key=counts.__getitem__)
        raise ModelError(
            f"This needs {readable(needed)}, and there are {readable(memory_size())} of memory. "
            f"The largest share is for {largest!r}, with {counts[largest]:,} numbers. Make it smaller."
        )
