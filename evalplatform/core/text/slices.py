"""Cuts a very long text up, since no other thread runs during one call of a regular expression on it."""

import re
from collections.abc import Iterator

SLICE_LENGTH = 200_000
_SEPARATOR = re.compile(r"[ \n]")


def slices_of(text: str) -> Iterator[str]:
    """Yields parts that add up to the text. Each but the first begins with a space or a line break."""
    start = 0
    while len(text) - start > SLICE_LENGTH:
        space = _SEPARATOR.search(text, start + SLICE_LENGTH)
        if space is None:
            break
        yield text[start : space.start()]
        start = space.start()
    yield text[start:]
