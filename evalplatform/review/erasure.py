"""Erases review items that show an end user's words, and all that was written about them. Verdicts stay.

An item is found by its origin. A tool whose items have a wider origin, such as a run, adds them itself.
"""

from dataclasses import asdict

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.erasure import blanking
from evalplatform.core.erasure.refusals import erased_refusal
from evalplatform.core.erasure.registry import Erasure, HeldRow, Holder, Holding, Stage
from evalplatform.core.erasure.words import ERASED
from evalplatform.gateway.erasure import blank_completions
from evalplatform.review.desk.tallying import tally
from evalplatform.review.models import (
    Assignment,
    Board,
    BoardImport,
    Guideline,
    Item,
    Label,
    PairJudgement,
    PairReply,
    Vote,
)
from evalplatform.scoring.judging.judge_input import JudgeInput

ITEM = "review_item"


def _find(erasure: Erasure) -> None:
    found = []
    for pk, kind, origin_id in Item.objects.values_list("pk", "origin_kind", "origin_id"):
        if origin_id in erasure.ids(kind):
            found.append(pk)
    erasure.add(ITEM, found)


def _board_ids(erasure: Erasure) -> set[int]:
    return {item.board_id for item in blanking.each_row(Item.objects.only("board"), erasure.ids(ITEM))}


def _describe(erasure: Erasure) -> list[Holding]:
    boards = blanking.each_row(Board.objects.all(), _board_ids(erasure))
    rows = [HeldRow(board.pk, board.name, board.get_absolute_url()) for board in boards]
    return [Holding(ITEM, _("Review items, with their reasons"), len(erasure.ids(ITEM)), rows)]


def _erase(erasure: Erasure) -> None:
    for item_id in sorted(erasure.ids(ITEM)):
        _erase_item(item_id)

    judgement_ids = erasure.referring(PairJudgement.objects.all(), "item", ITEM)
    for judgements in blanking.in_parts(PairJudgement.objects.all(), judgement_ids):
        judgements.cancel()
        judgements.exclude(error="").update(error=erased_refusal().detail)
    blank_completions(
        PairReply.objects.all(), erasure.referring(PairReply.objects.all(), "judgement__item", ITEM)
    )

    for model in (Assignment, Label, Vote):
        rows = model.objects.all()
        blanking.blank_texts(rows, erasure.referring(rows, "item", ITEM), "reason")


def _erase_quotations(erasure: Erasure) -> None:
    _remove_from_guidelines(erasure)
    _remove_from_imports(erasure)


@transaction.atomic
def _erase_item(item_id: int) -> None:
    item = Item.objects.select_for_update(no_key=True).filter(pk=item_id).first()
    if item is None:
        return
    _take_off_the_desk(item)
    answers = [ERASED] * len(item.judge_input.answers)
    item.frozen_material = asdict(JudgeInput(ERASED, answers))
    # A case may have criteria of its own, which were written about this conversation.
    item.criteria = [{**criterion, "description": ERASED} for criterion in item.criteria]
    item.title = ERASED
    item.complaint = ERASED if item.complaint else ""
    item.erased_at = timezone.now()
    item.save()


def _take_off_the_desk(item: Item) -> None:
    """As when it is withdrawn, an item that has one of its two answers is decided by that one."""
    if item.state == Item.State.OPEN and item.answers_in:
        item.needed = item.answers_in
        tally(item)
    if item.state in (Item.State.OPEN, Item.State.DISPUTED):
        item.state = Item.State.IDLE
        item.needed = item.answers_in


def _remove_from_guidelines(erasure: Erasure) -> None:
    """A settlement's reason becomes the note of the version that it adds, whose text may quote the item."""
    amending = Assignment.objects.exclude(amendment="")
    for assignment in blanking.each_row(amending, erasure.referring(amending, "item", ITEM)):
        if assignment.guideline:
            versions = Guideline.objects.filter(name=assignment.guideline.name)
            versions.filter(text=assignment.amendment).exclude(note="").update(note=ERASED)
            blanking.remove_quotations(erasure.words, versions, "text", "note")
            # Later amendments hold the whole text too.
            blanking.remove_quotations(erasure.words, amending.filter(guideline__in=versions), "amendment")


def _remove_from_imports(erasure: Erasure) -> None:
    """An export of these boards may have been labelled elsewhere, and imported again."""
    board_ids = _board_ids(erasure)
    blanking.remove_quotations(erasure.words, BoardImport.objects.filter(board__in=board_ids), "texts")
    for model in (Label, Vote):
        imported = model.objects.filter(board__in=board_ids, item=None).exclude(reason="")
        blanking.remove_quotations(erasure.words, imported, "reason")


HOLDER = Holder(find=_find, erase=_erase, describe=_describe)
QUOTATIONS = Holder(erase=_erase_quotations, stage=Stage.QUOTATIONS)
