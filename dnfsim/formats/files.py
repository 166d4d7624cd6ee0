"""Saving and loading models."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from dnfsim.core.errors import ModelError
from dnfsim.core.model import Model
from dnfsim.fitting.result import Fit
from dnfsim.formats import saved
from dnfsim.formats.cosivina.reader import read_architecture
from dnfsim.formats.jtrace import is_jtrace, read_jtrace
from dnfsim.io.atomic import replacing
from dnfsim.models.trace.build import trace


def save(model: Model | Fit, path: str | os.PathLike[str]) -> None:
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


def load(path: str | os.PathLike[str], *, classes: Iterable[type] = ()) -> Model:
    """Load a saved model, a saved fit's model, a cosivina `.json` architecture or a jTRACE `.jt` file.

    No code in the file is run.

    Args:
        path: The file.
        classes: Any classes of your own that a saved model uses.
    """
    if is_jtrace(path):
        return trace(**read_jtrace(path))
    found = read(path, classes)
    return found.model if isinstance(found, Fit) else found


def load_fit(path: str | os.PathLike[str], *, classes: Iterable[type] = ()) -> Fit:
    """Load a saved `Fit`. The arguments are those of `load`."""
    found = read(path, classes)
    if not isinstance(found, Fit):
        raise ModelError(f"{path} holds a model, not a fit. Use load.")
    return found


def read(path: str | os.PathLike[str], classes: Iterable[type] = ()) -> Model | Fit:
    """Whichever a saved file or a cosivina file holds."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        is_saved = content.startswith(b"PK") or (Path(path).suffix.lower() == ".dnf" and b"{" not in content[:16])
        return saved.read(content, classes) if is_saved else read_architecture(content)
    except RecursionError:
        raise ModelError(f"{path} is nested far more deeply than any model. Use another copy.") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
