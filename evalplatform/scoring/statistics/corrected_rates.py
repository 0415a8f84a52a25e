"""Corrects a judge's pass rate by people's labels on a random sample, with PPI++.

The estimate is the labels' own rate, moved by how far the judge's rate on the sample is from its rate on
everything. The move is weighted by how well the judge predicts the labels, so a useless one changes nothing.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalplatform.scoring.statistics.intervals import Z_95

MIN_LABELS = 20
# Each of the four possible pairs counts as seen this often more. So a judge that has not yet been caught in a
# mistake is not taken to make none.
PRIOR_COUNT = 0.5


class LabelledVerdict(NamedTuple):
    judge_passed: bool
    people_passed: bool


ALL_PAIRS = [LabelledVerdict(judge, people) for judge in (False, True) for people in (False, True)]


@dataclass(frozen=True)
class RateWithInterval:
    rate: float
    low: float
    high: float


def corrected_rate(labelled: Sequence[LabelledVerdict], judge_rate: float) -> RateWithInterval | None:
    """Returns people's rate with a 95% interval, or None for too few labels.

    `judge_rate` is the judge's on the whole population from which the labelled items were drawn.
    """
    size = len(labelled)
    if size < MIN_LABELS:
        return None
    counts = Counter(labelled)
    weight = _judge_weight(counts)
    variance_share = _residual_variance(counts, weight) / _residual_variance(counts, 0)
    if variance_share >= 1:
        weight = 0
        variance_share = 1
    people_rate = sum(pair.people_passed for pair in labelled) / size
    judge_rate_in_sample = sum(pair.judge_passed for pair in labelled) / size
    rate = people_rate + weight * (judge_rate - judge_rate_in_sample)
    return _score_interval(min(max(rate, 0), 1), effective_size=size / variance_share)


def _judge_weight(counts: Counter[LabelledVerdict]) -> float:
    """Returns λ, the slope of the labels on the judge's verdicts, held between 0 and 1."""
    people_rates = []
    for judge_passed in (False, True):
        passed = counts[LabelledVerdict(judge_passed, True)]
        total = passed + counts[LabelledVerdict(judge_passed, False)]
        if not total:
            return 0
        people_rates.append(passed / total)
    return max(people_rates[1] - people_rates[0], 0)


def _residual_variance(counts: Counter[LabelledVerdict], weight: float) -> float:
    """Returns the variance of a label less the weighted verdict."""
    total = counts.total() + PRIOR_COUNT * len(ALL_PAIRS)
    mean = 0.0
    mean_square = 0.0
    for pair in ALL_PAIRS:
        share = (counts[pair] + PRIOR_COUNT) / total
        residual = pair.people_passed - weight * pair.judge_passed
        mean += share * residual
        mean_square += share * residual**2
    return mean_square - mean**2


def _score_interval(rate: float, effective_size: float) -> RateWithInterval:
    """This is Wilson's interval. The normal one covers too seldom near 100%, where most monitors are."""
    spread = Z_95**2 / effective_size
    centre = (rate + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return RateWithInterval(
        rate, low=max(min(centre - margin, rate), 0), high=min(max(centre + margin, rate), 1)
    )
