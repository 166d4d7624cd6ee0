"""Sweeps and experiments that stream to Zarr, and resume."""

import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from dnfsim.engine.chunks import RowProgram
from tests.models import chain, leaky_node, runaway, small_field

LEVEL = 1.0
GRID = {"u.resting_level": [-6, -5, -4], "cue.amplitude": np.linspace(3, 8, 7)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noisy(model=None, grid=GRID, duration=10, **options):
    options = {"measure": ["u", "max:u/output"], "repeats": 2, "chunk_size": 5} | options
    return dnf.sweep(model or small_field(noise=dnf.Noise(1.0)), grid, duration, **options)


def files(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def test_a_store_holds_what_memory_would():
    options = {"record": {"path": "max:u"}, "times": [0, 5], "conditions": {"u.tau": [5, 9]}}
    xr.testing.assert_equal(noisy(store="s.zarr", **options), noisy(**options))
    opened = xr.open_zarr("s.zarr")
    assert set(opened.data_vars) == {"u", "max_u.output", "path", "status"}
    assert opened["u"].dims == (*GRID, "condition", "repeat", "x")
    assert (opened["status"] == "ok").all()


@pytest.mark.parametrize("grid", [{}, {"u.self_excitation": [0.5, 50.0, 0.0]}])
def test_single_and_failed_runs_are_stored_and_not_run_again(grid, monkeypatch):
    first = dnf.sweep(runaway(), grid, 200, store="s.zarr", chunk_size=1).load()
    xr.testing.assert_equal(first, dnf.sweep(runaway(), grid, 200, chunk_size=1))
    monkeypatch.setattr(RowProgram, "_program", None)
    xr.testing.assert_equal(dnf.sweep(runaway(), grid, 200, store="s.zarr"), first)


@pytest.mark.parametrize("writes", [0, 4, 17])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_sweep_resumes_to_the_same_bits(writes, fault, monkeypatch):
    write, left = zarr.Array.__setitem__, iter(range(writes))

    def failing(array, place, values):
        if array.basename not in (*GRID, "x", "repeat") and next(left, None) is None:
            raise fault
        write(array, place, values)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, dnf.DnfsimError)) as stop:
        patch.setattr(zarr.Array, "__setitem__", failing)
        noisy(store="s.zarr")
    assert stop.type is KeyboardInterrupt or "No space left on device. What is stored is kept" in str(stop.value)
    partial = xr.open_zarr("s.zarr")
    assert (partial["status"] == "").any()
    assert partial["u"].where(partial["status"] == "ok", 0).notnull().all()
    xr.testing.assert_equal(noisy(store="s.zarr"), noisy())


def test_lost_and_empty_files_are_made_again_under_any_chunk_size():
    noisy(store="s.zarr")
    Path("s.zarr/u/1.2.0.0").unlink()
    Path("s.zarr/status/2.0.0").write_bytes(b"")
    xr.testing.assert_allclose(noisy(store="s.zarr", chunk_size=11), noisy(), atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"duration": 11},
        {"dt": 0.5},
        {"repeats": 3},
        {"solver": "heun"},
        {"measure": {"u": "u/output", "max:u/output": "max:u/output"}},
        {"grid": GRID | {"u.resting_level": [-6, -5, -4.001]}},
        {"model": small_field(noise=dnf.Noise(1.0), tau=10.5)},
        {"model": small_field(noise=dnf.Noise(1.0), output_function="rectified")},
    ],
)
def test_a_store_from_other_settings_is_refused_and_untouched(change):
    noisy(store="s.zarr")
    before = files("s.zarr")
    with pytest.raises(dnf.DnfsimError, match="another model"):
        noisy(store="s.zarr", **change)
    assert files("s.zarr") == before


