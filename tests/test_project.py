"""The documentation runs, and the package keeps its layers."""

import ast
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from mkdocs.exceptions import PluginError

import dnfsim as dnf
from scripts.manual import reference

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path.name: re.findall(r"```python\n(.*?)```", path.read_text(), re.S)
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
CHECKED = ("README.md", "own-parts.md", "own-likelihood.md", "paradigms.md")
LAYERS = [
    ["core"],
    ["fusion"],
    ["engine"],
    ["fields", "pools"],
    ["analysis"],
    ["io"],
    ["sweeping", "fitting", "stability"],
    ["datasets"],
    ["models"],
    ["formats"],
    ["plot"],
    ["explorer"],
    ["cli"],
]


def run_page(name):
    names = {"__name__": "page"}
    exec("\n".join(PAGES[name]), names)
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_readme():
    names = run_page("README.md")
    assert names["run"]["u"][-1].max() > 0
    assert names["grid"]["max:u"].min() < 0 < names["grid"]["max:u"].max()
    assert names["result"].loss < 1e-4


def test_a_users_own_part_sweeps_and_fits():
    names = run_page("own-parts.md")
    assert (names["grid"]["max:u"].diff("fatigue.strength") < 0).all()
    assert names["result"].estimates["fatigue.strength"] == pytest.approx(3.0, abs=0.01)


def covers(result, truth):
    """Whether each estimate is within three standard errors of the truth."""
    table = result.table.loc[list(truth)]
    return result.converged and (abs(table["estimate"] - list(truth.values())) < 3 * table["standard_error"]).all()


def test_a_users_own_likelihood_gives_back_the_truth():
    result = run_page("own-likelihood.md")["result"]
    assert covers(result, {"drive.strength": 1.5, "likelihood.spacing": 2})
    assert (dnf.predictions(result).eval("abs(observed - predicted)") < 0.08).all()


def test_the_recipes_give_back_what_made_their_data():
    names = run_page("paradigms.md")
    assert covers(names["detected"], {"cue.amplitude": 7, "likelihood.non_decision": 200})
    assert covers(names["gone"], {"evidence.strength": 0.6})
    assert covers(names["decided"], {"evidence.strength": 0.6, "likelihood.wait": 250, "likelihood.wait_sd": 40})
    assert covers(names["reached"], {"cue.width": 40, "cue.amplitude": 7})
    assert names["grouped"].table.loc["drive.strength (age old - young)", "high"] < 0
    swaps = dnf.predictions(names["recalled"], "items").query("series == 'swap'")
    assert swaps["observed"].tolist() == pytest.approx([0, 0.15], abs=0.05)
    assert swaps["predicted"].tolist() == pytest.approx([0, 0.15], abs=0.05)
    for name, measure, most in [("gone", "proportion", 0.05), ("reached", "RT (ms)", 15), ("looked", "value", 0.2)]:
        beside = dnf.predictions(names[name]).query(f"measure == '{measure}'")
        assert abs(beside["observed"] - beside["predicted"]).max() < most


@pytest.mark.parametrize("name", sorted(name for name, code in PAGES.items() if code and name not in CHECKED))
def test_page_runs(name):
    assert "dnf" in run_page(name)


def test_every_public_name_loads_and_is_in_the_docs():
    text = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    assert [name for name in dnf.__all__ if not (getattr(dnf, name) and re.search(rf"[`.]{name}\b", text))] == []


@pytest.mark.parametrize(
    ("entry", "fault"),
    [("", "in no group: Field"), ("`Field`, `Feild`, ", "not public: Feild"), ("`Field`, `Node`, ", "twice: Node")],
)
def test_the_reference_lists_each_public_name_once(entry, fault):
    page = (ROOT / "docs/reference.md").read_text()
    assert "::: dnfsim.fields.field.Field\n" in reference(page)
    with pytest.raises(PluginError, match=fault):
        reference(page.replace("`Field`, ", entry))


def test_the_version_is_the_installed_one():
    assert dnf.__version__ == version("dnfsim")


def test_the_version_and_the_errors_load_no_numerical_library():
    code = "import sys, dnfsim; dnfsim.__version__, dnfsim.DnfsimWarning; print({'jax', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_folder_imports_only_from_the_layers_above_it():
    level = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}
    for path in ROOT.glob("dnfsim/*/**/*.py"):
        folder = path.relative_to(ROOT).parts[1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("dnfsim."):
                other = node.module.split(".")[1]
                assert other == folder or level[other] < level[folder], f"{path} imports {node.module}"
