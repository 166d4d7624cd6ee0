import gc
import os
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import pytest

from dnfsim.engine.programs import Compiled

plt.switch_backend("agg")
jax.config.update("jax_numpy_rank_promotion", "raise")

SHARED = Path(__file__).resolve().parents[2] / "shared"

gc.set_threshold(50_000, 20, 100)  # JAX's caches hold millions of objects, which a full collection walks through


@pytest.fixture(autouse=True, scope="module")
def forget_programs():
    """JAX keeps what the tests' own `jit` and `grad` compile. Each holds memory maps, and a process has 65,530."""
    yield
    jax.clear_caches()


@pytest.fixture(autouse=True)
def fresh_axes():
    """A plot goes on the current axes, so no test may leave any for the next."""
    yield
    plt.close("all")


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of data and reference outputs beside the checkout. CI must have it."""
    if not SHARED.is_dir() and not os.environ.get("CI"):
        pytest.skip("needs the data in ../shared")
    os.environ["DNFSIM_DATA"] = str(SHARED / "data")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the command line's compiled programs out of the home folder."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def compilations():
    """A list that grows by one whenever either back end compiles a program."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def fallbacks(monkeypatch):
    """A list of the reasons for which programs were left to XLA after they were traced."""
    seen, compile_it = [], Compiled.__init__

    def watched(self, function, shared, own, backend, device):
        compile_it(self, function, shared, own, backend, device)
        seen.extend([self.backend.reason] * (self.backend.name == "xla" != backend.name))

    monkeypatch.setattr(Compiled, "__init__", watched)
    return seen


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """Commands run in this process leave its JAX settings alone."""
    monkeypatch.setattr("dnfsim.cli.command._keep_compiled_programs", lambda: None)
