"""Finds the point at which a stream of passes and failures changed its rate.

This is a Bernoulli CUSUM whose two rates are estimated and not given, which is known as the generalised
likelihood ratio test. For each point it weighs "one rate before and a higher one after" against "one rate
throughout". The weight is the logarithm of how much likelier that makes the stream. A short history gives
little weight, so the test needs no fixed length of baseline, and a baseline of zero is no special case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from math import log
from typing import NamedTuple

# With thousands of conversations the smallest drift is certain. It matters once the odds of failing double.
MATERIAL_ODDS_RATIO = 2
MIN_HISTORY = 20
# Chance alone gives one comparison this weight about once in a hundred.
CHANCE_WEIGHT = 3


class FailureCount(NamedTuple):
    failures: int
    total: int

    @property
    def share(self) -> float:
        return self.failures / self.total if self.total else 0

    def plus(self, other: "FailureCount") -> "FailureCount":
        return FailureCount(self.failures + other.failures, self.total + other.total)

    def minus(self, other: "FailureCount") -> "FailureCount":
        return FailureCount(self.failures - other.failures, self.total - other.total)


@dataclass(frozen=True)
class ChangePoint:
    position: int
    """This is the first place in the stream that has the new rate."""
    weight: float


def count_of(failed: Sequence[bool]) -> FailureCount:
    return FailureCount(sum(failed), len(failed))


def _fit(failures: int, total: int) -> float:
    """Returns the log-likelihood of these outcomes at their own rate."""
    if failures in (0, total):
        return 0
    share = failures / total
    return failures * log(share) + (total - failures) * log(1 - share)


def is_materially_above(share: float, usual: float) -> bool:
    return share > usual and share * (1 - usual) >= MATERIAL_ODDS_RATIO * usual * (1 - share)


def weight_of_excess(group: FailureCount, others: FailureCount) -> float:
    """Weighs the evidence that the group fails materially more often than the others."""
    if not others.total or not is_materially_above(group.share, others.share):
        return 0
    return _fit(*group) + _fit(*others) - _fit(*group.plus(others))


def strongest_rise(failed: Sequence[bool], *, earliest: int = 0, min_failures: int = 1) -> ChangePoint | None:
    """Returns the likeliest start of a rise that runs to the stream's end, however weak it is."""
    total = len(failed)
    # A rise is likeliest to begin with a failure, so no other place need be tried.
    positions = list(compress(range(total), failed))
    pooled_fit = _fit(len(positions), total)
    first_position = max(earliest, MIN_HISTORY)
    best = None
    for failures_before, position in enumerate(positions):
        failures_after = len(positions) - failures_before
        if failures_after < min_failures:
            break
        if position < first_position:
            continue
        count_after = total - position
        if not is_materially_above(failures_after / count_after, failures_before / position):
            continue
        weight = _fit(failures_before, position) + _fit(failures_after, count_after) - pooled_fit
        if best is None or weight > best.weight:
            best = ChangePoint(position, weight)
    return best


def strongest_recovery(failed: Sequence[bool], usual_share: float) -> ChangePoint | None:
    """Takes the stream since a rise began, and returns the likeliest point at which it fell back."""
    whole = count_of(failed)
    pooled_fit = _fit(*whole)
    best = None
    for failures_before, last_failure in enumerate(compress(range(len(failed)), failed), start=1):
        head = FailureCount(failures_before, last_failure + 1)
        tail = whole.minus(head)
        passes = tail.total - tail.failures
        usual_fit = tail.failures * log(usual_share) + passes * log(1 - usual_share)
        is_still_high = (
            is_materially_above(tail.share, usual_share) and _fit(*tail) - usual_fit > CHANCE_WEIGHT
        )
        if not tail.total or is_still_high:
            continue
        weight = _fit(*head) + usual_fit - pooled_fit
        if best is None or weight > best.weight:
            best = ChangePoint(head.total, weight)
    return best


def strongest_lull(failed: Sequence[bool], usual_share: float) -> ChangePoint | None:
    """Takes the stream since a rise began, and returns the start of the stretch most like usual traffic."""
    share = count_of(failed).share
    if not usual_share < share < 1:
        return None
    weight_of_failure = log(usual_share / share)
    weight_of_pass = log((1 - usual_share) / (1 - share))
    best = None
    start = 0
    weight = 0.0
    for position, has_failed in enumerate(failed):
        weight += weight_of_failure if has_failed else weight_of_pass
        if weight <= 0:
            start = position + 1
            weight = 0
        elif best is None or weight > best.weight:
            best = ChangePoint(start, weight)
    return best
