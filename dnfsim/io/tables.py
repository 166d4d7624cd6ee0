"""The one reader of tables."""

import io
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError
from dnfsim.io import numbers
from dnfsim.io.cells import Table, clean, column_key
from dnfsim.io.text import decoded, read_bytes
from dnfsim.io.workbooks import read_sheets

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_BEFORE_HEADER = 100
_VECTOR = re.compile(r'(?:"")?([,;\t])"?(?:x|V1|0)"?|"x"')  # how R and pandas head one
_SPACED_COUNT = re.compile(r"[^,]*[^,\s] +\d[\d.]*,[\d,.]+")  # as in `bark 1,250`

TableLike = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Table


def read_table(path: str | os.PathLike[str], columns: Iterable[str]) -> Table:
    """Read an `.xlsx` workbook, or text whose cells are separated by commas, semicolons, tabs, bars or spaces.

    Args:
        path: The file.
        columns: Columns that it must have. The header is the first row with all of them, so a title above
            it does no harm. Empty rows, and repeats of the header, are dropped. Of a workbook's sheets, the one
            with these columns is read.
    """
    source, wanted = os.fspath(path), list(columns)
    lines = _lines(path, wanted)
    table = _below_header(source, lines, *_find_header(source, lines, wanted), wanted)
    for column in wanted:
        table.name(column)
    return table


def as_table(table: TableLike, columns: Iterable[str] = ()) -> Table:
    """A `Table` from a file with these columns, from a pandas table or a dict of columns, or itself."""
    if isinstance(table, str | os.PathLike):
        return read_table(table, columns)
    return table if isinstance(table, Table) else Table.from_frame(pd.DataFrame(table))


def read_list(
    path: str | os.PathLike[str], headings: Iterable[str], unheaded: list[str], is_heading: Callable[[list[str]], bool]
) -> Table:
    """Read a table that may have no header, such as a list of words.

    Args:
        path: The file.
        headings: What its columns may be called. A header has two of these, or has one and is the first row.
        unheaded: The names for the columns if there is no header. Rows may then leave out all but the first.
        is_heading: Given a lone column that begins with one of the headings, whether that is no entry.
    """
    source, headings = os.fspath(path), list(headings)
    lines = _lines(path, headings)
    if lines and (vector := _VECTOR.fullmatch(lines[0].strip())):
        header = ["", unheaded[0]] if vector[1] else [unheaded[0]]
        return _below_header(source, lines, 0, vector[1] or " ", header)
    first, separator, header = _find_header(source, lines, headings)
    known, is_top = sum(column_key(cell) in headings for cell in header), not "".join(lines[:first]).strip(' \t\n,;"')
    if known > 1 or (known and is_top and not any(map(numbers.readings, header))):
        column = [row[0] for _, row in _rows(source, lines[first:], separator, first) if any(row)]
        if sum(map(bool, header)) > 1 or not header[0] or is_heading(column):
            return _below_header(source, lines, first, separator, header)
    filled = [line.strip() for line in lines if line.strip()]
    separator = next((mark for mark in ";\t,|" if any(mark in line for line in filled)), " ")
    if separator == "," and all(_SPACED_COUNT.fullmatch(line) for line in filled if "," in line):
        separator = " "
    body = [(line, row) for line, row in _rows(source, lines, separator, 0) if any(row)]
    for line, row in body:
        if any(row[len(unheaded) :]):
            raise DataError(
                f"{source}, line {line} has more than a {' and a '.join(unheaded)}. Remove the rest, or add a header."
            )
    cells = [(row + [""] * len(unheaded))[: len(unheaded)] for _, row in body]
    return Table(
        source,
        tuple(unheaded),
        np.array(cells, object),
        np.array([line for line, _ in body]),
        _shown(source, separator),
    )


