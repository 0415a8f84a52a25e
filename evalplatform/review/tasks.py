"""Runs the leased work of judging a pair, which takes one call in each order."""

from channels.db import database_sync_to_async
from django.db.models import F

from evalplatform.core.errors import Refusal
from evalplatform.gateway.calling.calls import Call, call_model
from evalplatform.gateway.calling.results import CallResult, Observer
from evalplatform.gateway.calling.resuming import affordable_again
from evalplatform.gateway.calling.slots import capacity
from evalplatform.gateway.selectors import still_the_same
from evalplatform.jobs.registry import WorkKind
from evalplatform.review.models import PAIRWISE_ORIGIN, AnnotatorKind, PairJudgement, PairReply, Swap, Winner
from evalplatform.scoring.judging.pairwise import pair_request, read_preference, swap_winner
from evalplatform.usage.models import Outcome


class PairObserver(Observer):
    """Stores each reply as it arrives, so that a crash repeats one call at most."""

    def __init__(self, judgement: PairJudgement, *, is_swapped: bool) -> None:
        self._judgement = judgement
        self._is_swapped = is_swapped
        self.is_stored = False

    def store(self, result: CallResult) -> None:
        judgement = self._judgement
        if result.outcome == Outcome.ERROR:
            judgement.fail(error=result.error)
        if result.outcome != Outcome.OK:
            return
        # The update also locks the row, so that it cannot be cancelled until the reply is stored.
        if not judgement.update_if_held(error=""):
            return

        preference = read_preference(result.answer)
        reply = PairReply(judgement=judgement, is_swapped=self._is_swapped)
        if preference:
            reply.choice = preference.winner
        reply.fill_from(result)
        reply.save()
        self.is_stored = True

        replies = list(judgement.replies.order_by("is_swapped"))
        if len(replies) == 2:
            judgement.finish()
            _cast_vote(judgement, *replies)


def _cast_vote(judgement: PairJudgement, in_order: PairReply, swapped: PairReply) -> None:
    """Stores the judge's vote. A win counts only if it holds in both orders, and is otherwise a tie."""
    judging = judgement.judging
    vote = judgement.item.build_vote(
        kind=AnnotatorKind.MODEL, judge=judging.judge, rubric=str(judging.rubric), winner=Winner.UNSCORED
    )
    preference = read_preference(in_order.output)
    if preference and swapped.choice:
        vote.reason = preference.reason
        if preference.winner == swap_winner(swapped.choice):
            vote.winner = preference.winner
            vote.swap = Swap.HELD
        else:
            vote.winner = Winner.TIE
            vote.swap = Swap.FLIPPED

    # The pair may have been asked again, because the verdict on it could not be read.
    earlier_votes = judgement.item.votes.filter(kind=vote.kind, judge=vote.judge, rubric=vote.rubric)
    earlier_votes.filter(winner=Winner.UNSCORED).delete()
    vote.save()


def _missing_orders(judgement: PairJudgement) -> list[bool]:
    """Returns `is_swapped` for each of the two calls that has no reply yet."""
    answered = set(judgement.replies.values_list("is_swapped", flat=True))
    return [is_swapped for is_swapped in (False, True) if is_swapped not in answered]


async def judge_pair(judgement: PairJudgement) -> None:
    judgement.item.refuse_if_erased()
    judging = judgement.judging
    model = still_the_same(judging.model, code=judging.model.code, provider_model=judging.provider_model)
    for is_swapped in await database_sync_to_async(_missing_orders)(judgement):
        call = Call(
            model,
            pair_request(judging.rubric, judgement.item.judge_input, swapped=is_swapped),
            user_id=judging.user_id,
            source="judge",
            origin_kind=PAIRWISE_ORIGIN,
            origin_id=judging.pk,
            interactive=False,
        )
        observer = PairObserver(judgement, is_swapped=is_swapped)
        await call_model(call, observer)
        if not observer.is_stored:
            return


def fail_pair(judgement: PairJudgement, refusal: Refusal) -> None:
    judgement.fail(error=refusal.detail)


def pause_pair(judgement: PairJudgement, refusal: Refusal) -> None:
    judgement.pause(error=refusal.detail)


def resume_paused_pairs() -> None:
    freed = affordable_again(
        PairJudgement.objects.all(),
        owner="judging",
        payer=F("judging__user"),
        model_code=F("judging__model__code"),
    )
    for _judging_id, paused in freed:
        paused.resume(error="")


JUDGING_PAIRS = WorkKind(
    model=PairJudgement,
    perform=judge_pair,
    fail=fail_pair,
    pause=pause_pair,
    capacity=capacity,
    related=("item", "judging__rubric", "judging__model__provider"),
)
