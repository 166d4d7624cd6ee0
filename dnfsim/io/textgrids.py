"""Praat's TextGrids. The long and the short form have the same numbers and quoted texts, and the rest is comment."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from dnfsim.core.errors import DataError
from dnfsim.io.text import decoded, read_bytes

_VALUE = re.compile(r'"((?:[^"]|"")*)"|(?<![^\s=])([-+]?\.?\d[\d.eE+-]*)(?!\S)')


def read_textgrid(path: Path) -> tuple[float, float, dict[str, pd.DataFrame]]:
    """Its first and last time, and by name each tier's labelled intervals. Tiers of points are left out."""
    found = _VALUE.findall(decoded(read_bytes(path)))
    try:
        return _contents(float(number) if number else text.replace('""', '"').strip() for text, number in found)
    except StopIteration:
        fault = "truncated" if found else "no whole TextGrid"
        raise DataError(f"{path} is {fault}. Save it again from Praat.") from None
    except (ValueError, OverflowError) as error:
        raise DataError(f"{path} is no whole TextGrid: {error}. Save it again from Praat, as a text file.") from None


def _contents(values: Iterator[float | str]) -> tuple[float, float, dict[str, pd.DataFrame]]:
    def take(*kinds: type) -> list:
        taken = [next(values) for _ in kinds]
        for value, kind in zip(taken, kinds, strict=True):
            if not isinstance(value, kind):
                raise ValueError(f"{value!r} is out of place")
        return taken

    _, kind, start, end, count = take(str, str, float, float, float)
    if kind != "TextGrid":
        raise ValueError(f"it holds a {kind}")
    tiers: dict[str, pd.DataFrame] = {}
    for _ in range(int(count)):
        kind, name, _, _, size = take(str, str, float, float, float)
        rows = [take(*(float, float, str)[kind != "IntervalTier" :]) for _ in range(int(size))]
        if kind == "IntervalTier":
            table = pd.DataFrame(rows, columns=["start", "end", "label"])
            if (table["end"] < table["start"]).any() or (table["start"] < table["end"].shift() - 1e-6).any():
                raise ValueError(f"the intervals of {name!r} overlap")
            names = (name, *(f"{name}_{number}" for number in range(2, len(tiers) + 2)))
            tiers[next(own for own in names if own not in tiers)] = table[table["label"] != ""].reset_index(drop=True)
    if next(values, None) is not None:
        raise ValueError("it has more intervals or tiers than it says")
    return start, end, tiers
