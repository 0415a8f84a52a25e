"""Finds the prompt versions, models and releases under which a rise is concentrated.

A value is a suspect in one of two ways. Since the rise began, conversations with it fail more often than
those without it, as under a canary. Or it arrived with the rise, and has failed as often ever since.
One that was there all along, or that ran well for a while and then failed like the rest, is neither.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitoring.detection.cusum import FailureCount, weight_of_excess
from monitoring.detection.evidence import Suspect
from monitoring.detection.readings import Reading, Trait, level_of

# Chance gives one comparison this weight about once in a thousand.
CLEAR_WEIGHT = 5
MIN_FAILURES = 3
# A suspect has at least this share of the failures that the rise added.
MIN_SHARE_OF_RISE = 0.25
# A value's arrival explains a rise if no more than this share of the evidence is left without it.
MAX_UNEXPLAINED = 0.2
MIN_TO_CLEAR = 20
MAX_SUSPECTS = 5
# Of those that the traffic cannot tell apart, the one that is easiest to undo comes first.
KIND_ORDER = ["prompt_version", "model", "release"]


@dataclass(frozen=True)
class TrafficAround:
    """These are the conversations before a change, and since."""

    before: Sequence[Reading]
    after: Sequence[Reading]
    cut: float

    @classmethod
    def at(cls, moment: datetime, readings: Sequence[Reading], *, cut: float) -> "TrafficAround":
        before: list[Reading] = []
        after: list[Reading] = []
        for reading in readings:
            (before if reading.is_imported or reading.at < moment else after).append(reading)
        return cls(before, after, cut)

    def count(self, readings: Sequence[Reading]) -> FailureCount:
        return FailureCount(sum(reading.value > self.cut for reading in readings), len(readings))

    def counts_by_trait(self, readings: Sequence[Reading]) -> dict[Trait, FailureCount]:
        totals: Counter[Trait] = Counter()
        failures: Counter[Trait] = Counter()
        for reading in readings:
            totals.update(reading.traits)
            if reading.value > self.cut:
                failures.update(reading.traits)
        return {trait: FailureCount(failures[trait], total) for trait, total in totals.items()}


def find_suspects(traffic: TrafficAround, *, is_rate: bool) -> list[Suspect]:
    """Returns the best first, or none if none stands out."""
    all_before = traffic.count(traffic.before)
    all_after = traffic.count(traffic.after)
    counts_before = traffic.counts_by_trait(traffic.before)
    weights = {}
    for trait, after in traffic.counts_by_trait(traffic.after).items():
        before = counts_before.get(trait, FailureCount(0, 0))
        weight = _weight_against(before, after, all_before, all_after)
        if weight >= CLEAR_WEIGHT:
            weights[trait] = weight

    ranked = sorted(weights, key=lambda trait: (-weights[trait], KIND_ORDER.index(trait.kind), trait.value))
    chosen: list[Trait] = []
    for trait in ranked:
        if len(chosen) < MAX_SUSPECTS and not _is_cleared(trait, chosen, traffic):
            chosen.append(trait)
    return [_described(trait, traffic, is_rate) for trait in chosen]


def _weight_against(
    before: FailureCount, after: FailureCount, all_before: FailureCount, all_after: FailureCount
) -> float:
    """Takes the counts of the conversations that have one value, and of all."""
    added_by_all = all_after.failures - all_after.total * all_before.share
    added = after.failures - after.total * all_before.share
    if after.failures < MIN_FAILURES or added < MIN_SHARE_OF_RISE * added_by_all:
        return 0
    others_before = all_before.minus(before)
    others_after = all_after.minus(after)
    others = others_before.plus(others_after)
    has_spread = 2 * before.total * all_after.total <= after.total * all_before.total
    if not has_spread and weight_of_excess(others_after, others_before) >= CLEAR_WEIGHT:
        # It was there before, and the rest rose too.
        return 0
    if weight_of_excess(after, others_after) >= CLEAR_WEIGHT:
        return max(weight_of_excess(after, others), weight_of_excess(before.plus(after), others))
    unexplained = weight_of_excess(after, before) + weight_of_excess(others_after, others_before)
    allowed = max(CLEAR_WEIGHT, MAX_UNEXPLAINED * weight_of_excess(all_after, all_before))
    if has_spread and unexplained <= allowed:
        return weight_of_excess(before.plus(after), others)
    return 0


def _is_cleared(trait: Trait, better: list[Trait], traffic: TrafficAround) -> bool:
    """A value is cleared if it has run without any better suspect, and did no worse than usual then."""
    if not better:
        return False
    alone: list[Reading] = []
    usual: list[Reading] = []
    for reading in [*traffic.before, *traffic.after]:
        if reading.traits.isdisjoint(better):
            (alone if trait in reading.traits else usual).append(reading)
    if len(alone) < MIN_TO_CLEAR:
        return False
    return weight_of_excess(traffic.count(alone), traffic.count(usual)) < CLEAR_WEIGHT


def _described(trait: Trait, traffic: TrafficAround, is_rate: bool) -> Suspect:
    with_it = [reading for reading in traffic.after if trait in reading.traits]
    without_it = [reading for reading in [*traffic.before, *traffic.after] if trait not in reading.traits]
    under = level_of(with_it, is_rate=is_rate)
    others = level_of(without_it, is_rate=is_rate)
    assert under is not None
    assert others is not None
    return Suspect(trait.kind, trait.value, under, others, _replaced_by(trait, without_it))


def _replaced_by(trait: Trait, without_it: Sequence[Reading]) -> str | None:
    """Returns the latest other value of the same kind. For a prompt, it is a version of that prompt."""
    name = trait.value.rpartition("@")[0] if trait.kind == "prompt_version" else ""
    counts: Counter[str] = Counter()
    for reading in without_it[-MIN_TO_CLEAR:]:
        for kind, value in sorted(reading.traits):
            if kind == trait.kind and (not name or value.rpartition("@")[0] == name):
                counts[value] += 1
    return counts.most_common(1)[0][0] if counts else None
