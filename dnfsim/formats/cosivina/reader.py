"""Reading cosivina's JSON."""

import dataclasses
import json
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from dnfsim.core.errors import ModelError, blame, suggestion
from dnfsim.formats.cosivina import arithmetic, dynamics, kernels, sources
from dnfsim.formats.cosivina.architecture import Architecture
from dnfsim.formats.cosivina.element import Element, Source
from dnfsim.io.text import decoded

CLASSES: dict[str, type[Element]] = {
    name: value
    for module in (dynamics, sources, kernels, arithmetic)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, Element) and name[0] != "_" and name not in ("Element", "Timed")
}
_RECORDERS = ("History", "RunningHistory")  # they only feed cosivina's plots
_SIMULATOR = ("deltaT", "tZero", "nElements", "elementLabels", "elements")
_ENTRY = ("label", "class", "param", "nInputs", "input")
_PARAMETERS = {field.name for kind in CLASSES.values() for field in dataclasses.fields(kind)} | {"dimensionOrder"}
_WORDS = {"_Inf_": np.inf, "-_Inf_": -np.inf, "_NaN_": np.nan}


def read_architecture(content: bytes) -> Architecture:
    """The architecture in a file's bytes."""
    try:
        document = json.loads(decoded(content))
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise ModelError("This is neither a saved model nor JSON.") from None
        labels = re.findall(r'"label"\s*:\s*"([^"]*)"\s*,\s*"class"', error.doc[: error.pos])
        near = f", in or after the element {labels[-1]!r}" if labels else ""
        raise ModelError(f"The JSON is malformed at line {error.lineno}{near}: {error.msg}.") from None
    except ValueError:
        raise ModelError("The JSON has a number with thousands of digits. Correct it.") from None
    simulator = document.get("simulator") if isinstance(document, dict) else None
    if not isinstance(simulator, dict) or not _listed(simulator.get("elements")):
        raise ModelError(
            'This JSON is another program\'s, and no cosivina architecture: it has no "simulator" with "elements".'
        )
    _require_known(simulator, _SIMULATOR)

    elements: dict[str, Element] = {}
    labels = []
    for number, entry in enumerate(_listed(simulator["elements"]), 1):
        label, kind = (entry.get(key) if isinstance(entry, dict) else None for key in ("label", "class"))
        if not isinstance(label, str) or not isinstance(kind, str):
            raise ModelError(f'Element {number}{f" ({label!r})" if label else ""} needs a "label" and a "class".')
        if label in labels:
            raise ModelError(f"The label {label!r} is used twice. Give each element its own.")
        labels.append(label)
        if kind in _RECORDERS:
            continue
        if kind not in CLASSES:
            raise ModelError(
                f"Element {label!r} has the class {kind!r}, which is not supported. {suggestion(kind, CLASSES)}"
            )
        with blame(label, kind):
            elements[label] = _element(CLASSES[kind], entry)
    clock = {name: float(_number(name, simulator[name])) for name in ("deltaT", "tZero") if name in simulator}
    return Architecture(elements, tuple(elements), **clock)  # type: ignore[arg-type]


def _listed(value: Any) -> list[Any]:
    """A list of one is written as a bare object, and an empty one in three ways."""
    if value is None or (isinstance(value, dict) and "_ArraySize_" in value):
        return []
    return value if isinstance(value, list) else [value]


def _element(kind: type[Element], entry: dict[str, Any]) -> Element:
    given: Any = next(iter(_listed(entry.get("param"))), {})
    if not isinstance(given, dict):
        raise ModelError('"param" must be an object.')
    _require_known(entry, _ENTRY)
    names = [field.name for field in dataclasses.fields(kind) if field.name != "inputs"]
    _require_known(given, names, strangers=given.keys() - _PARAMETERS)
    arguments: dict[str, Any] = {"inputs": tuple(map(_source, _listed(entry.get("input"))))[: kind.most_inputs]}
    for field in dataclasses.fields(kind):
        if field.name not in given or field.name == "inputs":
            continue
        values = _matrix(field.name, given[field.name])
        if not values.size and field.metadata.get("matrix"):
            continue
        if field.metadata.get("setting"):
            arguments[field.name] = _setting(field.name, values, field.default)
        else:
            arguments[field.name] = values if field.metadata.get("matrix") else _number(field.name, given[field.name])
    return kind(**arguments)


def _require_known(given: Collection[str], known: Collection[str], strangers: Collection[str] = ()) -> None:
    """Raise if a name may stand for one that is absent, which would silently keep its default.

    That is one that looks like it, or any of the `strangers`.
    """
    absent = sorted(set(known) - set(given))
    for name in sorted(set(given) - set(known)):
        hint = suggestion(name, absent)
        if hint.startswith("Did you") or (name in strangers and set(absent) - {"size"}):
            raise ModelError(f"{name!r} is unknown, so cosivina would not use it. {hint}")


def _source(entry: Any) -> Source:
    if not (isinstance(entry, dict) and isinstance(entry.get("label"), str)):
        raise ModelError(f'an input is {entry!r}, but needs a "label" and a "component".')
    _require_known(entry, ("label", "component"))
    return entry["label"], str(entry.get("component", "output"))


def _matrix(name: str, value: Any) -> np.ndarray:
    """A number is 1 x 1, a flat list is a row, and a list of lists has a row in each."""

    def numbers(item: Any) -> Any:
        if isinstance(item, list):
            return [numbers(inner) for inner in item]
        return _WORDS[item] if isinstance(item, str) else float(item)

    if value is None or (isinstance(value, dict) and 0 in _listed(value.get("_ArraySize_"))):
        return np.zeros((0, 0))
    try:
        values = np.array(numbers(value), dtype=np.float64, ndmin=2)
    except (KeyError, TypeError, ValueError, OverflowError):
        values = None
    if values is None or values.ndim > 2:
        raise ModelError(f"{name} is {str(value)[:60]!r}, but must be a number or a matrix of numbers.")
    return values


def _number(name: str, value: Any) -> np.ndarray:
    values = _matrix(name, value)
    if values.size != 1:
        raise ModelError(f"{name} has {values.size} values, but must be one number.")
    return values.reshape(())


def _setting(name: str, values: np.ndarray, default: Any) -> Any:
    if not np.all(np.isfinite(values) & (values == np.round(values))):
        raise ModelError(f"{name} is {values.tolist()}, but must be whole numbers.")
    whole = tuple(int(value) for value in values.ravel())
    if name in ("size", "inputSize") and len(whole) == 1:
        whole = (1, *whole)
    length = len(default) if isinstance(default, tuple) else 1
    if not whole or (len(whole) != length and default != (1,)) or (name in ("size", "inputSize") and min(whole) < 1):
        raise ModelError(f"{name} is {list(whole)}, but must be {length} whole numbers. Sizes are 1 or more.")
    return whole if isinstance(default, tuple) else type(default)(whole[0])
