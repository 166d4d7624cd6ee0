"""What is particular to the GPU target: its barriers, its launches, its memory, and the way to NVIDIA's driver."""

import json
import os
import re
import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import dnfsim as dnf
from dnfsim.engine import backends
from dnfsim.engine.loop import repeat
from dnfsim.fusion import gpu_tiles
from dnfsim.fusion.ffi import Handler
from dnfsim.fusion.gpu_launches import Launch
from dnfsim.fusion.gpu_program import GpuProgram
from dnfsim.fusion.graph import Unsupported
from dnfsim.fusion.plan import Choose, Repeat
from dnfsim.fusion.ptx import ptx_for
from tests.emulator import Emulator
from tests.fusion import any_card, assert_as_xla, fused
from tests.test_fusion_programs import banded, settle

pytestmark = pytest.mark.usefixtures("quick_xla")

STATES = np.random.default_rng(0).normal(size=(100, 70)).astype("f4")
BATCH = jax.vmap(settle, (0, None))
WAIT = "call void @wait()"


def test_a_missing_barrier_changes_the_result():
    def smoothed(states):
        return lax.fori_loop(
            0, 9, lambda _, u: jnp.roll(jnp.tanh(jnp.flip(jnp.sin(u), 1)) @ banded(70, 30), 9, 1), states
        )

    texts = []
    (truth,), _ = fused(smoothed, [STATES], Emulator(edit=lambda text: texts.append(text) or text))
    np.testing.assert_allclose(truth, smoothed(STATES), atol=1e-5)
    pieces, seen = texts[0].split(WAIT), []
    for cut in range(1, len(pieces)):
        without = WAIT.join(pieces[:cut]) + WAIT.join(pieces[cut:])
        (result,), _ = fused(smoothed, [STATES], Emulator(edit=lambda _, without=without: without))
        seen.append(not np.array_equal(result, truth))
    # Two are spare: one between nests whose points fall to the same threads, and one before a tile that never comes.
    assert sum(seen) >= max(len(seen) - 2, 4)


def test_blocks_that_share_their_memory_change_the_result():
    def shared_by_all(text):
        return re.sub(r"(%v\d+) = sext i32 %v1 to i64", r"\1 = add i64 0, 0", text)

    (truth,), _ = fused(BATCH, [STATES, banded(70, 30)], Emulator(shared_bytes=0))
    (result,), _ = fused(BATCH, [STATES, banded(70, 30)], Emulator(shared_bytes=0, edit=shared_by_all))
    assert not np.allclose(result, truth)


def test_a_whole_run_is_one_launch_with_its_state_in_shared_memory():
    compiled = assert_as_xla(BATCH, STATES, banded(70, 30), target=Emulator(), roundings=2000)
    (run,) = [each for each in compiled.launches if each.shared.size]
    assert all(isinstance(step, Launch) for step in compiled.steps)
    assert (run.blocks, run.spilled.size) == (4, 0)
    accesses = set(re.findall(r"\b(?:ld|st)\.(\w+)", ptx_for([run]).decode()))
    assert accesses == {"param", "global", "shared"}


@pytest.mark.gpu
@pytest.mark.parametrize("runs", [1, 7, 45])
def test_a_run_that_diverges_changes_no_bit_of_another_on_a_card(runs):
    states, card = STATES[: runs + 2].copy(), any_card(np.random.default_rng(runs))
    (sound,), _ = fused(BATCH, [states, banded(70, 3)], card)
    states[0, 5], states[-1, 9] = np.inf, np.nan
    (spoilt,), _ = fused(BATCH, [states, banded(70, 3)], card)
    np.testing.assert_array_equal(spoilt[1:-1], sound[1:-1])
    assert np.isnan(spoilt[[0, -1]]).any(1).all()


@pytest.mark.gpu
def test_loops_and_branches_around_many_runs_are_left_to_xla(monkeypatch):
    def turn(state):
        count, states = state
        states = lax.cond(count % 2 == 0, lambda u: BATCH(u, banded(70, 5)), jnp.cos, states)
        return count + 1, states - states.mean() * jnp.flip(states, 0)

    def nested(states):
        return repeat(lambda _, u: lax.while_loop(lambda own: own[0] < 3, turn, (0, u))[1], states, 2)

    monkeypatch.setattr(gpu_tiles, "_WORTH_A_LAUNCH", 1)
    compiled = assert_as_xla(nested, STATES[:40], target=any_card(np.random.default_rng(0)), roundings=2000)
    (outer,) = [step for step in compiled.steps if isinstance(step, Repeat)]
    (inner,) = [step for step in outer.body if isinstance(step, Repeat)]
    assert (outer.turns, inner.turns) == (2, None) and any(isinstance(step, Choose) for step in inner.body)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(50_001,), (101, 101), (3, 977, 2), (40, 300)])
