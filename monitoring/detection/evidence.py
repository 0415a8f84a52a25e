"""Defines what an alert keeps of what was found. It holds figures and labels, and no end user's words."""

from dataclasses import dataclass, field
from typing import Any

from monitoring.detection.readings import Level


@dataclass(frozen=True)
class Suspect:
    """This is a prompt version, a model or a release under which a rise is concentrated."""

    kind: str
    value: str
    under: Level
    others: Level
    instead_of: str | None
    """The latest of the other conversations ran under this value of the same kind."""


@dataclass(frozen=True)
class AlertEvidence:
    before: Level | None = None
    after: Level | None = None
    suspects: list[Suspect] = field(default_factory=list)
    cut: float = 0
    """A conversation whose value is above this counts as failing."""
    usual_share: float = 0
    """This share of conversations failed before the rise, which is over when it is back there."""
    expected: int | None = None
    """So many conversations usually come in the time for which none had."""
    limit: float | None = None
    """This was the threshold's limit."""
    currency: str = ""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "AlertEvidence":
        fields = dict(stored)
        for name in ("before", "after"):
            if stored.get(name):
                fields[name] = Level(**stored[name])
        fields["suspects"] = []
        for suspect in stored.get("suspects", []):
            levels = {"under": Level(**suspect["under"]), "others": Level(**suspect["others"])}
            fields["suspects"].append(Suspect(**{**suspect, **levels}))
        return cls(**fields)
