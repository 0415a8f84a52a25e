"""What changed in a text, with the unchanged stretches folded."""

from typing import Any

from evalplatform.core.canonical import unwrapped
from evalplatform.core.textdiff import Span, diff_words

CONTEXT = 80
MAX_COMPARED = 100_000
MAX_SHOWN = 4000


def changed_words(old: str, new: str) -> list[dict[str, Any]]:
    """Each part is `same`, `folded` (a count) or an `old` and a `new`. Empty if too much changed to show."""
    from rapidfuzz.distance import Postfix, Prefix

    head = max(Prefix.similarity(old, new) - CONTEXT, 0)
    tail = max(Postfix.similarity(old[head:], new[head:]) - CONTEXT, 0)
    ours, theirs = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(ours), len(theirs)) > MAX_COMPARED:
        return []
    start, end = new[:head], new[len(new) - tail :]
    parts: list[dict[str, Any]] = []
    same: list[str] = []
    for span in [Span(start, start), *diff_words(ours, theirs), Span(end, end)]:
        if span.left == span.right or unwrapped(span.left) == unwrapped(span.right):
            same.append(span.right)
        else:
            parts += [*_folded("".join(same)), {"old": span.left, "new": span.right}]
            same = []
    parts += _folded("".join(same))
    size = sum(len(text) for part in parts for text in part.values() if isinstance(text, str))
    return parts if size <= MAX_SHOWN and any("old" in part for part in parts) else []


def _folded(text: str) -> list[dict[str, Any]]:
    if len(text) <= 4 * CONTEXT:
        return [{"same": text}] if text else []
    return [{"same": text[:CONTEXT]}, {"folded": len(text) - 2 * CONTEXT}, {"same": text[-CONTEXT:]}]
