import random
from bisect import bisect_right
from datetime import UTC, datetime, timedelta

import pytest

from monitoring.detection.readings import Reading, Trait
from monitoring.detection.rises import FEE_RATIO, end_of_rise, find_rise
from monitoring.detection.silence import TrafficHistory, missing_conversations
from monitoring.detection.suspects import TrafficAround, find_suspects

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
SEEDS = range(20)
V1 = Trait("prompt_version", "support@1")
V2 = Trait("prompt_version", "support@2")
SMALL = Trait("model", "small")
LARGE = Trait("model", "large")
OLD = Trait("release", "1.0")
NEW = Trait("release", "1.1")


def rates(seed, *stages):
    """A stage is a count, and then the kinds of conversation to choose from: a failure rate and traits."""
    chance = random.Random(seed)
    readings = []
    for count, *kinds in stages:
        for _ in range(count):
            rate, *traits = chance.choice(kinds)
            at = MONDAY + len(readings) * MINUTE
            readings.append(Reading(at, chance.random() < rate, frozenset(traits)))
    return readings


def amounts(values):
    return [Reading(MONDAY + number * MINUTE, value) for number, value in enumerate(values)]


def rise_in(readings, is_rate=True, later=timedelta(0)):
    return find_rise(readings, readings[-1].at + later, min_ratio=None if is_rate else FEE_RATIO)


@pytest.mark.parametrize(("before", "after", "count"), [(0, 0.3, 60), (0.05, 0.5, 60), (0.5, 1, 40)])
def test_a_young_app_gets_its_alert_and_none_before(before, after, count):
    for seed in SEEDS:
        readings = rates(seed, (150, [before]), (count, [after]))
        assert not any(rise_in(readings[:end]) for end in range(1, 151))
        assert any(rise_in(readings[:end]) for end in range(151, len(readings) + 1))


def test_a_rise_that_is_over_or_old_is_none():
    for seed in SEEDS:
        assert not rise_in(rates(seed, (300, [0.05]), (100, [0.6]), (60, [0.05])))
        assert not rise_in(rates(seed, (300, [0.05]), (100, [0.6])), later=61 * MINUTE)


def test_a_rise_that_is_over_does_not_hide_a_later_one():
    rise = rise_in(rates(1, (1000, [0.02]), (200, [0.9]), (300, [0.02]), (80, [0.3])))
    assert 60 <= len(rise.after) <= 100


def test_imported_conversations_are_no_rise():
    imported = [reading._replace(is_imported=True) for reading in rates(1, (200, [0]), (100, [1]))]
    assert not rise_in([*imported, Reading(imported[-1].at, 1)])


def test_a_rise_ends_when_traffic_is_as_before_but_not_for_conversations_that_may_go_on():
    for seed in SEEDS:
        readings = rates(seed, (200, [0.5]), (100, [0.05]))
        assert not any(end_of_rise(readings[:end], 0, 0.05) for end in range(30, 201))
        assert abs(end_of_rise(readings, 0, 0.05) - readings[200].at) < 25 * MINUTE
        unfinished = [reading._replace(may_go_on=True) for reading in readings[200:]]
        assert not end_of_rise([*readings[:200], *unfinished], 0, 0.05)


def test_a_sixteenfold_fee_is_a_rise_and_a_few_huge_conversations_are_not():
    for seed in SEEDS:
        chance = random.Random(seed)
        usual = [chance.lognormvariate(0, 1) for _ in range(200)]
        assert rise_in(amounts(usual + [16 * fee for fee in usual[:25]]), is_rate=False)
        assert not rise_in(amounts([*usual, 10**6, 10**6, 10**6]), is_rate=False)


@pytest.mark.parametrize(
    ("values", "is_rise"),
    [
        ([1] * 150 + [16] * 8, True),
        ([1] * 50 + [16] * 900, True),
        ([0] * 150 + [1] * 8, True),
        ([1] * 500 + [1.2] * 500, False),
        ([0] * 300, False),
    ],
)
def test_fees_that_never_vary(values, is_rise):
    assert bool(rise_in(amounts(values), is_rate=False)) == is_rise


