"""The NVIDIA cards that the driver knows, whether or not JAX does."""

import importlib.util
import os
import subprocess
from typing import NamedTuple

_EXTRAS = {"cuda13": (580, 7.5), "cuda12": (525, 5.2)}
"""The oldest driver and the least compute capability for each."""


class Installed(NamedTuple):
    """A card, with its driver's version."""

    name: str
    driver: int
    capability: float


def installed() -> list[Installed]:
    """Those that this process is allowed to use."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout.splitlines()
        rows = (line.rsplit(",", 2) for line in lines)
        return [Installed(name, int(driver.split(".")[0]), float(capability)) for name, driver, capability in rows]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def visible_count() -> int:
    """How many CUDA will show."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return len(installed()) if listed is None else sum(own not in ("", "-1", "NoDevFiles") for own in listed.split(","))


def why_unused(card: Installed, platforms: str | None) -> str:
    """What to do about a card that JAX does not use. `platforms` is JAX's setting."""
    extra = next((name for name, (a, b) in _EXTRAS.items() if card.driver >= a and card.capability >= b), None)
    if platforms and not {"cuda", "gpu"} & set(platforms.split(",")):
        return f"JAX_PLATFORMS is {platforms}. Unset it."
    if not visible_count():
        return "CUDA_VISIBLE_DEVICES hides it. Unset that, or ask your cluster for a GPU."
    if extra is None:
        return "JAX needs driver {} and compute capability {} at least.".format(*_EXTRAS["cuda12"])
    if importlib.util.find_spec(f"jax_{extra}_plugin"):
        return "JAX could not start CUDA. A folder in LD_LIBRARY_PATH may hide the libraries that came with it."
    return f'In the source folder of dnfsim: pip install ".[{extra}]"'
