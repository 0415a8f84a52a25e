"""Reads the rows and cells of an imported file, whether it holds votes, labels or trials."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO, Any, TypeVar

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.tables.cell_values import are_units
from evalplatform.core.tables.reading import read_rows
from evalplatform.core.tables.sheets import Row, refuse_rows
from evalplatform.core.tables.writing import GUARDED
from evalplatform.core.text.cleaning import excerpt, storable, suggestion
from evalplatform.core.web.bodies import MAX_UPLOAD_BYTES
from evalplatform.review.models import MAX_NAME_LENGTH
from evalplatform.review.spellings import id_key, name_key

MAX_ROWS = 200_000
MAX_REASON_LENGTH = 20_000
MAX_WHOLE_NUMBER = 2**31 - 1
TOTAL_WORDS = ("total", "grand total", "sum", "合计", "总计", "汇总")
NUMBER_OF_BOOLEAN = {"true": 1.0, "false": 0.0}
# A table with one empty cell in a column of whole numbers is often saved with all as decimals.
WHOLE_NUMBER = re.compile(r"(\d+)(?:\.0)?")
# The sign tells a number that a program wrote from an id such as 12e4.
EXPONENT_FORM = re.compile(r"\d(?:\.\d+)?[eE]\+\d\d?")

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class BoardFile:
    """Holds an uploaded file, and what reading it finds besides its rows."""

    content: IO[bytes]
    name: str
    encoding: str = ""
    notes: list[str] = field(default_factory=list)
    texts: dict[str, list[str]] = field(default_factory=dict)
    """This holds the question and the answer of each item, if a file of labels gives them."""

    def rows(self, headings: Collection[str]) -> list[Row]:
        """Reads the rows under the header that has these headings, without a first row of units."""
        rows = read_rows(
            self.content,
            self.name,
            headings=headings,
            limit=MAX_ROWS,
            encoding=self.encoding,
            max_bytes=MAX_UPLOAD_BYTES,
        )
        if len(rows) > 1 and _holds_units(rows[0]) and not _holds_units(rows[1]):
            note = _("Row %(row)d holds only units, and is left out.")
            self.notes.append(note % {"row": rows[0].number})
            return rows[1:]
        return rows


def _holds_units(row: Row) -> bool:
    return are_units(row.values.values())


@dataclass(frozen=True)
class RowCells:
    """Reads the cells of one row by their column. A cell of the wrong form raises a `Refusal`."""

    values: dict[str, Any]

    def as_written(self, column: str, max_length: int = MAX_NAME_LENGTH) -> str:
        """Returns the cell's text without tidying a number, since a model may be called 3.0."""
        value = self.values.get(column)
        if value is None or value == "":
            return ""
        if isinstance(value, list | dict):
            raise Refusal(_("“%(name)s” must be a text or a number.") % {"name": excerpt(column)})
        text = str(value).strip()
        # Our exports put an apostrophe before a text that a spreadsheet would take for a formula.
        if GUARDED.match(text):
            text = text[1:].strip()
        if len(text) > max_length:
            detail = _("“%(name)s” is longer than %(limit)d characters.")
            raise Refusal(detail % {"name": excerpt(column), "limit": max_length})
        return text if text.isprintable() else storable(text)

    def free_text(self, column: str) -> str:
        """Returns a text that no report reads. A cell of another form is ignored, and refuses no row."""
        if isinstance(self.values.get(column), str | int | float):
            return self.as_written(column, MAX_UPLOAD_BYTES)
        return ""

    def text(self, column: str) -> str:
        """Returns the cell's text, in which 81 is the same whether JSON, CSV or a spreadsheet held it."""
        text = self.as_written(column)
        normalized = id_key(text)
        if whole_number := WHOLE_NUMBER.fullmatch(normalized):
            return whole_number[1]
        if EXPONENT_FORM.fullmatch(normalized):
            number = Decimal(normalized)
            if number == int(number):
                return str(int(number))
        return text

    def required_text(self, column: str) -> str:
        if text := self.text(column):
            return text
        raise _empty_cell(column)

    def required_name(self, column: str) -> str:
        if name := self.as_written(column):
            return name
        raise _empty_cell(column)

    def whole_number(self, column: str, maximum: int = MAX_WHOLE_NUMBER) -> int | None:
        text = self.text(column)
        if not text:
            return None
        if not text.isdecimal() or int(text) > maximum:
            detail = _("“%(name)s” must be a whole number from 0 to %(limit)d, not “%(value)s”.")
            raise Refusal(detail % {"name": column, "limit": maximum, "value": excerpt(text)})
        return int(text)

    def number(self, column: str) -> float:
        text = id_key(self.required_text(column)).casefold()
        if text in NUMBER_OF_BOOLEAN:
            return NUMBER_OF_BOOLEAN[text]
        try:
            # A spreadsheet in much of Europe saves 0.5 as 0,5.
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            detail = _("“%(name)s” must be a number, not “%(value)s”.")
            raise Refusal(detail % {"name": column, "value": excerpt(text)})
        return number

    def choice(self, column: str, choices: Sequence[str]) -> str:
        """Returns one of the choices, or the empty text for an empty cell."""
        written = self.text(column)
        if not written:
            return ""
        key = name_key(written)
        if key not in choices:
            detail = _("“%(name)s” must be one of %(choices)s, not “%(value)s”.")
            raise Refusal(detail % {"name": column, "choices": ", ".join(choices), "value": excerpt(key)})
        return key

    def boolean(self, column: str) -> bool:
        return self.choice(column, ["true", "false", "1", "0"]) in ("true", "1")

    def annotator_kind(self, chosen_kind: str, choices: Sequence[str], default: str = "") -> str:
        """Returns who made the row. The kind that the importer chose never overrides what the file says."""
        own_kind = self.choice("kind", choices)
        if own_kind and chosen_kind and own_kind != chosen_kind:
            detail = _("Its kind is %(own)s, not %(asked)s. Choose no kind, to take each row's own.")
            raise Refusal(detail % {"own": own_kind, "asked": chosen_kind})
        kind = own_kind or chosen_kind or default
        if not kind:
            raise Refusal(_("Say whether people or models made it: choose a kind, or add a column “kind”."))
        return kind


def _empty_cell(column: str) -> Refusal:
    return Refusal(_("“%(name)s” is empty.") % {"name": excerpt(column)})


def columns_of(rows: list[Row]) -> list[str]:
    """Returns every column that any row has, in order. The rows of a JSON file may differ in their keys."""
    columns: dict[str, object] = {}
    for row in rows:
        columns.update(row.values)
    return list(columns)


def find_column(columns: Sequence[str], *names: str) -> str:
    """Returns the first of these names that is a column, and refuses a file that has none of them."""
    for name in names:
        if name and name in columns:
            return name
    detail = _("The file has no column “%(name)s”.") % {"name": excerpt(names[0])}
    raise Refusal(detail + suggestion(names[0], columns), code="missing_column")


def require_columns(rows: list[Row], names: Sequence[str]) -> None:
    columns = columns_of(rows)
    for name in names:
        find_column(columns, name)


def parse_rows(rows: list[Row], parse: Callable[[RowCells], Parsed]) -> list[tuple[int, Parsed]]:
    """Returns each parsed row with its number, or raises a refusal that lists every bad row."""
    parsed = []
    problems = []
    for row in rows:
        try:
            parsed.append((row.number, parse(RowCells(row.values))))
        except Refusal as refusal:
            problems.append((row.number, refusal.detail))
    if problems:
        raise refuse_rows(problems)
    return parsed
