"""Several devices, several processes, and devices that are not here."""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from dnfsim.core.limits import allowance
from dnfsim.engine import devices
from dnfsim.models import standard
from tests.models import small_field

JOB = """
import json, sys
import jax, numpy as np
import dnfsim as dnf
from dnfsim.engine.batching import RowProgram
from tests.test_devices import results

if sys.argv[1] == "distributed":
    jax.distributed.initialize()
used, program = [], RowProgram._program
RowProgram._program = lambda self, *rest: used.append(rest[1].id) or program(self, *rest)
report = results(sys.argv[2]) | {"devices": sorted(set(used)), "chunks": len(used)}
if jax.process_count() > 1:
    try:
        dnf.sweep(dnf.Network({"u": dnf.Node(tau=5.0 + jax.process_index())}), {}, 1)
    except dnf.DnfsimError as error:
        report["refusal"] = str(error)
print(json.dumps(report))
"""


def results(store):
    model = dnf.Network({"u": dnf.Node(noise=dnf.Noise(1.0))})
    grid = {"u.tau": np.linspace(5, 9, 7)}
    with jax.enable_x64():
        runs = [dnf.sweep(model, grid, 9, repeats=3, chunk_size=2, store=path)["u"] for path in (None, store)]

    def loss(fitted):
        return (dnf.simulate(fitted, 9, measure="u")["u"] + 3) ** 2

    fit = dnf.fit(model, loss, {"u.resting_level": (-8, 0)}, starts=4, steps=40)
    return {
        "memory": runs[0].values.tolist(),
        "store": runs[1].values.tolist(),
        "fit": float(fit.estimates["u.resting_level"]),
    }


def tasks(arguments, count, **environment):
    """The outputs of processes that see what SLURM's srun would show them, on the loopback address."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    slurm = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "localhost", "SLURM_NTASKS": str(count), "SLURM_LOCALID": "0"}
    own = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    own |= slurm | {"JAX_PLATFORMS": "cpu", "JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    processes = [
        subprocess.Popen(
            [sys.executable, *arguments], env=own | environment | {"SLURM_PROCID": str(i)}, stdout=subprocess.PIPE
        )
        for i in range(count)
    ]
    try:
        outputs = [process.communicate(timeout=300)[0].decode().splitlines() for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * count
    return [json.loads(line) for lines in outputs for line in lines if line.startswith("{")]


def assert_as_alone(report, tmp_path):
    alone = results(tmp_path / "alone.zarr")
    for key in ("memory", "store"):
        np.testing.assert_allclose(report[key], alone[key], atol=1e-12)
    assert report["fit"] == pytest.approx(alone["fit"], abs=1e-3)


def test_every_local_device_is_used_and_changes_no_result(tmp_path):
    (report,) = tasks(["-c", JOB, "alone", str(tmp_path / "s.zarr")], 1, JAX_NUM_CPU_DEVICES="3")
    assert report["devices"] == [0, 1, 2]
    assert_as_alone(report, tmp_path)


def test_two_processes_share_a_sweep_and_a_fit(tmp_path):
    first, second = tasks(["-c", JOB, "distributed", str(tmp_path / "s.zarr")], 2)
    assert not set(first.pop("devices")) & set(second.pop("devices"))
    assert first.pop("chunks") > 0 < second.pop("chunks")
    assert first == second
    assert "different models" in first["refusal"]
    assert_as_alone(first, tmp_path)


def test_the_command_line_under_a_launcher(tmp_path):
    line = ["sweep", "ring", "--steps=20", "--vary=u.tau=5:9:9", "--measure=max:u", "--json"]
    reports = tasks(["-m", "dnfsim", *line, "--distributed", f"--out={tmp_path / 's.zarr'}"], 2)
    assert [report["runs"] for report in reports] == [9]
    CliRunner().invoke(main, [*line, f"--out={tmp_path / 's.csv'}"])
    alone = pd.read_csv(tmp_path / "s.csv")["max:u"]
    np.testing.assert_allclose(xr.open_zarr(tmp_path / "s.zarr")["max_u"], alone, atol=1e-4)


def test_chunks_follow_the_cache_the_memory_and_the_cores(monkeypatch):
    run = devices.footprint(standard.ring())
    monkeypatch.setattr(devices, "on_cpu", lambda: True)
    monkeypatch.setattr(devices, "lanes", lambda: 3)
    monkeypatch.setattr(devices, "_core_cache", lambda: 2**19)
    small = devices.largest_chunk(run, False)
    monkeypatch.setattr(devices, "_core_cache", lambda: 2**21)
    assert devices.largest_chunk(run, False) // 4 == small
    assert [devices.even_chunk(count, run, False) for count in (1, 7, 300)] == [1, 3, 100]
    sheet = devices.footprint(standard.sheet())
    assert [devices.even_chunk(count, own, True) for count, own in ((7, run), (300, run), (300, sheet))] == [3, 112, 16]
    monkeypatch.setattr(devices, "memory_size", lambda: 1e6)
    assert max(devices.largest_chunk(run, fused) for fused in (False, True)) < small


@pytest.mark.parametrize(
    ("membership", "files", "least"),
    [
        ("0::/slurm/job/task", {"slurm/job/task/memory.max": "max", "slurm/job/memory.max": "4000"}, 4000),
        ("0::/", {"memory.max": "2000", "other/memory.max": "1"}, 2000),
        ("5:cpu:/a\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "30", "memory/memory.limit_in_bytes": "90"}, 30),
        ("0::/user", {}, np.inf),
    ],
)
def test_a_jobs_memory_is_the_least_limit_on_it(tmp_path, membership, files, least):
    for name, text in ({f"sys/fs/cgroup/{n}": t for n, t in files.items()} | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert allowance(tmp_path) == least


@pytest.mark.parametrize("name", ["ring", "sheet", "noisy", "trace"])
def test_a_batch_with_its_gradient_lowers_for_tpu(name):
    model, path, signal = {
        "ring": lambda: (standard.ring(), "u.kernel.excitation_width", "max:u"),
        "sheet": lambda: (standard.sheet(), "u.kernel.excitation_width", "max:u"),
        "noisy": lambda: (small_field(noise=dnf.Noise(1.0, 2.0)), "u.tau", "max:u"),
        "trace": lambda: (dnf.trace(input="-bark-"), "alpha_wp", "max:word"),
    }[name]()

    def run(value):
        return dnf.simulate(model.set({path: value}), 9, measure=signal, varied=[path])[signal]

    exported = jax.export.export(jax.jit(jax.vmap(jax.value_and_grad(run))), platforms=["tpu"])(np.ones(4, np.float32))
    text = exported.mlir_module()
    assert exported.platforms == ("tpu",)
    assert "custom_call" not in text
    assert text.count("stablehlo.dot_general") == text.count("precision = [HIGHEST, HIGHEST]") > 0
