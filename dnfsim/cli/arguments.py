"""From the words of a command line to models and values."""

import dataclasses
import os
import re
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dnfsim.core.errors import DnfsimError, suggestion
from dnfsim.core.model import Model
from dnfsim.core.schedule import Schedule
from dnfsim.formats.files import apply_presets, load
from dnfsim.io.atomic import require_writable
from dnfsim.io.tables import read_table
from dnfsim.models import standard
from dnfsim.models.iac import iac
from dnfsim.models.letters.word_model import letter_word_model
from dnfsim.models.trace.build import trace

_TABLE, _STEPWISE = re.compile(r".+\.(csv|tsv|txt|dat|xlsx):.+", re.IGNORECASE), ":stepwise"
_BUILT_IN: dict[str, Callable[[], Model]] = {
    "ring": standard.ring,
    "sheet": standard.sheet,
    "trace": lambda: trace(input="-bark-"),
    "letters": lambda: letter_word_model("WOR*"),
    "jets": lambda: iac(probe="Ken"),
}


def model_from(
    name: str, classes: Sequence[type], presets: Sequence[str], changeable_only: bool, settings: Sequence[str] = ()
) -> Model:
    """The model that MODEL names, with each `--preset` and then each `--set` applied. A saved one may use `classes`."""
    script, _, variable = name.rpartition(":")
    if name in _BUILT_IN:
        model = _BUILT_IN[name]()
    elif Path(name).exists() and not name.endswith(".py"):
        model = load(name, classes=classes)
    elif script.endswith(".py") and Path(script).is_file():
        model = _from_script(script, variable)
    else:
        raise DnfsimError(f"There is no model {name!r}. Give a file, FILE.py:NAME, or one of {', '.join(_BUILT_IN)}.")
    return apply_presets(model, presets, changeable_only).set(changes(settings))


def classes_in(scripts: Sequence[str]) -> list[type]:
    """The user's own classes that the scripts of `--classes` define or import."""
    classes: list[type] = []
    for script in scripts:
        if not script.endswith(".py"):
            raise DnfsimError(f"--classes got {script}. Give the .py file that defines your classes.")
        found = (value for value in runpy.run_path(script).values() if isinstance(value, type))
        classes += [
            kind for kind in found if dataclasses.is_dataclass(kind) and not kind.__module__.startswith("dnfsim.")
        ]
    return classes


def _from_script(script: str, variable: str) -> Model:
    names = runpy.run_path(script)
    if variable not in names:
        raise DnfsimError(f"{script} has no {variable!r}. {suggestion(variable, (n for n in names if n[0] != '_'))}")
    model = names[variable]() if callable(names[variable]) else names[variable]
    if not isinstance(model, Model):
        raise DnfsimError(f"{variable} in {script} gives a {type(model).__name__}, not a model.")
    return model


def changes(settings: Sequence[str]) -> dict[str, Any]:
    """The values of `--set PATH=VALUE`. An array has commas within a row and semicolons between rows.

    `FILE:TIME,VALUE` is a schedule from a table's columns. Any other text is left for the model to read or refuse.
    """
    values: dict[str, Any] = {}
    for setting in settings:
        path, text = pair("--set", setting, "u.tau=10")
        try:
            rows = [numbers(f"--set {path}", row.strip("[] "), ",") for row in text.split(";")]
        except DnfsimError:
            values[path] = _schedule(text) if _TABLE.fullmatch(text) else text
            continue
        if len({len(row) for row in rows}) > 1:
            raise DnfsimError(f"--set {path}: the rows of {text!r} differ in length.")
        values[path] = np.squeeze(rows)
    return values


def tables_in(settings: Sequence[str]) -> list[str]:
    """The files that `--set` reads, which are inputs of the command too."""
    texts = (setting.rpartition("=")[2].strip() for setting in settings)
    return [text.removesuffix(_STEPWISE).rpartition(":")[0] for text in texts if _TABLE.fullmatch(text)]


def _schedule(text: str) -> Schedule:
    file, _, names = text.removesuffix(_STEPWISE).rpartition(":")
    time, *columns = names.split(",")
    if not columns:
        raise DnfsimError(f"--set got {text!r}. Name a column of times and one of values, as in {file}:time,x.")
    return read_table(file, [time, *columns]).schedule(time, columns, stepwise=text.endswith(_STEPWISE))


def pair(option: str, text: str, example: str) -> tuple[str, str]:
    """The two sides of `NAME=VALUE`."""
    name, equals, value = text.rpartition("=")
    if not equals or not name.strip():
        raise DnfsimError(f"{option} got {text!r}. Write it like {example}.")
    return name.strip(), value.strip()


def pairs(option: str, texts: Sequence[str], example: str) -> dict[str, str]:
    """The values of an option that may repeat, by name. Two for one name are refused."""
    found: dict[str, str] = {}
    for name, value in (pair(option, text, example) for text in texts):
        if found.setdefault(name, value) != value:
            raise DnfsimError(f"{option} names {name} twice. Name it once.")
    return found


def numbers(option: str, text: str, separator: str) -> list[float]:
    """A list of numbers."""
    try:
        return [float(item) for item in text.split(separator)]
    except ValueError:
        raise DnfsimError(f"{option}: {text!r} is not a number, or numbers with {separator!r} between.") from None


def require_cells(model: Model, measures: Sequence[str]) -> None:
    """Raise unless each measure can go into a CSV file."""
    signals = model.signals()
    for name in (name for name in measures if signals.get(name.removeprefix("-"))):
        raise DnfsimError(f"A CSV cell holds one number. Measure 'max:{name}', or write a .nc file.")


def output_path(out: Path, suffixes: Sequence[str], *inputs: str) -> Path:
    """A file to write, checked before any work is done."""
    if out.suffix.lower() not in suffixes:
        raise DnfsimError(f"{out} must end in {' or '.join(suffixes)}.")
    if os.path.isdir(out) and out.suffix.lower() != ".zarr":
        raise DnfsimError(f"{out} is a folder. Give the name of a file.")
    if not os.path.isdir(out.resolve().parent):
        raise DnfsimError(f"{out}: there is no folder {out.parent}.")
    if any(os.path.exists(out) and os.path.exists(name) and out.samefile(name) for name in inputs):
        raise DnfsimError(f"{out} is one of the command's own inputs. Choose another name.")
    if not os.path.isdir(out):  # a store that is finished may be read-only
        require_writable(out)
    return out
