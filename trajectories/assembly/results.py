"""Pairing a tool's result with its call. Ids repeat in a conversation, so the nearest earlier call wins."""

from collections.abc import Iterator, Sequence

from trajectories.storage.facts import StoredCall, StoredMessage


def answered_calls(messages: Sequence[StoredMessage]) -> Iterator[tuple[int, StoredCall | None]]:
    """The position of each tool message, and the call that it answers."""
    by_id: dict[str, StoredCall] = {}
    waiting: list[StoredCall] = []
    for position, message in enumerate(messages):
        if message.calls:
            waiting = [call for call in message.calls if not call.result]
            by_id.update((call.id, call) for call in message.calls if call.id)
        elif message.role == "tool":
            unnamed = (
                call for call in waiting if not (call.id and message.call_id) or call.id == message.call_id
            )
            fitting = list(unnamed)
            named = next((call for call in fitting if call.name == message.name), None)
            call = named or (fitting[0] if fitting else by_id.get(message.call_id))
            if call in waiting:
                waiting.remove(call)
            yield position, call
