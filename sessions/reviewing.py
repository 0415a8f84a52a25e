"""Hands the answers of comparisons and batches to the review app: in pairs, or singly on appeal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from django.db.models import Count, Prefetch, QuerySet
from django.utils.translation import gettext as _

from evalplatform.core.db.bulk_sql import chunks
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.jobs.models import OPEN, Status
from evalplatform.review.candidates import sample_rank
from evalplatform.review.registry import DefaultBoard, ReviewBatch, ReviewCandidate
from evalplatform.scoring.judging.judges import judge_name
from evalplatform.scoring.models import Score
from sessions.judge_input import judge_input_of
from sessions.models import SUBJECT, Answer, Batch, Session
from sessions.selectors import contestants_of

COMPARISONS_BOARD = DefaultBoard("comparisons", "Side-by-Side")
PAIRS_AT_ONCE = 50


def session_for_review(session_id: int) -> ReviewBatch:
    session = _finished(Session, session_id)

    def refuse_if_erased() -> None:
        Session.objects.only("erased_at").get(pk=session_id).refuse_if_erased()

    refuse_if_erased()
    return ReviewBatch(
        source_kind="session",
        source_id=session_id,
        board=COMPARISONS_BOARD,
        candidates=_pair_candidates(Session.objects.filter(pk=session_id)),
        has_pairs=True,
        contestants=contestants_of(session),
        refuse_if_erased=refuse_if_erased,
    )


def batch_for_review(batch_id: int) -> ReviewBatch:
    batch = _finished(Batch, batch_id)
    return ReviewBatch(
        source_kind="batch",
        source_id=batch_id,
        board=_board_of(batch),
        candidates=_pair_candidates(Session.objects.filter(batch=batch_id)),
        has_pairs=True,
        contestants=contestants_of(batch),
    )


def find_score(score_id: int) -> Score | None:
    return Score.objects.filter(pk=score_id, subject_kind=SUBJECT).first()


def appeal_batch(score: Score) -> ReviewBatch:
    """Returns the one answer that the appealed score is about."""
    assert score.rubric
    answer = Answer.objects.get(pk=score.subject_id)
    session = answer.session
    session.refuse_if_erased()
    rubric = str(score.rubric)
    candidate = replace(_candidate(session, [answer]), rubric=rubric, criteria=score.rubric.items)
    return ReviewBatch(
        source_kind="score",
        source_id=score.pk,
        board=_board_of(session.batch) if session.batch else COMPARISONS_BOARD,
        candidates=[candidate],
        judge=judge_name(score.model_code, score.provider_model),
        rubric=rubric,
    )


def _finished(model: type[Session] | type[Batch], pk: int) -> Session | Batch:
    source = model.objects.filter(pk=pk).first()
    if source is None:
        detail = _("There is no %(name)s %(id)d.") % {"name": model._meta.verbose_name, "id": pk}
        raise Refusal(detail, field="source_id")
    if source.status in OPEN:
        raise Conflict(_("Wait until it has finished, or cancel it."), code="not_finished")
    return source


def _board_of(batch: Batch | Session) -> DefaultBoard:
    return DefaultBoard(key=f"batch-{batch.pk}", name=str(batch))


def _candidate(session: Session, answers: Sequence[Answer]) -> ReviewCandidate:
    return ReviewCandidate(
        subject=f"comparison-{session.pk}",
        group=session.category,
        judge_input=judge_input_of(session, answers),
        models=[answer.model_code for answer in answers],
        origin_kind="session",
        origin_id=session.pk,
    )


def _pair_candidates(sessions: QuerySet[Session]) -> Iterator[ReviewCandidate]:
    """Yields a candidate for every two finished answers of a comparison, loading a few at a time."""
    finished = Answer.objects.filter(status=Status.DONE)
    # Hiding the models' names is slow and an answer is in many pairs, so it is done once for all answers.
    with_all_answers: dict[int, ReviewCandidate] = {}
    for pairs in chunks(_shuffled_pairs(finished.filter(session__in=sessions)), PAIRS_AT_ONCE):
        unloaded_ids = {session_id for session_id, _first, _second in pairs} - with_all_answers.keys()
        prefetch = Prefetch("answers", finished.defer("raw_output", "reasoning", "earlier_tries"))
        for session in Session.objects.filter(pk__in=unloaded_ids).prefetch_related(prefetch):
            answers = sorted(session.answers.all(), key=lambda answer: answer.model_code)
            with_all_answers[session.pk] = _candidate(session, answers)
        for session_id, first, second in pairs:
            yield _narrow_to_pair(with_all_answers[session_id], first, second)


def _shuffled_pairs(answers: QuerySet[Answer]) -> list[tuple[int, int, int]]:
    """Returns each pair as its session's id, and two places among that session's answers sorted by model."""
    pairs = []
    for session_id, count in answers.order_by().values_list("session").annotate(Count("pk")):
        for first, second in combinations(range(count), 2):
            pairs.append((session_id, first, second))
    return sorted(pairs, key=lambda pair: sample_rank(*pair))


def _narrow_to_pair(candidate: ReviewCandidate, first: int, second: int) -> ReviewCandidate:
    texts = candidate.judge_input.answers
    return replace(
        candidate,
        models=[candidate.models[first], candidate.models[second]],
        judge_input=replace(candidate.judge_input, answers=[texts[first], texts[second]]),
    )
