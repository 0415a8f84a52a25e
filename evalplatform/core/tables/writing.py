"""Writes tables as CSV or XLSX, in which text is never run as a formula."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import IO, Any

from django.utils.translation import gettext as _

from evalplatform.core.text.cleaning import printable

CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
MAX_CELL_LENGTH = 32_767
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
# This matches a cell to which a CSV export gave an apostrophe, so that an import can remove it.
GUARDED = re.compile(rf"'\s*[{re.escape(''.join(FORMULA_STARTS))}]")


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Iterable[Sequence[Any]]


def write_table(table: Table, file_type: str, file: IO[bytes]) -> None:
    """Writes one row at a time, so a table whose rows are an iterator is never in memory whole."""
    if file_type == "xlsx":
        _write_xlsx(table, file)
    else:
        _write_csv(table, file)


def _write_csv(table: Table, file: IO[bytes]) -> None:
    # Without the byte-order mark, Excel garbles Chinese.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
    for row in chain([table.header], table.rows):
        writer.writerow([_csv_cell(value) for value in row])


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        may_be_run = value.lstrip().startswith(FORMULA_STARTS) or value.startswith(("\t", "\r"))
        return "'" + value if may_be_run else value
    if isinstance(value, Decimal):
        # A small amount would otherwise be written with an exponent.
        return f"{value:f}"
    return value


def _write_xlsx(table: Table, file: IO[bytes]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def to_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _xlsx_text(value))
        # openpyxl would take a text that starts with "=" for a formula.
        cell.data_type = "s"
        return cell

    for row in chain([table.header], table.rows):
        sheet.append([to_cell(value) for value in row])
    workbook.save(file)


def _xlsx_text(text: str) -> str:
    """Replaces the characters that XML cannot hold, and cuts the text to the length that Excel allows."""
    text = printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    if len(text) <= MAX_CELL_LENGTH:
        return text
    note = _("… [cut to fit a cell; the CSV export has it all]")
    return text[: MAX_CELL_LENGTH - len(note)] + note
