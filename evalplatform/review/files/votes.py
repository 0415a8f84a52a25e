"""Imports and exports votes, in the columns that MT-Bench and Chatbot Arena use."""

import re
from typing import NamedTuple

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.tables.sheets import refuse_rows
from evalplatform.core.tables.writing import Table
from evalplatform.core.text.cleaning import excerpt
from evalplatform.review.files.cells import (
    MAX_REASON_LENGTH,
    BoardFile,
    RowCells,
    columns_of,
    parse_rows,
    require_columns,
)
from evalplatform.review.files.merging import MergedRows, Respelling, RowIdentity, merge_rows, stored_rows
from evalplatform.review.models import HUMAN_OR_MODEL, AnnotatorKind, Board, Swap, Winner
from evalplatform.review.spellings import Spellings, id_key, model_spellings, name_key, spellings_in

MAX_MODELS = 200
MAX_TURN = 1000
REQUIRED_COLUMNS = ["question_id", "model_a", "model_b", "winner"]
SWAP_VALUES = Swap.values

WORD_SEPARATORS = re.compile(r"[\s_()-]")
# MT-Bench writes "tie (inconsistent)" for a verdict that flipped when the answers changed places.
INCONSISTENT_TIE = "tieinconsistent"
# The keys are in lower case and have no separators.
WINNER_OF_WORD = {
    "a": Winner.A.value,
    "modela": Winner.A.value,
    "b": Winner.B.value,
    "modelb": Winner.B.value,
    "tie": Winner.TIE.value,
    "平局": Winner.TIE.value,
    INCONSISTENT_TIE: Winner.TIE.value,
    "bothbad": Winner.BOTH_BAD.value,
    "tiebothbad": Winner.BOTH_BAD.value,
    "都不好": Winner.BOTH_BAD.value,
    "unscored": Winner.UNSCORED.value,
}
EXPORTED_WINNERS: dict[str, str] = {Winner.A: "model_a", Winner.B: "model_b"}


class VoteRow(NamedTuple):
    """The fields have the names of the model's, and the order of the export's columns."""

    question: str
    turn: int
    model_a: str
    model_b: str
    judge: str
    kind: str
    rubric: str
    winner: str
    group: str
    swap: str
    length_a: int | None
    length_b: int | None
    reason: str

    @property
    def exported_winner(self) -> str:
        return EXPORTED_WINNERS.get(self.winner, self.winner)


def read_votes(file: BoardFile, kind: str) -> list[tuple[int, VoteRow]]:
    rows = file.rows(REQUIRED_COLUMNS)
    require_columns(rows, REQUIRED_COLUMNS)
    votes = parse_rows(rows, lambda cells: _parse_vote(cells, kind))
    if "swap" in columns_of(rows):
        return votes
    return _with_inferred_swaps(votes)


def _parse_vote(cells: RowCells, chosen_kind: str) -> VoteRow:
    model_a = cells.required_name("model_a")
    model_b = cells.required_name("model_b")
    kind = cells.annotator_kind(chosen_kind, HUMAN_OR_MODEL)
    if model_a == model_b:
        raise Refusal(_("“%(model)s” is set against itself.") % {"model": excerpt(model_a)})

    written_winner = cells.required_text("winner")
    word = WORD_SEPARATORS.sub("", name_key(written_winner))
    winner = _parse_winner(written_winner, word, model_a=model_a, model_b=model_b, kind=kind)
    turn = cells.whole_number("turn", MAX_TURN)
    swap = Swap.FLIPPED.value if word == INCONSISTENT_TIE else cells.choice("swap", SWAP_VALUES)
    if swap == Swap.FLIPPED and winner != Winner.TIE:
        raise Refusal(_("A verdict that flipped under a swap is a tie."))
    return VoteRow(
        question=cells.required_text("question_id"),
        turn=1 if turn is None else turn,
        model_a=model_a,
        model_b=model_b,
        judge=cells.as_written("judge"),
        kind=kind,
        rubric=cells.as_written("rubric"),
        winner=winner,
        group=cells.as_written("group") or cells.as_written("category"),
        swap=swap,
        length_a=cells.whole_number("length_a"),
        length_b=cells.whole_number("length_b"),
        reason=cells.as_written("reason", MAX_REASON_LENGTH),
    )


