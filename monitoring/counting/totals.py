"""Adds up a conversation's turns, one at a time, so that the sum can be kept and gone on from."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from trajectories.assembly.outline import Turn

TraitKind = Literal["prompt_version", "model", "release"]
"""A trait is something that a turn ran under, and that a change in its outcome may be laid to."""
TRAIT_KINDS: tuple[TraitKind, ...] = get_args(TraitKind)


def traits_of(turn: Turn, release: str) -> dict[str, str]:
    """Returns a value for each of `TRAIT_KINDS`, which is empty if the trace does not name one."""
    prompt_version = "@".join(turn.prompt) if turn.prompt else ""
    return {"prompt_version": prompt_version, "model": turn.model, "release": release}


@dataclass
class TurnTotals:
    """Each field means what that of `CountedConversation` does."""

    calls: int = 0
    timed_calls: int = 0
    duration_ms: int = 0
    marks: list[str] = field(default_factory=list)
    traits: dict[str, list[str]] = field(default_factory=dict)

    def add_turn(self, turn: Turn, release: str) -> None:
        self.calls += 1
        if turn.duration_ms is not None:
            self.timed_calls += 1
            self.duration_ms += round(turn.duration_ms)
        for mark in turn.marks:
            if mark not in self.marks:
                self.marks.append(mark)
        for kind, value in traits_of(turn, release).items():
            if value and value not in self.traits.setdefault(kind, []):
                self.traits[kind].append(value)
