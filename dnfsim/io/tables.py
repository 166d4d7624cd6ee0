"""The one reader of tables."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError
from dnfsim.io import numbers
from dnfsim.io.cells import Table, clean, column_key
from dnfsim.io.workbooks import read_sheets

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_BEFORE_HEADER = 100


def read_table(path: str | os.PathLike[str], columns: Iterable[str]) -> Table:
    """Read an `.xlsx` workbook, or UTF-8 text whose cells are separated by commas, semicolons, tabs, bars or spaces.

    Args:
        path: The file.
        columns: Columns that it must have. The header is the first row with all of them, so a title above
            it does no harm. Empty rows, and repeats of the header, are dropped. Of a workbook's sheets, the one
            with these columns is read.
    """
    source, wanted = os.fspath(path), list(columns)
    lines = _lines(path, wanted)
    table = _below_header(source, lines, *_find_header(source, lines, wanted))
    for column in wanted:
        table.name(column)
    return table


def as_table(table: Any, columns: Iterable[str] = ()) -> Table:
    """A `Table` from a file with these columns, from a pandas table or a dict of columns, or itself."""
    if isinstance(table, str | os.PathLike):
        return read_table(table, columns)
    return table if isinstance(table, Table) else Table.from_frame(pd.DataFrame(table))


def read_list(path: str | os.PathLike[str], headings: Iterable[str], unheaded: list[str]) -> Table:
    """Read a table that may have no header, such as a list of words.

    Args:
        path: The file.
        headings: What its columns may be called. A header has two of these, or has one and is the first row.
        unheaded: The names for the columns if there is no header. Rows may then leave out all but the first.
    """
    source, headings = os.fspath(path), list(headings)
    lines = _lines(path, headings)
    first, separator, header = _find_header(source, lines, headings)
    known, is_top = sum(column_key(cell) in headings for cell in header), not "".join(lines[:first]).strip(' \t\n,;"')
    if known > 1 or (known and is_top and not any(map(numbers.readings, header))):
        return _below_header(source, lines, first, separator, header)
    separator = next((mark for mark in ";\t,|" if any(mark in line.strip() for line in lines)), " ")
    body = [(line, row) for line, row in _rows(source, lines, separator, 0) if any(row)]
    for line, row in body:
        if any(row[len(unheaded) :]):
            raise DataError(
                f"{source}, line {line} has more than a {' and a '.join(unheaded)}. Remove the rest, or add a header."
            )
    cells = [(row + [""] * len(unheaded))[: len(unheaded)] for _, row in body]
    return Table(source, tuple(unheaded), np.array(cells, object), np.array([line for line, _ in body]), separator)


def _lines(path: str | os.PathLike[str], wanted: list[str]) -> list[str]:
    try:
        if Path(path).suffix.lower() in (".xlsx", ".xlsm"):
            return _best_sheet(os.fspath(path), wanted)
        return list(io.StringIO(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None


def _best_sheet(source: str, wanted: list[str]) -> list[str]:
    """The lines of the one sheet that has most of the wanted columns."""
    sheets, keys = read_sheets(source), set(map(column_key, wanted))
    found = {
        name: len(keys & set(map(column_key, _find_header(source, lines, wanted)[2]))) for name, lines in sheets.items()
    }
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1:
        raise DataError(f"{source} has the sheets {', '.join(map(repr, best))}, and any could be meant. Keep one.")
    return sheets[best[0]] if best else []


def _below_header(source: str, lines: list[str], first: int, separator: str, header: list[str]) -> Table:
    filled = max(i for i, name in enumerate(header, 1) if name)
    rows, places = [], []
    body = [
        (n, row) for n, row in _rows(source, lines[first + 1 :], separator, first + 1) if any(row) and row != header
    ]
    if all(len(row) == len(header) + 1 and row[-1] and row[0] == str(i) for i, (_, row) in enumerate(body, 1)):
        body = [(line, row[1:]) for line, row in body]  # R's write.table numbers the rows under no heading
    for line, row in body:
        if any("\n" in cell and cell.count(separator) >= filled - 1 for cell in row):
            raise DataError(f"{source}, before line {line}: a quotation mark is not closed. Close or remove it.")
        if len(row) < filled or any(row[len(header) :]):
            raise DataError(
                f"{source}, line {line} has {len(row)} cells, but the header has {len(header)}. "
                f"Look for a missing or stray {separator!r}, or remove the line if it is a note."
            )
        rows.append((row + [""] * len(header))[: len(header)])
        places.append(line)
    if not rows:
        raise DataError(f"{source} has a header but no rows.")
    return Table(source, tuple(header), np.array(rows, dtype=object), np.array(places), separator)


def _rows(source: str, lines: list[str], separator: str, before: int) -> list[tuple[int, list[str]]]:
    """The rows in some lines, each with the number of the line on which it ends."""
    read = 0

    def counted() -> Iterable[str]:
        nonlocal read
        for read, line in enumerate(lines, 1):  # noqa: B007
            yield " ".join(line.split()) if separator == " " else line

    try:
        reader = clevercsv.reader(counted(), delimiter=separator, quotechar='"', escapechar="")
        return [(before + read, [clean(cell) for cell in row]) for row in reader]
    except clevercsv.Error as error:
        raise DataError(f"{source}, line {before + read}: {error}. Save it as 'CSV UTF-8'.") from None


def _find_header(source: str, lines: list[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """The line, separator and cells of the row that has most of the wanted columns.

    Any other separator is preferred to spaces, since a title may well mention the columns.
    """
    keys = set(map(column_key, wanted))
    candidates = [
        (number, separator, row)
        for number, line in enumerate(lines[:_LINES_BEFORE_HEADER])
        for separator in _SEPARATORS
        for _, row in _rows(source, [line], separator, number)
        if any(row)
    ]
    if not candidates:
        raise DataError(f"{source} is empty.")

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, bool, int]:
        _, separator, row = candidate
        return len(keys & set(map(column_key, row))), separator != " " and len(row) > 1, sum(map(bool, row))

    return max(candidates, key=merit)
