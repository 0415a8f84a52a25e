"""Dividing a text at its headings: `# Title`, `#标题` and `【标题】`."""

import re
from collections import Counter
from dataclasses import dataclass

from evalplatform.core.textdiff import UNSPACED

# Without its space a heading must hold Chinese: `#W123` is an order number, and `#include` is code.
_HEADING = re.compile(
    rf"[ \t\u3000]{{0,3}}(?:"
    rf"#{{1,6}}(?:[ \t\u3000]+(?P<spaced>\S.*)|(?P<unspaced>[\w.、]{{0,12}}?[{UNSPACED}].*))"
    rf"|【(?P<bracketed>[^】]{{1,100}})】)"
)
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")


@dataclass(frozen=True)
class Section:
    title: str
    """Empty for the text before the first heading."""
    occurrence: int
    """How many earlier sections have the same title."""
    start: int
    body_start: int
    end: int

    @property
    def key(self) -> tuple[str, int]:
        return self.title, self.occurrence


def split_sections(text: str) -> list[Section]:
    """Together the sections cover the text, but for blank space before the first heading."""
    headings = [("", 0, 0), *_headings(text)]
    ends = [*(start for _, start, _ in headings[1:]), len(text)]
    seen: Counter[str] = Counter()
    sections = []
    for (title, start, body_start), end in zip(headings, ends, strict=True):
        if text[start:end].strip():
            sections.append(Section(title, seen[title], start, body_start, end))
            seen[title] += 1
    return sections


def _headings(text: str) -> list[tuple[str, int, int]]:
    found, fence = [], ""
    for line in re.finditer(r"(?m)^[ \t\u3000]*[#【`~].*", text):
        if mark := _FENCE.match(line[0]):
            fence = mark[1] if not fence else "" if mark[1].startswith(fence) else fence
        elif not fence and (heading := _HEADING.match(line[0])):
            title = " ".join(heading[heading.lastgroup or 0].split())
            found.append((title, line.start(), line.start() + heading.end()))
    return found
