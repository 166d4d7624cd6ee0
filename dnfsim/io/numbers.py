"""Numbers as people type them: with a decimal point or comma, and perhaps grouped in thousands."""

import re
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "?", "--undefined--", "[]"})

_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_missing(cell: str) -> bool:
    """Whether a cell in a column of numbers stands for no value."""
    return cell.casefold() in MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    text = (cell[1:-1] if cell[:1] + cell[-1:] == "[]" else cell).translate(_SIGNS)  # PsychoPy writes [0.512]
    return {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def evident_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell cannot be read without, as `0,5` shows a comma."""
    return {next(iter(found)) for found in map(readings, set(cells)) if len(found) == 1}
