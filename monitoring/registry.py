"""Holds the hook by which monitors give problems their checks. Add to it in `AppConfig.ready()`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from monitoring.models import Problem


@dataclass(frozen=True)
class ProblemCheck:
    """This is what the cases that are made from a problem must hold to, in the form that a case takes."""

    assertions: list[dict[str, Any]] = field(default_factory=list)
    rubrics: list[str] = field(default_factory=list)


check_sources: list[Callable[[Problem], ProblemCheck | None]] = []
"""Each gives a problem's own check, if it knows one. The subject of a monitor's is its scores' name."""
