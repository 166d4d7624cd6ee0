"""An Excel workbook's sheets as lines of text, so that they go through the same reader as any other table."""

import csv
import io
import re
import warnings
import zipfile
from typing import Any
from xml.etree.ElementTree import ParseError

from dnfsim.core.errors import DataError, DnfsimError
from dnfsim.core.limits import require_memory
from dnfsim.io.text import read_bytes

_MERGED = re.compile(rb'mergeCell ref="([A-Z\d:]+)"')  # which openpyxl does not read from a large workbook


def read_sheets(path: str) -> dict[str, list[str]]:
    """For each visible sheet that is not empty, a line for each row, with tabs between the cells."""
    import openpyxl

    content = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            require_memory({path: sum(member.file_size for member in archive.infolist())}, 2)
            merged = {name: _MERGED.findall(archive.read(name)) for name in archive.namelist() if name.endswith(".xml")}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which are not read
            books = [
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=own) for own in (True, False)
            ]
            pairs = zip(*(book.worksheets for book in books), strict=True)
            sheets = {
                own.title: _lines(path, own, typed, merged) for own, typed in pairs if own.sheet_state == "visible"
            }
    except DnfsimError:
        raise
    except (zipfile.BadZipFile, ParseError, KeyError, ValueError, TypeError, OSError):
        raise DataError(f"{path} is damaged, locked or no .xlsx workbook. Save it again as .xlsx.") from None
    return {name: lines for name, lines in sheets.items() if any(line.strip('\t\n"') for line in lines)}


def _lines(path: str, values: Any, formulas: Any, merged: dict[str, list[bytes]]) -> list[str]:
    from openpyxl.utils import range_boundaries

    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a wrong size
    rows = []
    for row, typed in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        for cell, own in zip(row, typed, strict=True):
            if own.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise DataError(
                    f"{path}: the formula in {values.title}!{own.coordinate} has never been worked out. "
                    "Open the workbook in a spreadsheet program, and save it."
                )
        rows.append(list(map(_text, row)))
    for area in merged[values._worksheet_path]:  # a cell that spans several rows holds for each
        left, top, _, bottom = (int(edge or 1) for edge in range_boundaries(area.decode()))
        for own in (own for own in rows[top:bottom] if any(own) and len(rows[top - 1]) >= left):
            own += [""] * (left - len(own))
            own[left - 1] = rows[top - 1][left - 1]
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(
        row + [""] * (width - len(row)) for row in rows
    )
    return list(io.StringIO(text.getvalue()))


def _text(cell: Any) -> str:
    """What the cell would be in a CSV file, but with all its digits."""
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if isinstance(cell.value, int | float) and float(cell.value).is_integer():
        padded = re.fullmatch("0+", cell.number_format or "")  # 7, shown as 007
        return f"{int(cell.value):0{len(padded[0]) if padded else 1}d}"
    return "" if cell.value is None else re.sub(r"[\r\n]+", " ", str(cell.value))
