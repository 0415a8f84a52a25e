"""Finds which earlier call each model call goes on from. Start at `link_calls`.

Traces seldom say. One conversation holds the main agent's calls, its sub-agents', and side calls that write a
title or check a guardrail, so the evidence is the agent's name, the system prompt, and the shared history.
System prompts that look like versions of one another make up a family.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from trajectories.assembly.alignment import align_history, has_lost_history
from trajectories.parsing.model_names import undated
from trajectories.storage.fingerprints import are_alike, is_distinctive
from trajectories.storage.summaries import StoredMessage, system_count

# A call is compared with only this many recent ones, so that a long trajectory takes linear time.
MAX_CANDIDATES = 24


@dataclass(eq=False)
class TracedCall:
    """This is a model call with its messages loaded. `link_calls` fills in the last group of fields."""

    number: int
    messages: list[StoredMessage]
    length: int
    """This many of the messages are the call's input."""
    output: StoredMessage | None
    agent: str = ""
    outer_tool: int | None = None
    """This is the span of the tool that the call ran inside."""
    trace: int = 0
    tool_names: int = 0
    model: str = ""
    has_whole_input: bool = True

    author: "TracedCall | None" = None
    """This is the call that wrote the last reply in the history."""
    previous: "TracedCall | None" = None
    is_fresh: bool = False
    is_trimmed: bool = False

    @cached_property
    def history_start(self) -> int:
        return min(system_count(self.messages), self.length)

    @property
    def system(self) -> StoredMessage | None:
        return self.messages[0] if self.history_start else None

    @property
    def history(self) -> list[StoredMessage]:
        return self.messages[self.history_start : self.length]

    @cached_property
    def history_keys(self) -> list[int]:
        return [message.key for message in self.history]

    @cached_property
    def known_keys(self) -> frozenset[int]:
        """Returns the keys of the history and of the call's own reply."""
        if self.output:
            return frozenset([*self.history_keys, self.output.key])
        return frozenset(self.history_keys)

    @cached_property
    def last_reply_key(self) -> int | None:
        for position in reversed(range(self.length)):
            message = self.messages[position]
            if message.role == "assistant":
                return message.key
        return None

    def extends(self, earlier: "TracedCall") -> bool:
        """Tells whether this history begins with the whole of the earlier one."""
        if self.messages is earlier.messages:
            return self.length >= earlier.length
        earlier_keys = earlier.history_keys
        return bool(earlier_keys) and self.history_keys[: len(earlier_keys)] == earlier_keys

    def follows_reply_of(self, earlier: "TracedCall") -> bool:
        """Tells whether the last reply in this history is the earlier call's."""
        return earlier.output is not None and self.last_reply_key == earlier.output.key

    def is_same_agent(self, earlier: "TracedCall") -> bool:
        is_same_level = (self.outer_tool is None) == (earlier.outer_tool is None)
        return self.agent == earlier.agent and is_same_level

    def has_prompt_of(self, earlier: "TracedCall") -> bool:
        system = self.system
        earlier_system = earlier.system
        if system and earlier_system:
            return system.key == earlier_system.key
        return system is earlier_system

    def has_tools_of(self, earlier: "TracedCall") -> bool:
        return self.tool_names == earlier.tool_names

    def has_model_of(self, earlier: "TracedCall") -> bool:
        return undated(self.model) == undated(earlier.model)


class LinkEvidence(NamedTuple):
    """This is what speaks for an earlier call. Candidates compare field by field, in this order."""

    is_eligible: bool
    has_same_setup: bool
    is_directly_before: bool
    shared_messages: int
    number: int


def link_calls(calls: list[TracedCall]) -> dict[TracedCall, int]:
    """Gives each call its previous call, and notes whether it trims that one's history or starts afresh.

    It returns the number of each call's family.
    """
    linker = CallLinker(calls)
    for call in calls:
        linker.link(call)
    _clear_side_calls(calls, linker.family_of)
    return linker.family_of


