"""Imports and exports the trials of an outside benchmark."""

import math
from typing import NamedTuple

from django.utils.translation import gettext as _

from evalplatform.core.tables.sheets import refuse_rows
from evalplatform.core.tables.writing import Table
from evalplatform.review.files.cells import TOTAL_WORDS, BoardFile, RowCells, parse_rows, require_columns
from evalplatform.review.files.merging import MergedRows, Respelling, RowIdentity, merge_rows, stored_rows
from evalplatform.review.models import AnnotatorKind, Board
from evalplatform.review.spellings import id_key, spellings_in

REQUIRED_COLUMNS = ["task_id", "trial", "reward"]
ANNOTATOR_KINDS = AnnotatorKind.values


class TrialRow(NamedTuple):
    """The fields have the names of the model's, and the order of the export's columns."""

    task: str
    trial: str
    reward: float
    system: str
    kind: str


def read_trials(file: BoardFile, kind: str, *, system: str = "") -> list[tuple[int, TrialRow]]:
    rows = file.rows(REQUIRED_COLUMNS)
    require_columns(rows, REQUIRED_COLUMNS)

    def parse(cells: RowCells) -> TrialRow:
        return TrialRow(
            task=cells.required_text("task_id"),
            trial=cells.required_text("trial"),
            reward=cells.number("reward"),
            system=cells.as_written("system") or system,
            kind=cells.annotator_kind(kind, ANNOTATOR_KINDS, default=AnnotatorKind.PROGRAM.value),
        )

    trials = parse_rows(rows, parse)
    _refuse_total_row(trials)
    return trials


def _refuse_total_row(trials: list[tuple[int, TrialRow]]) -> None:
    """A spreadsheet's sum would count as one more task, and as a pass."""
    last_number, last = trials[-1]
    if last.task.casefold() not in TOTAL_WORDS:
        return
    sum_above = sum(trial.reward for _number, trial in trials[:-1])
    if math.isclose(last.reward, sum_above):
        raise refuse_rows([(last_number, _("It is the sum of the rows above. Delete it."))])


def merge_trials(board: Board, trials: list[tuple[int, TrialRow]]) -> MergedRows:
    stored = board.trials.all()
    spellings = {
        "system": spellings_in(stored, "system"),
        "task": spellings_in(stored, "task", id_key),
        "trial": spellings_in(stored, "trial", id_key),
    }
    return merge_rows(
        trials,
        stored_rows(stored, TrialRow),
        identify=_identity,
        respelling=Respelling(trials, spellings),
    )


def _identity(row: TrialRow) -> RowIdentity:
    return RowIdentity(key=(row.task, row.trial, row.system, row.kind), verdict=row.reward)


def trials_table(board: Board, kind: str) -> Table:
    trials = board.trials.filter(kind=kind) if kind else board.trials.all()
    rows = trials.order_by("pk").values_list(*TrialRow._fields).iterator()
    return Table([*REQUIRED_COLUMNS, "system", "kind"], rows)
