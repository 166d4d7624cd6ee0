"""Every example runs in its quick mode, and the simulated studies show their effects at that size too."""

import runpy
import sys
from pathlib import Path

import matplotlib.image
import pytest

from examples import study

EXAMPLES = Path(study.__file__).parent
CHECKS = {}


def checks(function):
    CHECKS[function.__name__] = function


@checks
def a_not_b(correct, _):
    assert correct.loc["A6"].min() > 0.7
    assert correct.loc["B1", "young"] < 0.4 < 0.8 < correct.loc["B1", "old"]


@checks
def change_detection(table, _):
    correct = table.mean(axis=1)
    assert correct[1] > 0.9
    assert correct[6] < correct[1] - 0.15


@checks
def word_learning(table, _):
    correct = table.mean(axis=1)
    assert correct.iloc[0] < 0.6
    assert correct.iloc[-1] > correct.iloc[0] + 0.25


@checks
def field_to_pool(table, _):
    assert (table["b"] > table["p"]).tolist() == [True, True, False, False]
    assert table["shift"].iloc[1] < -1 < 1 < table["shift"].iloc[2]


@checks
def word_superiority(table, _):
    accuracy = table.loc[15]
    assert accuracy["word"] > accuracy["alone"] + 0.03 > accuracy["nonword"] + 0.03


@checks
def ganong(result, script):
    shifts = script["shifts"](result)
    assert (shifts.xs("decision", level=1) > 0.1).all()
    assert shifts.drop("decision", level=1).abs().max() < 0.01


@checks
def coarticulation(result, script):
    shifts = script["shifts"](result)
    assert abs(shifts["no feedback", "ambiguous"]) < 0.02
    assert shifts.drop(("no feedback", "ambiguous")).min() > 0.1


@checks
def merging_and_after_effect(result, _):
    peaks, errors = result
    assert peaks.iloc[2] > 0.3 * peaks.index[2]
    assert abs(peaks.iloc[-1]) < 0.05
    assert errors[0].abs().max() < 0.02
    assert errors[4].iloc[0] > 2 * errors[4].iloc[-1] > 0.05


@checks
def retuning(changes, script):
    ends = changes.xs("end of words", level=1)
    assert ends["s"].min() > 0.2 > -0.2 > ends["S"].max()
    assert (changes.xs("nonwords", level=1).abs().max(axis=1) < 0.1 * ends.abs().min(axis=1)).all()
    shifts = script["shifts"](changes)
    at_start = shifts["start of words"] / shifts["end of words"]
    assert abs(at_start["error learning"]) < 0.02 < at_start["Hebbian TRACE"] < 0.9 < at_start["belief updating"] < 1.1


@checks
def fit_retuning(result, script):
    assert script["misses"](result[0]).abs().max().max() < 2


@checks
def predictive_coding(courses, _):
    means = courses.mean()
    assert means["predictive coding", "expected"] < 0.5 * means["predictive coding", "unexpected"]
    assert means["activation feedback", "expected"] > means["activation feedback", "unexpected"]


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"__init__", "study", "speech"})
)
def test_example(name, request, tmp_path, monkeypatch, capsys, fallbacks):
    path, run, results = EXAMPLES / f"{name}.py", study.run, []
    if "dnf.dataset(" in path.read_text() or "corpus" in path.read_text():
        request.getfixturevalue("shared")
    monkeypatch.setattr(study, "run", lambda *arguments, **options: results.append(run(*arguments, **options)))
    monkeypatch.setattr(sys, "argv", [name, "--quick", f"--out={tmp_path / 'figure.png'}"])
    script = runpy.run_path(str(path), run_name="__main__")
    assert not fallbacks
    assert any(map(str.isdigit, capsys.readouterr().out))
    assert matplotlib.image.imread(tmp_path / "figure.png").std() > 0.03
    if name in CHECKS:
        CHECKS[name](results[0], script)
