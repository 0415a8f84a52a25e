"""Decides whether an app's traffic has stopped, by what the same hours had on earlier days.

Nights, weekends, lunch breaks and the pauses of an hourly job were empty then too, and so are no news.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median_low

from monitoring.detection.rises import STILL_GOING_ON

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
SHORTEST_SILENCE = timedelta(minutes=15)
LONGEST_SILENCE = timedelta(days=7)
MIN_MISSING = 20
DAYS_COMPARED = 28
MAX_LIKE_DAYS = 7
# With no like day to go by, the app must have been busy in three in four of the stretches before.
MIN_HISTORY = timedelta(hours=3)
MAX_STRETCHES = 96


@dataclass(frozen=True)
class TrafficHistory:
    """Give its times in the team's zone, so that days of the week and changes of the clocks are theirs."""

    first_at: datetime
    last_at: datetime
    count_between: Callable[[datetime, datetime], int]
    """It counts the conversations after the first time, and up to the second."""


def missing_conversations(history: TrafficHistory, now: datetime) -> int | None:
    """Returns how many should have come, if traffic has stopped and that became clear in the last hour."""
    if now - history.last_at > LONGEST_SILENCE:
        return None
    expected = _usual_count(history, now)
    if expected < MIN_MISSING or _usual_count(history, now - STILL_GOING_ON) >= MIN_MISSING:
        return None
    return expected


def _usual_count(history: TrafficHistory, until: datetime) -> int:
    since = history.last_at
    if until - since < SHORTEST_SILENCE:
        return 0
    like_days: list[int] = []
    same_weekdays = []
    for days in range(1, DAYS_COMPARED + 1):
        start = since - days * DAY
        end = until - days * DAY
        if start < history.first_at:
            break
        if end > since or _kinds_of_day(start, end) != _kinds_of_day(since, until):
            continue
        if days % 7 == 0:
            same_weekdays.append(history.count_between(start, end))
        elif len(like_days) < MAX_LIKE_DAYS:
            like_days.append(history.count_between(start, end))
    medians = [median_low(counts) for counts in (like_days, same_weekdays) if counts]
    return min(medians) if medians else _count_at_steady_pace(history, until - since)


def _kinds_of_day(start: datetime, end: datetime) -> list[bool]:
    """Says for each date from the start to the end whether it is on a weekend."""
    day_count = (end.date() - start.date()).days + 1
    return [(start + offset * DAY).weekday() >= 5 for offset in range(day_count)]


def _count_at_steady_pace(history: TrafficHistory, silence: timedelta) -> int:
    age = history.last_at - history.first_at
    if age < MIN_HISTORY:
        return 0
    stretch = min(silence, HOUR)
    counts = []
    for number in range(min(age // stretch, MAX_STRETCHES)):
        end = history.last_at - number * stretch
        counts.append(history.count_between(end - stretch, end))
    lower_quartile = sorted(counts)[len(counts) // 4]
    return int(lower_quartile * (silence / stretch))
