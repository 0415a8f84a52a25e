"""The rule for retrieved documents: by identity, against the same retriever's last answer."""

from typing import Any

from evalplatform.core.canonical import plain_form
from evalplatform.core.text import excerpt
from trajectories.assembly.alignment import align_keys
from trajectories.assembly.outline import Retrieval, Turn
from trajectories.diffing.changes import Changes, inner_changes
from trajectories.showing import SHORT_PREVIEW, Shown
from trajectories.storage.facts import FAILED


def _fed(shown: Shown, turn: Turn) -> dict[str, list[Retrieval]]:
    """By retriever, what ran for this call: on its own account, or for the tools of the turn before."""
    previous = None if turn.is_fresh else shown.previous(turn)
    for_tools = [one for one in previous.retrievals if not one.is_input] if previous else []
    fed: dict[str, list[Retrieval]] = {}
    for retrieval in (*for_tools, *(one for one in turn.retrievals if one.is_input)):
        if retrieval.outcome != FAILED:
            fed.setdefault(retrieval.name, []).append(retrieval)
    return fed


def _documents(shown: Shown, retrievals: list[Retrieval]) -> dict[object, dict[str, Any]] | None:
    """None if they were not recorded."""
    found: dict[object, dict[str, Any]] = {}
    for retrieval in retrievals:
        facts = shown.facts(retrieval.span)
        if facts.found is None:
            return None
        listed = shown.documents(facts)
        ids = [document["id"] for document in listed]
        is_unique = len(set(ids)) == len(ids)
        for document in listed:
            # Chunks of one file may share its id.
            text = "" if document["id"] and is_unique else plain_form(shown.contents.text(document["text"]))
            found.setdefault((document["id"], text), document)
    return found


def compare_documents(changes: Changes, shown: Shown, turn: Turn) -> None:
    for name, retrievals in _fed(shown, turn).items():
        earlier = shown.previous(turn)
        while earlier and name not in _fed(shown, earlier):
            earlier = shown.previous(earlier)
        old, new = (
            _documents(shown, _fed(shown, earlier)[name] if earlier else []),
            _documents(shown, retrievals),
        )
        if old is not None and new is not None:
            _compare(changes, shown, old, new)


def _compare(changes: Changes, shown: Shown, old: dict[object, Any], new: dict[object, Any]) -> None:
    found, before, after = align_keys(list(old), list(new)), list(old.values()), list(new.values())

    def note(change: str, document: dict[str, Any], side: str, **details: Any) -> None:
        text = {side: shown.text(document["text"], SHORT_PREVIEW)}
        changes.add("retrieval", change, excerpt(document["id"]), score=document["score"], **text, **details)

    for place in found.added:
        note("added", after[place], "new", new_place=place + 1)
    for place in found.removed:
        note("removed", before[place], "old", old_place=place + 1)
    moved = set(found.moved)
    for ours, theirs in (*found.moved, *found.kept):
        was, now = (shown.contents.text(document["text"]) for document in (before[ours], after[theirs]))
        if (ours, theirs) in moved:
            note("moved", after[theirs], "new", old_place=ours + 1, new_place=theirs + 1)
        if was != now and was and now and plain_form(was) != plain_form(now):
            note(
                "changed",
                after[theirs],
                "new",
                old=shown.text(before[ours]["text"]),
                **inner_changes(was, now),
            )
        elif (ours, theirs) not in moved:
            changes.unchanged["retrieval"] += 1
