"""Tells a trajectory as a plain conversation: what was asked, what was answered, and which tools ran."""

from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from trajectories.assembly.outline import Turn
from trajectories.selectors.previews import BadOutcome, PlainMessage
from trajectories.selectors.reader import TrajectoryReader
from trajectories.storage.summaries import MarkName, StoredMessage, messages_after_last_reply

TURNS_IN_A_PART = 50
MAX_MESSAGES_BEFORE_A_TURN = 50
PREVIEW_LENGTH = 4000


@dataclass
class TranscriptTool:
    name: str
    outcome: BadOutcome | None


@dataclass(kw_only=True)
class TranscriptTurn:
    id: int
    number: int
    agent: str
    marks: list[MarkName]
    before: list[PlainMessage] = described(_("What was said since the last reply."))
    reply: PlainMessage | None = described(_("Null if the model only called tools, or gave no reply."))
    error: str | None
    tools: list[TranscriptTool]
    afterwards: list[PlainMessage] = described(_("A file's messages after its last call."))


@dataclass
class TranscriptPart:
    turns: list[TranscriptTurn]
    next: int | None = described(_("The turn with which the next part starts, if there is one."))


def transcript_part(reader: TrajectoryReader, start: int) -> TranscriptPart:
    """Returns the part of the transcript that begins with this turn."""
    end = min(start - 1 + TURNS_IN_A_PART, len(reader.turns))
    turns = reader.turns[start - 1 : end]
    previous = reader.turn(start - 1) if turns and start > 1 else None
    reader.contents.load_trees([turn.input for turn in turns], levels=2)
    reader.contents.load_trees([turn.output for turn in turns], levels=2)
    told = []
    for turn in turns:
        told.append(_tell(reader, turn, previous))
        previous = turn
    return TranscriptPart(told, next=end + 1 if end < len(reader.turns) else None)


def _tell(reader: TrajectoryReader, turn: Turn, previous: Turn | None) -> TranscriptTurn:
    reply = reader.output(turn)
    before = _said_before(reader, turn, previous)[-MAX_MESSAGES_BEFORE_A_TURN:]
    afterwards = []
    if turn.number == len(reader.turns):
        afterwards = _spoken(reader.contents.messages(turn.input)[turn.length + 1 :])
    tools = [TranscriptTool(found.name, found.outcome or None) for found in turn.retrievals]
    tools += [TranscriptTool(tool_use.name, tool_use.outcome or None) for tool_use in turn.tool_uses]
    return TranscriptTurn(
        id=turn.span,
        number=turn.number,
        agent=turn.agent,
        marks=turn.marks,
        before=[reader.preview_message(message, PREVIEW_LENGTH) for message in before],
        reply=reader.preview_message(reply, PREVIEW_LENGTH) if reply and _spoken([reply]) else None,
        error=turn.error or None,
        tools=tools,
        afterwards=[reader.preview_message(message, PREVIEW_LENGTH) for message in afterwards],
    )


def _said_before(reader: TrajectoryReader, turn: Turn, previous: Turn | None) -> list[StoredMessage]:
    messages = reader.input(turn)
    if previous is None:
        # The first traced call may bring the conversation so far.
        return _spoken(messages)
    newest = _newest(messages)
    if previous.trace != turn.trace or _follows(messages, reader.output(previous)):
        return newest
    # A retry, or a side call such as a router's, is given the same question, which was asked only once.
    already_told = {message.key for message in _newest(reader.input(previous))}
    return [message for message in newest if message.key not in already_told]


def _follows(messages: list[StoredMessage], reply: StoredMessage | None) -> bool:
    """Tells whether this reply is the last one among the messages."""
    for message in reversed(messages):
        if message.role == "assistant":
            return reply is not None and message.key == reply.key
    return False


def _newest(messages: list[StoredMessage]) -> list[StoredMessage]:
    return _spoken(messages_after_last_reply(messages))


def _spoken(messages: list[StoredMessage]) -> list[StoredMessage]:
    """Leaves out instructions, tools' results, and replies that only call tools."""
    spoken = []
    for message in messages:
        if message.role not in ("system", "tool") and (message.text or message.attachments):
            spoken.append(message)
    return spoken
