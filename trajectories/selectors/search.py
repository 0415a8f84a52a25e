"""Searches one trajectory for where a text first appears.

It finds all that the list's search finds the trajectory by, and also any run of letters within a word.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described, omitted_when_none
from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.text.canonical import unwrapped
from trajectories import search
from trajectories.assembly.outline import Turn
from trajectories.models import ContentReference, Facet, StoredSpan
from trajectories.redaction.keys import lost_key_warning
from trajectories.redaction.rules import stored_forms
from trajectories.search.terms import find_terms, hex_id_in, normalised, query_terms, unescaped
from trajectories.selectors.reader import TrajectoryReader
from trajectories.storage.pieces import Ref
from trajectories.storage.summaries import SpanSummary, StoredMessage, StoredText

MAX_MATCHES = 200
CONTEXT_LENGTH = 40

MatchPlace = Literal["input", "output", "span", "trajectory"]


@dataclass(kw_only=True)
class MatchExcerpt:
    before: str
    match: str
    after: str
    url: str | None = None


@dataclass(kw_only=True)
class SearchMatch(MatchExcerpt):
    turn: int | None = None
    place: MatchPlace = described(_("A span, or the trajectory's own ids, only if no turn has the text."))
    role: str = described(_("The message's role, or the span's name."))
    span: int | None = None


@dataclass
class SearchMatches:
    count: int
    results: list[SearchMatch]
    warning: str | None = omitted_when_none(_("It says why the search may have missed something."))


@dataclass
class TurnText:
    """This is one text to search, with where in its turn it stands."""

    place: MatchPlace
    role: str
    text: StoredText


def search_trajectory(reader: TrajectoryReader, query: str) -> SearchMatches:
    searchers = [TrajectorySearcher(reader, form) for form in stored_forms(query)]
    matches: list[SearchMatch] = []
    for searcher in searchers:
        matches += searcher.in_turns()
    matches.sort(key=lambda match: match.turn or 0)
    if not matches:
        for searcher in searchers:
            matches += [*searcher.in_ids(), *searcher.in_spans()]
    return SearchMatches(count=len(matches), results=matches[:MAX_MATCHES], warning=lost_key_warning())


class NewTexts:
    """Gives the texts that are new at each turn, and so must be asked for the turns in their order."""

    def __init__(self, reader: TrajectoryReader) -> None:
        self._reader = reader
        self._seen_messages: set[tuple[int, str]] = set()
        # The calls of a transcript share one list of messages, which is gone through only once.
        self._scanned_length: dict[int | None, int] = {}
        span_ids = []
        for turn in reader.turns:
            span_ids += turn.span_ids
        rows = rows_among(StoredSpan.objects.all(), "pk", span_ids, "pk", "packed_facts")
        self._spans = {pk: SpanSummary.unpack(packed) for pk, packed in rows}

    def of_turn(self, turn: Turn) -> Iterator[TurnText]:
        contents = self._reader.contents
        messages = contents.messages(turn.input)
        start = self._scanned_length.get(turn.input, 0)
        self._scanned_length[turn.input] = turn.length
        yield from self._of_messages("input", messages[start : turn.length])
        output_ids = [turn.output, *(tool_use.result for tool_use in turn.tool_uses)]
        yield from self._of_messages("output", [contents.message(pk) for pk in output_ids if pk])
        for span_id in turn.span_ids:
            if span_id in self._spans:
                yield from self._of_span(self._spans[span_id])
        if turn.number == len(self._reader.turns):
            yield from self._of_messages("output", messages[turn.length :])

    def _of_messages(self, place: MatchPlace, messages: list[StoredMessage]) -> Iterator[TurnText]:
        unseen = [
            message for message in messages if (message.key, message.call_id) not in self._seen_messages
        ]
        self._reader.contents.load_texts(unseen)
        for message in unseen:
            self._seen_messages.add((message.key, message.call_id))
            yield TurnText(place, message.role, message.text)
            yield TurnText(place, message.role, message.reasoning)
            for call in message.calls:
                yield TurnText(place, message.role, call.name)
                yield TurnText(place, message.role, call.arguments)

    def _of_span(self, span: SpanSummary) -> Iterator[TurnText]:
        role = "assistant" if span.kind == "call" else span.kind
        yield TurnText("output", role, span.error)
        # A tool's arguments are in the reply that called it.
        if span.kind != "tool":
            for content_id in (span.query, span.arguments):
                if content_id:
                    yield TurnText("output", role, Ref(content_id))
        for document in self._reader.contents.documents(span.documents):
            yield TurnText("output", role, document.id)
            yield TurnText("output", role, document.text)


class TrajectorySearcher:
    def __init__(self, reader: TrajectoryReader, query: str) -> None:
        self._reader = reader
        self._query = query
        self._letters = unwrapped(normalised(query))
        self._terms = query_terms(query)

    def in_turns(self) -> Iterator[SearchMatch]:
        new_texts = NewTexts(self._reader)
        for turn in self._reader.turns:
            for text in new_texts.of_turn(turn):
                if excerpt := self._find(text.text):
                    yield SearchMatch(**vars(excerpt), turn=turn.number, place=text.place, role=text.role)

    def in_ids(self) -> Iterator[SearchMatch]:
        trajectory = self._reader.trajectory
        end_users = Facet.objects.filter(trajectory=trajectory, kind="end_user", value=self._query)
        for name in [trajectory.external_id, *end_users.values_list("value", flat=True)]:
            if excerpt := self._find(name):
                yield SearchMatch(**vars(excerpt), place="trajectory", role="")
        if hex_id := hex_id_in(self._query):
            span = self._spans().filter(Q(hex_id=hex_id) | Q(trace__hex_id=hex_id)).first()
            if span:
                yield _match_in_span(span, _excerpt(hex_id, 0, len(hex_id)))

    def in_spans(self) -> Iterator[SearchMatch]:
        """Finds what the index has but no turn shows, such as an agent's input or a span's status."""
        if not self._terms:
            return
        references = ContentReference.objects.filter(
            trajectory=self._reader.trajectory, content__in=search.backend().matching(self._terms)
        )
        # Each piece of content is reported once, at the first span that uses it.
        unreported = set(references.values_list("content", flat=True))
        if not unreported:
            return
        spans = list(self._spans())
        root_ids = []
        for span in spans:
            root_ids += span.summary.content_ids
        contents = self._reader.contents
        contents.load_trees(root_ids)
        for span in spans:
            content_ids = contents.load_trees(span.summary.content_ids)
            for content_id in sorted(unreported & content_ids):
                unreported.remove(content_id)
                texts = search.texts_in(contents.value(content_id))
                if excerpt := self._find("\n".join(texts)):
                    yield _match_in_span(span, excerpt)

    def _spans(self) -> QuerySet[StoredSpan]:
        return StoredSpan.objects.filter(trace__trajectory=self._reader.trajectory).order_by("pk")

    def _find(self, text: StoredText) -> MatchExcerpt | None:
        if not text:
            return None
        whole = unescaped(self._reader.contents.text(text))
        excerpt = self._find_letters(whole) or self._find_terms(whole)
        if excerpt and isinstance(text, Ref):
            excerpt.url = self._reader.content_url(text.id)
        return excerpt

    def _find_letters(self, text: str) -> MatchExcerpt | None:
        line = unwrapped(text)
        start = normalised(line).find(self._letters)
        if not self._letters or start < 0:
            return None
        return _excerpt(line, start, start + len(self._letters))

    def _find_terms(self, text: str) -> MatchExcerpt | None:
        """Finds words in a row, whatever stands between them, as the list's search does."""
        line = " ".join(text.split())
        start_and_end = find_terms(self._terms, normalised(line))
        return _excerpt(line, *start_and_end) if start_and_end else None


def _match_in_span(span: StoredSpan, excerpt: MatchExcerpt) -> SearchMatch:
    return SearchMatch(**vars(excerpt), place="span", role=span.summary.title, span=span.pk)


def _excerpt(line: str, start: int, end: int) -> MatchExcerpt:
    """Cuts a match out of a line. The positions are those in the normalised line."""
    searched = normalised(line)
    if len(searched) != len(line):
        # The positions do not fit the original, so the normalised line is shown.
        line = searched
    before = line[:start]
    if len(before) > CONTEXT_LENGTH:
        before = "…" + before[-CONTEXT_LENGTH:]
    after = line[end:]
    if len(after) > CONTEXT_LENGTH:
        after = after[:CONTEXT_LENGTH] + "…"
    return MatchExcerpt(before=before, match=line[start:end], after=after)