def test_so_is_another_precision_and_anything_that_is_no_store(x64):
    import jax

    with jax.enable_x64(False):
        noisy(store="s.zarr")
    xr.Dataset({"mine": 1}).to_zarr("other.zarr", zarr_format=2)
    Path("file.zarr").write_text("notes")
    before = files(".")
    for name, message in {"s.zarr": "another model", "other.zarr": "not a whole", "file.zarr": "not a whole"}.items():
        with pytest.raises(dnf.DnfsimError, match=message):
            noisy(store=name)
    assert files(".") == before


@pytest.mark.parametrize("name", ["u/1.2.0.0", "status/2.0.0", "max_u.output/0.0.0", "cue.amplitude/0", "repeat/0"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: bytes(len(b)), lambda b: b[:-6] + b"?" + b[-5:]]
)
def test_damaged_files_are_read_by_nobody_and_made_again(name, damage):
    whole = noisy(store="s.zarr").load()
    before, file = files("s.zarr"), Path("s.zarr", name)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises((RuntimeError, ValueError)):
        xr.open_zarr("s.zarr").load()
    xr.testing.assert_equal(noisy(store="s.zarr"), whole)
    assert files("s.zarr") == before


def test_a_damaged_list_of_arrays_is_made_again_and_a_result_outlasts_its_store():
    first = noisy(store="s::t.zarr")
    Path("s::t.zarr/.zmetadata").write_bytes(b"")
    xr.testing.assert_equal(noisy(store="s::t.zarr"), noisy())
    shutil.rmtree("s::t.zarr")
    noisy(store="s::t.zarr", seed=1)
    xr.testing.assert_equal(first, noisy())


def test_a_block_is_on_the_disk_before_its_status_is_written(monkeypatch):
    seen = []
    monkeypatch.setattr("dnfsim.io.store.sync", lambda path: seen.append((path, Path("s.zarr/status/0").exists())))
    dnf.sweep(leaky_node(), {"u.tau": [5]}, 10, store="s.zarr")
    assert (Path("s.zarr/u/0"), False) in seen and (Path("s.zarr/status/0"), True) in seen


def test_every_folder_can_exist_on_windows():
    labels = ["max:u", "max_u", "MAX_U", "aux", "θ?", "d(u)/d(x).", "a\\b", ".zarray", "Status"]
    measure = {label: lambda view, n=n: view["u"] * 0 + n for n, label in enumerate(labels)}
    result = dnf.sweep(leaky_node(), {"u.tau": [5]}, 1, measure=measure, store="s.zarr")
    assert [result[label].item() for label in labels] == list(range(len(labels)))
    folders = [path.name.lower() for path in Path("s.zarr").iterdir() if path.is_dir()]
    assert len(set(folders)) == len(folders) and "aux" not in folders
    assert not [name for name in folders if set(name) & set('<>:"\\|?*') or name.endswith(".")]
    opened = xr.open_zarr("s.zarr").drop_vars("status")
    assert {own.long_name: own.values[0] for own in opened.values()} == {label: n for n, label in enumerate(labels)}


def test_an_experiment_resumes():
    model = chain(s=dnf.Boost(), u=dnf.Node(noise=dnf.Noise(1.0)))
    phase = dnf.Phase(10, {"s.amplitude": "stimulus strength"}, measure={"end": "u", "u/output": "u/output"})
    trials = {"stimulus strength": [1.0, 4.0, 9.0], "kind": ["weak", "=middle", "strong"]}
    experiment = dnf.Experiment([phase], trials, participants=7, order="shuffled", individual={"u.tau": range(5, 12)})
    whole = dnf.run_experiment(model, experiment, chunk_size=2)
    dnf.run_experiment(model, experiment, store="e.zarr", chunk_size=2)
    Path("e.zarr/status/1.0").unlink()
    pd.testing.assert_frame_equal(dnf.run_experiment(model, experiment, store="e.zarr", chunk_size=2), whole)
    stored = xr.open_zarr("e.zarr").to_dataframe().reset_index()
    for column in ("end", "kind", "stimulus strength", "u.tau"):
        assert stored[column].tolist() == whole[column].tolist()
    with pytest.raises(dnf.DnfsimError, match="another model"):
        dnf.run_experiment(model.set({"u.beta": 3}), experiment, store="e.zarr")


