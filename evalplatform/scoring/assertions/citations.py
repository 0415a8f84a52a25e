"""Telling citations from the other things that stand in brackets."""

import re
from collections.abc import Collection, Iterator

from evalplatform.scoring.assertions.jsontext import decoded

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|``[^\n]{1,500}?``|`[^`\n]*+`", re.S)
_LINK_DEFINITION = re.compile(r"^ {0,3}\[([^\^\[\]\n][^\[\]\n]*+)\]: *<?(?:https?://|[/#]).*", re.M)
_BRACKETS = re.compile(
    # A backslash opens a formula, and a quoted key opens a JSON value.
    r'(?<!\\)(?<!":)(?<!": )\[(?P<square>[^\[\]\n]{1,300}+)\]'
    r"(?!\([^\s()]*+(?:[()]| \"))(?=(?:\[(?P<label>[^\[\]\n]{1,300}+)\])?)"
    r"|【(?P<wide>[^【】\n]{1,300}+)】"
)
_SEPARATOR = re.compile(r"[,;，；、]")
_LABEL = re.compile(r"^(?:\^|(?:sources?|来源) ?[:：])\s*", re.I)
_RANKS = re.compile(r"([0-9]{1,6})(?:[-–]([0-9]{1,6}))?")
_QUOTED = re.compile(r"""\s*["'{]""")


def cited(text: str, documents: Collection[str]) -> list[str]:
    prose = _CODE.sub(" ", "\n".join(_texts(text)))
    links = {label.casefold() for label in _LINK_DEFINITION.findall(prose) if not label.isdigit()}
    ids_have_spaces = any(" " in one for one in documents)
    found = []
    for square, label, wide in dict.fromkeys(_BRACKETS.findall(_LINK_DEFINITION.sub("", prose))):
        inside = (square or wide).strip()
        if inside in documents:
            found.append(inside)
        elif not ({inside.casefold(), label.casefold()} & links or inside in ("x", "X") or _is_data(inside)):
            names = (_LABEL.sub("", one.strip()) for one in _SEPARATOR.split(inside))
            found += [one for one in names if _may_be_id(one, ids_have_spaces)]
    return found


def is_retrieved(name: str, documents: Collection[str], count: int) -> bool:
    if name in documents:
        return True
    ranks = _RANKS.fullmatch(name)
    return ranks is not None and 1 <= int(ranks[1]) <= int(ranks[2] or ranks[1]) <= count


def _texts(text: str) -> Iterator[str]:
    """An output that is JSON cites inside its strings."""
    value = decoded(text)
    is_citation = isinstance(value, list) and len(value) == 1 and type(value[0]) is int
    waiting = [value if isinstance(value, dict | list) and not is_citation else text]
    while waiting:
        if isinstance(one := waiting.pop(), str):
            yield one
        elif isinstance(one, dict | list):
            waiting += reversed(one.values() if isinstance(one, dict) else one)


def _is_data(inside: str) -> bool:
    """Whole numbers from 1 are read as ranks, though they are JSON too."""
    values = decoded(f"[{inside}]")
    if isinstance(values, list) and len(values) > 1:
        return not all(type(one) is int and one > 0 for one in values)
    return bool(_QUOTED.match(inside)) or inside in ("true", "false", "null")


def _may_be_id(name: str, ids_have_spaces: bool) -> bool:
    """[doc 7] is a citation, and [your name] is not."""
    return any(map(str.isalnum, name)) and (ids_have_spaces or " " not in name or name[-1].isdigit())
