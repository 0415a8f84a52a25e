"""Imports labels, from a file with a row for each label (long) or a column for each annotator (wide)."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.tables.headers import column_key
from evalplatform.core.tables.sheets import refuse_rows
from evalplatform.core.text.cleaning import excerpt
from evalplatform.review.files.cells import (
    MAX_REASON_LENGTH,
    TOTAL_WORDS,
    BoardFile,
    RowCells,
    columns_of,
    find_column,
    parse_rows,
)
from evalplatform.review.files.merging import MergedRows, Respelling, RowIdentity, merge_rows, stored_rows
from evalplatform.review.files.wide_labels import AnnotatorColumn, find_annotator_columns
from evalplatform.review.models import (
    FAIL,
    HUMAN_OR_MODEL,
    MAX_NAME_LENGTH,
    PASS,
    TIE,
    UNSCORED,
    Board,
)
from evalplatform.review.spellings import Spellings, annotator_key, id_key, name_key, spellings_in

MAX_LABELS = 500_000
MAX_LABELS_PER_CRITERION = 50
ITEM_COLUMNS = ("item", "item_id", "idx", "id")
TEXT_COLUMNS = ["question", "answer"]
QUARTER = re.compile(r"\d{4}-Q[1-4]")


class LabelRow(NamedTuple):
    """The fields have the names of the model's, and the order of the export's columns."""

    key: str
    criterion: str
    judge: str
    kind: str
    rubric: str
    is_settlement: bool
    quarter: str
    value: str
    group: str
    subject: str
    length: int | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class LabelParser:
    """Reads the labels in one row. It also keeps the row's question and answer, in `file.texts`."""

    file: BoardFile
    kind: str
    item_column: str
    group_column: str
    annotator_columns: list[AnnotatorColumn]
    tie_key: str
    """A label with this name key means a tie."""

    def parse(self, cells: RowCells) -> list[LabelRow]:
        shared = self._shared_fields(cells)
        texts = [cells.free_text(column) for column in TEXT_COLUMNS]
        if any(texts):
            self.file.texts.setdefault(id_key(shared.key), texts)

        if not self.annotator_columns:
            annotator = cells.required_name("annotator")
            value = self._value(cells.required_text("label"))
            return [shared._replace(judge=annotator, value=value)]

        labels = []
        for column in self.annotator_columns:
            if text := cells.text(column.key):
                label = shared._replace(
                    judge=column.annotator,
                    value=self._value(text),
                    is_settlement=shared.is_settlement or column.is_settlement,
                )
                labels.append(label)
        return labels

    def _shared_fields(self, cells: RowCells) -> LabelRow:
        """Returns what all the row's labels have in common, which is all but the annotator and the value."""
        quarter = cells.text("quarter")
        if quarter and not QUARTER.fullmatch(quarter):
            detail = _("A quarter is written like 2026-Q4, not “%(value)s”.")
            raise Refusal(detail % {"value": excerpt(quarter)})
        return LabelRow(
            key=cells.required_text(self.item_column),
            criterion=cells.as_written("criterion"),
            judge="",
            kind=cells.annotator_kind(self.kind, HUMAN_OR_MODEL),
            rubric=cells.as_written("rubric"),
            is_settlement=cells.boolean("settlement"),
            quarter=quarter,
            value="",
            group=cells.as_written(self.group_column),
            subject=cells.text("case"),
            length=cells.whole_number("length"),
            reason=cells.as_written("reason", MAX_REASON_LENGTH),
        )

    def _value(self, text: str) -> str:
        if self.tie_key and name_key(text) == self.tie_key:
            return TIE
        return text.lower()[:MAX_NAME_LENGTH]


