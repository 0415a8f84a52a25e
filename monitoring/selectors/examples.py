"""Chooses the examples of a problem: recent turns, of different conversations, that are unlike each other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.core.errors import NotFound, Refusal
from evalplatform.core.sources import load_exchange
from evalplatform.core.text.cleaning import excerpt, storable
from evalplatform.scoring.models import Score
from monitoring.grouping.variety import most_varied_first
from monitoring.models import Occurrence, Problem
from trajectories.models import StoredSpan
from trajectories.storage.contents import ContentLoader

MAX_CANDIDATES = 50
# One conversation may have many of the latest occurrences, so more than the candidates are looked at.
MAX_SCANNED = 2000
EXCERPT_LENGTH = 600


@dataclass(frozen=True)
class ProblemExample:
    url: str
    trajectory: int
    turn: int
    question: str = described(_("The start of the last user message."))
    answer: str = described(_("The start of what the agent answered in the end."))
    tools: list[str] = described(_("The tools that it called on the way."))
    comment: str = described(_("What the end user or the monitor gave as the reason."))


def varied_occurrences(problem: Problem) -> Iterator[tuple[Occurrence, str]]:
    """Yields one occurrence of each recent conversation with its question, the most varied first."""
    by_trajectory: dict[int, Occurrence] = {}
    for occurrence in problem.occurrences.order_by("-at", "-trajectory_id", "turn")[:MAX_SCANNED]:
        by_trajectory.setdefault(occurrence.trajectory_id, occurrence)
        if len(by_trajectory) == MAX_CANDIDATES:
            break
    spans = StoredSpan.objects.in_bulk([occurrence.span_id for occurrence in by_trajectory.values()])
    contents = ContentLoader()
    candidates = []
    questions = []
    for occurrence in by_trajectory.values():
        # A trace may have been deleted since it was counted.
        if span := spans.get(occurrence.span_id):
            with suppress(NotFound):
                questions.append(_question_in(span, contents))
                candidates.append(occurrence)
    for position in most_varied_first(questions):
        yield candidates[position], questions[position]


def _question_in(span: StoredSpan, contents: ContentLoader) -> str:
    for message in reversed(contents.messages(span.summary.input)[: span.summary.length]):
        if message.role == "user":
            return contents.text(message.text)
    return ""


def examples_of(problem: Problem, count: int) -> list[ProblemExample]:
    """Of those that would show the same question and answer, it returns only one."""
    examples: dict[tuple[str, str], ProblemExample] = {}
    for occurrence, question in varied_occurrences(problem):
        reply = None
        # A turn whose input was not recorded cannot be loaded, and is shown without its answer.
        with suppress(Refusal):
            reply = load_exchange(kind="turn", id=occurrence.span_id).final_reply
        comment = Score.objects.filter(pk=occurrence.score_id or 0).values_list("reason", flat=True).first()
        example = ProblemExample(
            url=occurrence.get_absolute_url(),
            trajectory=occurrence.trajectory_id,
            turn=occurrence.turn,
            question=storable(excerpt(question, EXCERPT_LENGTH)),
            answer=excerpt(reply.text, EXCERPT_LENGTH) if reply else "",
            tools=list(dict.fromkeys(call.name for call in reply.calls)) if reply else [],
            comment=excerpt(comment or "", EXCERPT_LENGTH),
        )
        examples.setdefault((example.question, example.answer), example)
        if len(examples) == count:
            break
    return list(examples.values())
