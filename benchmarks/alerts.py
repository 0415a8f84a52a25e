"""Runs the real detection on seeded streams, and measures its false alerts and its delays."""

import math
import random
from bisect import bisect_right
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from statistics import median

from benchmarks.measuring import Figure
from monitoring.detection.readings import RECENT_CONVERSATIONS, Reading
from monitoring.detection.rises import FEE_RATIO, LATENCY_RATIO, find_rise
from monitoring.detection.silence import TrafficHistory, missing_conversations
from tests.support.installation import Installation

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
STREAMS = 20
STREAM_LENGTH = 30_000
RISES = 40
LONGEST_DELAY = 1000
# Amounts cost more to check, so a steady stream of them is checked after every so many conversations.
AMOUNTS_BETWEEN_CHECKS = 100

Draw = Callable[[random.Random, int], float]
"""It gives the value of the conversation with this number. One comes every minute."""


def failing(rate: float) -> Draw:
    return lambda chance, _number: float(chance.random() < rate)


def fees(factor: float = 1, share: float = 1) -> Draw:
    """They are log-normal, and one in 500 is a hundred times as large. A share of them is multiplied."""

    def draw(chance: random.Random, _number: int) -> float:
        fee = chance.lognormvariate(-5, 1.2) * (100 if chance.random() < 0.002 else 1)
        return fee * factor if chance.random() < share else fee

    return draw


def latencies(factor: float = 1) -> Draw:
    """They are log-normal, and swing by a fifth to either side in the course of a day."""

    def draw(chance: random.Random, number: int) -> float:
        time_of_day = 1 + 0.2 * math.sin(2 * math.pi * number / 1440)
        return factor * time_of_day * chance.lognormvariate(7, 0.6)

    return draw


def stream(seed: int, *stages: tuple[Draw, int]) -> list[Reading]:
    chance = random.Random(seed)
    readings: list[Reading] = []
    for draw, count in stages:
        for number in range(len(readings), len(readings) + count):
            readings.append(Reading(MONDAY + number * MINUTE, draw(chance, number)))
    return readings


def first_alert(
    readings: list[Reading], *, min_ratio: float | None = None, start: int = 0, step: int = 1
) -> float:
    """Returns how many conversations after the start it came. A rate is checked after every failure."""
    for end in range(start + 1, len(readings) + 1, step):
        latest = readings[end - 1]
        if min_ratio is None and not latest.value:
            continue
        if find_rise(readings[max(end - RECENT_CONVERSATIONS, 0) : end], latest.at, min_ratio=min_ratio):
            return end - start
    return math.inf


def false_alerts(what: str, draw: Draw, *, min_ratio: float | None = None) -> Figure:
    step = 1 if min_ratio is None else AMOUNTS_BETWEEN_CHECKS
    alerted = 0
    for seed in range(STREAMS):
        alerted += first_alert(stream(seed, (draw, STREAM_LENGTH)), min_ratio=min_ratio, step=step) < math.inf
    return Figure(f"{what}: streams of 30,000 with an alert", alerted, 1.5, f"of {STREAMS}", "1 is allowed")


def delay(
    what: str, before: Draw, after: Draw, *, history: int, limit: int, min_ratio: float | None = None
) -> Figure:
    delays = []
    for seed in range(RISES):
        readings = stream(seed, (before, history), (after, LONGEST_DELAY))
        delays.append(
            first_alert(readings, min_ratio=min_ratio, start=history, step=1 if min_ratio is None else 2)
        )
    detail = f"{delays.count(math.inf)} of {RISES} not within {LONGEST_DELAY}"
    return Figure(f"{what} after {history:,}: median delay", median(delays), limit, "conversations", detail)


def arrivals(seed: int, per_hour: float, is_open: Callable[[datetime], bool], days: int) -> list[datetime]:
    chance = random.Random(seed)
    times = []
    moment = MONDAY
    while moment < MONDAY + timedelta(days=days):
        moment += timedelta(hours=chance.expovariate(per_hour))
        if is_open(moment):
            times.append(moment)
    return times


def is_silent(times: list[datetime], now: datetime) -> bool:
    def count_between(since: datetime, until: datetime) -> int:
        return bisect_right(times, until) - bisect_right(times, since)

    so_far = bisect_right(times, now)
    if not so_far:
        return False
    return missing_conversations(TrafficHistory(times[0], times[so_far - 1], count_between), now) is not None


def in_office_hours(moment: datetime) -> bool:
    return moment.weekday() < 5 and 9 <= moment.hour + moment.minute / 60 < 17.5 and moment.hour != 12


def silences() -> Iterator[Figure]:
    """On its first day, nothing tells an app's evening from an outage, so that day is left out."""
    alerted = 0
    for seed in range(STREAMS):
        is_open = in_office_hours if seed % 2 else lambda moment: True
        times = arrivals(seed, per_hour=[2, 2, 20, 20, 200, 200][seed % 6], is_open=is_open, days=28)
        checks = (MONDAY + minutes * MINUTE for minutes in range(33 * 60, 28 * 1440, 10))
        alerted += any(is_silent(times, now) for now in checks)
    yield Figure("four weeks, half in office hours: apps with a false silence", alerted, 1.5, f"of {STREAMS}")

    delays = []
    for seed in range(STREAMS):
        times = arrivals(seed, per_hour=60, is_open=lambda moment: True, days=10)
        minutes = (count for count in range(600) if is_silent(times, times[-1] + count * MINUTE))
        delays.append(next(minutes, math.inf))
    yield Figure("60 conversations an hour stop: median delay", median(delays), 30, "minutes")


def simulations() -> Iterator[Figure]:
    yield false_alerts("a steady 5% of failures", failing(0.05))
    yield delay("5% to 15%", failing(0.05), failing(0.15), history=5000, limit=200)
    yield delay("5% to 40%", failing(0.05), failing(0.4), history=150, limit=100)
    yield delay("0% to 20%", failing(0), failing(0.2), history=150, limit=100)
    yield false_alerts("steady heavy-tailed fees", fees(), min_ratio=FEE_RATIO)
    yield delay("16 times the fee", fees(), fees(16), history=150, limit=30, min_ratio=FEE_RATIO)
    yield delay(
        "16 times the fee in a fifth", fees(), fees(16, 0.2), history=1000, limit=200, min_ratio=FEE_RATIO
    )
    yield false_alerts("latency with a daily swing", latencies(), min_ratio=LATENCY_RATIO)
    # These begin at the fastest time of day, which hides a doubling until the day's slower half.
    for factor, limit in [(3, 100), (2, 720)]:
        what = f"{factor} times the latency"
        yield delay(what, latencies(), latencies(factor), history=1000, limit=limit, min_ratio=LATENCY_RATIO)
    yield from silences()


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.server.stop()
    yield from simulations()
