"""Reading cosivina's JSON."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from dnfsim.core.errors import ModelError, blame, suggestion
from dnfsim.formats.cosivina import (
    arithmetic,
    dynamics,
    fourier,
    interpolation,
    jsonlab,
    kernels,
    place_codes,
    potentials,
    projections,
    sources,
)
from dnfsim.formats.cosivina.architecture import Architecture
from dnfsim.formats.cosivina.element import Element, Source
from dnfsim.formats.cosivina.shapes import trimmed
from dnfsim.formats.cosivina.wiring import preset_advice

CLASSES: dict[str, type[Element]] = {
    name: value
    for module in (dynamics, sources, kernels, fourier, arithmetic, projections, interpolation, place_codes, potentials)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, Element) and name[0] != "_" and name not in ("Element", "Kernel")
}
_RECORDERS = ("History", "RunningHistory")  # they only feed cosivina's plots
_DEVICES = ("CameraGrabber", "ImageLoader", "ColorExtraction", "MobileRobotArena", "DynamicRobotController")
_INSTEAD = dict.fromkeys(_DEVICES, "Cameras, images and robots are left out. Put a stimulus element in its place.") | {
    "HebbianConnection": "cosivina does not save its settings. Leave it out, and add a HebbianMemory after to_network."
}
_SIMULATOR = ("deltaT", "tZero", "nElements", "elementLabels", "elements")
_ENTRY = ("label", "class", "param", "nInputs", "input")
_PARAMETERS = {field.name for kind in CLASSES.values() for field in dataclasses.fields(kind)}


class Settings(NamedTuple):
    """What a file holds: by label, the entry of each element but the recorders; and any `deltaT` and `tZero`."""

    entries: dict[str, dict[str, Any]]
    clock: dict[str, Any]


def read_settings(content: bytes) -> Settings:
    """The settings in a file's bytes."""
    document = jsonlab.parsed(content)
    simulator = document.get("simulator") if isinstance(document, dict) else None
    if not isinstance(simulator, dict) or not jsonlab.listed(simulator.get("elements")):
        raise ModelError(
            'This JSON is another program\'s, and no cosivina architecture: it has no "simulator" with "elements".'
        )
    _require_known(simulator, _SIMULATOR)
    entries = {}
    for number, entry in enumerate(jsonlab.listed(simulator["elements"]), 1):
        label, kind = (entry.get(key) if isinstance(entry, dict) else None for key in ("label", "class"))
        if not isinstance(label, str) or not isinstance(kind, str):
            raise ModelError(f'Element {number}{f" ({label!r})" if label else ""} needs a "label" and a "class".')
        if label in entries:
            raise ModelError(f"The label {label!r} is used twice. Give each element its own.")
        entries[label] = entry
    clock = {name: float(jsonlab.number(name, simulator[name])) for name in ("deltaT", "tZero") if name in simulator}
    return Settings({label: entry for label, entry in entries.items() if entry["class"] not in _RECORDERS}, clock)


def read_architecture(content: bytes) -> Architecture:
    """The architecture in a file's bytes."""
    (entries, clock), elements = read_settings(content), {}
    for label, entry in entries.items():
        if (name := entry["class"]) not in CLASSES:
            hint = _INSTEAD.get(name) or suggestion(name, CLASSES)
            raise ModelError(f"Element {label!r} has the class {name!r}, which is not supported. {hint}")
        with blame(label, name):
            arguments = arguments_in(entry)
            elements[label] = CLASSES[name](inputs=_inputs(entry)[: CLASSES[name].most_inputs], **arguments)
    if len(entries) > 1 and not any("input" in entry for entry in entries.values()):
        raise ModelError(f'It has values, but no element has an "input". {preset_advice()}')
    return Architecture(elements, tuple(elements), **clock)


def arguments_in(entry: dict[str, Any]) -> dict[str, Any]:
    """The parameters that an entry gives, as its class takes them."""
    given: Any = next(iter(jsonlab.listed(entry.get("param"))), {})
    if not isinstance(given, dict):
        raise ModelError('"param" must be an object.')
    _require_known(entry, _ENTRY)
    kind = CLASSES[entry["class"]]
    given, fields = (
        kind.respelt(given),
        {field.name: field for field in dataclasses.fields(kind) if field.name != "inputs"},
    )
    _require_known(given, fields, strangers=given.keys() - _PARAMETERS)
    return {name: _argument(field, given[name]) for name, field in fields.items() if name in given}


def _argument(field: dataclasses.Field[Any], value: Any) -> Any:
    if field.metadata.get("setting"):
        return _setting(field.name, value, field.default)
    if not field.metadata.get("matrix"):
        return jsonlab.number(field.name, value)
    values = jsonlab.array(field.name, value)
    return values if values.size else field.default


def _require_known(given: Collection[str], known: Collection[str], strangers: Collection[str] = ()) -> None:
    """Raise if a name may stand for one that is absent, which would silently keep its default.

    That is one that looks like it, or any of the `strangers`.
    """
    absent = sorted(set(known) - set(given))
    for name in sorted(set(given) - set(known)):
        hint = suggestion(name, absent)
        if hint.startswith("Did you") or (name in strangers and set(absent) - {"size", "dimensionOrder"}):
            raise ModelError(f"{name!r} is unknown, so cosivina would not use it. {hint}")


def _inputs(entry: dict[str, Any]) -> tuple[Source, ...]:
    return tuple(map(_source, jsonlab.listed(entry.get("input"))))


def _source(entry: Any) -> Source:
    if not (isinstance(entry, dict) and isinstance(entry.get("label"), str)):
        raise ModelError(f'an input is {entry!r}, but needs a "label" and a "component".')
    _require_known(entry, ("label", "component"))
    return entry["label"], str(entry.get("component", "output"))


def _setting(name: str, value: Any, default: Any) -> Any:
    """A value of the default's type."""
    if isinstance(default, str):
        if not isinstance(value, str):
            raise ModelError(f"{name} is {value!r}, but must be a word, such as {default!r}.")
        return value
    is_list = isinstance(default, tuple)
    kind, values = type(default[0] if is_list else default), (jsonlab.array if is_list else jsonlab.number)(name, value)
    if not (values.size and np.all(np.isfinite(values) & ((values == np.round(values)) | (kind is float)))):
        raise ModelError(
            f"{name} is {values.squeeze().tolist()}, but needs {'finite' if kind is float else 'whole'} numbers."
        )
    found = tuple(map(kind, values.ravel()))
    if name.lower().endswith("size"):
        if min(found) < 1:
            raise ModelError(f"{name} is {list(found)}, but sizes must be 1 or more.")
        return trimmed(found) if found[1:] else (1, *found)
    return found if is_list else found[0]
