"""Imports a file of votes, labels or trials to a board, and withdraws it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.api.responses import described
from evalplatform.core.audit import audit
from evalplatform.core.errors import Conflict
from evalplatform.core.models import User
from evalplatform.core.text.cleaning import storable
from evalplatform.jobs.staging import staged_write
from evalplatform.review.actions.boards import named_board, writable_board
from evalplatform.review.files import labels, trials, votes
from evalplatform.review.files.cells import BoardFile
from evalplatform.review.files.merging import MergedRows
from evalplatform.review.models import Board, BoardImport, Label, ReportedRow, Trial, Vote
from evalplatform.review.selectors.boards import ReviewBoardRow, board_row, find_board


@dataclass(frozen=True)
class BoardFileFormat:
    """Says how to read a file, how to find the rows that a board lacks, and where to store them."""

    read: Callable[..., Any]
    merge: Callable[[Board, Any], MergedRows]
    model: type[ReportedRow]
    columns: tuple[str, ...]


FORMATS: dict[str, BoardFileFormat] = {
    BoardImport.RowKind.VOTES: BoardFileFormat(
        votes.read_votes, votes.merge_votes, Vote, votes.VoteRow._fields
    ),
    BoardImport.RowKind.LABELS: BoardFileFormat(
        labels.read_labels, labels.merge_labels, Label, labels.LabelRow._fields
    ),
    BoardImport.RowKind.TRIALS: BoardFileFormat(
        trials.read_trials, trials.merge_trials, Trial, trials.TrialRow._fields
    ),
}


@dataclass(frozen=True, kw_only=True)
class ImportedToBoard:
    board: ReviewBoardRow
    created: int
    repeated: int = described(gettext_lazy("Left out: the board or the file had them already."))
    notes: list[str]
    import_id: int | None = described(gettext_lazy("Null if the file added nothing."))


@dataclass(frozen=True, kw_only=True)
class WithdrawnImport:
    removed: int
    kept: int = described(gettext_lazy("Rows that stay, because another import has them too."))


def import_file(
    *,
    actor: User,
    row_kind: str,
    file: UploadedFile,
    board: str = "",
    board_id: int | None = None,
    kind: str = "",
    encoding: str = "",
    **read_options: Any,
) -> ImportedToBoard:
    """Imports all of the file or none of it. `kind` is the kind of annotator that made its rows."""
    require(actor, Ability.ENGINEER)
    file_format = FORMATS[row_kind]
    board_file = BoardFile(file, name=file.name or "", encoding=encoding)
    rows = file_format.read(board_file, kind, **read_options)

    merged = None
    if not board_id and not Board.objects.filter(name=board).exists():
        # The file is tried on an empty board first, so that one that is refused leaves no new board behind.
        merged = file_format.merge(Board(pk=0), rows)
    destination = _destination(board, board_id)

    with staged_write(_place_of(destination)) as write:
        if merged is None or file_format.model.objects.filter(board=destination).exists():
            merged = file_format.merge(destination, rows)
        values = ((destination.pk, *row) for row in merged.new_rows)
        write.insert(file_format.model, ["board_id", *file_format.columns], values)
        hidden = file_format.model._base_manager.filter(board=destination, staging_id=write.id)
        record = BoardImport(
            board=destination,
            holding=row_kind,
            file_name=storable(board_file.name),
            user=actor,
            created=Counter(row.kind for row in merged.new_rows),
            row_ids=[*merged.repeated_ids, *hidden.values_list("pk", flat=True)],
            texts=board_file.texts,
        )
        with write.finishing():
            destination = writable_board(destination.pk)
            # A file that adds nothing leaves no import to withdraw.
            if merged.new_rows:
                record.save()
            audit(
                actor,
                "review.import",
                destination,
                holding=row_kind,
                created=len(merged.new_rows),
                repeated=merged.repeated,
                import_id=record.pk,
            )
    return ImportedToBoard(
        board=board_row(destination),
        created=len(merged.new_rows),
        repeated=merged.repeated,
        notes=merged.notes + board_file.notes,
        import_id=record.pk,
    )


def _place_of(board: Board) -> str:
    """A board's imports and withdrawals take turns, since each decides by the rows that the others left."""
    return f"board-{board.pk}"


@transaction.atomic
def _destination(name: str, board_id: int | None) -> Board:
    if board_id:
        return writable_board(find_board(board_id=board_id).pk)
    return named_board(name)


def _imported_rows(board: Board, row_kind: str) -> QuerySet[Any]:
    """Returns the rows that came from files. Those from the desk or from a judge called here have an item."""
    if row_kind == BoardImport.RowKind.VOTES:
        return board.votes.filter(item=None)
    if row_kind == BoardImport.RowKind.LABELS:
        return board.labels.filter(item=None)
    return board.trials.all()


def withdraw_import(*, actor: User, import_id: int) -> WithdrawnImport:
    """Leaves the board with the rows that it would have if the file had never been imported."""
    require(actor, Ability.ENGINEER)
    board = Board.objects.get(imports=import_id)
    with staged_write(_place_of(board), removes=True) as write:
        active_imports = board.imports.filter(withdrawn_at=None)
        record = active_imports.filter(pk=import_id).defer("texts").first()
        if record is None:
            raise Conflict(_("That import has been withdrawn already."), code="withdrawn")

        imported_rows = _imported_rows(board, record.holding)
        own_ids = set(record.row_ids).intersection(imported_rows.values_list("pk", flat=True))
        unshared_ids = set(own_ids)
        other_imports = active_imports.filter(holding=record.holding).exclude(pk=import_id)
        for row_ids in other_imports.values_list("row_ids", flat=True):
            unshared_ids.difference_update(row_ids)
        write.remove(imported_rows.model, unshared_ids)

        withdrawn = WithdrawnImport(removed=len(unshared_ids), kept=len(own_ids) - len(unshared_ids))
        with write.finishing():
            active_imports.filter(pk=import_id).update(withdrawn_at=timezone.now(), row_ids=[], texts={})
            audit(
                actor,
                "review.withdraw_import",
                board,
                import_id=import_id,
                holding=record.holding,
                file=record.file_name,
                removed=withdrawn.removed,
                kept=withdrawn.kept,
            )
    return withdrawn
