"""The one reader of tables."""

import dataclasses
import functools
import io
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError, suggestion
from dnfsim.io import numbers
from dnfsim.io.workbooks import read_sheets

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_BEFORE_HEADER = 100


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip().replace("\N{NO-BREAK SPACE}", " "))


def _key(header: str) -> str:
    return _clean(header).casefold()


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells as text. A column is asked for as labels or as numbers, by a name in any letter case.

    Attributes:
        source: What to call the table in messages.
        header: The columns' names.
        cells: Strings, by row and column.
        lines: Each row's line in the file.
        separator: What separated the cells.
    """

    source: str
    header: tuple[str, ...]
    cells: np.ndarray
    lines: np.ndarray
    separator: str = ","

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Table":
        """A pandas table. Its lines are numbered from 1."""
        cells = np.array([[_clean(str(cell)) for cell in row] for row in frame.to_numpy(object)], object)
        cells = np.where(frame.isna(), "", cells.reshape(frame.shape))
        return cls("the table", tuple(_clean(str(c)) for c in frame.columns), cells, np.arange(len(frame)) + 1)

    def has(self, column: str) -> bool:
        """Whether there is such a column."""
        return _key(column) in map(_key, self.header)

    def name(self, column: str) -> str:
        """The column's name as the header spells it."""
        found = [name for name in self.header if _key(name) == _key(column)]
        if not found:
            raise DataError(f"{self.source} has no column {column!r}. {suggestion(column, filter(None, self.header))}")
        if len(found) > 1 and found.count(_clean(column)) != 1:
            raise DataError(f"{self.source} has {len(found)} columns called {column!r}. Rename all but one.")
        return found[0] if len(found) == 1 else _clean(column)

    def text(self, column: str) -> np.ndarray:
        """A column as it was typed, less surrounding spaces."""
        return self.cells[:, self.header.index(self.name(column))]

    def where(self, column: str, row: int) -> str:
        """A cell's place, for messages."""
        return f"{self.source}, line {self.lines[row]}, column {self.name(column)!r}"

    def labels(self, column: str) -> np.ndarray:
        """A column of names, none empty. They stay text: `007` is not `7`, and `NA` is not missing."""
        cells = self.text(column)
        for row in np.flatnonzero(cells == "")[:1]:
            raise DataError(f"{self.where(column, row)} is empty. Fill it in, or remove the row.")
        return cells

    def numbers(self, column: str) -> np.ndarray:
        """A column of numbers, with NaN where a value is missing."""
        codes, cells = pd.factorize(self.text(column))
        mark = self._decimal_mark(cells)
        values = np.full(len(cells), np.nan)
        for code, cell in enumerate(cells):
            if numbers.is_missing(cell):
                continue
            found = numbers.readings(cell)
            possible = {found[mark]} if mark in found else set() if mark else set(found.values())
            if len(possible) == 1 and np.isfinite(value := possible.pop()):
                values[code] = value
                continue
            where = self.where(column, int(np.argmax(codes == code)))
            if len(possible) > 1:
                raise DataError(
                    f"{where}: {cell!r} could be {found['.']:g} or {found[',']:g}, and no other cell shows "
                    "which mark is the decimal one. Save the table without thousands separators."
                )
            if found and mark not in found:
                raise DataError(f"{where}: {cell!r} has another decimal mark than other cells. Use one mark.")
            raise DataError(f"{where}: {cell!r} is not a number. Correct it, or leave it empty if it is missing.")
        return values[codes]

    def rows_with(self, column: str, value: str) -> np.ndarray:
        """A mask of the rows that hold a value. Where none has it as typed, `2` also finds `2.0`, but not `02`."""
        cells, value = self.text(column), _clean(value)
        found = cells == value
        if not found.any():
            found = np.array([re.sub(r"[.,]0*$", "", cell) == value for cell in cells])
        if not found.any():
            hint = suggestion(value, dict.fromkeys(cells))
            raise DataError(f"No row of {self.source} has {value!r} in {self.name(column)!r}. {hint}")
        return found

    def numeric_columns(self) -> list[str]:
        """The named columns that hold mostly numbers. A stray word in one is an error when it is read."""
        return [name for name, cells in zip(self.header, self.cells.T, strict=True) if name and _numeric(cells)]

    def _decimal_mark(self, cells: np.ndarray) -> str | None:
        """The mark that the column shows, or else the table; `None` if `1,234` could be either."""
        if marks := numbers.evident_marks(cells):
            return max(marks)
        if not any("." in cell or "," in cell for cell in cells):
            return "."
        if len(self._evident_marks) == 1:
            return max(self._evident_marks)
        # Where points group thousands, cells are separated by semicolons.
        return "." if self.separator != ";" and not any("," in cell for cell in cells) else None

    @functools.cached_property
    def _evident_marks(self) -> set[str]:
        return {mark for cells in self.cells.T if _numeric(cells) for mark in numbers.evident_marks(cells)}


def _numeric(cells: np.ndarray) -> bool:
    codes, distinct = pd.factorize(cells)
    votes = np.array([0 if numbers.is_missing(cell) else 1 if numbers.readings(cell) else -1 for cell in distinct])
    return bool(votes[codes].sum() > 0)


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
    known, is_top = sum(_key(cell) in headings for cell in header), not "".join(lines[:first]).strip(' \t\n,;"')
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
    sheets, keys = read_sheets(source), set(map(_key, wanted))
    found = {name: len(keys & set(map(_key, _find_header(source, lines, wanted)[2]))) for name, lines in sheets.items()}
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
        return [(before + read, [_clean(cell) for cell in row]) for row in reader]
    except clevercsv.Error as error:
        raise DataError(f"{source}, line {before + read}: {error}. Save it as 'CSV UTF-8'.") from None


def _find_header(source: str, lines: list[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """The line, separator and cells of the row that has most of the wanted columns.

    Any other separator is preferred to spaces, since a title may well mention the columns.
    """
    keys = set(map(_key, wanted))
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
        return len(keys & set(map(_key, row))), separator != " " and len(row) > 1, sum(map(bool, row))

    return max(candidates, key=merit)
