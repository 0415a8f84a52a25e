"""Estimates what a monitor's judge would cost, from the very requests that it would be sent."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.gateway.calling.estimates import highest_reported_fee, typical_output_tokens
from evalplatform.gateway.pricing import fee_for
from evalplatform.gateway.protocol.token_estimates import estimate_request_tokens
from evalplatform.gateway.selectors import registered_model
from evalplatform.scoring.judging.sentences import sentence_request, sentence_rubric
from evalplatform.scoring.models import Score
from evalplatform.usage.counts import Tokens
from evalplatform.usage.money import rounded
from monitoring.models import Monitor, MonitorCheck
from monitoring.monitors.answers import FinalAnswer
from monitoring.monitors.final_answers import SpanKey, sort_turns
from monitoring.monitors.past_runs import conversations_between, conversations_of
from monitoring.monitors.scores import TURNS_AT_ONCE, Checker
from trajectories.models import Trajectory
from trajectories.selectors.reader import TrajectoryReader

TRIAL_SIZE = 10
# A rubric may apply to few answers, so a trial looks through up to this many conversations.
MAX_SEARCHED = 100
CONVERSATIONS_READ = 30
MAX_PRICED = 30
DEFAULT_OUTPUT_TOKENS = 100
RECENT_PERIOD = timedelta(days=7)


@dataclass(frozen=True)
class CheckingCost:
    conversations: int
    answers: int = described(_("About how many answers would be checked."))
    fee: Decimal | None = described(_("An estimate. Null if the judge has no price."))


@dataclass(frozen=True)
class MonitorCosts:
    trial: CheckingCost
    week: CheckingCost = described(_("A week of traffic like that of the last 7 days."))


def recent_answers(checker: Checker) -> dict[SpanKey, FinalAnswer]:
    """Returns what a trial checks: of each of the latest conversations, the last answer that applies."""
    latest = conversations_of(checker.check.monitor).filter(is_stale=False).order_by("-ended_at", "-id")
    found: dict[SpanKey, FinalAnswer] = {}
    for trajectory in latest.defer("summary")[:MAX_SEARCHED]:
        reader = TrajectoryReader(trajectory)
        turns = sort_turns(reader, max(trajectory.turn_count - TURNS_AT_ONCE, 1), trajectory.turn_count)
        found.update(list(checker.answers(reader, turns))[-1:])
        if len(found) == TRIAL_SIZE:
            break
    return found


def monitor_costs(monitor: Monitor) -> MonitorCosts:
    check = monitor.present_check()
    answers = list(recent_answers(Checker(check)).values())
    now = timezone.now()
    return MonitorCosts(
        trial=CheckingCost(len(answers), len(answers), _fee(check, answers, len(answers))),
        week=period_cost(monitor, now - RECENT_PERIOD, now, only_unchecked=False),
    )


def period_cost(
    monitor: Monitor, since: datetime, until: datetime, *, only_unchecked: bool = True
) -> CheckingCost:
    """Reads a few of the period's conversations, and scales what it finds by the number of turns."""
    check = monitor.present_check()
    checker = Checker(check, asks_again=True)
    find_answers = checker.unchecked_answers if only_unchecked else checker.answers
    turn_counts = dict(conversations_between(monitor, since, until).values_list("pk", "turn_count"))
    # The seed keeps the estimate the same from one look to the next.
    chosen = random.Random(0).sample(sorted(turn_counts), min(len(turn_counts), CONVERSATIONS_READ))
    answers = []
    turns_read = 0
    for trajectory in Trajectory.objects.filter(pk__in=chosen).defer("summary"):
        reader = TrajectoryReader(trajectory)
        answers += [answer for _key, answer in find_answers(reader, sort_turns(reader, 1, TURNS_AT_ONCE))]
        turns_read += min(trajectory.turn_count, TURNS_AT_ONCE)
    expected = round(len(answers) * monitor.sample * sum(turn_counts.values()) / max(turns_read, 1))
    return CheckingCost(round(len(turn_counts) * monitor.sample), expected, _fee(check, answers, expected))


def _fee(check: MonitorCheck, examples: list[FinalAnswer], calls: int) -> Decimal | None:
    if not check.rubric or not calls:
        return Decimal(0)
    judge = registered_model(check.judge)
    if judge is None:
        return None
    rubric = sentence_rubric(check.rubric)
    priced = random.Random(0).sample(examples, min(len(examples), MAX_PRICED))
    lengths = [estimate_request_tokens(sentence_request(rubric, answer.judge_input())) for answer in priced]
    tokens = Tokens(
        input_tokens=sum(lengths) // len(lengths),
        output_tokens=typical_output_tokens(judge.code, Score.Source.MONITOR, default=DEFAULT_OUTPUT_TOKENS),
    )
    fee = fee_for(judge, tokens)
    if fee is None:
        fee = highest_reported_fee(judge.code)
    return None if fee is None else rounded(fee * calls)
