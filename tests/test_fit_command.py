import json
import shlex

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main
from tests.cosivina_reference import Simulator, document
from tests.models import leaky_node
from tests.test_cosivina import FIELD, OTHERS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dnf.save(leaky_node(amplitude=9), "node.dnf")
    (tmp_path / "t.csv").write_text(
        "t,y,key,rt\n0,1,go,310\n1,2,go,290\n2,3,,1000\n3,4,go,-4\n4,5,go,330\n5,6,go,270\n"
    )


def command(line):
    return CliRunner().invoke(main, ["fit", *shlex.split(line)])


def test_a_cosivina_file_is_fitted_to_time_courses(tmp_path):
    architecture = document(FIELD, *OTHERS, deltaT=0.5, tZero=1)
    (tmp_path / "m.json").write_text(json.dumps(architecture))
    truth = json.loads(json.dumps(architecture).replace('"h": -4', '"h": -6.5').replace("1.7", "1.2"))
    course = np.array(Simulator(truth).run(30)["u/activation"]).reshape(31, -1)[::3]
    pd.DataFrame({"Time": 1 + 1.5 * np.arange(11), "peak": course.max(1), "mean": course.mean(1)}).to_csv(
        "c.csv", index=False
    )
    result = command(
        "m.json c.csv --free u.h=-8:-5 --free lateral.sigmaExc=0.5:3 --time time --observe peak=max:u/activation "
        "--observe mean=mean:u/activation --out f.dnf --plot f.png --json"
    )
    report = json.loads(result.stdout)
    assert report["estimates"] == pytest.approx({"u.h": -6.5, "lateral.sigmaExc": 1.2}, abs=2e-3)
    assert report["loss"] < 1e-8 and all(0 < error < 0.01 for error in report["standard_errors"].values())
    assert dnf.load("f.dnf").get("u.h") == report["estimates"]["u.h"]
    assert matplotlib.image.imread("f.png").std() > 0.02


def test_counts_reach_the_reference_fit_of_flmp(shared):
    dnf.dataset("audiovisual_5x5").query("observer == 3").to_csv("av.csv", index=False)
    dnf.save(dnf.flmp(dict.fromkeys(["a", "v"], [0.5] * 5), "bd"), "flmp.dnf")
    result = command(
        "flmp.dnf av.csv --counts b=b --counts d=d --probability response --duration 1 --condition a.level=auditory "
        "--condition v.level=visual --free a.supports=1e-6:0.999999 --free v.supports=1e-6:0.999999 --json"
    )
    assert json.loads(result.stdout)["loss"] == pytest.approx(53.38, abs=0.01)


def test_reaction_times_with_a_deadline():
    result = command(
        "node.dnf t.csv --response key --rt rt --activation go=u --threshold 0 --deadline 1000 "
        "--set likelihood.ms_per_unit=10 "
        "--set likelihood.non_decision_sd=30 --free likelihood.non_decision=0:400 --free u.beta=1:5 --out f.dnf --json"
    )
    report = json.loads(result.stdout)
    assert report["estimates"]["likelihood.non_decision"] == pytest.approx(
        300 - 10 * np.log(4 / 9) / np.log(0.9), abs=1
    )
    assert (report["left_out"], report["standard_errors"]["u.beta"]) == ({"a negative RT": [5]}, None)
    assert "1 trials are censored at the deadline." in report["notes"]
    options = "--response key --rt rt --activation go=u --threshold 0 --deadline 1000"
    again = command(f"f.dnf t.csv {options} --free likelihood.non_decision=0:400 --free u.beta=1:5 --json")
    assert json.loads(again.stdout)["loss"] == pytest.approx(report["loss"], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--free u.tau=2:20", "Say what to fit"),
        ("--free u.tau=2 --time t --observe y=u", "Write LO:HI"),
        ("--free u.tau=20:2 --time t --observe y=u", "low < high"),
        ("--free u.tau=2:20 --set u.tau=30 --time t --observe y=u", "outside the bounds"),
        ("--free u.tau=2:20 --time t --observe z=u", "no column 'z'"),
        ("--free u.tau=2:20 --time t --observe y=v", "no signal 'v'"),
        ("--free u.taw=2:20 --time t --observe y=u", "Did you mean 'u.tau'"),
        ("--free u.tau=2:20 --by u.beta=key --time t --observe y=u", "not --free"),
        ("--free u.tau=2:20 --response key --activation stop=u --duration 5", "no response 'go'"),
        ("--free u.tau=2:20 --time t --observe y=u --out node.dnf", "own inputs"),
    ],
)
def test_mistakes_exit_with_a_message(options, message):
    result = command(f"node.dnf t.csv {options}")
    assert result.exit_code == 2 and message in result.stderr


def test_reports_with_groups_and_tidy_files():
    hue, item = dnf.Axis("hue", 24, circular=True, bounds=(0, 360)), dnf.Axis("item", 2)
    parts = {"s": dnf.GaussInput((item, hue), [0, 0], 30, [8, 5], over="hue"), "u": dnf.Field(hue, tau=1)}
    dnf.save(dnf.Network(parts, {"in": dnf.Connection("s", "u", sum_over="item")}), "m.dnf")
    rng, who = np.random.default_rng(0), np.arange(400) // 50
    table = pd.DataFrame({"who": who, "g": np.where(who < 4, "=a", "b"), "t": rng.uniform(0, 360, 400)})
    table["n"], table["r"] = (
        (table["t"] + 180).where(who % 2 == 0),
        table["t"] + rng.normal(0, np.where(who < 4, 15, 30)),
    )
    table.to_csv("r.csv", index=False)
    options = "r.csv --report r --activation u --target t --non-target n --duration 2 --condition s.position=t,n"
    result = command(
        f"m.dnf {options} --free likelihood.sd=9:60 --pool likelihood.sd=who --within likelihood.sd=g --split g "
        "--estimates e.csv --predictions p.csv --plot p.png --out f.dnf --json"
    )
    difference = pd.read_csv("e.csv", index_col="parameter").loc["likelihood.sd (g b - =a)"]
    assert (
        5
        < difference["low"]
        < difference["estimate"]
        == pytest.approx(json.loads(result.stdout)["estimates"][difference.name])
    )
    assert set(pd.read_csv("p.csv")["g"]) == {"'=a", "b"}
    assert dnf.load_fit("f.dnf").table.loc[difference.name, "high"] == pytest.approx(difference["high"])
    score = json.loads(command(f"f.dnf {options} --json").stdout)
    assert score["estimates"] == {} and 0 < score["loss"] - json.loads(result.stdout)["loss"] < 100
