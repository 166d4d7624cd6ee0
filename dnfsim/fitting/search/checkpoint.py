"""Resuming a fit. The search is deterministic, so it is enough to remember what each evaluation gave."""

import os
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dnfsim.core.errors import DnfsimError
from dnfsim.engine.identity import Identity
from dnfsim.fitting.search.optimiser import ValuesAndGradients
from dnfsim.io.results import write_npz

_SECONDS = 5.0


class Checkpoint:
    """A file of evaluations, which is written every few seconds and when the `with` block ends.

    Args:
        path: The file; or `None`, to remember nothing.
        problem: Gives what the evaluations depend on. A file made for another problem is refused.

    Attributes:
        stage: What the latest round of a noisy fit began with, if it has got that far.
    """

    def __init__(self, path: str | os.PathLike[str] | None, problem: Callable[[], Identity]) -> None:
        self._path, self._written, self._replayed = None if path is None else Path(path), time.monotonic(), 0
        self._rows: list[np.ndarray] = []
        self.stage: dict[str, Any] = {}
        if self._path is None:
            return
        self._problem = problem()
        if not self._path.exists():
            self._write()  # a folder that cannot be written to shows now
            return
        try:
            with np.load(self._path) as saved:
                theirs, self._rows = saved["fingerprint"].item(), list(saved["evaluations"])
                self.stage = {name: saved[name][()] for name in saved if name not in ("fingerprint", "evaluations")}
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise DnfsimError(f"{path} is not a fit's checkpoint. Choose another name.") from None
        self._problem.require(theirs, path)

    def remembering(self, function: ValuesAndGradients) -> ValuesAndGradients:
        """The function, answered from the file for as long as that lasts."""
        if self._path is None:
            return function

        def remembered(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            first, count = self._replayed, places.shape[1]
            rows = np.array(self._rows[first : first + len(places)])
            if len(rows) != len(places) or not np.array_equal(rows[:, :count], places):
                rows = np.column_stack([places, *function(places)])
                self._rows[first:] = rows
                self.keep({})
            self._replayed += len(places)
            return rows[:, count], rows[:, count + 1 :]

        return remembered

    def keep(self, stage: dict[str, Any]) -> None:
        """Remember it, in place of the one before."""
        self.stage = stage
        if time.monotonic() - self._written > _SECONDS:
            self._write()

    def _write(self) -> None:
        if self._path is not None:
            contents = {"fingerprint": self._problem.digest, "evaluations": self._rows} | self.stage
            write_npz({name: np.array(own) for name, own in contents.items()}, self._path)
            self._written = time.monotonic()

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        self._write()
