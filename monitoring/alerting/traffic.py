"""Reads an app's latest conversations, and turns them into the readings of each metric."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median

from django.db.models import QuerySet

from monitoring.detection.readings import RECENT_CONVERSATIONS, Reading, Trait
from monitoring.detection.rises import STILL_GOING_ON
from monitoring.models import CountedConversation, Problem, ProblemKind
from monitoring.models.alerts import FEE, LATENCY
from trajectories.parsing.model_names import undated

# A short conversation that was active this recently may well get more turns.
PAUSE_BETWEEN_TURNS = timedelta(minutes=5)
# A conversation from further in the future has a wrong clock, and would count as the latest for too long.
CLOCK_AHEAD = timedelta(hours=1)

ValueOf = Callable[[CountedConversation], float | None]
"""It returns None for a conversation that has no value, which is then left out."""


def conversations_of(app: str, environment: str) -> QuerySet[CountedConversation]:
    return CountedConversation.objects.filter(app=app, environment=environment)


class RecentTraffic:
    def __init__(self, app: str, environment: str, now: datetime, *, has_news: bool) -> None:
        self.app = app
        self.environment = environment
        self.now = now
        # Without news, a check would find what the last one did, and need not read the conversations.
        self.has_news = has_news
        rows = conversations_of(app, environment).filter(ended_at__lte=now + CLOCK_AHEAD)
        self._latest_first = rows.order_by("-ended_at", "-id").defer("tokens")

    @cached_property
    def last_live_at(self) -> datetime | None:
        return self._latest_first.filter(is_imported=False).values_list("ended_at", flat=True).first()

    @property
    def is_active(self) -> bool:
        return self.last_live_at is not None and self.last_live_at >= self.now - STILL_GOING_ON

    @cached_property
    def conversations(self) -> list[CountedConversation]:
        """They are in order of time. Imported ones come first whatever their times, as the baseline."""
        live = list(self._latest_first.filter(is_imported=False)[:RECENT_CONVERSATIONS])
        imported = self._latest_first.filter(is_imported=True)[: RECENT_CONVERSATIONS - len(live)]
        return [*live, *imported][::-1]

    def metrics(self) -> list[str]:
        marks: set[str] = set()
        scores: set[str] = set()
        for conversation in self.conversations:
            marks.update(conversation.marks)
            scores.update(name for name, is_negative in conversation.scores.items() if is_negative)
        rates = [f"score:{name}" for name in sorted(scores)] + [f"mark:{mark}" for mark in sorted(marks)]
        return [*rates, FEE, LATENCY]

    def readings(self, metric: str) -> list[Reading]:
        kind, _colon, name = metric.partition(":")
        if kind == "score":
            return self._score_readings(name)
        if kind == "mark":
            return self.readings_by(lambda conversation: name in conversation.marks)
        if metric == LATENCY:
            return self.readings_by(lambda conversation: conversation.latency_ms)
        return self.readings_by(_fee_of)

    def _score_readings(self, name: str) -> list[Reading]:
        """A conversation counts once it has its score, however late that comes."""
        scored = self.readings_by(lambda conversation: conversation.scores.get(name))
        if not scored or not all(reading.value for reading in scored) or self._is_monitor(name):
            return scored
        # An app that sends only complaints would be at 100% for ever, so all its conversations count.
        readings = self.readings_by(lambda conversation: bool(conversation.scores.get(name)))
        return readings[readings.index(scored[0]) :]

    def _is_monitor(self, name: str) -> bool:
        problems = Problem.objects.filter(app=self.app, environment=self.environment)
        return problems.filter(kind=ProblemKind.MONITOR, subject=name).exists()

    def readings_by(self, value_of: ValueOf) -> list[Reading]:
        readings = []
        for row, (traits, may_go_on) in zip(self.conversations, self._circumstances, strict=True):
            value = value_of(row)
            if value is not None:
                readings.append(Reading(row.ended_at, value, traits, row.is_imported, may_go_on))
        return readings

    @cached_property
    def _circumstances(self) -> list[tuple[frozenset[Trait], bool]]:
        """Holds each conversation's traits, and whether it may go on."""
        usual_calls = median([conversation.calls for conversation in self.conversations] or [0])
        recently = self.now - PAUSE_BETWEEN_TURNS
        circumstances = []
        for conversation in self.conversations:
            may_go_on = conversation.ended_at > recently and conversation.calls < usual_calls
            circumstances.append((traits_in(conversation), may_go_on))
        return circumstances


def _fee_of(conversation: CountedConversation) -> float | None:
    return None if conversation.fee is None else float(conversation.fee)


def traits_in(conversation: CountedConversation) -> frozenset[Trait]:
    """A failed call often names its model without the date that a good one has, so dates are dropped."""
    traits = []
    for kind, values in conversation.traits.items():
        for value in values:
            traits.append(Trait(kind, undated(value) if kind == "model" else value))
    return frozenset(traits)
