"""Which earlier call each model call goes on from.

Traces seldom say. One conversation holds the main agent's calls, its sub-agents', and side calls that write a
title or check a guardrail, so the evidence is the agent's name, the system prompt, and the shared history.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from trajectories.assembly.alignment import align_history, has_lost_history
from trajectories.costs import undated
from trajectories.fingerprints import are_alike, is_telling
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
    model: str = ""
    is_whole: bool = True

    author: "Call | None" = None
    """The call that wrote the last reply in this history."""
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

    @cached_property
    def reply(self) -> int | None:
        """The key of the last reply in this history."""
        backwards = (self.messages[place] for place in reversed(range(self.length)))
        return next((message.key for message in backwards if message.role == "assistant"), None)

    def extends(self, earlier: "Call") -> bool:
        if self.messages is earlier.messages:
            return self.length >= earlier.length
        return bool(earlier.keys) and self.keys[: len(earlier.keys)] == earlier.keys

    def answers(self, earlier: "Call") -> bool:
        return bool(earlier.output and self.reply == earlier.output.key)

    def is_same_agent(self, other: "Call") -> bool:
        return self.agent == other.agent and (self.caller is None) == (other.caller is None)

    def has_prompt_of(self, other: "Call") -> bool:
        return (self.system and self.system.key) == (other.system and other.system.key)

    def has_model_of(self, other: "Call") -> bool:
        return undated(self.model) == undated(other.model)


def link_calls(calls: list[Call]) -> None:
    prompts = _prompt_families(calls)
    last_use = {prompts[call]: call.number for call in calls}
    by_prompt: dict[int, deque[Call]] = defaultdict(lambda: deque(maxlen=CANDIDATES))
    latest: deque[Call] = deque(maxlen=CANDIDATES)
    authors: dict[int | None, Call] = {}
    for call in calls:
        call.author = author = authors.get(call.reply)
        if call.is_whole:
            kin = by_prompt[prompts[call]]
            # However many calls its sub-agents have made since.
            own = [author] if author and author.is_whole and prompts[author] == prompts[call] else []
            # A prompt that comes back later was not replaced: it is another agent's.
            retired = (one for one in latest if one.is_whole and last_use[prompts[one]] < call.number)
            earlier = _best_of_kin(call, [*kin, *own])
            earlier = earlier or next((one for one in retired if _succeeds(call, one)), None)
            _link(call, earlier or next((one for one in kin if _has_same_job(call, one)), None))
            kin.appendleft(call)
        else:
            call.previous, call.is_fresh = _likeliest(call, latest), True
        latest.appendleft(call)
        if call.output:
            authors[call.output.key] = call
    _unlink_side_calls(calls, prompts)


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


def _likeliest(call: Call, latest: deque[Call]) -> Call | None:
    """For a call whose history is not all there."""

    def likeness(one: Call) -> tuple[bool, bool]:
        return call.tool_names == one.tool_names, bool(call.system) and call.has_prompt_of(one)

    return max(filter(call.is_same_agent, latest), key=likeness, default=None)


def _best_of_kin(call: Call, kin: list[Call]) -> Call | None:
    last = kin[0] if kin else None
    if last and last is call.author and call.extends(last):
        # The usual case, settled without reading the history, which would make a long file quadratic.
        is_usual = (call.agent, call.caller) == (last.agent, last.caller) and call.has_prompt_of(last)
        if is_usual:
            return last
    keys = frozenset(call.keys)

    def evidence(earlier: Call) -> tuple[bool, bool, bool, int, int]:
        shared, answers = len(keys & earlier.known), call.answers(earlier)
        is_retry = call.keys == earlier.keys or (call.reply is not None and call.reply == earlier.reply)
        is_next = (answers or is_retry) and call.extends(earlier)
        # A name may be missing, or differ from run to run. With another prompt too, it is a handoff.
        is_renamed = not call.caller and (call.has_prompt_of(earlier) or not (call.agent and earlier.agent))
        is_eligible = call.is_same_agent(earlier) or (is_next and answers and is_renamed)
        # A side call's prompt may open with the same preamble.
        is_own = call.has_prompt_of(earlier) or (
            call.tool_names == earlier.tool_names and (answers or not earlier.output)
        )
        return is_eligible and shared > 0, is_own, is_next, shared, earlier.number

    best = max(kin, key=evidence, default=None)
    return best if best and evidence(best)[0] else None


def _succeeds(call: Call, earlier: Call) -> bool:
    """Whether this is the same agent, with its system prompt rewritten."""
    if not call.is_same_agent(earlier) or not call.keys or call.messages[call.length - 1].role == "assistant":
        return False
    has_same_tools = call.tool_names == earlier.tool_names
    if not call.extends(earlier):
        return call.answers(earlier) and has_same_tools and bool(call.tool_names)
    if call.tool_names:
        return has_same_tools or call.keys != earlier.keys
    # A guardrail or a router reads the very input that the agent answers.
    is_beside = call.keys == earlier.keys and call.trace == earlier.trace and earlier.output is not None
    return has_same_tools and call.has_model_of(earlier) and not is_beside


def _has_same_job(call: Call, earlier: Call) -> bool:
    """For a call of the same kind of prompt, where no shared history speaks for it."""
    if not call.is_same_agent(earlier) or call.tool_names != earlier.tool_names:
        return False
    if call.tool_names:
        return True
    if call.system and earlier.system:
        return call.has_prompt_of(earlier) or is_telling(call.system.sketch)
    return call.has_model_of(earlier)


def _link(call: Call, earlier: Call | None) -> None:
    call.previous = earlier
    if not earlier or call.extends(earlier):
        return
    if call.caller != earlier.caller and not call.answers(earlier):
        call.is_fresh = True
        return
    examples = _example_count(call, earlier)
    old, new = earlier.history[examples:], call.history[examples:]
    is_shared = not earlier.known.isdisjoint(call.keys)
    if is_shared and any(message.role in ("assistant", "tool") for message in new):
        is_handoff = call.tool_names != earlier.tool_names and not call.has_prompt_of(earlier)
        call.is_trimmed = not is_handoff and has_lost_history(old, align_history(old, new, earlier.output))
        return
    # It starts over. That loses something only in the middle of a dialogue or of a task.
    roles = [message.role for message in old]
    was_dialogue = "assistant" in roles and "user" in roles[roles.index("assistant") :]
    was_working = (
        "assistant" in roles and bool(earlier.output and earlier.output.calls) and call.trace == earlier.trace
    )
    is_known = is_shared or call.tool_names or (call.system and call.has_model_of(earlier))
    call.is_trimmed = bool(is_known) and _has_same_job(call, earlier) and (was_dialogue or was_working)
    is_edit = "assistant" not in roles and is_shared
    call.is_fresh = not (call.is_trimmed or is_edit)


def _example_count(call: Call, earlier: Call) -> int:
    """How many messages are worked examples before a new task: both calls open so, and no call wrote them."""
    if call.author or call.reply is None:
        return 0
    count = len(call.keys) - call.keys[::-1].index(call.reply)
    task = call.history[count:]
    is_new = bool(task) and all(one.role == "user" and one.key not in earlier.known for one in task)
    return count if is_new and call.keys[:count] == earlier.keys[:count] else 0


def _unlink_side_calls(calls: list[Call], prompts: dict[Call, int]) -> None:
    """What a side call leaves out is no loss, and only later calls show that it was one."""
    heard = {call.author for call in calls}
    resumed = {
        call.previous: call
        for call in calls
        if call.previous and (call.answers(call.previous) or call.extends(call.previous))
    }
    for call in calls:
        if not (call.is_trimmed and (earlier := call.previous)):
            continue
        later = resumed.get(earlier, call)
        is_passed_over = later.number > call.number and later.author is not call
        # It reads another agent's replies, and nobody reads its own.
        author = call.author or earlier.author
        is_onlooker = author and prompts[author] != prompts[call] and heard.isdisjoint((call, earlier))
        if is_passed_over or (is_onlooker and earlier.output):
            call.is_trimmed, call.is_fresh = False, True
