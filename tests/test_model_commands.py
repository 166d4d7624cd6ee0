import json
import runpy

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from dnfsim.models import standard
from tests.cosivina_reference import Simulator, document
from tests.test_cosivina import FIELD, OTHERS

ARCHITECTURE = document(FIELD, *OTHERS, ("=1+1", "BoostStimulus", {"amplitude": 0}), deltaT=0.5, tZero=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.json").write_text(json.dumps(ARCHITECTURE))


def command(line):
    return CliRunner().invoke(main, line.split())


def test_sweep_writes_the_full_grid_with_the_last_path_fastest():
    result = command(
        "sweep m.json --steps 20 --vary u.h=-5:-3:2 --vary lateral.sigmaExc=1:3:3 "
        "--measure sum:u/output --measure max:u --out s.csv --x64 --json"
    )
    assert json.loads(result.stdout)["runs"] == 6
    table = pd.read_csv("s.csv")
    assert list(table.columns) == ["u.h", "lateral.sigmaExc", "sum:u/output", "max:u", "status"]
    assert table["lateral.sigmaExc"].tolist() == [1, 2, 3] * 2
    for h, width, total, _, status in table.itertuples(index=False):
        changed = json.loads(json.dumps(ARCHITECTURE).replace('"h": -4', f'"h": {h}').replace("1.7", str(width)))
        assert (total, status) == (pytest.approx(Simulator(changed).run(20)["u/output"][-1].sum(), abs=1e-10), "ok")


def test_sweep_repeats_netcdf_and_headings_that_look_like_formulas():
    for out in ("s.csv", "s.nc"):
        assert (
            command(
                f"sweep m.json --steps 2 --vary =1+1.amplitude=0:1:2 --measure max:u/output --repeats 2 --out {out}"
            ).exit_code
            == 0
        )
    assert list(pd.read_csv("s.csv").columns) == ["'=1+1.amplitude", "repeat", "max:u/output", "status"]
    assert xr.load_dataset("s.nc")["max:u.output"].shape == (2, 2)


def test_run_writes_netcdf_and_a_picture():
    for out in ("r.nc", "r.png"):
        assert command(f"run m.json --steps 6 --record u/activation --record max:u --out {out}").exit_code == 0
    data = xr.load_dataset("r.nc")
    np.testing.assert_allclose(data["u.activation"], Simulator(ARCHITECTURE).run(6)["u/activation"], atol=1e-5)
    assert (data["steps"][-1], data["time"][-1]) == (6, 4)
    assert matplotlib.image.imread("r.png").std() > 0.05


@pytest.mark.parametrize("model", ["ring", "saved.dnf", "mine.py:ring"])
def test_a_model_is_a_name_a_saved_file_or_a_script(model, tmp_path):
    dnf.save(standard.ring(), "saved.dnf")
    (tmp_path / "mine.py").write_text("from dnfsim.models.standard import ring\n")
    assert command(f"run {model} --steps 9 --set u.tau=10 --save-at 9,0 --out r.npz").exit_code == 0
    np.testing.assert_allclose(
        np.load("r.npz")["u"], dnf.simulate(standard.ring().set({"u.tau": 10}), 9, times=[9, 0])["u"]
    )
    assert json.loads(command(f"info {model} --json").stdout)["parameters"]["left.offset"] == "inf"


OWN_PART = """
import dnfsim as dnf

class Constant(dnf.Part):
    level: dnf.Parameter = dnf.parameter(1.0)

    def output(self, now):
        return self.level
"""


def test_a_saved_model_with_a_users_own_part(tmp_path):
    (tmp_path / "parts.py").write_text(OWN_PART)
    (tmp_path / "t.csv").write_text("t,y\n1,2.9\n2,3.1\n")
    dnf.save(dnf.Network({"c": runpy.run_path("parts.py")["Constant"]((), 2.0), "u": dnf.Node()}), "own.dnf")
    refused = command("info own.dnf")
    assert (refused.exit_code, "--classes FILE.py" in refused.stderr) == (2, True)
    command("run own.dnf --classes parts.py --steps 1 --record c --out r.npz")
    assert np.load("r.npz")["c"].tolist() == [2, 2]
    command("sweep own.dnf --classes parts.py --steps 1 --vary c.level=4,5 --measure c --out s.csv")
    assert pd.read_csv("s.csv")["c"].tolist() == [4, 5]
    command("fit own.dnf t.csv --classes parts.py --free c.level=0:9 --time t --observe y=c --starts 1 --out f.dnf")
    fitted = json.loads(command("info f.dnf --classes parts.py --json").stdout)
    assert fitted["parameters"]["c.level"] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info ring --classes m.json", "Give the .py file"),
        ("run nothing.json --steps 1 --out r.npz", "no model 'nothing.json'"),
        ("run m.json --steps 1 --out r.txt", "must end in .npz"),
        ("run m.json --steps 1 --out missing/r.npz", "no folder missing"),
        ("run m.json --steps 1 --save-at 2 --out r.npz", "from 0 to --steps"),
        ("run m.json --steps 1 --record u/activaton --out r.npz", "Did you mean 'u/activation'?"),
        ("run m.json --steps 1 --set u.hh=1 --out r.npz", "Did you mean 'u.h'?"),
        ("run sheet --steps 100000000 --out r.npz", "GB"),
        ("sweep m.json --steps 1 --vary u.h=1:2 --measure max:u --out s.csv", "LO:HI:COUNT"),
        ("sweep m.json --steps 1 --vary u.h=1:2:2 --measure u --out s.csv", "Measure 'max:u'"),
    ],
)
def test_mistakes_exit_with_status_2_and_write_nothing(line, message, tmp_path):
    result = command(line)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]
