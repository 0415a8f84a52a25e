"""Finds what a run's errors and failures have in common, so that nobody must open each case to see it."""

import re
from dataclasses import dataclass

from django.db.models import Count, Min, QuerySet

from evalplatform.jobs.models import Status
from evalplatform.scoring.assertions import describe
from evalplatform.scoring.models import Score
from evalsets.models import Result, Run
from evalsets.results import outcomes
from evalsets.running.store_results import FATAL_ERROR_CODES

LISTED_CAUSES = 3
# A request's id or a time to wait differs between messages that have one cause. An HTTP status is kept.
VARYING_WORD = re.compile(r"(?<![\w-])(?![45]\d\d\b)(?=[\w-]*\d)[\w-]+", re.ASCII)


@dataclass
class ErrorCause:
    cause: str
    """This is the first of the messages that have this cause."""
    attempts: int


def attempt_errors(run: Run) -> list[ErrorCause]:
    if not run.errors:
        return []
    return _commonest(run.results.all())


def judge_errors(run: Run) -> list[ErrorCause]:
    if not run.judge:
        return []
    return _commonest(run.scores)


def _commonest(rows: QuerySet[Result] | QuerySet[Score]) -> list[ErrorCause]:
    messages = rows.filter(status=Status.ERROR).values("error", "error_code")
    causes: dict[tuple[str, str], ErrorCause] = {}
    counted = messages.annotate(attempts=Count("pk"), first=Min("pk")).order_by("first")
    for row in counted:
        code = row["error_code"]
        # The attempts that were given up untried have the code of those before them, in other words.
        wording = "" if code in FATAL_ERROR_CODES else VARYING_WORD.sub("", row["error"])
        cause = causes.setdefault((code, wording), ErrorCause(row["error"], 0))
        cause.attempts += row["attempts"]
    return sorted(causes.values(), key=lambda cause: -cause.attempts)[:LISTED_CAUSES]


def assertions_failed_by_all(run: Run) -> list[str]:
    """Returns the assertions that every answer failed. It takes two answers or more."""
    if run.failed < 2 or run.passed or run.unchecked or run.diverged:
        return []
    common: set[str] | None = None
    failures = run.results.filter(outcome=outcomes.FAILED).values_list(
        "revision__assertions", "assertion_outcomes"
    )
    for assertions, assertion_outcomes in failures.distinct().iterator():
        broken = set()
        for assertion, outcome in zip(assertions, assertion_outcomes, strict=True):
            if outcome == outcomes.BROKE:
                broken.add(describe(assertion))
        common = broken if common is None else common & broken
        if not common:
            break
    return sorted(common or ())
