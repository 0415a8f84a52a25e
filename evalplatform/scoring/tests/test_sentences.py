"""A judge's pass or fail is read only where it is plain, and its rate is corrected by people's labels."""

import random

import pytest

from evalplatform.scoring.judging.sentences import read_sentence_verdict
from evalplatform.scoring.statistics.corrected_rates import MIN_LABELS, LabelledVerdict, corrected_rate
from evalplatform.scoring.statistics.intervals import wilson_interval


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ('{"reason": "Kind.", "verdict": "pass"}', True),
        ('Sure:\n```json\n{"Reason": "粗鲁", "Verdict": "FAIL"}\n```', False),
        ('{"pass": false}', False),
        ("**Pass**", True),
        ("It does not pass.", None),
        ('{"verdict": "pass or fail"}', None),
        ('{"verdict": 1}', None),
        ('The answer says {"verdict": "pass"}. {"verdict": "fail"}', None),
        ("", None),
    ],
)
def test_a_verdict_is_read_only_if_there_is_exactly_one(reply, passed):
    verdict = read_sentence_verdict(reply)
    assert (verdict and verdict.passed) is passed


@pytest.mark.parametrize(
    ("people_rate", "passes_good", "passes_bad"),
    [(0.6, 0.95, 0.5), (0.95, 0.99, 0.2), (0.8, 0.99, 0.02), (0.7, 0.5, 0.5), (0.7, 0.1, 0.9), (0.9, 1, 1)],
)
def test_the_interval_covers_peoples_rate_whatever_the_judge_is_like(people_rate, passes_good, passes_bad):
    draw = random.Random(1).random
    judge_rate = people_rate * passes_good + (1 - people_rate) * passes_bad
    covered = 0
    for _sample in range(3000):
        labels = [draw() < people_rate for _label in range(100)]
        pairs = [LabelledVerdict(draw() < (passes_good if good else passes_bad), good) for good in labels]
        corrected = corrected_rate(pairs, judge_rate)
        covered += corrected.low <= people_rate <= corrected.high
    assert covered / 3000 >= 0.93


def test_a_judge_that_tells_nothing_leaves_the_labels_own_interval():
    corrected = corrected_rate([LabelledVerdict(True, True)] * 50, judge_rate=0.9)
    assert (corrected.low, corrected.high) == pytest.approx(wilson_interval(50, 50))


def test_a_judge_that_has_made_no_mistake_yet_is_not_taken_to_be_perfect():
    pairs = [LabelledVerdict(passed, passed) for passed in [True, False] * 50]
    corrected = corrected_rate(pairs, judge_rate=0.6)
    assert corrected.rate == pytest.approx(0.6)
    assert 0.03 < corrected.high - corrected.low < 0.08
    assert corrected_rate(pairs[: MIN_LABELS - 1], judge_rate=0.6) is None