class CallLinker:
    """Links calls one at a time, in their order, and remembers the recent ones."""

    def __init__(self, calls: list[TracedCall]) -> None:
        self.family_of = _prompt_families(calls)
        self._last_use_of_family = {self.family_of[call]: call.number for call in calls}
        # In both of these, the newest call comes first.
        self._recent: deque[TracedCall] = deque(maxlen=MAX_CANDIDATES)
        self._recent_by_family: dict[int, deque[TracedCall]] = defaultdict(
            lambda: deque(maxlen=MAX_CANDIDATES)
        )
        self._author_of_reply: dict[int | None, TracedCall] = {}

    def link(self, call: TracedCall) -> None:
        call.author = self._author_of_reply.get(call.last_reply_key)
        if call.has_whole_input:
            call.previous = self._find_previous(call)
            if call.previous:
                _classify_link(call, call.previous)
            self._recent_by_family[self.family_of[call]].appendleft(call)
        else:
            call.previous = _guess_previous(call, self._recent)
            call.is_fresh = True
        self._recent.appendleft(call)
        if call.output:
            self._author_of_reply[call.output.key] = call

    def _find_previous(self, call: TracedCall) -> TracedCall | None:
        """Tries the shared history first, then a prompt that was rewritten, and then the same setup."""
        family = self.family_of[call]
        same_family = self._recent_by_family[family]
        candidates = list(same_family)
        # The author is a candidate however many calls its sub-agents have made since.
        author = call.author
        if author and author.has_whole_input and self.family_of[author] == family:
            candidates.append(author)
        if previous := _best_by_history(call, candidates):
            return previous
        for earlier in self._recent:
            # A prompt that comes back later was not replaced: it is another agent's.
            is_prompt_retired = self._last_use_of_family[self.family_of[earlier]] < call.number
            if earlier.has_whole_input and is_prompt_retired and _has_rewritten_prompt(call, earlier):
                return earlier
        for earlier in same_family:
            if _has_same_job(call, earlier):
                return earlier
        return None


def _prompt_families(calls: list[TracedCall]) -> dict[TracedCall, int]:
    """Returns the number of each call's family."""
    family_of_call: dict[TracedCall, int] = {}
    family_of_prompt: dict[int, int] = {}
    # This has each family's latest sketch. The family that was used last comes last.
    sketches: dict[int, list[int]] = {}
    for call in calls:
        system = call.system
        key = system.key if system else 0
        sketch = system.sketch if system else []
        if key not in family_of_prompt:
            family_of_prompt[key] = _family_like(sketch, sketches, default=len(family_of_prompt))
        family = family_of_prompt[key]
        family_of_call[call] = family
        sketches.pop(family, None)
        sketches[family] = sketch
    return family_of_call


def _family_like(sketch: list[int], sketches: dict[int, list[int]], default: int) -> int:
    for family in islice(reversed(sketches), MAX_CANDIDATES):
        if are_alike(sketches[family], sketch):
            return family
    return default


def _guess_previous(call: TracedCall, recent: Iterable[TracedCall]) -> TracedCall | None:
    """Picks a previous call by its tools and its prompt, for a call whose history is not all there."""

    def likeness(earlier: TracedCall) -> tuple[bool, bool]:
        has_same_prompt = call.system is not None and call.has_prompt_of(earlier)
        return call.has_tools_of(earlier), has_same_prompt

    candidates = [earlier for earlier in recent if call.is_same_agent(earlier)]
    return max(candidates, key=likeness, default=None)


def _best_by_history(call: TracedCall, candidates: list[TracedCall]) -> TracedCall | None:
    if not candidates:
        return None
    latest = candidates[0]
    # The usual case is settled without reading the history, which would make a long file quadratic.
    if latest is call.author and call.extends(latest):
        is_same_place = call.agent == latest.agent and call.outer_tool == latest.outer_tool
        if is_same_place and call.has_prompt_of(latest):
            return latest
    keys = frozenset(call.history_keys)
    evidence = {earlier: _evidence(call, keys, earlier) for earlier in candidates}
    best = max(candidates, key=evidence.__getitem__)
    return best if evidence[best].is_eligible else None


def _evidence(call: TracedCall, keys: frozenset[int], earlier: TracedCall) -> LinkEvidence:
    shared_messages = len(keys & earlier.known_keys)
    follows_reply = call.follows_reply_of(earlier)
    has_same_prompt = call.has_prompt_of(earlier)
    has_same_last_reply = call.last_reply_key is not None and call.last_reply_key == earlier.last_reply_key
    is_retry = has_same_last_reply or call.history_keys == earlier.history_keys
    is_directly_before = (follows_reply or is_retry) and call.extends(earlier)

    # A name may be missing, or differ from run to run. With another prompt too, it is a handoff.
    are_both_named = call.agent and earlier.agent
    may_be_renamed = not call.outer_tool and (has_same_prompt or not are_both_named)
    is_same_agent = call.is_same_agent(earlier) or (is_directly_before and follows_reply and may_be_renamed)

    # A side call's prompt may open with the same preamble, and so be of the same family.
    has_same_tools = call.has_tools_of(earlier) and (follows_reply or not earlier.output)
    return LinkEvidence(
        is_eligible=is_same_agent and shared_messages > 0,
        has_same_setup=has_same_prompt or has_same_tools,
        is_directly_before=is_directly_before,
        shared_messages=shared_messages,
        number=earlier.number,
    )


