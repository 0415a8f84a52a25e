"""Picking values out of JSON whose shape nobody promised."""

import math
import re
from collections.abc import Mapping
from typing import Any

from evalplatform.core.canonical import DECODER, as_text, parsed

_OPENS_MESSAGES = re.compile(r'\s*(?:\[\s*)+\{\s*"|\s*\{\s*"(?:messages|input|contents|model)"')


def first(source: Mapping[str, Any], *names: str) -> Any:
    for name in names:
        if (value := source.get(name)) is not None and value != "":
            return value
    return None


def text_of(source: Mapping[str, Any], *names: str) -> str:
    return as_text(first(source, *names))


def mapping(value: Any) -> dict[str, Any]:
    return found if isinstance(found := parsed(value), dict) else {}


def sequence(value: Any) -> list[Any]:
    return found if isinstance(found := parsed(value), list) else []


def is_cut_json(value: Any) -> bool:
    """An attribute past the exporter's length limit arrives as JSON that stops short."""
    if not (isinstance(value, str) and _OPENS_MESSAGES.match(value)):
        return False
    try:
        DECODER.raw_decode(value.lstrip())
    except (ValueError, RecursionError):
        return True
    return False


def number(value: Any) -> float | None:
    """Some exporters send every number as text."""
    try:
        return found if math.isfinite(found := float(value)) and not isinstance(value, bool) else None
    except (TypeError, ValueError, OverflowError):
        return None


def numbered(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """`prefix.0.a` and `prefix.1.a`, as a list of `{"a": ...}`."""
    groups: dict[int, dict[str, Any]] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _dot, rest = key[len(prefix) :].partition(".")
            if index.isdecimal() and len(index) < 10:
                groups.setdefault(int(index), {})[rest] = value
    return [groups[index] for index in sorted(groups)]


def under(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {key[len(prefix) :]: value for key, value in attributes.items() if key.startswith(prefix)}
