"""mypy and pyright accept the manual's code, and flag mistakes in a user's script."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dnfsim as dnf
from tests.test_project import PAGES, ROOT

START = """\
from typing import assert_type
import jax.numpy as jnp
import numpy as np
import pandas as pd
import dnfsim as dnf
x, y = dnf.Axis("x", 11), dnf.Axis("y", 11, bounds=[0, 1])
model = dnf.Network({"u": dnf.Field(x)})
class Own(dnf.Part):
    gain: dnf.Parameter = dnf.parameter(1.0)
"""
RIGHT = [
    "dnf.Field([x, y], tau=10, resting_level=np.zeros((11, 11)), beta=jnp.ones(()))",
    "dnf.Field(x, tau=np.float32(3), resting_level=pd.Series([0.0] * 11))",
    "dnf.GaussInput((x, y), [5, 0.5], (1, 2), 6, 'x', onset=range(2), offset=[0.5, 2])",
    "dnf.GaussKernel(3, over=[x, 'y'])",
    "dnf.Connection('u', 'v', weights=[[1, 0.5], [0, 1]], sum_over=x)",
    "dnf.RunningMax(lambda view: view['u'].sum())",
    "dnf.Lexicon({'bark': 'B AA R K'}, {'bark': 3}).add(['dark'], [2])",
    "dnf.to_network(dnf.load('model.json'))",
    "Own(x, 2).gain.shape",
    "assert_type(dnf.Field(x).axes, tuple[dnf.Axis, ...])",
    "assert_type(dnf.Noise(1, over=x).over, tuple[str, ...])",
    "assert_type(dnf.simulate(model.set({'u.tau': 5}), 10), dnf.Run)",
    "assert_type(dnf.__version__, str)",
]
WRONG = [
    "dnf.Feild(x)",
    "dnf.plot.profiel",
    "dnf.Field(x, nonsense=2)",
    "dnf.Field(x, tau='fast')",
    "dnf.Field(x, resting_level=['low'])",
    "dnf.Field('x')",
    "dnf.Field()",
    "dnf.Field(x, 10)",
    "dnf.GaussKernel(3, over=0)",
    "dnf.Connection('u', 'v', weights='all')",
    "dnf.RunningMax(3)",
    "dnf.Choices('response', activation=3)",
    "dnf.Lexicon(3)",
    "dnf.simulate(model, 'long')",
    "dnf.simulate(model, 10, record=3)",
    "dnf.sweep(model, {}, 10, times='end')",
    "Own(x, gain='high')",
]
SCRIPTS = {
    **{f"page_{Path(name).stem.replace('-', '_')}.py": "\n".join(code) for name, code in PAGES.items() if code},
    "right.py": START + "\n".join(RIGHT),
    "names.py": "import dnfsim as dnf\n" + "\n".join(f"_{name} = dnf.{name}" for name in dnf.__all__),
    "wrong.py": START + "\n".join(WRONG),
}


def output_of(folder, *command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.stdout


def mypy(folder):
    cache = ROOT / ".mypy_cache" / "scripts"
    text = output_of(folder, "mypy", "--config-file=", "--check-untyped-defs", f"--cache-dir={cache}", *SCRIPTS)
    return [(name, int(line), words) for name, line, words in re.findall(r"^(.+?):(\d+): error: (.*)", text, re.M)]


def pyright(folder):
    text = output_of(folder, "pyright", "--outputjson", "--pythonpath", sys.executable, *SCRIPTS)
    return [
        (Path(found["file"]).name, found["range"]["start"]["line"] + 1, found["message"])
        for found in json.loads(text)["generalDiagnostics"]
        if found["severity"] == "error"
    ]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_a_checker_flags_every_mistake_and_nothing_else(checker, tmp_path):
    for name, code in SCRIPTS.items():
        (tmp_path / name).write_text(code)
    errors = checker(tmp_path)
    assert [error for error in errors if error[0] != "wrong.py"] == []
    lines = SCRIPTS["wrong.py"].splitlines()
    assert {lines[line - 1] for _, line, _ in errors} == set(WRONG)
