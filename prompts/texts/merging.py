"""Two people's edits to one base, put together section by section. Nothing that either typed is dropped."""

import re
from dataclasses import dataclass
from typing import Any

from prompts.texts.outlines import is_same, joined, outline_of, shared_order, woven

THEIRS, YOURS, END = "<<<<<<< theirs", "======= yours", ">>>>>>> end"
MARKER = re.compile(rf"^(?:{THEIRS}|{YOURS}|{END})$", re.M)


@dataclass(frozen=True)
class Merge:
    text: str
    conflicts: list[str]
    """The titles of the sections that both changed, each of which stands twice between markers."""


def merge_texts(base_text: str, their_text: str, your_text: str) -> Merge:
    base = outline_of(base_text)
    theirs, yours = outline_of(their_text, base), outline_of(your_text, base)
    you_reordered = shared_order(yours, base) != shared_order(base, yours)
    order = woven(list(yours), theirs) if you_reordered else woven(list(theirs), yours)
    pieces, conflicts = [], []
    for key in order:
        was, their, your = base.get(key), theirs.get(key), yours.get(key)
        if is_same(your, was) or is_same(your, their):
            pieces.append(their)
        elif is_same(their, was):
            pieces.append(your)
        else:
            conflicts.append(key[0])
            lines = [THEIRS, their and their.rstrip(), YOURS, your and your.rstrip(), END]
            pieces.append("\n".join(filter(None, lines)) + "\n\n")
    return Merge(joined(filter(None, pieces)), conflicts)


def merge_values(base: Any, theirs: Any, yours: Any) -> Any:
    """Of settings. Where both changed one, yours stands."""
    if yours == base:
        return theirs
    if not all(isinstance(one, dict) for one in (base, theirs, yours)):
        return yours
    changed = {name for name in {**base, **yours} if base.get(name) != yours.get(name)}
    kept = {name: value for name, value in theirs.items() if name not in changed}
    return kept | {name: value for name, value in yours.items() if name in changed}