def read_labels(
    file: BoardFile, kind: str, *, annotators: Sequence[str] = (), group_column: str = "", tie: str = ""
) -> list[tuple[int, LabelRow]]:
    """Returns each label with the number of its row."""
    rows = file.rows([*ITEM_COLUMNS, "annotator", "label"])
    columns = columns_of(rows)
    parser = LabelParser(
        file=file,
        kind=kind,
        item_column=find_column(columns, *ITEM_COLUMNS),
        group_column=find_column(columns, column_key(group_column)) if group_column else "group",
        annotator_columns=find_annotator_columns(rows, annotators),
        tie_key=name_key(tie),
    )
    has_long_layout = "annotator" in columns and "label" in columns
    if not parser.annotator_columns and not has_long_layout:
        detail = _(
            "No labels were found. Give the columns “annotator” and “label”, or a column for each "
            "annotator, named like annotator1, or say which columns are the annotators'."
        )
        raise Refusal(detail, code="missing_column")
    if len(rows) * len(parser.annotator_columns) > MAX_LABELS:
        raise Refusal(_("The file has more than %(limit)d labels. Split it.") % {"limit": MAX_LABELS})

    labels = []
    for number, labels_in_row in parse_rows(rows, parser.parse):
        for label in labels_in_row:
            labels.append((number, label))
    if not labels:
        raise Refusal(_("The annotators' columns are empty."))
    _refuse_units_and_totals(labels)
    return labels


def _refuse_units_and_totals(labels: list[tuple[int, LabelRow]]) -> None:
    """Any text can be a label, so only the other rows show that the first or the last is no item."""
    first_number, _first_label = labels[0]
    last_number, last_label = labels[-1]
    if first_number == last_number:
        return
    if _looks_like_total(last_label):
        detail = _("It looks like a row of totals. Delete it, or move it up if it is an item.")
        raise refuse_rows([(last_number, detail)])

    first_row = [label for number, label in labels if number == first_number]
    other_rows = [label for number, label in labels if number != first_number]
    if _looks_like_units(first_row, other_rows):
        detail = _(
            "It looks like a row of units: its item has no number, and no other item has its labels. "
            "Delete it, or move it down if it is an item."
        )
        raise refuse_rows([(first_number, detail)])


def _looks_like_total(label: LabelRow) -> bool:
    is_number = label.value.replace(".", "", 1).isdecimal()
    return is_number and name_key(label.key) in TOTAL_WORDS


def _looks_like_units(first_row: list[LabelRow], other_rows: list[LabelRow]) -> bool:
    if _has_digit(first_row[0].key):
        return False
    first_values = {label.value for label in first_row}
    return all(_has_digit(label.key) and label.value not in first_values for label in other_rows)


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def merge_labels(board: Board, labels: list[tuple[int, LabelRow]]) -> MergedRows:
    stored = stored_rows(board.labels.all(), LabelRow)
    respelling = Respelling(labels, _spellings_by_field(board))
    merged = merge_rows(labels, stored, identify=_identity, respelling=respelling)
    _refuse_too_many_labels([*stored.values(), *merged.new_rows])
    return merged


def _identity(label: LabelRow) -> RowIdentity:
    key = (
        label.key,
        label.criterion,
        label.judge,
        label.kind,
        label.rubric,
        label.is_settlement,
        label.quarter,
    )
    return RowIdentity(key=key, verdict=label.value)


def _spellings_by_field(board: Board) -> dict[str, Spellings]:
    stored = board.labels.all()
    values = Spellings()
    # The reports look for these labels by name.
    values.add_distinct([PASS, FAIL, TIE, UNSCORED])
    values.add(Counter(stored.values_list("value", flat=True)))
    return {
        "key": spellings_in(stored, "key", id_key),
        "judge": spellings_in(stored, "judge", annotator_key),
        "value": values,
        "criterion": spellings_in(stored, "criterion"),
        "rubric": spellings_in(stored, "rubric"),
        "group": spellings_in(stored, "group"),
    }


def _refuse_too_many_labels(labels: list[LabelRow]) -> None:
    """The agreement report compares every two labels of an item, so their number must stay small."""
    counts = Counter((label.key, label.criterion) for label in labels)
    (item, _criterion), count = counts.most_common(1)[0]
    if count > MAX_LABELS_PER_CRITERION:
        detail = _("The item “%(name)s” would have more than %(limit)d labels for one criterion.")
        raise Refusal(detail % {"name": excerpt(item), "limit": MAX_LABELS_PER_CRITERION})
