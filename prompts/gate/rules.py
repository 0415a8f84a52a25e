"""The gate's rules: from the attempts at a case to a finding, and from the findings to a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from evalsets.drafts import DECIDING, INCIDENT
from evalsets.outcomes import BROKE, HELD

INCIDENT_ATTEMPTS = 3
RUNNING, CLEAR, NEEDS_REASON, BLOCKED, INCOMPLETE, STALE = VERDICTS = (
    "running",
    "clear",
    "needs_reason",
    "blocked",
    "incomplete",
    "stale",
)
WORSE, FLAKY, FAILING, STILL_FAILING, BETTER = "worse", "flaky", "failing", "still_failing", "better"
PASSING, UNDECIDED, UNCHECKED = "passing", "undecided", "unchecked"
STATUSES = [BLOCKED, WORSE, FAILING, FLAKY, UNDECIDED, STILL_FAILING, BETTER, PASSING, UNCHECKED]
"""`failing` is with no live result to compare."""


@dataclass(frozen=True)
class Attempt:
    id: int
    marks: str
    """For the case's present assertions. One that was added after this attempt is unknown."""
    has_diverged: bool = False
    is_current: bool = True
    revision: int = 1

    def fails(self, places: Iterable[int] | None = None) -> bool:
        marks = self.marks if places is None else [self.marks[place] for place in places]
        return self.has_diverged or BROKE in marks


@dataclass
class Trial:
    case: int
    group: str
    title: str
    assertion_count: int
    live: list[Attempt] = field(default_factory=list)
    candidate: list[Attempt] = field(default_factory=list)
    awaits_live: bool = False
    earlier_forms: dict[int, list[int]] = field(default_factory=dict)
    """By revision, the assertions that it had before others were added."""


@dataclass(frozen=True)
class Finding:
    trial: Trial
    status: str
    needs_reason: bool = False
    broken: Sequence[int] = ()

    @property
    def is_worse(self) -> bool:
        return self.status in (BLOCKED, WORSE)


def attempts_wanted(group: str) -> int:
    return INCIDENT_ATTEMPTS if group == INCIDENT else 1


def judge(trial: Trial) -> Finding:
    live, is_deciding = trial.live, trial.group in DECIDING
    if not trial.assertion_count:
        return Finding(trial, UNCHECKED)
    fails = any(attempt.fails() for attempt in trial.candidate)
    is_too_early = trial.awaits_live and (is_deciding or not live)
    if is_too_early or not (fails or any(attempt.is_current for attempt in trial.candidate)):
        return Finding(trial, UNDECIDED)
    if not fails and not any(HELD in attempt.marks for attempt in trial.candidate):
        return Finding(trial, UNCHECKED)
    every = range(trial.assertion_count)
    faults = [place for place in every if any(one.marks[place] == BROKE for one in trial.candidate)]
    if not live:
        return Finding(trial, FAILING if fails else PASSING, fails and is_deciding, faults)
    broken = [place for place in faults if _always_held(live, [place])]
    # An added assertion brings new live attempts, and neither may lift the block from the older ones.
    forms: list[tuple[Sequence[int], list[Attempt]]] = [(every, live)]
    for number, form in trial.earlier_forms.items():
        forms.append((form, [attempt for attempt in live if attempt.revision <= number] or live))
    relapsed = any(
        _always_passed(then, form) and any(attempt.fails(form) for attempt in trial.candidate)
        for form, then in forms
    )
    if relapsed and trial.group == INCIDENT:
        return Finding(trial, BLOCKED, True, broken or faults)
    if relapsed or broken:
        return Finding(trial, WORSE, True, broken or faults)
    live_fails = any(attempt.fails() for attempt in live)
    whole = [attempt for attempt in live if attempt.is_current] or live
    if live_fails and not all(attempt.fails() for attempt in whole):
        return Finding(trial, FLAKY, fails and is_deciding, faults)
    if live_fails:
        return Finding(trial, STILL_FAILING if fails else BETTER, False, faults)
    return Finding(trial, FAILING if fails else PASSING, fails and is_deciding, faults)


def _always_passed(attempts: list[Attempt], places: Sequence[int]) -> bool:
    return _always_held(attempts, places) and not any(attempt.has_diverged for attempt in attempts)


def _always_held(attempts: list[Attempt], places: Sequence[int]) -> bool:
    """What could not be checked is no failure, and no pass either."""
    marks = [attempt.marks[place] for attempt in attempts for place in places]
    return HELD in marks and BROKE not in marks


def verdict_of(findings: Sequence[Finding], *, is_stale: bool, is_running: bool, has_gaps: bool) -> str:
    if is_stale:
        return STALE
    if is_running:
        return RUNNING
    if any(finding.status == BLOCKED for finding in findings):
        return BLOCKED
    if has_gaps:
        return INCOMPLETE
    return NEEDS_REASON if any(finding.needs_reason for finding in findings) else CLEAR
