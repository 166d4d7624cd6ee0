"""Laying a file's values over an architecture, as cosivina's `loadSettings` does."""

import dataclasses
import warnings
from collections.abc import Sequence

from dnfsim.core.axes import shape_of
from dnfsim.core.errors import DnfsimWarning, ModelError, PartError, advice, blame
from dnfsim.core.model import Model
from dnfsim.formats.cosivina.architecture import Architecture
from dnfsim.formats.cosivina.element import Element
from dnfsim.formats.cosivina.reader import Settings, arguments_in

# What cosivina does not let a running simulator change. A name is fixed in every class that has it.
_FIXED = {
    *("size", "inputSize", "outputSize", "stimulusSize", "timeSlots", "interval", "range", "resolution"),
    *("expandDimension", "dimensionMapping", "sumDimensions", "dimensionOrder", "shiftValue", "shape", "method"),
    *("pattern", "stimulusPattern", "stimulusPatterns", "startTimes", "interpolationPoints", "initialState", "weights"),
}


def with_presets(model: Model, presets: Sequence[tuple[str, Settings]], changeable_only: bool) -> Architecture:
    """The model with the values and the clock of each named preset in turn. Its elements and their inputs stay."""
    names = " and ".join(name for name, _ in presets)
    if not isinstance(model, Architecture):
        raise ModelError(f"A preset needs a cosivina architecture, but {names} was given a {type(model).__name__}.")
    elements, clock = dict(model.elements), {"deltaT": model.deltaT, "tZero": model.tZero}
    for name, preset in presets:
        try:
            elements |= _changed(elements, name, preset, changeable_only)
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
        clock |= preset.clock
    try:
        changed = dataclasses.replace(model, elements=elements, **clock)  # type: ignore[arg-type]
        for name in set(model.learned or ()).intersection(model.main_state()):
            if shape_of(changed.signals()[name]) != shape_of(model.signals()[name]):
                raise PartError(f"What {name!r} has learned has another size.")
    except ModelError as error:
        option = advice("changeable_only=True", "--changeable-only")
        resized = any(_sizes(elements[label]) != _sizes(element) for label, element in model.elements.items())
        hint = f" To keep the model's sizes, use {option}." * (resized and isinstance(error, PartError))
        raise ModelError(f"With {names}: {error}{hint}") from None
    return changed


def _sizes(element: Element) -> list[object]:
    return [value for name, value in vars(element).items() if name.lower().endswith("size")]


def _changed(elements: dict[str, Element], name: str, preset: Settings, changeable_only: bool) -> dict[str, Element]:
    """The elements that have an entry with their label and their class."""
    changed, unused = {}, []
    for label, entry in preset.entries.items():
        if label not in elements or type(elements[label]).__name__ != entry["class"]:
            unused.append(f"{entry['class']} {label!r}")
            continue
        with blame(label, entry["class"]):
            values = {key: v for key, v in arguments_in(entry).items() if not (changeable_only and key in _FIXED)}
            changed[label] = dataclasses.replace(elements[label], **values)
    listed = ", ".join(unused[:10]) + (f" and {len(unused) - 10} more" if unused[10:] else "")
    if not changed:
        raise ModelError(f"The model has none of its elements ({listed}). Use a preset that was saved from this model.")
    if unused:
        warnings.warn(f"{name}: the model has no {listed}, whose values are not used.", DnfsimWarning, stacklevel=5)
    return changed