USUAL = [0.04, V1, SMALL, OLD]
SUSPECTS = {
    "a new version": ([(300, USUAL), (100, [0.5, V2, SMALL, OLD])], [V2]),
    "nothing changed": ([(300, USUAL), (100, [0.5, V1, SMALL, OLD])], []),
    "a version that ran well at first": ([(300, USUAL), (200, [0.04, V2]), (100, [0.5, V2])], []),
    "a version that came after the rise": ([(300, USUAL), (100, [0.5, V1]), (100, [0.5, V2])], []),
    "a canary": ([(600, USUAL), (400, *[USUAL] * 4, [0.8, V2, SMALL, OLD])], [V2]),
    "a harmless canary": ([(300, USUAL), (200, [0.5, V1], [0.5, V2])], []),
    "two changes at once": ([(300, USUAL), (100, [0.5, V2, LARGE, OLD])], [V2, LARGE]),
    "a harmless release just before": ([(300, USUAL), (40, [0.04, V1, NEW]), (100, [0.6, V2, NEW])], [V2]),
    "a canary with a harmless release": ([(300, USUAL), (300, [0.04, V1, NEW], [0.6, V2, NEW])], [V2]),
    "one of two models": ([(400, [0.04, SMALL], [0.04, LARGE]), (200, [0.04, SMALL], [0.6, LARGE])], [LARGE]),
    "a model that was always worse": (
        [(600, [0.02, SMALL], [0.1, LARGE]), (300, [0.3, SMALL], [0.7, LARGE])],
        [],
    ),
}


@pytest.mark.parametrize(("stages", "expected"), SUSPECTS.values(), ids=SUSPECTS)
def test_what_is_suspected(stages, expected):
    right = 0
    for seed in SEEDS:
        if rise := rise_in(rates(seed, *stages)):
            suspects = find_suspects(TrafficAround(rise.before, rise.after, rise.cut), is_rate=True)
            right += [Trait(suspect.kind, suspect.value) for suspect in suspects] == expected
    assert right >= 18


def test_two_bad_canaries_are_both_suspected():
    readings = rates(1, (600, USUAL), (400, USUAL, USUAL, [0.8, V2, SMALL], [0.6, V1, LARGE]))
    suspects = find_suspects(TrafficAround(readings[:600], readings[600:], 0), is_rate=True)
    assert [(suspect.value, suspect.instead_of) for suspect in suspects] == [
        ("support@2", "support@1"),
        ("large", "small"),
    ]


def missing(times, now):
    so_far = times[: bisect_right(times, now)]

    def count_between(since, until):
        return bisect_right(so_far, until) - bisect_right(so_far, since)

    return missing_conversations(TrafficHistory(so_far[0], so_far[-1], count_between), now)


def every_minute(hours, is_open=lambda moment: True):
    moments = (MONDAY + number * MINUTE for number in range(hours * 60))
    return [moment for moment in moments if is_open(moment)]


def in_office_hours(moment):
    return moment.weekday() < 5 and 9 <= moment.hour < 18


@pytest.mark.parametrize("is_open", [in_office_hours, lambda moment: moment.minute < 25])
def test_nights_weekends_and_the_pauses_of_an_hourly_job_are_no_silence(is_open):
    times = every_minute(24 * 15, is_open)
    assert not any(missing(times, MONDAY + half_hours * HOUR / 2 - MINUTE) for half_hours in range(68, 720))


def test_an_office_that_does_not_open_on_monday_is_silent():
    times = every_minute(24 * 14, in_office_hours)
    monday = MONDAY + timedelta(days=14)
    assert not missing(times, monday + 9 * HOUR)
    assert missing(times, monday + 9.5 * HOUR) == 31


@pytest.mark.parametrize("hours", [4, 30, 24 * 5 + 12, 24 * 20])
def test_steady_traffic_that_stops_is_silent_but_not_if_that_was_long_ago(hours):
    times = every_minute(hours)
    assert [missing(times, times[-1] + minutes * MINUTE) for minutes in (10, 30, 180)] == [None, 30, None]