def test_a_long_sum_is_shared_among_threads(shape):
    def sums(x):
        return x.sum(), x.max(), (x > 3).any(), jnp.argmin(x), jnp.vdot(x, x), x.sum(len(shape) // 2)

    x = np.random.default_rng(0).normal(1, size=shape).astype("f4")
    assert_as_xla(sums, x, target=any_card(np.random.default_rng(0)), absolute=50.0)


def test_a_model_that_is_too_large_is_refused():
    jaxpr = jax.make_jaxpr(lambda x: x + 1)(jax.ShapeDtypeStruct((2**16, 2**15), np.float32))
    with pytest.raises(Unsupported, match="this large"):
        GpuProgram(jaxpr, Emulator())


@pytest.mark.parametrize(("streamed", "message"), [(False, "ZeroDivisionError"), (True, "GPU context")])
def test_a_fault_in_a_launch_is_an_error_of_xlas(streamed, message):
    """A CPU's refusal to give a stream shows that the right one of XLA's services was asked."""
    handler = Handler(lambda *_: 1 / 0, "cpu")
    handler.streamed = streamed
    with pytest.raises(Exception, match=message):
        jax.block_until_ready(jax.jit(lambda x: handler([x], [jax.ShapeDtypeStruct((), x.dtype)], {}))(1.0))


def test_a_gpu_has_the_fused_back_end_only_by_name(monkeypatch):
    monkeypatch.setattr(backends, "on_cpu", lambda: False)
    with pytest.raises(dnf.ModelError, match="this kind of accelerator"):
        backends.backend_for("fused")
    monkeypatch.setattr(backends, "on_nvidia", lambda: True)
    assert [backends.backend_for(own).name for own in ("auto", "fused", "xla")] == ["xla", "fused", "xla"]
    assert "by name" in backends.backend_for("auto").reason


DRIVER = r"""
#include <stdio.h>
#include <string.h>
typedef unsigned long long word;
int cuInit(unsigned flags) { return flags; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGet(int *device, int number) { *device = 40 + number; return 0; }
int cuDeviceGetAttribute(int *value, int what, int device) { *value = 1000 * what + device; return 0; }
int cuLibraryLoadData(word *library, const char *code, void *a, void *b, unsigned c, void *d, void *e, unsigned f) {
  *library = 7;
  return !strstr(code, ".entry launch0") || c || f;
}
int cuLibraryGetKernel(word *entry, word library, const char *name) {
  *entry = 100 * library + name[6] - '0';
  return 0;
}
int cuKernelSetAttribute(int what, int value, word entry, int device) {
  return printf("[\"set\", %d, %d, %llu, %d]\n", what, value, entry, device) < 0;
}
int cuLaunchKernel(word entry, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty, unsigned tz,
                   unsigned shared, word stream, word **arguments, void *extra) {
  if (stream == 13) return 701;
  return printf("[\"launch\", %llu, %u, %u, %u, %llu, %llu, %llu]\n", entry, x * y * z, tx * ty * tz, shared, stream,
                arguments[0][0], arguments[0][1]) < 0;
}
int cuLibraryUnload(word library) { return printf("[\"unload\", %llu]\n", library) < 0; }
#define OFFER(function) if (!strcmp(name, #function)) *found = function;
int cuGetProcAddress_v2(const char *name, void **found, int version, word flags, int *status) {
  *found = 0;
  OFFER(cuInit) OFFER(cuDriverGetVersion) OFFER(cuDeviceGet) OFFER(cuDeviceGetAttribute) OFFER(cuLibraryLoadData)
  OFFER(cuLibraryGetKernel) OFFER(cuKernelSetAttribute) OFFER(cuLaunchKernel) OFFER(cuLibraryUnload)
  return 0;
}
"""
CALLER = """
import gc, json, types, jax, pytest
import dnfsim as dnf
from dnfsim.fusion.cuda import Card
from dnfsim.fusion.gpu_program import GpuProgram
from tests.test_fusion_gpu import BATCH, STATES, Emulator, banded

card = Card(types.SimpleNamespace(local_hardware_id=2, client=jax.devices()[0].client))
launches = GpuProgram(jax.make_jaxpr(BATCH)(STATES, banded(70, 30)), Emulator(edit=lambda text: text)).launches
(run,) = [each for each in launches if each.shared.size]
start = card.load([run])
start(0, 2**40, [2**41, 2**42])
with pytest.raises(dnf.DnfsimError, match="CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"):
    start(0, 13, [0, 0])
del start
gc.collect()
print(json.dumps(["ours", *card.limits, run.blocks, run.threads, run.shared.size]))
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler")
def test_nvidias_bindings_hand_the_driver_what_is_meant(tmp_path):
    """The driver is one that only says what it is asked. The numbers 8, 16 and 97 are those of cuda.h."""
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", tmp_path / "libcuda.so.1", "-xc", "-"], input=DRIVER.encode(), check=True
    )
    own = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    output = subprocess.run([sys.executable, "-c", CALLER], env=own, stdout=subprocess.PIPE, check=True).stdout
    said = {name: values for name, *values in map(json.loads, output.splitlines())}
    processors, room, blocks, threads, shared = said.pop("ours")
    assert (processors, room) == (16_042, 97_042)
    assert said == {
        "set": [8, shared, 700, 42],
        "launch": [700, blocks, threads, shared, 2**40, 2**41, 2**42],
        "unload": [7],
    }
