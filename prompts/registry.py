"""Holds the hook by which a package above adds scores and problems to the canary's table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class VersionScore:
    """So many conversations are negative, of those whose score of this name says whether it is."""

    name: str
    negative: int
    decided: int
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class VersionProblem:
    id: int
    title: str
    url: str
    conversations: int


@dataclass(frozen=True, kw_only=True)
class VersionOutcomes:
    conversations: int = 0
    scores: list[VersionScore] = field(default_factory=list)
    problems: list[VersionProblem] = field(default_factory=list)


outcome_sources: list[Callable[[str, int, datetime], VersionOutcomes]] = []
"""It takes a prompt's name, a version's number, and the time since which to count."""


def outcomes_of(name: str, version: int, since: datetime) -> VersionOutcomes:
    return outcome_sources[0](name, version, since) if outcome_sources else VersionOutcomes()
