"""Our own format: a zip file with `model.json`, and a `.npy` file for each array.

`model.json` has the `model` as nested constructor calls, and its `values` by path. A value is a number, or names the
member that holds its `array`. In the model, `null`, booleans, numbers and strings stand for themselves. Everything
else is an object with one of the keys `value`, `tuple`, `list`, `dict` or `class`. A class comes with its `arguments`,
and a model with what it has `learned`. A user's class that its arguments cannot make again has `fields` instead.
"""

import dataclasses
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import equinox as eqx
import numpy as np

from dnfsim.core.errors import ModelError, advice
from dnfsim.core.limits import require_memory
from dnfsim.core.model import Model
from dnfsim.datasets.lexicon import Unspaced
from dnfsim.fitting.result import Fit
from dnfsim.formats.classes import NAMES, OURS, arguments_of, construct, fields_of, restore
from dnfsim.formats.migrations import VERSION, upgraded

_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_BAD_CONTENT = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, MemoryError)


def write(model: Model | Fit, path: Path) -> None:
    """Write a model, or a fit with its model, to a new file."""
    arrays: dict[str, np.ndarray] = {}
    document = {"format": "dnfsim model", "version": VERSION, "model": _encode(model, (), arrays)}
    values: dict[str, Any] = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            if array.shape == () and array.dtype == np.float64 and np.isfinite(array):
                values[name] = array.item()
                continue
            values[name] = {"array": f"arrays/{len(archive.filelist)}.npy"}
            with archive.open(values[name]["array"], "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        archive.writestr("model.json", json.dumps(document | {"values": values}))


def _encode(value: Any, words: tuple[str, ...], arrays: dict[str, np.ndarray]) -> Any:
    """The node for the value whose path has these words. Its arrays are added to `arrays`."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) in (tuple, list, Unspaced):
        items = [_encode(item, (*words, str(place)), arrays) for place, item in enumerate(value)]
        return {"list" if type(value) is list else "tuple": items}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, (*words, key), arrays) for key, item in value.items()}}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _encode_instance(value, words, arrays)
    path = ".".join(words)
    if not eqx.is_array(value):
        raise ModelError(f"{path} is a {type(value).__name__}, which cannot be saved. Make it a method of its part.")
    while path in arrays:  # a key with a dot in it can spell another's path
        path += "'"
    arrays[path] = np.asarray(value)
    return {"value": path}


def _encode_instance(instance: Any, words: tuple[str, ...], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    silent = {field.name for field in dataclasses.fields(instance) if not field.metadata.get("in_path", True)}
    arguments = arguments_of(instance)
    key, items = ("fields", fields_of(instance)) if arguments is None else ("arguments", arguments)
    node = {
        "class": NAMES.get(type(instance), type(instance).__name__),
        key: {name: _encode(item, words if name in silent else (*words, name), arrays) for name, item in items.items()},
    }
    if isinstance(instance, Model) and instance.learned is not None:
        node["learned"] = _encode(instance.learned, (*words, "learned"), arrays)
    return node


def read(content: bytes, classes: Iterable[type]) -> Model | Fit:
    """The model or fit in a file's bytes. Only our own classes and `classes` are ever instantiated."""
    known = OURS | {kind.__name__: kind for kind in classes}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            require_memory({member.filename: math.ceil(member.file_size / 4) for member in archive.infolist()}, 1)
            document = json.loads(archive.read("model.json"))
            if document["version"] > VERSION:
                raise ModelError(
                    f"It is in format {document['version']}, from a newer dnfsim; this one reads up to format "
                    f"{VERSION}. Upgrade dnfsim."
                )
            document = upgraded(document)
            found = _decode(document["model"], _values(document["values"], archive), known)
    except (ModelError, RecursionError):
        raise
    except _BAD_ARCHIVE + _BAD_CONTENT as error:
        raise ModelError(f"It is truncated or damaged, or is no saved model ({error}). Use another copy.") from None
    if not isinstance(model := found.model if isinstance(found, Fit) else found, Model):
        raise ModelError(f"It holds a {type(model).__name__}, not a model.")
    return found


def _values(stored: dict[str, Any], archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """The arrays by path. No member is read twice, so a small file cannot fill the memory."""
    unread, values = {member.filename: member for member in archive.infolist()}, {}
    for path, value in stored.items():
        if isinstance(value, dict):
            values[path] = np.load(io.BytesIO(archive.read(unread.pop(value["array"]))), allow_pickle=False)
        else:
            values[path] = np.array(float(value))
    require_memory({path: array.size for path, array in values.items()}, 2)  # constructors copy them, as float64
    return values


def _decode(node: Any, values: dict[str, np.ndarray], known: dict[str, type]) -> Any:
    """What a node stands for. Each of `values` is taken once."""
    match node:
        case {"value": path}:
            return values.pop(path)
        case {"tuple": items}:
            return tuple([_decode(item, values, known) for item in items])
        case {"list": items}:
            return [_decode(item, values, known) for item in items]
        case {"dict": items}:
            return {key: _decode(item, values, known) for key, item in items.items()}
        case dict():
            return _decode_instance(node, values, known)
    return node


def _decode_instance(node: dict[str, Any], values: dict[str, np.ndarray], known: dict[str, type]) -> Any:
    name = node["class"]
    if name not in known:
        remedy = advice(f"Pass it: load(path, classes=[{name}])", "Name the script that defines it: --classes FILE.py")
        raise ModelError(f"It uses the class {name!r}, which is not one of ours. {remedy}.")
    key, make = ("fields", restore) if "fields" in node else ("arguments", construct)
    items = _decode({"dict": node[key]}, values, known)
    learned = _decode(node.get("learned"), values, known)
    if issubclass(known[name], Model):
        learned = items.pop("learned", learned)  # among the fields, if a user's model has come from format 2
    instance = make(known[name], items)
    if learned is not None:
        if not (isinstance(instance, Model) and isinstance(learned, dict)):
            raise ValueError(f"{name} cannot have learned a {type(learned).__name__}")
        object.__setattr__(instance, "learned", learned)
    return instance
