"""Text files, as Excel, E-Prime, Praat and MATLAB save them."""

import os
from pathlib import Path

from dnfsim.core.errors import DataError


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """A user's file."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(content: bytes) -> str:
    """UTF-16 if it has a byte order mark, or else UTF-8, or else Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
