"""Runs monitors inside a test's own process, and scripts their judge."""

import json
from datetime import timedelta

from django.db.models import F

from monitoring.models import UncheckedTurns
from monitoring.monitors.checking import check_for_a_while
from tests.support.mock_provider import Says
from tests.support.production import count_everything
from tests.support.working import work

RUDE = "Figure it out yourself."


def queue_checks():
    """Does the periodic tasks' part, as if the changes had already rested."""
    count_everything()
    UncheckedTurns.objects.update(due_at=F("due_at") - timedelta(minutes=1))
    check_for_a_while(seconds=60)


def check_everything():
    queue_checks()
    work()
    count_everything()


async def fails_rude_answers(request, body):
    answer = body["messages"][-1]["content"].rpartition("<answer-")[2]
    verdict = {"reason": f"It says: {answer[10:60]}", "verdict": "fail" if RUDE in answer else "pass"}
    return await Says([json.dumps(verdict)])(request, body)
