"""Rows from CSV, XLSX, JSON and JSONL files, as people save them."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice, zip_longest
from pathlib import PurePath
from typing import IO, Any

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal, TooLarge
from evalplatform.core.text import excerpt

MAX_FILE_BYTES = 10 * 2**20
MAX_UNPACKED_BYTES = 100 * 2**20
MAX_SHEET_ROWS = 50_000
MAX_SHEET_COLUMNS = 200
HEADER_SEARCH_ROWS = 20
SEPARATORS = ",;\t|"
# With one column there is no separator, and a comma is part of the text.
NO_SEPARATOR = "\x1f"

csv.field_size_limit(MAX_FILE_BYTES)


@dataclass(frozen=True)
class Row:
    number: int
    """As an editor or spreadsheet shows it."""
    values: dict[str, Any]


Line = tuple[int, list[str]]


def column_key(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def refuse_rows(problems: list[tuple[int, str]]) -> Refusal:
    sentences = [_("Row %(row)d: %(detail)s") % {"row": row, "detail": text} for row, text in problems[:3]]
    if len(problems) > 3:
        sentences.append(_("%(count)d rows have problems in all.") % {"count": len(problems)})
    rows = [{"row": row, "detail": text} for row, text in problems[:100]]
    return Refusal(" ".join(sentences), code="invalid_rows", rows=rows)


def read_rows(
    file: IO[bytes], name: str, *, headings: Collection[str], limit: int, encoding: str = ""
) -> list[Row]:
    """Read a whole file or refuse it. A table's header is the first row that has one of `headings`."""
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(_("The file is larger than %(limit)s.") % {"limit": filesizeformat(MAX_FILE_BYTES)})
    match PurePath(name).suffix.lower():
        case ".xlsx":
            found = _under_header(_sheet_lines(content, headings), headings)
        case ".csv" | ".tsv" | ".txt":
            found = _under_header(_csv_lines(_decode(content, encoding), headings), headings)
        case ".jsonl" | ".ndjson" | ".json":
            found = _json_rows(_decode(content, encoding))
        case _other:
            raise Refusal(_("The file's name must end in .csv, .tsv, .xlsx, .jsonl or .json."))
    rows = list(islice(found, limit + 1))
    if len(rows) > limit:
        raise Refusal(_("The file has more than %(limit)d rows. Split it.") % {"limit": limit})
    if not rows:
        raise Refusal(_("The file has no rows."))
    return rows


def _decode(content: bytes, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8").read().removeprefix("\ufeff")
    except LookupError:
        raise Refusal(_("“%(name)s” is not a known text encoding.") % {"name": encoding}) from None
    except UnicodeError:
        raise Refusal(
            _("The file is not %(name)s text. Save it as UTF-8, or name its encoding, such as GBK or UTF-16.")
            % {"name": encoding or "UTF-8"},
            code="wrong_encoding",
        ) from None


def _is_header(cells: Iterable[str], headings: Collection[str]) -> bool:
    return any(column_key(cell) in headings for cell in cells)


def _csv_lines(text: str, headings: Collection[str]) -> Iterator[Line]:
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines[:HEADER_SEARCH_ROWS]):
        splits = {
            mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS
        }
        fitting = [mark for mark, cells in splits.items() if _is_header(cells, headings)]
        if not fitting:
            continue
        separator = max(fitting, key=lambda mark: len(splits[mark]))
        delimiter = separator if len(splits[separator]) > 1 else NO_SEPARATOR
        number = skipped
        try:
            for cells in csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True):
                number += 1
                yield number, cells
        except csv.Error:
            problem = _('A quotation mark is not closed, or text follows it. Inside quotes, write "" for ".')
            raise refuse_rows([(number + 1, problem)]) from None
        return


