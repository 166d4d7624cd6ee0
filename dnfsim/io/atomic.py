"""Writing a file so that it is either whole or as it was."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dnfsim.core.errors import DnfsimError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".dnfsim-") as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise DnfsimError(f"Cannot write {path}: {error.strerror}.") from None
