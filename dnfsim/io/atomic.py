"""Writing a file so that it is either whole or as it was."""

import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dnfsim.core.errors import DnfsimError

Location = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A temporary path with the same name, which takes the place of `path` if the block succeeds.

    A file that was there keeps its permissions and its group, and one that is read-only is refused.
    """
    with _draft_for(path) as (draft, target):
        yield draft
        sync(draft)
        if target.exists():
            old = target.stat()
            mode = stat.S_IMODE(old.st_mode)
            try:
                if draft.stat().st_gid != old.st_gid:
                    os.chown(draft, -1, old.st_gid)
            except PermissionError:
                mode &= ~stat.S_IRWXG  # what one group may do is not for another
            draft.chmod(mode)
        draft.replace(target)
        sync(target.parent)


def require_writable(path: Location) -> None:
    """Raise if `replacing` would refuse the path, so that it shows before any work is done."""
    with _draft_for(path) as (draft, _):
        draft.touch()


def sync(path: Path) -> None:
    """Have a file, or a folder's list of names, outlast a power cut."""
    if not path.is_dir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with contextlib.suppress(OSError):  # Windows and some network drives cannot do this for a folder
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextlib.contextmanager
def _draft_for(path: Location) -> Iterator[tuple[Path, Path]]:
    try:
        target = Path(path).resolve()
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is read-only")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".dnfsim-") as folder:
            yield Path(folder) / target.name, target
    except OSError as error:
        raise DnfsimError(f"Cannot write {path}: {error.strerror or error}.") from None
