"""What the device can do at best, and how much of that a run asks for."""

import math
import platform
import resource
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp

import dnfsim as dnf
from benchmarks.timing import race
from dnfsim.engine import devices
from dnfsim.engine.backends import backend_for
from dnfsim.engine.batch import Batch
from dnfsim.engine.protocol import plan
from dnfsim.engine.simulate import as_key, as_start
from dnfsim.sweeping.designs import lay_out
from dnfsim.sweeping.survey import surveyed


def describe() -> dict[str, Any]:
    """The hardware, with the best measured rates of a float32 matrix product and of a pass over memory."""
    cpu, information = devices.on_cpu(), Path("/proc/cpuinfo")
    names = information.read_text().partition("model name")[2] if information.exists() else ""
    processor = names.partition("\n")[0].strip(" \t:") or platform.processor()
    side, length, count = (2048, 2**26, 1) if cpu else (8192, 2**28, devices.lanes())
    matrix, vector = (jax.random.uniform(jax.random.key(0), shape) for shape in ((side, side), (length,)))
    product, negate = jax.jit(lambda a: jnp.matmul(a, a, precision="highest")), jax.jit(jnp.negative, donate_argnums=0)

    def stream() -> jax.Array:
        nonlocal vector
        for _ in range(10):
            vector = negate(vector)
        return vector

    seconds = race({"product": lambda: product(matrix), "memory": stream}, 7)
    return {
        "device": f"{devices.lanes()} cores of {processor}" if cpu else f"{count} x {jax.devices()[0].device_kind}",
        "cpu": cpu,
        "jax": jax.__version__,
        "operations_per_second": count * 2 * side**3 / seconds["product"]["fastest"],
        "bytes_per_second": count * 10 * 2 * vector.nbytes / seconds["memory"]["fastest"],
    }


def peak_memory() -> int:
    """The most bytes so far: on an accelerator its own, and on a CPU the whole process's, with Python and JAX."""
    if devices.on_cpu():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return max(device.memory_stats()["peak_bytes_in_use"] for device in jax.local_devices())


def cost(model: dnf.Model, grid: Mapping[str, Any], steps: int, measure: str) -> tuple[float, float]:
    """The operations in the matrix products of one run of a sweep, counted in its program, and its state's bytes."""
    model, runs = lay_out(model, grid, None, None)
    batch = Batch(model, plan(model, steps * model.clock()[1], measure=measure), as_start(None), as_key(0))
    run = devices.footprint(model)
    batch = surveyed(batch, runs, run, backend_for("auto")) if grid else batch
    values = {path: own[0] for path, own in runs.values().items()}
    return _products(jax.make_jaxpr(batch.run)(values, 0).jaxpr), 4 * run.state


def _products(program: Any) -> float:
    """Branches are left out: they hold what a gain of 0 skips."""
    total = 0.0
    for step in program.eqns:
        if step.primitive.name == "dot_general":
            summed = [step.invars[0].aval.shape[i] for i in step.params["dimension_numbers"][0][0]]
            total += 2 * step.outvars[0].aval.size * math.prod(summed)
        elif step.primitive.name != "cond":
            total += step.params.get("length", 1) * sum(map(_products, jax.extend.core.jaxprs_in_params(step.params)))
    return total
