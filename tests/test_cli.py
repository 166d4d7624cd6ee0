import json
import subprocess
import sys

import matplotlib.image
import pandas as pd
import pytest
from click.testing import CliRunner

import dnfsim as dnf
from dnfsim.cli.main import main

ROLES = ["--category", "Vowel", "--talker", " TALKER"]


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "dnfsim", *map(str, arguments)], capture_output=True, text=True)


def cues(*arguments):
    return CliRunner().invoke(main, ["cues", *map(str, arguments)])


@pytest.fixture
def table(tmp_path):
    rows = dnf.peterson_barney().query("talker in ['1', '40', '70']").reset_index(drop=True)
    rows.loc[1, "F3"], rows.loc[3, "F1"] = 0, 90_000
    rows.loc[5, "talker"], rows.loc[7, "vowel"] = "new", "oy"
    rows.to_csv(tmp_path / "vowels.csv", index=False)
    return tmp_path / "vowels.csv"


def test_cues_prints_one_json_object_with_scores_and_counts(table):
    result = command(
        "cues",
        table,
        *ROLES,
        "--log",
        "--missing",
        0,
        "--test-where",
        "Repetition=2",
        "--json",
        "--x64",
        "--block=talker",
    )
    data = json.loads(result.stdout)
    assert (data["n_train"], data["n_test"], data["cues"]) == (30, 30, ["f0", "F1", "F2", "F3"])
    assert [data[f"n_{key}"] for key in ("missing", "out_of_range", "unknown_talker", "unknown_category")] == [1] * 4
    assert data["talker_identification"] == pytest.approx(29 / 30)
    assert min(data["accuracy"], data["accuracy_probabilistic"], data["arithmetic_accuracy"]) > 0.6


def test_cues_writes_a_row_for_each_test_token_and_a_plot(table, tmp_path):
    rows = pd.read_csv(table).assign(right=0.9)
    rows.replace({"iy": "=iy", "ih": "$i^$"}).to_csv(table, index=False)
    options = "--cues F1,F2 --log --test-where repetition=2 --group group --block talker --listeners right --json"
    written = "--out", tmp_path / "tokens.csv", "--plot", tmp_path / "cue.png", "--show", "f1:=iy,$i^$"
    data = json.loads(cues(table, *ROLES, *options.split(), "--uncompensated", "F2", *written).stdout)
    found = pd.read_csv(tmp_path / "tokens.csv")
    own = rows.loc[found["line"] - 2]
    assert (len(found), set(own["repetition"]), found["category"][0]) == (30, {2}, "'=iy")
    assert found[["talker", "group"]].to_numpy().tolist() == own[["talker", "group"]].to_numpy().tolist()
    assert found["F2 heard"].tolist() == own["F2"].tolist() == pytest.approx(found["F2 compensated"], rel=0.01)
    assert found["correct"].mean() == (found["response"] == found["category"]).mean() == pytest.approx(data["accuracy"])
    by_category = found.groupby("category")["correct"].mean()
    assert data["by_category"]["oy"] == {"n": 1, "accuracy": 0, "accuracy_probabilistic": 0, "listeners": 0.9}
    assert data["rmse"] == pytest.approx(((by_category - 0.9) ** 2).mean() ** 0.5)
    assert matplotlib.image.imread(tmp_path / "cue.png").std() > 0.05
    assert "own inputs" in cues(table, *ROLES, "--out", table).stderr


def test_cues_holds_out_a_third_and_reports_fields_that_make_no_peak(table):
    result = cues(table, *ROLES, "--cues", "f1, f2", "--identify", "given", "--set", "transform.resting_level=-40")
    assert "40 training and 20 test tokens" in result.stdout
    assert "made no peak in the normalised field: 40" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cues", "F1,F22"], "no column 'F22'. Did you mean 'F2'?"),
        (["--cues", "group"], "line 2, column 'group': 'man' is not a number"),
        (["--cues", "F1,f1"], "'F1' is used twice"),
        (["--log"], "line 3, column 'F3': 0 has no logarithm"),
        (["--test-where", "repetition"], "Write it like repetition=2"),
        (["--test-where", "group=men"], "Did you mean 'man'?"),
        (["--set", "transfrom.beta=2"], "Did you mean 'transform.beta'?"),
        (["--set", "transform.tau=0.5"], "too large for transform.tau"),
        (["--uncompensated", "F22"], "no cue 'F22'. Did you mean 'F2'?"),
        (["--out", "tokens.txt"], "must end in .csv"),
        (["--plot", "p.png", "--show", "F1:iy,ihh"], "category 'ihh'. Did you mean 'ih'?"),
        (["--block", "vowel"], "has the answers"),
        (["--show", "F1"], "Give --plot"),
        (["--identify", "guess"], "'block', 'running', 'given'"),
    ],
)
def test_a_mistake_exits_with_status_2_and_a_message(table, arguments, message):
    result = cues(table, *ROLES, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("name", main.commands)
def test_help_has_an_example_and_the_common_options(name):
    text = CliRunner().invoke(main, [name, "--help"]).stdout
    assert all(word in text for word in (f"dnfsim {name}", "--seed", "--x64", "--json"))


def test_importing_the_package_and_its_command_line_does_not_import_jax():
    code = "import sys, dnfsim, dnfsim.cli.main; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_info_lists_versions_and_devices():
    data = json.loads(CliRunner().invoke(main, ["info", "--json"]).stdout)
    assert data["devices"]
    assert data["versions"]["jax"] == sys.modules["jax"].__version__


def test_demo(tmp_path):
    result = command("demo", "--out", tmp_path / "figures", "--json")
    assert result.returncode == 0, result.stderr
    data = json.loads(result.stdout)
    accuracy = {(len(row["cues"]), row["talker"]): row["accuracy"] for row in data["results"]}
    assert accuracy[2, "given"] - accuracy[2, "none"] >= 0.09
    assert data["fit"]["loss"] < data["fit"]["loss_before"] / 100
    assert data["fit"]["accuracy_before"] + 0.1 < 0.88 < data["fit"]["accuracy"]
    assert min(map(min, data["sweep"]["accuracy"])) < 0.3 < 0.85 < max(map(max, data["sweep"]["accuracy"]))
    assert [matplotlib.image.imread(path).std() > 0.05 for path in data["figures"]] == [True] * 4
