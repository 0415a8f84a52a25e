"""Numbers as people and models write them."""

import re
from collections import deque
from decimal import Context, Decimal
from typing import Any

MAX_LENGTH = 100

_EXACT = Context(prec=3_000)
_NARROW = str.maketrans("０１２３４５６７８９．－−–＋", "0123456789.---+")
_UP_TO_LAST_DIGIT = re.compile(r".*[0-9０-９]", re.S)
_INSIDE = "0123456789０１２３４５６７８９.．,，{}\\!eE+-\u2009\u202f"
# Thousands as LaTeX and typesetters mark them. Between narrow digits, a wide comma separates a list.
_THOUSANDS = re.compile(r"\{,\}|,\\!|\\,|[\u2009\u202f]|(?<=[０-９])，")
_CURRENCY = r"(?:\\?[$€£¥￥₹])?"
_NUMBER = re.compile(
    # After a word, a number or a number's unit, a dash is a hyphen or a range.
    rf"(?P<minus>(?<![0-9A-Za-z)\]%°-])(?<![0-9][年月日天周点时分秒元万个岁度米次人件倍])-{_CURRENCY})?"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3}(?![0-9]))+|[0-9]+)(?:\.[0-9]+)?|(?<![\w.)\]])\.[0-9]+)"
    r"(?P<power>[eE][-+]?[0-9]{1,3}(?![0-9A-Za-z]))?"
)
_ALONE = re.compile(rf"\+?{_CURRENCY}{_NUMBER.pattern}\.?")


def _plain(text: str) -> str:
    return _THOUSANDS.sub(",", text).translate(_NARROW)


def _value(match: re.Match[str]) -> Decimal:
    return Decimal(
        ("-" if match["minus"] else "") + match["digits"].replace(",", "") + (match["power"] or "")
    )


def last_number(text: str) -> Decimal | None:
    if not (head := _UP_TO_LAST_DIGIT.match(text)):
        return None
    # Reading only the end keeps a long output cheap. The margin holds a sign and what precedes it.
    start = max(0, len(head[0].rstrip(_INSIDE)) - 8)
    return _value(deque(_NUMBER.finditer(_plain(text[start : head.end() + 1])), maxlen=1)[0])


def read_number(value: Any) -> Decimal | None:
    """A JSON number, or a text that is one number and nothing else."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    match = _ALONE.fullmatch(_plain(text)) if len(text := str(value).strip()) <= MAX_LENGTH else None
    number = _value(match) if match else None
    return number if number is not None and len(f"{number:f}") <= MAX_LENGTH else None


def as_json(number: Decimal) -> int | float | str:
    """Text where a JSON reader would lose digits."""
    if number.copy_abs() < 2**53:
        if number == int(number):
            return int(number)
        if Decimal(str(float(number))) == number:
            return float(number)
    return f"{number:f}"


def is_within(found: Decimal, wanted: Any, tolerance: Any) -> bool:
    centre, margin = Decimal(str(wanted)), Decimal(str(tolerance))
    return _EXACT.subtract(centre, margin) <= found <= _EXACT.add(centre, margin)