def _sheet_lines(content: bytes, headings: Collection[str]) -> list[Line]:
    """The lines of the one visible sheet that has a header."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                limit = filesizeformat(MAX_UNPACKED_BYTES)
                raise TooLarge(_("The workbook unpacks to more than %(limit)s.") % {"limit": limit})
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only).worksheets
            for data_only in (True, False)
        )
        tables = {
            sheet.title: lines
            for sheet, as_typed in zip(values, formulas, strict=True)
            if sheet.sheet_state == "visible" and (lines := _table_in(_sheet_rows(sheet, as_typed), headings))
        }
    except Refusal:
        raise
    except Exception as error:  # openpyxl reports a damaged file with any of a dozen exception types.
        raise Refusal(_("The file cannot be read as an XLSX workbook.")) from error
    if len(tables) > 1:
        names = ", ".join(tables)
        raise Refusal(_("Several sheets hold such a table: %(names)s. Keep one.") % {"names": names})
    return next(iter(tables.values()), [])


def _sheet_rows(sheet: Any, as_typed: Any) -> Iterator[list[Any]]:
    """A program that writes text beginning with "=" leaves a formula with no value: its text is taken."""
    # Some programs write a wrong size, which would hide rows.
    sheet.reset_dimensions()
    as_typed.reset_dimensions()
    for cells, texts in zip(sheet.iter_rows(), as_typed.iter_rows(values_only=True), strict=True):
        pairs = zip(cells[:MAX_SHEET_COLUMNS], texts, strict=False)
        yield [text if cell.value is None and cell.data_type == "n" else cell.value for cell, text in pairs]


def _table_in(rows: Iterator[list[Any]], headings: Collection[str]) -> list[Line]:
    lines: list[Line] = []
    for number, values in enumerate(rows, start=1):
        if number > MAX_SHEET_ROWS:
            raise Refusal(_("The sheet is longer than %(limit)d rows.") % {"limit": MAX_SHEET_ROWS})
        cells = [_cell_text(value) for value in values]
        if lines or _is_header(cells, headings):
            lines.append((number, cells))
        elif number >= HEADER_SEARCH_ROWS:
            break
    return lines


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)


def _under_header(lines: Iterable[Line], headings: Collection[str]) -> Iterator[Row]:
    remaining = iter(lines)
    header_number, header = next(remaining, (0, []))
    if not header:
        names = ", ".join(headings)
        raise Refusal(
            _("No header row was found. One column must be named one of: %(names)s.") % {"names": names}
        )
    keys = [column_key(cell) for cell in header]
    if repeated := next((key for key in keys if key and keys.count(key) > 1), None):
        raise refuse_rows([(header_number, _("Two columns are named “%(name)s”.") % {"name": repeated})])
    for number, cells in remaining:
        if any(cell.strip() for cell in cells[len(keys) :]):
            problem = _("It has more cells than the header. Put text that holds the separator in quotes.")
            raise refuse_rows([(number, problem)])
        if any(cell.strip() for cell in cells) and cells != header:
            yield Row(number, {key: cell for key, cell in zip_longest(keys, cells, fillvalue="") if key})


def _json_rows(text: str) -> Iterator[Row]:
    """Objects one after another, on one line each or not, or a list of them."""
    decoder = json.JSONDecoder()
    start_of_value = re.compile(r"\S")
    position, line = 0, 1
    while match := start_of_value.search(text, position):
        line += text.count("\n", position, match.start())
        try:
            value, position = decoder.raw_decode(text, match.start())
        except (ValueError, RecursionError) as error:
            problem = _("It is not valid JSON (%(cause)s).") % {"cause": excerpt(str(error))}
            raise refuse_rows([(line, problem)]) from None
        for number, entry in enumerate(value, start=1) if isinstance(value, list) else [(line, value)]:
            if not isinstance(entry, dict):
                raise refuse_rows([(number, _("It must be a JSON object."))])
            yield Row(number, {column_key(key): inner for key, inner in entry.items()})
        line += text.count("\n", match.start(), position)
