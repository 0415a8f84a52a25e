"""Erases what judges read and wrote, and people's reasons, about erased subjects. The values stay."""

from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.core.erasure import blanking
from evalplatform.core.erasure.refusals import erased_refusal
from evalplatform.core.erasure.registry import Erasure, Holder, Holding
from evalplatform.core.erasure.words import ERASED
from evalplatform.gateway.erasure import blank_completions
from evalplatform.jobs.models import Status
from evalplatform.scoring.models import Score
from evalplatform.scoring.subjects import ScoreChange, subject_kinds

SCORE = "score"


def _find(erasure: Erasure) -> None:
    for kind in subject_kinds:
        erasure.add(SCORE, erasure.referring(Score.objects.filter(subject_kind=kind), "subject_id", kind))


def _describe(erasure: Erasure) -> list[Holding]:
    return [Holding(SCORE, _("Judges' requests and reasons"), len(erasure.ids(SCORE)))]


def _erase(erasure: Erasure) -> None:
    ids = erasure.ids(SCORE)
    for score in blanking.each_row(Score.objects.all().open(), ids):
        _give_up(score)
    blank_completions(Score.objects.by_judges(), ids)
    blanking.blank_texts(Score.objects.all(), ids, "reason")
    for scores in blanking.in_parts(Score.objects.all(), ids):
        with transaction.atomic():
            for pk, criteria in scores.values_list("pk", "criteria"):
                if criteria:
                    blanked = [{**criterion, "reason": ERASED} for criterion in criteria]
                    Score.objects.filter(pk=pk).update(criteria=blanked)


def _give_up(score: Score) -> None:
    """Ends a score that is queued or under way. A runner that holds it can then store nothing."""
    refusal = erased_refusal()
    with subject_kinds[score.subject_kind].changing(score.origin_id) as report:
        if Score.objects.filter(pk=score.pk).fail(error=refusal.detail, error_code=refusal.code, notice=""):
            report(ScoreChange([score.subject_id], Status.ERROR))


HOLDER = Holder(find=_find, erase=_erase, describe=_describe)
