"""Searching one trajectory, letter for letter, for where a text first appears."""

from collections.abc import Iterator
from typing import Any

from evalplatform.core.canonical import unwrapped
from evalplatform.core.rows import rows_among
from trajectories.assembly.outline import Turn
from trajectories.models import StoredSpan
from trajectories.search.terms import folded, unescaped
from trajectories.showing import Shown
from trajectories.storage.facts import Facts, StoredMessage, Text
from trajectories.storage.pieces import Ref

MOST_MATCHES = 200
CONTEXT = 40


class Search:
    def __init__(self, shown: Shown, query: str) -> None:
        self._shown, self._wanted = shown, unwrapped(folded(query))
        self._seen: set[object] = set()
        self._scanned: dict[int | None, int] = {}
        spans = [one for turn in shown.turns for one in _spans_of(turn)]
        found = rows_among(StoredSpan.objects.all(), "pk", spans, "pk", "packed_facts")
        self._facts = {pk: Facts.unpack(packed) for pk, packed in found}

    def matches(self) -> dict[str, Any]:
        found = [
            {"turn": turn.number, "place": place, "role": role, **match}
            for turn in self._shown.turns
            for place, role, text in self._texts(turn)
            if (match := self._match(text))
        ]
        return {"count": len(found), "results": found[:MOST_MATCHES]}

    def _texts(self, turn: Turn) -> Iterator[tuple[str, str, Text]]:
        """What is new at this turn. A later call repeats it, and is no news."""
        contents = self._shown.contents
        listed = contents.messages(turn.input)
        yield from self._of_messages("input", listed[self._scanned.get(turn.input, 0) : turn.length])
        self._scanned[turn.input] = turn.length
        replies = [one for one in (turn.output, *(action.result for action in turn.actions)) if one]
        yield from self._of_messages("output", list(map(contents.message, replies)))
        for facts in filter(None, map(self._facts.get, _spans_of(turn))):
            role = {"call": "assistant"}.get(facts.kind, facts.kind)
            asked: list[Text] = [
                Ref(one) for one in (facts.query, facts.arguments) if one and facts.kind != "tool"
            ]
            documents = [part for one in self._shown.documents(facts) for part in (one["id"], one["text"])]
            yield from (("output", role, text) for text in [facts.error, *asked, *documents])
        if turn.number == len(self._shown.turns):
            yield from self._of_messages("output", listed[turn.length :])

    def _of_messages(self, place: str, messages: list[StoredMessage]) -> Iterator[tuple[str, str, Text]]:
        new = [one for one in messages if (one.key, one.call_id) not in self._seen]
        self._seen.update((one.key, one.call_id) for one in new)
        self._shown.contents.load_texts(new)
        for message in new:
            calls = [part for call in message.calls for part in (call.name, call.arguments)]
            yield from ((place, message.role, text) for text in (message.text, message.reasoning, *calls))

    def _match(self, text: Text) -> dict[str, Any] | None:
        line = unwrapped(unescaped(self._shown.contents.text(text)))
        searched = folded(line)
        if not self._wanted or (start := searched.find(self._wanted)) < 0:
            return None
        line, end = line if len(line) == len(searched) else searched, start + len(self._wanted)
        return {
            "before": "…" * (start > CONTEXT) + line[max(start - CONTEXT, 0) : start],
            "match": line[start:end],
            "after": line[end : end + CONTEXT] + "…" * (len(line) > end + CONTEXT),
            "url": f"{self._shown.url}contents/{text.id}/" if isinstance(text, Ref) else None,
        }


def _spans_of(turn: Turn) -> list[int]:
    return [
        turn.span,
        *(one.span for one in turn.actions if one.span),
        *(one.span for one in turn.retrievals),
    ]