def _has_rewritten_prompt(call: TracedCall, earlier: TracedCall) -> bool:
    """Tells whether this is the same agent as the earlier call's, with its system prompt rewritten."""
    if not call.is_same_agent(earlier) or not call.history_keys:
        return False
    if call.messages[call.length - 1].role == "assistant":
        # A history that ends in a reply is being read, and is not being carried on.
        return False
    has_same_tools = call.has_tools_of(earlier)
    if not call.extends(earlier):
        return call.follows_reply_of(earlier) and has_same_tools and bool(call.tool_names)
    has_same_history = call.history_keys == earlier.history_keys
    if call.tool_names:
        return has_same_tools or not has_same_history
    # A guardrail or a router reads the very input that the agent answers.
    is_side_call = has_same_history and call.trace == earlier.trace and earlier.output is not None
    return has_same_tools and call.has_model_of(earlier) and not is_side_call


def _has_same_job(call: TracedCall, earlier: TracedCall) -> bool:
    """Tells by their setup alone whether two calls of one family are the same agent's."""
    if not call.is_same_agent(earlier) or not call.has_tools_of(earlier):
        return False
    if call.tool_names:
        return True
    if call.system and earlier.system:
        return call.has_prompt_of(earlier) or is_distinctive(call.system.sketch)
    return call.has_model_of(earlier)


def _classify_link(call: TracedCall, earlier: TracedCall) -> None:
    """Notes whether a call has trimmed the history of its previous call, or begins a new task."""
    if call.extends(earlier):
        return
    if call.outer_tool != earlier.outer_tool and not call.follows_reply_of(earlier):
        call.is_fresh = True
        return
    example_count = _example_count(call, earlier)
    old = earlier.history[example_count:]
    new = call.history[example_count:]
    shares_messages = not earlier.known_keys.isdisjoint(call.history_keys)
    if shares_messages and any(message.role in ("assistant", "tool") for message in new):
        is_handoff = not call.has_tools_of(earlier) and not call.has_prompt_of(earlier)
        if not is_handoff:
            call.is_trimmed = has_lost_history(old, align_history(old, new, earlier.output))
        return

    # The call starts over. That loses something only in the middle of a dialogue or of a task.
    roles = [message.role for message in old]
    if "assistant" not in roles:
        # With messages in common, it is the same question with an edit.
        call.is_fresh = not shares_messages
        return
    was_in_dialogue = "user" in roles[roles.index("assistant") :]
    was_in_task = bool(earlier.output and earlier.output.calls) and call.trace == earlier.trace
    has_prompt_and_model = call.system is not None and call.has_model_of(earlier)
    is_recognised = shares_messages or bool(call.tool_names) or has_prompt_and_model
    call.is_trimmed = is_recognised and _has_same_job(call, earlier) and (was_in_dialogue or was_in_task)
    call.is_fresh = not call.is_trimmed


def _example_count(call: TracedCall, earlier: TracedCall) -> int:
    """Counts the worked examples before a new task: both calls open with them, and no call wrote them."""
    if call.author or call.last_reply_key is None:
        return 0
    keys = call.history_keys
    task_length = keys[::-1].index(call.last_reply_key)
    count = len(keys) - task_length
    if not task_length or keys[:count] != earlier.history_keys[:count]:
        return 0
    for message in call.history[count:]:
        if message.role != "user" or message.key in earlier.known_keys:
            return 0
    return count


def _clear_side_calls(calls: list[TracedCall], family_of: dict[TracedCall, int]) -> None:
    """Takes the trim off side calls. What one leaves out is no loss, and only later calls show it up."""
    followed_up = {call.author for call in calls}
    last_continuation = {}
    for call in calls:
        previous = call.previous
        if previous and (call.follows_reply_of(previous) or call.extends(previous)):
            last_continuation[previous] = call
    for call in calls:
        previous = call.previous
        if not call.is_trimmed or not previous:
            continue
        # The conversation went on from the previous call as if this one had not been made.
        continuation = last_continuation.get(previous, call)
        is_passed_over = continuation.number > call.number and continuation.author is not call
        # An observer reads another agent's replies, and nobody reads its own.
        author = call.author or previous.author
        reads_another_agent = author is not None and family_of[author] != family_of[call]
        is_observer = reads_another_agent and followed_up.isdisjoint((call, previous)) and previous.output
        if is_passed_over or is_observer:
            call.is_trimmed = False
            call.is_fresh = True
