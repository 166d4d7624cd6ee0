"""Saving and loading models."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from dnfsim.core.errors import ModelError, advice
from dnfsim.core.model import Model
from dnfsim.fitting.result import Fit
from dnfsim.formats import saved
from dnfsim.formats.cosivina.presets import with_presets
from dnfsim.formats.cosivina.reader import Settings, read_architecture, read_settings
from dnfsim.formats.jtrace import is_jtrace, read_jtrace
from dnfsim.io.atomic import replacing
from dnfsim.models.trace.build import trace

File = str | os.PathLike[str]
Content = TypeVar("Content")


def save(model: Model | Fit, path: File) -> None:
    """Save a model's structure, parameters and learned state in one file, by convention `NAME.dnf`.

    A run changes no model, so to keep what it learned, save `model.having_learned(run.final)`. If writing
    fails, any file that was there stays as it was.

    A `Fit` is saved with its model, settings, seeds, versions and the hash of its data, but not the data.
    """
    model = dataclasses.replace(model, solution=None) if isinstance(model, Fit) else model
    if not isinstance(model.model if isinstance(model, Fit) else model, Model):
        raise ModelError(f"A {type(model).__name__} is not a model. Call save(model, path).")
    if Path(path).suffix.lower() == ".json" or is_jtrace(path):
        raise ModelError(f"A saved model is not a cosivina or jTRACE file. Name it {Path(path).with_suffix('.dnf')}.")
    with replacing(path) as draft:
        saved.write(model, draft)


def load(
    path: File,
    *,
    classes: Iterable[type] = (),
    preset: File | Iterable[File] | None = None,
    changeable_only: bool = False,
) -> Model:
    """Load a saved model, a saved fit's model, a cosivina `.json` architecture or a jTRACE `.jt` file.

    No code in the file is run.

    Args:
        path: The file.
        classes: Any classes of your own that a saved model uses.
        preset: For a cosivina architecture: a file, or several in order, to lay over it as `loadSettings` does.
            Elements with the same label and class take its values, sizes included, and keep their inputs.
            `deltaT` and `tZero` become the preset's.
        changeable_only: Like `loadSettings(file, 'changeable')`: keep the model's sizes, patterns and weights.
    """
    found = trace(**read_jtrace(path)) if is_jtrace(path) else read(path, classes)
    return apply_presets(found.model if isinstance(found, Fit) else found, preset, changeable_only)


def apply_presets(model: Model, preset: File | Iterable[File] | None, changeable_only: bool) -> Model:
    """The model with presets laid over it. The arguments are those of `load`."""
    paths = [preset] if isinstance(preset, str | os.PathLike) else list(preset or ())
    if changeable_only and not paths:
        raise ModelError(advice("changeable_only needs a preset.", "--changeable-only needs a --preset."))
    presets = [(str(path), _read_with(_preset, path)) for path in paths]
    return with_presets(model, presets, changeable_only) if presets else model


def _preset(content: bytes) -> Settings:
    if content.startswith(b"PK"):
        raise ModelError("This is a saved model. As a preset, give a .json file that cosivina saved.")
    return read_settings(content)


def load_fit(path: File, *, classes: Iterable[type] = ()) -> Fit:
    """Load a saved `Fit`. The arguments are those of `load`."""
    found = read(path, classes)
    if not isinstance(found, Fit):
        raise ModelError(f"{path} holds a model, not a fit. Use load.")
    return found


def read(path: File, classes: Iterable[type] = ()) -> Model | Fit:
    """Whichever a saved file or a cosivina file holds."""

    def either(content: bytes) -> Model | Fit:
        is_saved = content.startswith(b"PK") or (Path(path).suffix.lower() == ".dnf" and b"{" not in content[:16])
        return saved.read(content, classes) if is_saved else read_architecture(content)

    return _read_with(either, path)


def _read_with(reader: Callable[[bytes], Content], path: File) -> Content:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return reader(content)
    except RecursionError:
        raise ModelError(f"{path} is nested far more deeply than any model. Use another copy.") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
