"""Shows a text without its escapes and full-width forms, and leads from a place in that to the original."""

import re
from bisect import bisect_right
from dataclasses import dataclass

# JSON inside JSON has several backslashes. In a URL, these three stand for "@", "+" and a space.
_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|([nrt]))|%(40|2[Bb]|20)")
_WHITE_SPACE = {"n": "\n", "r": "\r", "t": "\t"}
_FULL_WIDTH_OFFSET = 0xFEE0
_NARROW_FORMS = {code: code - _FULL_WIDTH_OFFSET for code in range(0xFF01, 0xFF5F)}
_NARROW_FORMS |= dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), ord(" "))
_NARROW_FORMS |= dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2212"), ord("-"))


@dataclass(frozen=True)
class FoundValue:
    start: int
    end: int
    kind: str
    value: str
    """This is the one spelling of the value, from which its stand-in is made."""


def narrowed(text: str) -> str:
    """Returns a text of the same length, with ASCII in place of full-width forms, dashes and spaces."""
    return text if text.isascii() else text.translate(_NARROW_FORMS)


class PlainText:
    def __init__(self, original: str) -> None:
        # From each of these positions on, the original is longer by the shift at the same index.
        self._positions = [0]
        self._shifts = [0]
        has_escapes = "\\" in original or "%" in original
        self.unescaped = _ESCAPE.sub(self._unescape, original) if has_escapes else original
        self.narrow = narrowed(self.unescaped)

    def _unescape(self, escape: re.Match[str]) -> str:
        shift = self._shifts[-1] + len(escape[0]) - 1
        self._positions.append(escape.end() - shift)
        self._shifts.append(shift)
        code = escape[1] or escape[3]
        return chr(int(code, 16)) if code else _WHITE_SPACE[escape[2]]

    def in_original(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._positions, position) - 1]
