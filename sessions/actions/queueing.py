"""Queues new sessions, whether one was submitted or a batch was started."""

from collections.abc import Iterator

from django.conf import settings

from evalplatform.core.accounts.rate_limits import check_rate_limit
from evalplatform.core.db.bulk_sql import PreparedRows, insert_rows
from evalplatform.core.models import User
from evalplatform.gateway.protocol.request_bodies import request_body
from evalplatform.jobs import lanes
from sessions.comparison_setup import ComparisonSetup
from sessions.models import Answer, Session


def check_submission_rate(actor: User, lane: str) -> None:
    """A command on the server's own shell does its own work, and is not limited."""
    if lane in lanes.QUEUED:
        check_rate_limit(actor, "sessions", limit=settings.SESSIONS_PER_MINUTE)


class NewSessions:
    """Unsaved sessions, each with a pending answer for every model. Making them takes no lock."""

    def __init__(self, sessions: list[Session], setup: ComparisonSetup, lane: str) -> None:
        self._sessions = sessions
        self._setup = setup
        self._lane = lane
        self._answers = PreparedRows.of_instances(Answer, self._build_answers(), without=["session_id"])

    def _build_answers(self) -> Iterator[Answer]:
        for session in self._sessions:
            request = session.request
            for model in self._setup.models:
                yield Answer(
                    user=session.user,
                    model=model,
                    model_code=model.code,
                    request=request_body(model, request),
                    lane=self._lane,
                    resource=model.provider_id,
                )

    def queue(self) -> None:
        """Saves the sessions with their judges and answers, in the caller's transaction."""
        Session.objects.bulk_create(self._sessions)
        judge_links: list[tuple[int, int]] = []
        session_ids: list[int] = []
        for session in self._sessions:
            judge_links.extend((session.pk, judge.pk) for judge in self._setup.judges)
            session_ids.extend(session.pk for _model in self._setup.models)
        insert_rows(Session.judges.through, ["session_id", "languagemodel_id"], judge_links)
        self._answers.insert(session_id=session_ids)
        lanes.wake(self._lane)


def queue_sessions(sessions: list[Session], setup: ComparisonSetup, lane: str) -> None:
    NewSessions(sessions, setup, lane).queue()
