"""A table's cells, and its columns as labels or as numbers."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnfsim.core.errors import DataError, suggestion
from dnfsim.core.schedule import Schedule
from dnfsim.io import numbers

_LIST_OF_ONE = re.compile(r"""\[u?(['"])([^'"]*)\1\]""")  # how PsychoPy and jsPsych write a key
_GAPS = ("", "null", "[]")


def clean(cell: str) -> str:
    """A cell without surrounding spaces, and with each accented letter in one form. `['left']` is `left`."""
    cell = unicodedata.normalize("NFC", cell.strip().replace("\N{NO-BREAK SPACE}", " "))
    return listed[2] if cell[:1] == "[" and (listed := _LIST_OF_ONE.fullmatch(cell)) else cell


def column_key(header: str) -> str:
    """What a column's name is matched by."""
    return clean(header).casefold()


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
        cells = np.array([[clean(str(cell)) for cell in row] for row in frame.to_numpy(object)], object)
        cells = np.where(frame.isna(), "", cells.reshape(frame.shape))
        return cls("the table", tuple(clean(str(c)) for c in frame.columns), cells, np.arange(len(frame)) + 1)

    def has(self, column: str) -> bool:
        """Whether there is such a column."""
        return column_key(column) in map(column_key, self.header)

    def name(self, column: str) -> str:
        """The column's name as the header spells it."""
        found = [name for name in self.header if column_key(name) == column_key(column)]
        if not found:
            raise DataError(f"{self.source} has no column {column!r}. {suggestion(column, filter(None, self.header))}")
        if len(found) > 1 and found.count(clean(column)) != 1:
            raise DataError(f"{self.source} has {len(found)} columns called {column!r}. Rename all but one.")
        return found[0] if len(found) == 1 else clean(column)

    def text(self, column: str) -> np.ndarray:
        """A column as it was typed, less surrounding spaces."""
        return self.cells[:, self.header.index(self.name(column))]

    def gaps(self, column: str) -> np.ndarray:
        """A mask of the rows in which a column has no number, or no label."""
        codes, cells = pd.factorize(self.text(column))
        missing = np.array([numbers.is_missing(cell) for cell in cells])
        return (missing if _numeric(self.text(column)) else np.isin(cells, _GAPS))[codes]

    def taking(self, rows: np.ndarray) -> "Table":
        """With some of the rows."""
        return dataclasses.replace(self, cells=self.cells[rows], lines=self.lines[rows])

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

    def complete_numbers(self, column: str, need: str) -> np.ndarray:
        """A column of numbers, none missing. `need` says why none may be."""
        values = self.numbers(column)
        for row in np.flatnonzero(np.isnan(values))[:1]:
            raise DataError(f"{self.where(column, row)} is missing, but {need}. Fill it in, or remove the row.")
        return values

    def schedule(self, time: str, values: str | Sequence[str], *, stepwise: bool = False) -> Schedule:
        """A `Schedule` from a column of times, and a column of values or one for each element of the parameter."""
        names = [time, *([values] if isinstance(values, str) else values)]
        times, *columns = (self.complete_numbers(name, "is part of a schedule") for name in names)
        for row in np.flatnonzero(np.diff(times) < 0)[:1]:
            raise DataError(f"{self.where(time, row + 1)} is earlier than the row before. Put the rows in order.")
        return Schedule(times, np.column_stack(columns) if columns[1:] else columns[0], stepwise=stepwise)

    def rows_with(self, column: str, value: str) -> np.ndarray:
        """A mask of the rows that hold a value. Where none has it as typed, `2` also finds `2.0`, but not `02`."""
        cells, value = self.text(column), clean(value)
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
        # Where points group thousands, commas do not separate cells.
        marks = {mark for cell in cells for mark in ".," if mark in cell}
        beside_whole = any(re.fullmatch(r"\D?[1-9]\d{1,2}", cell) for cell in cells)
        if marks == {"."} and not (self.separator == ";" or (self.separator != "," and beside_whole)):
            return "."
        # Whatever writes 1.02 as `1.020` would write 512 as `512.000`, so beside `512` that is 1020.
        if len(marks) == 1 and beside_whole and any(re.search(r"[.,]\d\d0$", cell) for cell in cells):
            return max({".", ","} - marks)
        return None

    @functools.cached_property
    def _evident_marks(self) -> set[str]:
        return {mark for cells in self.cells.T if _numeric(cells) for mark in numbers.evident_marks(cells)}


def _numeric(cells: np.ndarray) -> bool:
    codes, distinct = pd.factorize(cells)
    votes = np.array([0 if numbers.is_missing(cell) else 1 if numbers.readings(cell) else -1 for cell in distinct])
    return bool(votes[codes].sum() > 0)
