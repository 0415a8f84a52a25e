"""Fills the counts as 30 days of an app's traffic would, through the code that keeps the tallies.

It stores no spans, which the overview never reads. It prints the totals of the rows themselves, as JSON.
"""

import json
import random
import sys
from datetime import datetime, timedelta
from decimal import Decimal

import django

django.setup()

from django.db import transaction  # noqa: E402
from django.db.models import Count, Sum  # noqa: E402
from django.utils import timezone  # noqa: E402

from evalplatform.core.db.bulk_sql import chunks  # noqa: E402
from monitoring.counting.recounting import Recount  # noqa: E402
from monitoring.counting.tallies import store_counts  # noqa: E402
from monitoring.models import CountedConversation, Occurrence, Problem  # noqa: E402

PERIOD = timedelta(days=30)
TURNS_EACH = 4
AT_ONCE = 5000
PROBLEMS_EACH = 20
# No real trajectory of the benchmark has an id this high.
FIRST_ID = 10**9


def random_conversation(chance: random.Random, number: int, at: datetime) -> CountedConversation:
    return CountedConversation(
        id=FIRST_ID + number,
        app=chance.choice(["shop", "shop", "desk"]),
        environment="production",
        started_at=at - timedelta(minutes=1),
        ended_at=at,
        is_imported=False,
        calls=TURNS_EACH,
        fee=Decimal(chance.randrange(1, 9000)).scaleb(-6),
        unknown_cost_calls=0,
        timed_calls=TURNS_EACH,
        duration_ms=chance.randrange(1000, 20_000),
        tokens={"input_tokens": chance.randrange(500, 9000), "output_tokens": chance.randrange(50, 900)},
        marks=["tool_error"] if chance.random() < 0.05 else [],
        scores={"helpful": chance.random() < 0.2} if chance.random() < 0.1 else {},
        traits={"prompt_version": [f"support@{at.day}"], "model": ["gpt-a"], "release": [f"1.{at.day}"]},
    )


def store_failures(chance: random.Random, conversations: list[CountedConversation]) -> None:
    """Each marked conversation gets an occurrence of one of its app's problems."""
    problems = {}
    for app in {conversation.app for conversation in conversations}:
        for number in range(PROBLEMS_EACH):
            cause = {"app": app, "environment": "production", "kind": "tool_error", "subject": str(number)}
            problems[app, number] = Problem.objects.get_or_create(key=f"{app}-{number}", defaults=cause)[0]
    occurrences = []
    for conversation in conversations:
        if conversation.marks:
            problem = problems[conversation.app, chance.randrange(PROBLEMS_EACH)]
            place = {"trajectory_id": conversation.pk, "turn": 1, "span_id": 0, "at": conversation.started_at}
            occurrences.append(Occurrence(problem=problem, cause=problem, is_imported=False, **place))
    Occurrence.objects.bulk_create(occurrences)


def fill(turn_count: int) -> None:
    chance = random.Random(1)
    count = turn_count // TURNS_EACH
    first_at = timezone.now() - PERIOD
    for numbers in chunks(range(count), AT_ONCE):
        rows = [random_conversation(chance, number, first_at + PERIOD * number / count) for number in numbers]
        with transaction.atomic():
            store_counts([Recount(row.pk, old=None, new=row) for row in rows])
            store_failures(chance, rows)
    in_production = CountedConversation.objects.filter(environment="production")
    totals = in_production.aggregate(conversations=Count("*"), calls=Sum("calls"))
    print(json.dumps({"since": first_at.isoformat(), **totals}))


if __name__ == "__main__":
    fill(int(sys.argv[1]))