def _parse_winner(written: str, word: str, *, model_a: str, model_b: str, kind: str) -> str:
    """A winner is written either as a word, such as "model_a", or as the name of one of the two models."""
    by_word = WINNER_OF_WORD.get(word)
    by_name = _side_named(written, model_a, model_b)
    if not by_word and not by_name:
        by_name = _side_named(name_key(written), name_key(model_a), name_key(model_b))
    if by_word and by_name and by_word != by_name:
        detail = _(
            "The winner “%(value)s” is both a model's name and another verdict. Write model_a or model_b."
        )
        raise Refusal(detail % {"value": excerpt(written)})

    winner = by_word or by_name
    # Only a model can give a reply that cannot be read.
    if not winner or (winner == Winner.UNSCORED and kind == AnnotatorKind.HUMAN):
        detail = _("The winner “%(value)s” is not model_a, model_b, tie, both_bad, or one of the two models.")
        raise Refusal(detail % {"value": excerpt(written)})
    return winner


def _side_named(name: str, model_a: str, model_b: str) -> str | None:
    if name == model_b:
        return Winner.B.value
    if name == model_a:
        return Winner.A.value
    return None


def _with_inferred_swaps(votes: list[tuple[int, VoteRow]]) -> list[tuple[int, VoteRow]]:
    """A judge with any “tie (inconsistent)” was asked in both orders, so its other verdicts held."""
    asked_both_ways = {name_key(vote.judge) for _number, vote in votes if vote.swap}
    if not asked_both_ways:
        return votes
    inferred = []
    for number, vote in votes:
        is_plain_verdict = not vote.swap and vote.winner != Winner.UNSCORED
        if is_plain_verdict and name_key(vote.judge) in asked_both_ways:
            vote = vote._replace(swap=Swap.HELD.value)
        inferred.append((number, vote))
    return inferred


def merge_votes(board: Board, votes: list[tuple[int, VoteRow]]) -> MergedRows:
    on_board = board.votes.all()
    models = model_spellings(board)
    spellings = {
        "model_a": models,
        "model_b": models,
        "question": spellings_in(on_board, "question", id_key),
        "judge": spellings_in(on_board, "judge"),
        "rubric": spellings_in(on_board, "rubric"),
        "group": spellings_in(on_board, "group"),
    }
    respelling = Respelling(votes, spellings)
    _refuse_one_model_in_two_spellings(votes, respelling)

    stored = stored_rows(on_board, VoteRow)
    merged = merge_rows(votes, stored, identify=_identity, respelling=respelling, keep_contradictions=True)
    _refuse_too_many_models([*stored.values(), *merged.new_rows], models)
    return merged


def _identity(vote: VoteRow) -> RowIdentity:
    return RowIdentity(
        key=(vote.question, vote.turn, vote.model_a, vote.model_b, vote.judge, vote.kind, vote.rubric),
        verdict=vote.exported_winner,
        is_annotator_named=bool(vote.judge),
    )


def _refuse_one_model_in_two_spellings(votes: list[tuple[int, VoteRow]], respelling: Respelling) -> None:
    problems = []
    for number, vote in votes:
        respelled = respelling.apply(vote)
        if respelled.model_a == respelled.model_b:
            detail = _(
                "“%(first)s” and “%(second)s” are one model, set against itself. Rename one if they are two."
            )
            names = {"first": excerpt(vote.model_a), "second": excerpt(vote.model_b)}
            problems.append((number, detail % names))
    if problems:
        raise refuse_rows(problems)


def _refuse_too_many_models(votes: list[VoteRow], models: Spellings) -> None:
    names = set()
    for vote in votes:
        names.add(models.canonical(vote.model_a))
        names.add(models.canonical(vote.model_b))
    if len(names) > MAX_MODELS:
        raise Refusal(_("A board holds at most %(limit)d models.") % {"limit": MAX_MODELS})


def votes_table(board: Board, kind: str) -> Table:
    chosen = board.votes.filter(kind=kind) if kind else board.votes.all()
    values = chosen.order_by("pk").values_list(*VoteRow._fields)
    votes = map(VoteRow._make, values.iterator())
    rows = (vote._replace(winner=vote.exported_winner) for vote in votes)
    return Table(["question_id", *VoteRow._fields[1:]], rows)
