"""Lexicons and phonologies from files: jTRACE's, plain lists and tables."""

import itertools
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from dnfsim.core.errors import DataError, DnfsimError
from dnfsim.datasets.english import dictionary, pronounced
from dnfsim.datasets.lexicon import Lexicon
from dnfsim.datasets.phonology import Phonology
from dnfsim.formats.jtrace import read_jtrace
from dnfsim.io.cells import Table
from dnfsim.io.tables import read_list, read_table

_HEADINGS = {
    "word": ("word", "words", "spelling", "orthography", "label"),
    "form": ("pronunciation", "phonology", "phonemes", "transcription"),
    "frequency": ("frequency", "freq", "count"),
}


def _from_jtrace(path: str | os.PathLike[str], kind: str) -> Any:
    contents = read_jtrace(path)
    if kind not in contents:
        raise DataError(f"{path} holds no {kind}.")
    return contents[kind]


def _is_jtrace(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".jt", ".xml")


def read_lexicon(path: str | os.PathLike[str], *, spelled: bool = False) -> Lexicon:
    """Read a jTRACE `.jt` file, a plain list or a table. The words keep their order.

    A list has a word on each line, and perhaps its frequency after it. A table has a column `word`, a column
    `pronunciation` or both, and perhaps `frequency`. Without a pronunciation, a word is its own form.

    Args:
        path: The file.
        spelled: Whether words without a pronunciation are English spellings, to be looked up in the dictionary.
    """
    if _is_jtrace(path):
        return _from_jtrace(path, "lexicon")
    table = read_list(path, [name for names in _HEADINGS.values() for name in names], ["word", "frequency"])
    word, form, frequency = (next((n for n in names if table.has(n)), None) for names in _HEADINGS.values())
    if frequency is None and (numeric := [name for name in table.numeric_columns() if name not in (word, form)]):
        likely = [name for name in numeric if re.search("freq|frq|wf", name, re.IGNORECASE)]
        if len(likely) != 1 or re.search("lo?g", likely[0], re.IGNORECASE):
            raise DataError(
                f"{path} has numbers in {', '.join(map(repr, numeric))}, but no column 'frequency'. Give that name to "
                "the counts, not to their logarithms; or add it, empty, if there are none."
            )
        frequency = likely[0]
    if not (named := word or form):
        raise DataError(f"{path} has no column 'word' or 'pronunciation'.")
    words = table.labels(named).tolist()
    counts = np.nan_to_num(table.numbers(frequency)) if frequency else np.zeros(len(words))
    forms = table.text(form).tolist() if form else [""] * len(words) if spelled else words
    try:
        if spelled and (lacking := [row for row, given in enumerate(forms) if not given]):
            pronounced(words[row] for row in lacking)  # names all that are unknown
            for row in lacking:
                own, count = dictionary()[words[row].casefold()]
                forms[row], counts[row] = " ".join(own), counts[row] or count
        lexicon = Lexicon(zip(words, forms, strict=True), counts)
        return lexicon.merged() if spelled or (word and form) else lexicon
    except DnfsimError as error:
        raise DataError(f"{path}: {error}") from None


def read_phonology(path: str | os.PathLike[str]) -> Phonology:
    """Read a jTRACE `.jt` file, or a table with a row for each phoneme and dimension.

    The table's columns are `phoneme`, `dimension`, the levels `v0`, `v1` and so on, and perhaps the dimension's
    `spread` and the phoneme's `duration`. An empty level is 0.
    """
    if _is_jtrace(path):
        return _from_jtrace(path, "phonology")
    table = read_table(path, ["phoneme", "dimension", "v0"])
    levels = sum(bool(re.fullmatch(r"v\d+", name, re.IGNORECASE)) for name in table.header)
    values = np.nan_to_num(np.column_stack([table.numbers(f"v{level}") for level in range(levels)]))
    symbols = table.labels("phoneme")
    dimensions = np.array([name.upper() for name in table.labels("dimension")], object)
    rows: dict[tuple[str, str], np.ndarray] = {}
    for row, key in enumerate(zip(symbols, dimensions, strict=True)):
        if key in rows:
            raise DataError(f"{table.where('phoneme', row)}: {key[0]!r} has {key[1]!r} twice.")
        rows[key] = values[row]
    names, spreads = list(dict.fromkeys(dimensions)), _one_each(table, "spread", dimensions)
    for symbol, name in (key for key in itertools.product(symbols, names) if key not in rows):
        raise DataError(f"{path}: {symbol!r} has no row for {name!r}. Check its spelling, or add a row of zeros.")
    try:
        return Phonology(
            {symbol: [rows[symbol, name] for name in names] for symbol in dict.fromkeys(symbols)},
            names,
            levels,
            [spreads.get(name, 6) for name in names],
            _one_each(table, "duration", symbols),
        )
    except DnfsimError as error:
        raise DataError(f"{path}: {error}") from None


def _one_each(table: Table, column: str, owners: np.ndarray) -> dict[str, Any]:
    found: dict[str, float] = {}
    for row, value in enumerate(table.numbers(column) if table.has(column) else ()):
        if not np.isnan(value) and found.setdefault(owners[row], value) != value:
            raise DataError(f"{table.where(column, row)}: {owners[row]!r} has another {column} in an earlier row.")
    return found
