"""Keeps the full-text index, which has an entry for each distinct message.

`terms.py` divides text into terms. `sqlite.py` and `postgresql.py` have the same functions, each for its own
database, and `backend()` picks between them.
"""

from collections.abc import Iterable
from typing import Any

from django.db import connection

from trajectories.search import postgresql, sqlite
from trajectories.search.terms import terms_by_slice
from trajectories.storage.pieces import unpack

UNSEARCHED_FIELDS = ("role", "outcome", "attachments", "thought_signature", "reasoning_items")


def backend() -> Any:
    return postgresql if connection.vendor == "postgresql" else sqlite


def texts_in(value: Any) -> list[str]:
    """Returns the texts that a piece has in itself. Its children are indexed apart."""
    if isinstance(value, str):
        return [value]
    texts = []
    if isinstance(value, dict):
        for name, inner in value.items():
            if name not in UNSEARCHED_FIELDS:
                texts += texts_in(inner)
    elif isinstance(value, list):
        for item in value:
            texts += texts_in(item)
    return texts


def entry_for(value: Any) -> str:
    """Returns what the index holds for a piece's value: its terms, with spaces between them."""
    text = "\n".join(texts_in(value))
    return " ".join([" ".join(terms) for terms in terms_by_slice(text) if terms])


def entries_of_stored(rows: Iterable[tuple[int, bytes | memoryview]]) -> list[tuple[int, str]]:
    """Takes the id and the data of `Content` rows. Returns the id and the entry of each with terms."""
    entries = []
    for pk, data in rows:
        value, _children = unpack(data)
        if entry := entry_for(value):
            entries.append((pk, entry))
    return entries
