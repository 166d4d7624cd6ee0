"""From the `model.json` of an older format to today's. These functions know the formats, and never the classes."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]

# The fields of format 2 that a constructor works out for itself.
_DERIVED = {
    "dnfsim.Node": ("axes",),
    "dnfsim.Boost": ("axes",),
    "dnfsim.HebbianMemory": ("axes",),
    "dnfsim.Categories": ("size", "circular", "bounds", "unit"),
}


def _from_1(document: Document) -> Document:
    """Format 2 added only `ShortlistB`'s `bigram`, which is optional."""
    return document


def _from_2(document: Document) -> Document:
    """Format 2 held every field of every instance, and named the members with its arrays in place."""
    values: Document = {}

    def convert(node: Any) -> Any:
        match node:
            case {"array": member}:
                values[member] = node
                return {"value": member}
            case {"dict": items}:
                return {"dict": {key: convert(item) for key, item in items.items()}}
            case {"tuple": items} | {"list": items}:
                return {"tuple" if "tuple" in node else "list": [convert(item) for item in items]}
            case {"class": name, "fields": fields}:
                return _instance(name, {key: convert(item) for key, item in fields.items()})
        return node

    return {"model": convert(document["model"]), "values": values}


def _instance(name: str, fields: Document) -> Document:
    if "." not in name:  # a user's class, whose constructor may take anything
        return {"class": name, "fields": fields}
    if name == "dnfsim.Lexicon":
        pairs = zip(fields["words"]["tuple"], fields.pop("forms")["tuple"], strict=True)
        fields["words"] = {"tuple": [{"tuple": list(pair)} for pair in pairs]}
    learned = fields.pop("learned", None)
    arguments = {key: item for key, item in fields.items() if key not in _DERIVED.get(name, ())}
    return {"class": name, "arguments": arguments, "learned": learned}


_STEPS: dict[int, Callable[[Document], Document]] = {1: _from_1, 2: _from_2}
VERSION = len(_STEPS) + 1


def upgraded(document: Document) -> Document:
    """A document of any format up to `VERSION`, in that one."""
    for version in range(document["version"], VERSION):
        document = _STEPS[version](document)
    return document