def test_the_command_resumes_after_it_is_killed():
    line = "sweep ring --steps 400 --vary u.tau=5:30:40 --vary u.kernel.excitation_width=3:5:100 --measure max:u --json"
    process = subprocess.Popen([sys.executable, "-m", "dnfsim", *line.split(), "--chunk-size=8", "--out=s.zarr"])
    while len(list(Path("s.zarr/status").glob("*.*0"))) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert 0 < (xr.open_zarr("s.zarr")["status"] == "ok").sum() < 4000
    for out in ("s.zarr", "whole.nc"):
        result = CliRunner().invoke(main, [*line.split(), "--chunk-size=8", "--out", out])
        assert json.loads(result.stdout) == {
            "out": out,
            "runs": 4000,
            "failed": 0,
            "backend": "fused",
            "backend_reason": "",
        }
    np.testing.assert_array_equal(xr.open_zarr("s.zarr")["max_u"], xr.open_dataset("whole.nc")["max:u"])
    refusal = CliRunner().invoke(main, [*line.split(), "--out=s.zarr", "--seed=1"])
    assert (refusal.exit_code, "another model" in refusal.stderr) == (2, True)


@pytest.mark.parametrize("version", [1, 2])
def test_stores_of_every_format_open_and_are_left_alone(version):
    shutil.unpack_archive(Path(__file__).parent / "samples" / f"format{version}_store.zip", "s.zarr")
    stored, before = xr.open_zarr("s.zarr").load(), files("s.zarr")
    done = stored.where(stored["status"] == "ok", drop=True)
    assert 0 < done["u"].size < 4
    np.testing.assert_allclose(done["u"], -5 + done["s.amplitude"] * (1 - 0.9**10), atol=1e-5)
    with pytest.raises(dnf.DnfsimError, match={1: "cannot be resumed safely", 2: "another model"}[version]):
        dnf.sweep(leaky_node(), {"s.amplitude": [1, 2, 3, 4]}, 9 + version, store="s.zarr")
    assert files("s.zarr") == before


def test_what_cannot_fit_in_memory_is_refused_with_its_size(compilations):
    grid = {"u.tau": np.linspace(5, 9, 40_000), "u.beta": np.linspace(1, 4, 50_000)}
    with pytest.raises(dnf.ModelError, match=r"This needs 25,\d{3} GB.*\.zarr"):
        dnf.sweep(small_field(), grid, 100, record="u")
    with pytest.raises(dnf.ModelError, match=r"at once need [\d,]+ GB"):
        dnf.sweep(small_field(), grid, 100, record="u", chunk_size=10**9, store="s.zarr")
    assert not Path("s.zarr").exists()
    assert not [each for each in compilations if "run" in each["fun_name"]]


def test_code_that_reads_a_changed_variable_gives_new_results(monkeypatch):
    class Level(dnf.Part):
        def output(self, now):
            return LEVEL

    def above(view):
        return view["u"] + 10 * LEVEL

    def loss(model):
        return (model.get("u.resting_level") - LEVEL) ** 2

    model = chain(s=Level(()), u=dnf.Node(tau=1.0, resting_level=0.0))
    experiment = dnf.Experiment([dnf.Phase(1, measure={"y": above})])
    for level in (1.0, 2.0):
        monkeypatch.setitem(globals(), "LEVEL", level)
        assert dnf.simulate(model, 1, measure="u")["u"] == level
        assert dnf.sweep(model, {}, 1, measure={"y": above}, store=f"{level}.zarr")["y"] == 11 * level
        assert dnf.run_experiment(model, experiment)["y"].item() == experiment.outcome(model)["y"].item() == 11 * level
        fitted = dnf.fit(leaky_node(), loss, {"u.resting_level": (-9, 9)}, starts=1, steps=30)
        assert fitted.estimates["u.resting_level"] == pytest.approx(level, abs=1e-3)
