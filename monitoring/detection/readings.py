"""Defines what detection is given of a conversation, and how it sums up a group of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from evalplatform.scoring.statistics.intervals import Z_95, wilson_interval

# A check reads this many of an app's latest conversations.
RECENT_CONVERSATIONS = 5000
# The largest of every so many amounts is capped, so that one huge conversation does not move a mean.
CAPPED_ONE_IN = 50


class Trait(NamedTuple):
    """This is a prompt version, a model or a release that a conversation ran under."""

    kind: str
    value: str


class Reading(NamedTuple):
    """This is one conversation's value of one metric. For a rate it is 1 if it failed, and else 0."""

    at: datetime
    value: float
    traits: frozenset[Trait] = frozenset()
    is_imported: bool = False
    may_go_on: bool = False
    """More turns are likely to come, so a low value says little yet."""


@dataclass(frozen=True)
class Level:
    """This is a rate or a typical amount in some conversations, with its 95% interval."""

    value: float
    low: float
    high: float
    conversations: int


def level_of(readings: Sequence[Reading], *, is_rate: bool, caps_largest: bool = True) -> Level | None:
    values = [reading.value for reading in readings]
    count = len(values)
    if not count:
        return None
    if is_rate:
        failures = round(sum(values))
        low, high = wilson_interval(failures, count) or (0, 1)
        return Level(failures / count, low, high, count)
    capped = _capped(values) if caps_largest else values
    mean = fmean(capped)
    variance = sum((value - mean) ** 2 for value in capped) / max(count - 1, 1)
    margin = Z_95 * (variance / count) ** 0.5
    return Level(mean, max(mean - margin, 0), mean + margin, count)


def capped_mean(values: Sequence[float]) -> float:
    return fmean(_capped(values))


def _capped(values: Sequence[float]) -> list[float]:
    ordered = sorted(values)
    if len(ordered) < 3:
        return ordered
    capped_count = 1 + len(ordered) // CAPPED_ONE_IN
    kept = ordered[:-capped_count]
    return kept + [kept[-1]] * capped_count