def _lines(path: str | os.PathLike[str], wanted: list[str]) -> list[str]:
    if _is_workbook(path):
        return _best_sheet(os.fspath(path), wanted)
    text = decoded(read_bytes(path))
    if "\0" in text:
        raise DataError(f"{path} is not text. Save it as 'CSV UTF-8' or as .xlsx.")
    return list(io.StringIO(text.replace("\N{BYTE ORDER MARK}", ""), newline=None))  # joined files have one each


def _is_workbook(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm")


def _shown(source: str, separator: str) -> str:
    """A workbook's numbers have a decimal point, as they have between commas."""
    return "," if _is_workbook(source) else separator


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


def _below_header(
    source: str, lines: list[str], first: int, separator: str, header: list[str], wanted: Sequence[str] = ()
) -> Table:
    """A file may be several that were joined, each under its own header, with its columns in its own order."""
    parts: list[tuple[list[str], list[tuple[int, list[str]]]]] = [(header, [])]
    keys, needed = set(map(column_key, header)) - {""}, set(map(column_key, wanted))
    for line, row in _rows(source, lines[first + 1 :], separator, first + 1):
        own = keys.intersection(map(str.casefold, row))
        if row == header or own == keys or (len(own) > max(len(keys) / 2, 1) and own & needed):
            parts.append((row, []))
        elif any(row):
            parts[-1][1].append((line, row))
    rows, places = [], []
    for names, body in parts:
        own_keys = list(map(column_key, names))
        if body and (lacking := (needed & keys) - set(own_keys)):
            raise DataError(f"{source}: the header before line {body[0][0]} has no column {min(lacking)!r}.")
        order = [own_keys.index(key) if key in own_keys else len(names) for key in map(column_key, header)]
        for line, row in _without_row_names(body, len(names), separator, lines[first]):
            _check(source, line, row, names, separator)
            row = (row + [""] * len(names))[: len(names)]
            rows.append(row if names == header else [(*row, "")[place] for place in order])
            places.append(line)
    if not rows:
        raise DataError(f"{source} has a header but no rows.")
    return Table(source, tuple(header), np.array(rows, dtype=object), np.array(places), _shown(source, separator))


def _without_row_names(body: list[tuple[int, list[str]]], width: int, separator: str, header: str) -> Any:
    """R's write.table names the rows under no heading. A stray decimal comma must not pass for that."""
    names = [row[0] for _, row in body]
    if any(len(row) != width + 1 for _, row in body) or not any(row[-1] for _, row in body):
        return body
    counted = names == [str(number) for number in range(1, len(body) + 1)]
    like_r = header.startswith('"') or (separator != "," and all(map(str.isdigit, names)))
    return [(line, row[1:]) for line, row in body] if counted or (like_r and len(set(names)) == len(names)) else body


def _check(source: str, line: int, row: list[str], header: list[str], separator: str) -> None:
    filled = max(i for i, name in enumerate(header, 1) if name)
    for cell in (cell for cell in row if "\n" in cell and not re.search("<[/a-zA-Z].*>", cell, re.DOTALL)):
        if cell.count(separator) >= (filled - 1) * len(re.findall("\n+", cell)):  # it holds whole rows
            raise DataError(f"{source}, before line {line}: a quotation mark is not closed. Close or remove it.")
    split_number = (
        separator == "," and len(row) > filled and row[filled].isdigit() and row[filled - 1].lstrip("-").isdigit()
    )
    if len(row) < filled or any(row[len(header) :]) or split_number:
        raise DataError(
            f"{source}, line {line} has {len(row)} cells, but the header has {filled}. "
            f"Look for a missing or stray {separator!r}, or remove the line if it is a note."
        )


def _rows(source: str, lines: list[str], separator: str, before: int) -> list[tuple[int, list[str]]]:
    """The rows in some lines, each with the number of the line on which it ends."""
    import clevercsv

    clevercsv.field_size_limit(2**31 - 1)  # jsPsych puts whole recordings in a cell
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
