"""Decides whether a rate or an amount has risen and is still high, and later whether that is over.

Fees and latencies have heavy tails, so their sizes are not tested. A conversation counts as failing if its
amount is above a cut, and the test of rates is run on that. A huge conversation is then one failure like any
other. Low cuts catch a rise in all traffic, and high ones a rise in a canary's share of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

from monitoring.detection.cusum import (
    MIN_HISTORY,
    count_of,
    strongest_lull,
    strongest_recovery,
    strongest_rise,
)
from monitoring.detection.readings import Reading, capped_mean

STILL_GOING_ON = timedelta(hours=1)
# `benchmarks/alerts.py` measures the false alerts and the delays that these weights give.
RATE_WEIGHT = 13
# An amount is tried at several cuts, each of which is a chance of a false alert.
AMOUNT_WEIGHT = 14
# Less doubt keeps an alert from opening than closes it, so that it does not open and close by turns.
DOUBT_WEIGHT = 4.5
RECOVERY_WEIGHT = 9
LULL_WEIGHT = 15
# A rise is lasting once it has so many failures.
MIN_FAILURES = 5
MIN_HIGH_AMOUNTS = 8
# The mean of an amount must be this many times what it was. Latency swings between day and night by itself.
FEE_RATIO = 1.5
LATENCY_RATIO = 1.75
CUT_QUANTILES = (0.5, 0.8, 0.95, 0.99)
MAX_PAST_RISES = 3


@dataclass(frozen=True)
class Rise:
    before: Sequence[Reading]
    after: Sequence[Reading]
    cut: float

    @property
    def usual_share(self) -> float:
        """Half a failure is added, since no history shows that a rate is exactly zero."""
        failures = sum(reading.value > self.cut for reading in self.before)
        return (failures + 0.5) / (len(self.before) + 1)


def find_rise(readings: Sequence[Reading], now: datetime, *, min_ratio: float | None = None) -> Rise | None:
    """Returns a rise that is still going on. An amount needs a `min_ratio`, and a rate has none.

    The readings are in order of time, with imported ones first.
    """
    for _attempt in range(MAX_PAST_RISES + 1):
        rise = _strongest(readings, min_ratio)
        if rise is None:
            return None
        ended_at = _recovered_at(rise.after, rise.cut, rise.usual_share, DOUBT_WEIGHT) or _lull_at(rise)
        if ended_at is None:
            failed_at = [reading.at for reading in rise.after if reading.value > rise.cut]
            return rise if failed_at[-1] >= now - STILL_GOING_ON else None
        # That one is over, and may hide a smaller one that is not.
        readings = [*rise.before, *(reading for reading in rise.after if reading.at > ended_at)]
    return None


def _lull_at(rise: Rise) -> datetime | None:
    """If this is two rises with a long stretch of usual traffic between, it returns when the first ended."""
    finished = [reading for reading in rise.after if not reading.may_go_on]
    lull = strongest_lull([reading.value > rise.cut for reading in finished], rise.usual_share)
    if lull is None or lull.weight < LULL_WEIGHT or lull.position == 0:
        return None
    return finished[lull.position - 1].at


def _strongest(readings: Sequence[Reading], min_ratio: float | None) -> Rise | None:
    if len(readings) <= MIN_HISTORY:
        return None
    values = [reading.value for reading in readings]
    first_live = next((place for place, reading in enumerate(readings) if not reading.is_imported), None)
    if first_live is None:
        return None
    is_rate = min_ratio is None
    min_failures = MIN_FAILURES if is_rate else MIN_HIGH_AMOUNTS
    needed_weight: float = RATE_WEIGHT if is_rate else AMOUNT_WEIGHT
    best = None
    for cut in [0.0] if is_rate else _cuts(values):
        failed = [value > cut for value in values]
        change = strongest_rise(failed, earliest=first_live, min_failures=min_failures)
        if change is None or change.weight < needed_weight:
            continue
        start = change.position
        if min_ratio is None or capped_mean(values[start:]) >= min_ratio * capped_mean(values[:start]):
            best = Rise(readings[:start], readings[start:], cut)
            needed_weight = change.weight
    return best


def _cuts(values: Sequence[float]) -> list[float]:
    ordered = sorted(values)
    cuts = {ordered[int(quantile * len(ordered))] for quantile in CUT_QUANTILES}
    # If most of the values are from after the rise, every quantile is, and only the first ones show the past.
    earliest_level = FEE_RATIO * median(values[:MIN_HISTORY])
    return sorted({*cuts, earliest_level})


def end_of_rise(since_start: Sequence[Reading], cut: float, usual_share: float) -> datetime | None:
    """Returns the time of the rise's last conversation, if traffic has since been as usual for a while."""
    failed = [reading.value > cut for reading in since_start if not reading.may_go_on]
    # The rise itself may be gone from the readings, in a busy app or because its scores were withdrawn.
    nearly_usual = usual_share + usual_share * (1 - usual_share) / 4
    share = count_of(failed).share
    ended_at = _recovered_at(since_start, cut, usual_share, RECOVERY_WEIGHT)
    if ended_at is None and failed and share <= nearly_usual:
        return since_start[0].at
    return ended_at


def _recovered_at(
    since_start: Sequence[Reading], cut: float, usual_share: float, needed_weight: float
) -> datetime | None:
    finished = [reading for reading in since_start if not reading.may_go_on]
    recovery = strongest_recovery([reading.value > cut for reading in finished], usual_share)
    if recovery is None or recovery.weight < needed_weight:
        return None
    return finished[recovery.position - 1].at
