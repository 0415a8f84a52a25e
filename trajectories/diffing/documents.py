"""Compares retrieved documents, by their identity, with the same retriever's last answer."""

from collections import defaultdict
from dataclasses import dataclass

from evalplatform.core.text.canonical import plain_form
from evalplatform.core.text.cleaning import excerpt
from trajectories.assembly.alignment import align_ranks
from trajectories.assembly.outline import Retrieval, Turn
from trajectories.diffing.changes import ChangeCollector, InputChange
from trajectories.diffing.fields import ChangeType
from trajectories.selectors.previews import SHORT_PREVIEW_LENGTH
from trajectories.selectors.reader import NEAR_TURNS, TrajectoryReader
from trajectories.storage.summaries import FAILED, StoredDocument


@dataclass
class LoadedDocument:
    stored: StoredDocument
    text: str
    plain_text: str
    """This form of the text is the same however it is wrapped or formatted."""


DocumentsByIdentity = dict[tuple[str, str], LoadedDocument]


def compare_documents(collector: ChangeCollector, reader: TrajectoryReader, turn: Turn) -> None:
    for retriever, new_retrievals in _retrievals_for_input(reader, turn).items():
        old_retrievals = _earlier_retrievals(reader, turn, retriever)
        old = _load_documents(reader, old_retrievals)
        new = _load_documents(reader, new_retrievals)
        if old is None or new is None:
            continue
        ambiguous_ids = _ambiguous_ids(old) | _ambiguous_ids(new)
        _compare(
            collector,
            reader,
            old=_by_identity(old, ambiguous_ids),
            new=_by_identity(new, ambiguous_ids),
            # Several queries start in any order, so together they have no ranking.
            is_ranked=len(old_retrievals) == len(new_retrievals) == 1,
        )


def _retrievals_for_input(reader: TrajectoryReader, turn: Turn) -> dict[str, list[Retrieval]]:
    """Returns by retriever what fed this call: its own retrievals, and those of the previous turn's tools."""
    retrievals = []
    if previous := reader.previous_in_task(turn):
        retrievals += [retrieval for retrieval in previous.retrievals if not retrieval.is_input]
    retrievals += [retrieval for retrieval in turn.retrievals if retrieval.is_input]
    by_retriever: dict[str, list[Retrieval]] = {}
    for retrieval in retrievals:
        if retrieval.outcome != FAILED:
            by_retriever.setdefault(retrieval.name, []).append(retrieval)
    return by_retriever


def _earlier_retrievals(reader: TrajectoryReader, turn: Turn, retriever: str) -> list[Retrieval]:
    earlier = reader.previous(turn)
    while earlier and turn.number - earlier.number <= NEAR_TURNS:
        by_retriever = _retrievals_for_input(reader, earlier)
        if retriever in by_retriever:
            return by_retriever[retriever]
        earlier = reader.previous(earlier)
    return []


def _load_documents(reader: TrajectoryReader, retrievals: list[Retrieval]) -> list[LoadedDocument] | None:
    """Returns the documents of these retrievals, or None if those of any were not recorded."""
    documents = []
    for retrieval in retrievals:
        span = reader.span_summary(retrieval.span)
        if span.found is None:
            return None
        for stored in reader.contents.documents(span.documents):
            text = reader.contents.text(stored.text)
            documents.append(LoadedDocument(stored, text, plain_form(text)))
    return documents


def _ambiguous_ids(documents: list[LoadedDocument]) -> set[str]:
    """Returns the ids that several texts have, as the chunks of one file may."""
    texts_by_id: dict[str, set[str]] = defaultdict(set)
    for document in documents:
        texts_by_id[document.stored.id].add(document.plain_text)
    return {document_id for document_id, texts in texts_by_id.items() if len(texts) > 1}


def _by_identity(documents: list[LoadedDocument], ambiguous_ids: set[str]) -> DocumentsByIdentity:
    """A document is known by its id. With none, or with an ambiguous one, it is known by its text too."""
    by_identity = {}
    for document in documents:
        document_id = document.stored.id
        needs_text = not document_id or document_id in ambiguous_ids
        text = document.plain_text if needs_text else ""
        by_identity[document_id, text] = document
    return by_identity


def _compare(
    collector: ChangeCollector,
    reader: TrajectoryReader,
    *,
    old: DocumentsByIdentity,
    new: DocumentsByIdentity,
    is_ranked: bool,
) -> None:
    alignment = align_ranks(list(old), list(new))
    old_documents = list(old.values())
    new_documents = list(new.values())
    for after in alignment.added:
        change = _change_of(reader, "added", new_documents[after])
        change.new_place = after + 1
        collector.add(change)
    for before in alignment.removed:
        change = _change_of(reader, "removed", old_documents[before])
        change.old_place = before + 1
        collector.add(change)
    moved = set(alignment.moved) if is_ranked else set()
    for before, after in alignment.moved + alignment.kept:
        old_document = old_documents[before]
        new_document = new_documents[after]
        has_moved = (before, after) in moved
        if has_moved:
            change = _change_of(reader, "moved", new_document)
            change.old_place = before + 1
            change.new_place = after + 1
            collector.add(change)
        # A text that was not recorded on one side has not changed.
        if old_document.text and new_document.text and old_document.plain_text != new_document.plain_text:
            change = _change_of(reader, "changed", new_document)
            change.old = reader.preview(old_document.stored.text)
            change.compare_texts(old_document.text, new_document.text)
            collector.add(change)
        elif not has_moved:
            collector.add_unchanged("retrieval")


def _change_of(reader: TrajectoryReader, change_type: ChangeType, document: LoadedDocument) -> InputChange:
    stored = document.stored
    change = InputChange("retrieval", change_type, label=excerpt(stored.id), score=stored.score)
    preview = reader.preview(stored.text, SHORT_PREVIEW_LENGTH)
    if change_type == "removed":
        change.old = preview
    else:
        change.new = preview
    return change
