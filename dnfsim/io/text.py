"""Text files, as Excel, E-Prime, Praat and MATLAB save them."""


def decoded(content: bytes) -> str:
    """UTF-16 if it has a byte order mark, or else UTF-8, or else Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
