"""Gives texts a canonical form, in which key order, JSON formatting and line wrapping do not count.

Stored fingerprints are made from `plain_form`, `exact_form` and `unwrapped`, so their output must not change.
Every span that is ingested passes through here, so this code must also stay fast.
"""

import json
import math
import re
from typing import Any

from evalplatform.core.text import slices
from evalplatform.core.text.embedded_json import scan_for_json
from evalplatform.core.text.word_diff import UNSPACED

MAX_DEPTH = 64
# A failed attempt to read JSON may cost as much time as the rest of the text is long.
MAX_FALSE_STARTS = 50

# These are the characters of scripts that have no spaces, and their punctuation.
_WIDE = rf"{UNSPACED}\u3000-\u303f\uff00-\uffef“”‘’…—"
_SPACE_BESIDE_WIDE = re.compile(rf" (?:(?=[{_WIDE}])|(?<=[{_WIDE}] ))")
_SPACE_AFTER_HYPHEN = re.compile(r"-(?<=\w-) ")
_OPENS_JSON = re.compile(r"\s*[\[{]")
_EMBEDDED_JSON = re.compile(
    r'\{\s*"|\[\s*(?:["{\[]|(?:-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)\s*[,\]])'
)
_CHINESE = re.compile(f"[{UNSPACED}]")
_COMPACT_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def _finite_or_text(literal: str) -> float | str:
    number = float(literal)
    return number if math.isfinite(number) else literal


DECODER = json.JSONDecoder(parse_constant=str, parse_float=_finite_or_text, strict=False)
"""It keeps NaN and the infinities as text, because JSON cannot carry them on."""


def is_too_deep(value: Any, limit: int = MAX_DEPTH) -> bool:
    """Returns whether objects and lists are nested more than `limit` levels deep. It does not recurse."""
    if not isinstance(value, dict | list):
        return False
    containers = [value]
    for _ in range(limit):
        next_level = []
        for container in containers:
            children = container.values() if type(container) is dict else container
            for child in children:
                # Comparing types is faster than `isinstance`.
                if type(child) is dict or type(child) is list:
                    next_level.append(child)
        if not next_level:
            return False
        containers = next_level
    return True


def parsed(value: Any) -> Any:
    """Returns the object or list that a text holds, or else the value as it is."""
    if not (isinstance(value, str) and _OPENS_JSON.match(value)):
        return value
    try:
        decoded = DECODER.decode(value)
    except (ValueError, RecursionError):
        return value
    # Counting brackets is quicker than walking the value, and rules out most texts.
    brackets = value.count("[") + value.count("{")
    if brackets > MAX_DEPTH and is_too_deep(decoded):
        return value
    return decoded


def as_text(value: Any) -> str:
    """Returns a text as it is, None as an empty text, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return json.dumps(value, ensure_ascii=False)


def unwrapped(text: str) -> str:
    """Returns the text as one line with single spaces."""
    if len(text) > slices.SLICE_LENGTH:
        return _joined_lines([_unwrapped_slice(part) for part in slices.slices_of(text)])
    return _unwrapped_slice(text)


def _joined_lines(lines: list[str]) -> str:
    joined: list[str] = []
    for line in filter(None, lines):
        if joined and not _SPACE_BESIDE_WIDE.search(f"{joined[-1][-1]} {line[0]}"):
            joined.append(" ")
        joined.append(line)
    return "".join(joined)


def _unwrapped_slice(text: str) -> str:
    line = " ".join(text.split())
    if line.isascii():
        return line
    # Chinese wraps anywhere and has no spaces, so a break beside it leaves none.
    return _SPACE_BESIDE_WIDE.sub("", line)


def exact_form(text: str) -> str:
    """Returns the canonical form of a tool's arguments, in which the spaces inside a string still count."""
    # A call with no arguments may have an empty text for them.
    value = parsed(text.strip() or "{}")
    if isinstance(value, str):
        return value
    return _compact_json(plain_value(value, exact=True))


def plain_form(text: str, depth: int = MAX_DEPTH) -> str:
    """Returns the same for two texts that differ only in form. JSON inside prose counts as JSON."""
    line = unwrapped(_with_canonical_json(text, depth))
    if not line.isascii() and _CHINESE.search(line):
        # Text that is wrapped by column breaks inside its numbers and Latin words too.
        return line.replace(" ", "")
    line = _SPACE_AFTER_HYPHEN.sub("-", line)
    return line.replace("[ ]", "[]").replace("{ }", "{}")


def plain_value(value: Any, *, exact: bool = False, depth: int = MAX_DEPTH) -> Any:
    """Returns a JSON value with 1.0 as 1, and with each string in its `plain_form` unless `exact` is set.

    `depth` is how many more levels the JSON inside its strings may have.
    """
    if isinstance(value, str):
        return value if exact else plain_form(value, depth)
    if isinstance(value, dict):
        return {name: plain_value(child, exact=exact, depth=depth - 1) for name, child in value.items()}
    if isinstance(value, list):
        return [plain_value(child, exact=exact, depth=depth - 1) for child in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _with_canonical_json(text: str, depth: int) -> str:
    """Returns the text with each JSON value in it rewritten in one spelling."""
    if "{" not in text and "[" not in text:
        return text
    candidates = scan_for_json(
        text, opening=_EMBEDDED_JSON, decoder=DECODER, accept=lambda value: not is_too_deep(value, depth)
    )
    parts = []
    position = 0
    false_starts = 0
    for candidate in candidates:
        if candidate.end is None:
            false_starts += 1
            if false_starts == MAX_FALSE_STARTS:
                break
            continue
        canonical = _compact_json(plain_value(candidate.value, depth=depth))
        parts.append(text[position : candidate.start])
        parts.append(f" {canonical} ")
        position = candidate.end
    parts.append(text[position:])
    return "".join(parts)


def _compact_json(value: Any) -> str:
    return _COMPACT_ENCODER.encode(value)
