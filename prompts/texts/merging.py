"""Two people's edits to one base, put together section by section. Nothing that either typed is dropped."""

import re
from dataclasses import dataclass
from typing import Any

from prompts.texts.outlines import is_same, joined, outline_of, shared_order, woven

THEIRS, YOURS, END = "<<<<<<< theirs", "======= yours", ">>>>>>> end"
MARKER = re.compile(rf"^(?:{THEIRS}|{YOURS}|{END})[ \t\r]*$", re.M)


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


def merge_settings(*sides: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Of base, theirs and yours. Where both changed one value, yours stands, and the clash is listed."""
    base, theirs, yours = map(_flat, sides)
    merged: dict[str, Any] = {"model": "", "defaults": {}, "parameters": {}, "tools": {}}
    clashes = []
    for key in {**theirs, **yours}:
        was, their, your = base.get(key), theirs.get(key), yours.get(key)
        if was != their != your != was:
            clashes.append({"name": ".".join(filter(None, key)), "theirs": their, "yours": your})
        if (value := their if your == was else your) is not None:
            merged[key[0]] = {**merged[key[0]], key[1]: value} if key[1] else value
    has_tools = any(side["tools"] is not None for side in sides)
    return merged | {"tools": list(merged["tools"].values()) if has_tools else None}, clashes


def _flat(settings: dict[str, Any]) -> dict[tuple[str, str], Any]:
    tools = {tool["function"]["name"]: tool for tool in settings["tools"] or []}
    groups = {"defaults": settings["defaults"], "parameters": settings["parameters"], "tools": tools}
    named = {(group, name): value for group, values in groups.items() for name, value in values.items()}
    return {("model", ""): settings["model"], **named}
