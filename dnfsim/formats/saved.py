"""Our own format: a zip file with the structure in `model.json` and each array in a `.npy` file.

In the JSON, `null`, booleans, numbers and strings stand for themselves. Everything else is an object with
one of the keys `array`, `tuple`, `list`, `dict` or `class`. A class is given by name, with its `fields`.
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

import dnfsim
from dnfsim.core.errors import DnfsimError, ModelError, advice
from dnfsim.core.limits import require_memory
from dnfsim.core.model import Model
from dnfsim.datasets.lexicon import Unspaced
from dnfsim.fitting.result import Fit
from dnfsim.formats.cosivina.architecture import Architecture
from dnfsim.formats.cosivina.conversion import ElementPart
from dnfsim.formats.cosivina.reader import CLASSES
from dnfsim.models.letters.display import Display
from dnfsim.models.speech.cpc import Layer
from dnfsim.models.trace.modality import Modality
from dnfsim.models.trace.readout import Readout

VERSION = 2

# For each format, the fields that it added, with the values that a model from before then has.
_ADDED: dict[int, dict[str, dict[str, Any]]] = {2: {"dnfsim.ShortlistB": {"bigram": None}}}

# These names are part of the format. Classes can move or be renamed as long as the names here stay.
_NATIVE = (
    "Axis Network Connection Weights Field Node TransformField GaussInput Boost ArrayInput MemoryTrace "
    "HebbianMemory PlaceToRate GaussKernel MexicanHat GlobalKernel FreeKernel Noise Categories SparseWeights Pool "
    "BayesianPool Agreement LuceChoice Share Source Lexicon Trace Context GibbsSampler ShortlistB Fit "
    "PredictiveLSTM ErrorUnits PredictionUnits RateToPlace HebbTrace BeliefUpdating ErrorLearning Viterbi"
)
_COSIVINA: list[type] = [Architecture, ElementPart, *CLASSES.values()]
_OURS: dict[str, type] = {f"dnfsim.{name}": getattr(dnfsim, name) for name in _NATIVE.split()}
_OURS |= {"dnfsim.Display": Display, "trace.Modality": Modality, "trace.Readout": Readout, "cpc.Layer": Layer}
_OURS |= {f"cosivina.{kind.__name__}": kind for kind in _COSIVINA}
_NAMES = {kind: name for name, kind in _OURS.items()}


def write(model: Model | Fit, path: Path) -> None:
    """Write a model, or a fit with its model, to a new file."""
    arrays: list[np.ndarray] = []

    def encode(value: Any, where: str) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if eqx.is_array(value):
            arrays.append(np.asarray(value))
            return {"array": f"arrays/{len(arrays) - 1}.npy"}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (tuple, list, Unspaced):
            return {"list" if type(value) is list else "tuple": [encode(item, where) for item in value]}
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": {key: encode(item, f"{where}.{key}") for key, item in value.items()}}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {f.name: encode(getattr(value, f.name), f"{where}.{f.name}") for f in dataclasses.fields(value)}
            return {"class": _NAMES.get(type(value), type(value).__name__), "fields": fields}
        raise ModelError(f"{where} is a {type(value).__name__}, which cannot be saved. Make it a method of its part.")

    document = {"format": "dnfsim model", "version": VERSION, "model": encode(model, "model")}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(content: bytes, classes: Iterable[type]) -> Model | Fit:
    """The model or fit in a file's bytes. Only our own classes and `classes` are ever instantiated."""
    known = _OURS | {kind.__name__: kind for kind in classes}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            require_memory({member.filename: math.ceil(member.file_size / 4) for member in archive.infolist()}, 1)
            document = json.loads(archive.read("model.json"))
            if document["version"] > VERSION:
                raise ModelError(
                    f"It is in format {document['version']}, from a newer dnfsim; this one reads up to format "
                    f"{VERSION}. Upgrade dnfsim."
                )
            model = _decode(_upgraded(document["model"], document["version"]), archive, known)
    except DnfsimError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise ModelError(f"It is truncated or damaged, or is no saved model ({error}). Use another copy.") from None
    if not isinstance(model, Model | Fit):
        raise ModelError(f"It holds a {type(model).__name__}, not a model.")
    return model


def _upgraded(node: Any, version: int) -> Any:
    """A document of that format, in today's."""
    if not isinstance(node, dict | list) or version == VERSION:
        return node
    if isinstance(node, list):
        return [_upgraded(item, version) for item in node]
    node = {key: _upgraded(item, version) for key, item in node.items()}
    for later in range(version + 1, VERSION + 1) if node.keys() == {"class", "fields"} else ():
        node["fields"] |= _ADDED[later].get(node["class"], {})
    return node


def _decode(node: Any, archive: zipfile.ZipFile, known: dict[str, type]) -> Any:
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return np.load(io.BytesIO(archive.read(node["array"])), allow_pickle=False)
    if "dict" in node:
        return {key: _decode(item, archive, known) for key, item in node["dict"].items()}
    if "class" not in node:
        items = [_decode(item, archive, known) for item in node["tuple" if "tuple" in node else "list"]]
        return tuple(items) if "tuple" in node else items
    name = node["class"]
    if name not in known:
        remedy = advice(f"Pass it: load(path, classes=[{name}])", "Give FILE.py:NAME, for a script that loads it")
        raise ModelError(f"It uses the class {name!r}, which is not one of ours. {remedy}.")
    fields = {field.name for field in dataclasses.fields(known[name])}
    if fields != node["fields"].keys():
        raise ModelError(f"The class {name!r} differs from the one saved, in {sorted(fields ^ node['fields'].keys())}.")
    # The fields are put back as they were, since a constructor's arguments need not be its fields.
    instance: Any = object.__new__(known[name])
    for field, item in node["fields"].items():
        object.__setattr__(instance, field, _decode(item, archive, known))
    if hasattr(known[name], "__check_init__"):
        type(instance).__check_init__(instance)
    return instance
