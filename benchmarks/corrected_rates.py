"""Measures the corrected rate on MT-Bench's votes, if `MT_BENCH` names the folder that has them.

An item is a pair with GPT-4's answer that both a person and GPT-4 voted on. It passes if GPT-4's answer won.
"""

import json
import os
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import Figure
from evalplatform.scoring.statistics.corrected_rates import LabelledVerdict, corrected_rate
from evalplatform.scoring.statistics.intervals import wilson_interval
from tests.support.installation import Installation

MODEL = "gpt-4"
LABELS = 100
DRAWS = 10_000


def votes_in(path: Path) -> Iterator[tuple[object, bool]]:
    """Yields the pair of each vote on the model, and whether the model won."""
    for line in path.read_text().splitlines():
        vote = json.loads(line)
        models = frozenset([vote["model_a"], vote["model_b"]])
        if MODEL in models:
            yield (vote["question_id"], vote["turn"], models), vote.get(vote["winner"]) == MODEL


def figures(folder: Path) -> Iterator[Figure]:
    judged = dict(votes_in(folder / "gpt4_pair.jsonl"))
    population = []
    for pair, won in votes_in(folder / "human.jsonl"):
        if pair in judged:
            population.append(LabelledVerdict(judged[pair], won))
    judge_rate = fmean(item.judge_passed for item in population)
    people_rate = fmean(item.people_passed for item in population)

    generator = random.Random(1)
    covered = 0
    width = 0.0
    width_of_labels = 0.0
    for _draw in range(DRAWS):
        labelled = generator.sample(population, LABELS)
        corrected = corrected_rate(labelled, judge_rate)
        own = wilson_interval(sum(item.people_passed for item in labelled), LABELS)
        assert corrected
        assert own
        covered += corrected.low <= people_rate <= corrected.high
        width += corrected.high - corrected.low
        width_of_labels += own[1] - own[0]

    rates = f"{len(population)} votes: the judge says {judge_rate:.1%}, people {people_rate:.1%}"
    coverage = 100 * covered / DRAWS
    yield Figure(
        "corrected intervals of 100 labels that cover people's rate",
        coverage,
        93,
        "%",
        rates,
        is_minimum=True,
    )
    widths = f"{100 * width / DRAWS:.1f} points against {100 * width_of_labels / DRAWS:.1f}"
    yield Figure("their width, of that of the labels' own", 100 * width / width_of_labels, 100, "%", widths)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    if folder := os.environ.get("MT_BENCH"):
        yield from figures(Path(folder))
    else:
        print("skipped the corrected rate: set MT_BENCH to a folder with human.jsonl and gpt4_pair.jsonl")
