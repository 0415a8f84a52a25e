"""Which earlier call each model call goes on from.

Traces seldom say. One conversation holds the main agent's calls, its sub-agents', and side calls that write a
title or check a guardrail, so the evidence is the agent's name, the system prompt, and the shared history.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from trajectories.assembly.alignment import align_history, has_lost_history
from trajectories.fingerprints import are_alike
from trajectories.storage.facts import StoredMessage

CANDIDATES = 24


def system_count(messages: list[StoredMessage], length: int) -> int:
    """The system prompt is the system messages at the start. A later one is part of the history."""
    return min(length, sum(1 for _ in takewhile(lambda message: message.role == "system", messages)))


@dataclass(eq=False)
class Call:
    number: int
    messages: list[StoredMessage]
    length: int
    output: StoredMessage | None
    agent: str = ""
    caller: int | None = None
    """The tool that it ran inside."""
    trace: int = 0
    tool_names: int = 0
    is_whole: bool = True

    previous: "Call | None" = None
    is_fresh: bool = False
    is_trimmed: bool = False

    @cached_property
    def start(self) -> int:
        return system_count(self.messages, self.length)

    @property
    def system(self) -> StoredMessage | None:
        return self.messages[0] if self.start else None

    @property
    def history(self) -> list[StoredMessage]:
        return self.messages[self.start : self.length]

    @cached_property
    def keys(self) -> list[int]:
        return [message.key for message in self.history]

    @cached_property
    def known(self) -> frozenset[int]:
        return frozenset([*self.keys, *([self.output.key] if self.output else [])])

    def extends(self, earlier: "Call") -> bool:
        if self.messages is earlier.messages:
            return self.length >= earlier.length
        return bool(earlier.keys) and self.keys[: len(earlier.keys)] == earlier.keys

    def answers(self, earlier: "Call") -> bool:
        """Whether the last reply in this history is the earlier call's."""
        reply = next((message for message in reversed(self.history) if message.role == "assistant"), None)
        return bool(reply and earlier.output and reply.key == earlier.output.key)

    def is_same_agent(self, other: "Call") -> bool:
        return self.agent == other.agent and (self.caller is None) == (other.caller is None)


def link_calls(calls: list[Call]) -> None:
    prompts = _prompt_families(calls)
    last_use = {prompts[call]: call.number for call in calls}
    by_prompt: dict[int, deque[Call]] = defaultdict(lambda: deque(maxlen=CANDIDATES))
    latest: deque[Call] = deque(maxlen=CANDIDATES)
    for call in calls:
        kin = by_prompt[prompts[call]]
        if not call.is_whole:
            call.previous, call.is_fresh = next(filter(call.is_same_agent, latest), None), True
            latest.appendleft(call)
            continue
        # A prompt that comes back later was not replaced: it is another agent's.
        retired = (one for one in latest if one.is_whole and last_use[prompts[one]] < call.number)
        earlier = _best_of_kin(call, kin) or next((one for one in retired if _succeeds(call, one)), None)
        _link(call, earlier or next((one for one in kin if _has_same_job(call, one)), None))
        kin.appendleft(call)
        latest.appendleft(call)
    _unlink_side_calls(calls)


def _prompt_families(calls: list[Call]) -> dict[Call, int]:
    families: dict[Call, int] = {}
    by_key: dict[int, int] = {}
    sketches: dict[int, list[int]] = {}
    for call in calls:
        key, sketch = (call.system.key, call.system.sketch) if call.system else (0, [])
        if key not in by_key:
            recent = zip(range(CANDIDATES), reversed(sketches.items()), strict=False)
            by_key[key] = next(
                (family for _, (family, seen) in recent if are_alike(seen, sketch)), len(by_key)
            )
        families[call] = by_key[key]
        sketches.pop(families[call], None)
        sketches[families[call]] = sketch
    return families


def _best_of_kin(call: Call, kin: deque[Call]) -> Call | None:
    if kin and call.extends(kin[0]) and (call.agent, call.caller) == (kin[0].agent, kin[0].caller):
        return kin[0]
    keys = frozenset(call.keys)

    def evidence(earlier: Call) -> tuple[int, bool, int]:
        is_next = call.extends(earlier) and (call.answers(earlier) or call.keys == earlier.keys)
        # A name may be missing, or differ from run to run, so a history that plainly goes on overrules it.
        is_eligible = call.is_same_agent(earlier) or (is_next and call.answers(earlier) and not call.caller)
        return len(keys & earlier.known) * is_eligible, is_next, earlier.number

    best = max(kin, key=evidence, default=None)
    return best if best and evidence(best)[0] else None


def _succeeds(call: Call, earlier: Call) -> bool:
    """Whether this is the same agent, with its system prompt rewritten."""
    if not call.is_same_agent(earlier) or not call.keys or call.messages[call.length - 1].role == "assistant":
        return False
    has_same_tools = call.tool_names == earlier.tool_names
    if call.extends(earlier):
        return has_same_tools or (bool(call.tool_names) and call.keys != earlier.keys)
    return call.answers(earlier) and has_same_tools and bool(call.tool_names)


def _has_same_job(call: Call, earlier: Call) -> bool:
    return call.is_same_agent(earlier) and call.tool_names == earlier.tool_names


def _link(call: Call, earlier: Call | None) -> None:
    call.previous = earlier
    if not earlier or call.extends(earlier):
        return
    old, new = earlier.history, call.history
    is_shared = not earlier.known.isdisjoint(call.keys)
    if is_shared and any(message.role in ("assistant", "tool") for message in new):
        call.is_trimmed = has_lost_history(old, align_history(old, new))
        return
    # It starts over. That loses something only in the middle of a dialogue or of a task.
    roles = [message.role for message in old]
    was_dialogue = "assistant" in roles and "user" in roles[roles.index("assistant") :]
    was_working = (
        "assistant" in roles and bool(earlier.output and earlier.output.calls) and call.trace == earlier.trace
    )
    is_recognised = _has_same_job(call, earlier) and bool(is_shared or call.system or call.tool_names)
    call.is_trimmed = is_recognised and call.caller == earlier.caller and (was_dialogue or was_working)
    is_edit = "assistant" not in roles and is_shared
    call.is_fresh = not (call.is_trimmed or is_edit)


def _unlink_side_calls(calls: list[Call]) -> None:
    """A call that left history out was an aside, if a later one takes up where the one before it left off."""
    resumed = {call.previous: call.number for call in calls if call.previous and call.extends(call.previous)}
    for call in calls:
        if call.is_trimmed and call.previous and resumed.get(call.previous, 0) > call.number:
            call.is_trimmed, call.is_fresh = False, True
