"""Defines a trajectory's outline: its turns as ids and counts, with no text. The index is made from it.

The names of these fields are keys in stored JSON. A field that `SpanSummary` has too means the same here.
"""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trajectories.storage.pieces import compress
from trajectories.storage.summaries import KEPT_BY_PROVIDER, MarkName, ToolOutcome

# A turn's tool uses are stored under this key.
TOOL_USES_KEY = "actions"
ENCODER = json.JSONEncoder(separators=(",", ":"))


@dataclass
class ToolUse:
    """A tool use is a call that a turn's reply made, or a tool that ran on the turn's behalf."""

    name: str = ""
    signature: int = 0
    position: int | None = None
    """This is its position among the calls in the turn's reply, if it is one of them."""
    span: int | None = None
    result: int | None = None
    outcome: ToolOutcome = ""
    repeats: int | None = None
    """This is the number of the latest earlier turn that made the same call."""


@dataclass
class Retrieval:
    span: int
    name: str
    is_input: bool
    """It ran for this turn's call, and not for one of the tools that the call asked for."""
    outcome: ToolOutcome = ""


@dataclass
class Turn:
    """A turn is one model call, with the tools and the retrievals that belong to it."""

    number: int
    span: int
    trace: int
    start_ns: int = 0
    input: int | None = None
    length: int = 0
    output: int | None = None
    tools: int | None = None
    parameters: int | None = None
    extra_parameters: int | None = None
    """These parameters were recorded on a span around or inside the call's own."""
    error: str = ""
    finish_reason: str = ""
    gap: str = ""
    dialect: str = ""
    agent: str = ""
    model: str = ""
    prompt: list[str] | None = None
    variables: int | None = None
    duration_ms: float | None = None
    tokens: list[int | None] | None = None
    cost_usd: float | None = None
    is_in_lump_sum: bool = False
    """The run that it is part of reported one fee for all its calls."""
    previous: int | None = None
    """This is the number of the same agent's previous turn."""
    is_fresh: bool = False
    """It begins a new task, so it is no loss that the previous turn's history is not in it."""
    marks: list[MarkName] = field(default_factory=list)
    tool_uses: list[ToolUse] = field(default_factory=list)
    retrievals: list[Retrieval] = field(default_factory=list)

    @property
    def is_input_recorded(self) -> bool:
        """Tells whether the trace has all that the app sent, even if the provider had more."""
        return self.gap in ("", KEPT_BY_PROVIDER)

    @property
    def span_ids(self) -> list[int]:
        """Returns the ids of the spans of the call, of its tools and of its retrievals."""
        tool_spans = [tool_use.span for tool_use in self.tool_uses if tool_use.span]
        retrieval_spans = [retrieval.span for retrieval in self.retrievals]
        return [self.span, *tool_spans, *retrieval_spans]

    def as_json(self) -> dict[str, Any]:
        stored = _filled_fields(self)
        del stored["tool_uses"]
        del stored["retrievals"]
        stored[TOOL_USES_KEY] = [_filled_fields(tool_use) for tool_use in self.tool_uses]
        stored["retrievals"] = [vars(retrieval) for retrieval in self.retrievals]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Turn":
        """Makes a turn of freshly parsed JSON, which it changes to save a copy."""
        tool_uses = stored.pop(TOOL_USES_KEY)
        turn = cls(**stored)
        turn.tool_uses = [ToolUse(**tool_use) for tool_use in tool_uses]
        if stored["retrievals"]:
            turn.retrievals = [Retrieval(**retrieval) for retrieval in stored["retrievals"]]
        return turn


@dataclass
class LumpSum:
    """A lump sum is the tokens or the fee that an agent's run reported only as a whole."""

    tokens: list[int | None] | None
    cost_usd: float | None


@dataclass
class Outline:
    turns: Sequence[Turn]
    lump_sums: list[LumpSum]

    def number_of(self, span_id: int, start_ns: int) -> int | None:
        """Returns the number of the turn that a span is, if it is one. Its start tells where to look."""
        for turn in self.turns:
            if turn.span == span_id:
                return turn.number
        return None

    def marked_after(self, number: int) -> int | None:
        return next((turn.number for turn in self.turns[number:] if turn.marks), None)

    def marked_before(self, number: int) -> int | None:
        return next((turn.number for turn in reversed(self.turns[: number - 1]) if turn.marks), None)

    def pack(self) -> bytes:
        return pack_json(self.as_json())

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> "Outline":
        """An outline that has never been assembled is stored as no bytes, and has no turns."""
        return cls.from_json(unpack_json(packed)) if packed else cls([], [])

    def as_json(self) -> dict[str, Any]:
        return {
            "turns": [turn.as_json() for turn in self.turns],
            "lump_sums": [[lump_sum.tokens, lump_sum.cost_usd] for lump_sum in self.lump_sums],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Outline":
        return cls(
            turns=[Turn.from_json(turn) for turn in stored["turns"]],
            lump_sums=[LumpSum(tokens, cost_usd) for tokens, cost_usd in stored["lump_sums"]],
        )


def first_changed_turn(old: Sequence[Turn], new: Sequence[Turn]) -> int:
    """Returns the position, counted from 1, of the first turn that is new, changed or gone."""
    for position, (old_turn, new_turn) in enumerate(zip(old, new, strict=False), start=1):
        if old_turn != new_turn:
            return position
    return min(len(old), len(new)) + 1


def pack_json(value: Any) -> bytes:
    return compress(ENCODER.encode(value).encode())


def unpack_json(packed: bytes | memoryview) -> Any:
    return json.loads(zlib.decompress(packed))


def _filled_fields(row: Turn | ToolUse) -> dict[str, Any]:
    return {name: value for name, value in vars(row).items() if value is not None and value != ""}
