"""Holds the hooks by which monitors and alerts take part in problems. Add to them in `AppConfig.ready()`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from monitoring.models import Problem


@dataclass(frozen=True)
class ProblemEvent:
    """A problem has occurred for the first time, or again after it was fixed."""

    kind: Literal["new", "regressed"]
    problem: Problem


@dataclass(frozen=True)
class ProblemCheck:
    """This is what the cases that are made from a problem must hold to, in the form that a case takes."""

    assertions: list[dict[str, Any]] = field(default_factory=list)
    rubrics: list[str] = field(default_factory=list)


problem_watchers: list[Callable[[list[ProblemEvent]], None]] = []
"""Each is called in the transaction that stores the occurrences, with all of its events. It must be quick."""
check_sources: list[Callable[[Problem], ProblemCheck | None]] = []
"""Each gives a problem's own check, if it knows one. The subject of a monitor's is its scores' name."""
