"""Compares histories by message, and each tool result with the last one for the same call."""

from trajectories.assembly.alignment import align_history
from trajectories.assembly.outline import Turn
from trajectories.assembly.results import answered_calls
from trajectories.diffing.changes import ChangeCollector, InputChange
from trajectories.diffing.fields import ChangeType
from trajectories.selectors.previews import PREVIEW_LENGTH, SHORT_PREVIEW_LENGTH
from trajectories.selectors.reader import NEAR_TURNS, TrajectoryReader
from trajectories.storage.summaries import StoredMessage, system_count

# Where more messages than this have come or gone, their previews are short.
MAX_LONG_PREVIEWS = 8


class TurnHistory:
    """This is a turn's input after its system prompt. With no turn, it is empty."""

    def __init__(self, reader: TrajectoryReader, turn: Turn | None) -> None:
        whole_input = reader.input(turn) if turn else []
        self._start = system_count(whole_input)
        self.messages = whole_input[self._start :]
        self.call_answered_at = dict(answered_calls(self.messages))

    def place(self, position: int) -> int:
        """Returns the number that the page shows for a message, which counts the whole input from 1."""
        return self._start + position + 1


class HistoryComparer:
    def __init__(self, collector: ChangeCollector, reader: TrajectoryReader, turn: Turn) -> None:
        self._collector = collector
        self._reader = reader
        self._turn = turn
        self._previous = reader.previous_in_task(turn)
        self._old = TurnHistory(reader, self._previous)
        self._new = TurnHistory(reader, turn)
        self._preview_length = PREVIEW_LENGTH

    def compare(self) -> None:
        old = self._old.messages
        new = self._new.messages
        reply = self._reader.output(self._previous) if self._previous else None
        alignment = align_history(old, new, reply)
        removed_messages = [old[before] for before in alignment.removed]
        added_messages = [new[after] for after in alignment.added]
        self._reader.contents.load_texts(removed_messages + added_messages)
        if len(removed_messages) + len(added_messages) > MAX_LONG_PREVIEWS:
            self._preview_length = SHORT_PREVIEW_LENGTH

        self._collector.add_unchanged("history", len(alignment.kept))
        for before in alignment.removed:
            change = self._history_change("removed", old[before])
            change.old_place = self._old.place(before)
            self._collector.add(change)
        for before, after in alignment.moved:
            change = self._history_change("moved", new[after])
            change.old_place = self._old.place(before)
            change.new_place = self._new.place(after)
            self._collector.add(change)
        for before, after in alignment.changed:
            self._add_edit(old[before], after, old_place=self._old.place(before))
        self._add_new_messages(set(alignment.added))

    def _add_new_messages(self, added: set[int]) -> None:
        """Adds each new message. A result of a call that was made before is compared with the last one."""
        last_results = self._earlier_results()
        for position, message in enumerate(self._new.messages):
            call = self._new.call_answered_at.get(position)
            last_result = None
            if call:
                last_result = last_results.get(call.signature)
                last_results[call.signature] = message
            if position not in added:
                continue
            if last_result is None:
                self._collector.add(self._change_at("added", position))
            elif last_result.key == message.key:
                self._collector.add_unchanged("tool_result")
            else:
                self._add_edit(last_result, position)

    def _add_edit(self, old: StoredMessage, position: int, old_place: int | None = None) -> None:
        new = self._new.messages[position]
        change = self._change_at("changed", position)
        change.compare_texts(self._full_text(old), self._full_text(new))
        is_only_reformatted = change.field_count == 0 and not old.attachments and not new.attachments
        if is_only_reformatted:
            self._collector.add_unchanged(change.kind)
            return
        change.old_message = self._reader.preview_message(old, self._preview_length)
        change.old_place = old_place
        self._collector.add(change)

    def _history_change(self, change_type: ChangeType, message: StoredMessage) -> InputChange:
        preview = self._reader.preview_message(message, self._preview_length)
        return InputChange("history", change_type, label=message.role, message=preview)

    def _change_at(self, change_type: ChangeType, position: int) -> InputChange:
        """Returns a change to a message of the new history. A tool's result is labelled with its call."""
        message = self._new.messages[position]
        change = self._history_change(change_type, message)
        change.new_place = self._new.place(position)
        if message.role == "tool":
            change.kind = "tool_result"
            tool_name = message.name
            if call := self._new.call_answered_at.get(position):
                tool_name = call.name
                change.arguments = self._reader.preview(call.arguments, SHORT_PREVIEW_LENGTH)
            change.label = tool_name or message.role
        return change

    def _full_text(self, message: StoredMessage) -> str:
        """Returns a message's text, with a line for each of its tool calls."""
        contents = self._reader.contents
        lines = [contents.text(message.text)]
        for call in message.calls:
            lines.append(f"{call.name}({contents.text(call.arguments)})")
        return "\n".join(filter(None, lines))

    def _earlier_results(self) -> dict[int, StoredMessage]:
        """Returns by signature the last results that this agent was given, even ones trimmed away since."""
        results = {}
        for position, call in self._old.call_answered_at.items():
            if call:
                results[call.signature] = self._old.messages[position]
        wanted = {call.signature for call in self._new.call_answered_at.values() if call}
        # The results of the previous turn's own calls are the ones that are new now.
        earlier = self._reader.previous(self._previous) if self._previous else None
        while earlier and wanted - results.keys() and self._turn.number - earlier.number <= NEAR_TURNS:
            for tool_use in reversed(earlier.tool_uses):
                if tool_use.result and tool_use.signature in wanted and tool_use.signature not in results:
                    results[tool_use.signature] = self._reader.contents.message(tool_use.result)
            earlier = self._reader.previous(earlier)
        return results
