"""Replaces values in a text or in JSON with their stand-ins. It needs no database."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from evalplatform.core.text.canonical import DECODER, parsed
from trajectories.redaction.emails import find_emails
from trajectories.redaction.numbers import NumberFinder
from trajectories.redaction.patterns import NamedPattern, PatternFinder
from trajectories.redaction.plain_text import FoundValue, PlainText
from trajectories.redaction.stand_ins import STAND_IN, stand_in

MAX_JSON_LAYERS = 8

# Stand-ins stay, so that an export can be imported again. So do pictures, which any change would ruin.
_UNTOUCHED = re.compile(rf"({STAND_IN}|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{256,}}+)")
_JSON_TOKEN = re.compile(r'(?P<text>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|-?\d[\d.eE+-]*+|}', re.DOTALL)
_PLAIN_NAME = re.compile(r"(?:[A-Za-z_.]|\d{1,4}(?!\d))*+")
# The platform reads the structure, counts, times and deployment of a span from fields with these names.
_TECHNICAL_FIELD = re.compile(
    r"(?:^|[._])(?:role|type|kind|model|model[._]name|finish_reasons?|created|created_at|environment|release)$"
    r"|(?:tokens|time|timestamp|_ns|_ms|version)$|token_count|(?:^|[._])(?:usage\.|cost(?:$|[._]))"
    r"|^gen_ai\.(?:operation|provider|system$)|prompt\.name$",
    re.IGNORECASE,
)
_TECHNICAL_VALUE = re.compile(r"[\w.:/+-]{0,100}", re.ASCII)
_SPAN_ID_FIELD = re.compile(r"(?:trace|span|observation|parent)[._]?id$", re.IGNORECASE)
_SPAN_ID = re.compile(r"[0-9a-f]{16}|[0-9a-f]{32}")
_COUNTS_FIELD = re.compile(r"(?:usage|cost)(?:_?details|_?metadata)?$", re.IGNORECASE)


@dataclass(frozen=True)
class RedactionRules:
    emails: bool = False
    phones: bool = False
    identity_numbers: bool = False
    card_numbers: bool = False
    phone_regions: tuple[str, ...] = ()
    patterns: tuple[NamedPattern, ...] = ()

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return fields

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RedactionRules":
        return cls(
            emails=stored["emails"],
            phones=stored["phones"],
            identity_numbers=stored["identity_numbers"],
            card_numbers=stored["card_numbers"],
            phone_regions=tuple(stored["phone_regions"]),
            patterns=tuple(NamedPattern(**pattern) for pattern in stored["patterns"]),
        )

    def joined_with(self, other: "RedactionRules") -> "RedactionRules":
        return RedactionRules(
            emails=self.emails or other.emails,
            phones=self.phones or other.phones,
            identity_numbers=self.identity_numbers or other.identity_numbers,
            card_numbers=self.card_numbers or other.card_numbers,
            phone_regions=tuple(dict.fromkeys(self.phone_regions + other.phone_regions)),
            patterns=tuple(dict.fromkeys(self.patterns + other.patterns)),
        )


NO_RULES = RedactionRules()


class Redactor:
    """It remembers the texts that it has seen, which every call repeats, so it serves only one request."""

    def __init__(self, rules: RedactionRules, key: bytes) -> None:
        self.rules = rules
        self.is_idle = rules == NO_RULES
        self._key = key
        self._numbers = NumberFinder(
            rules.phone_regions if rules.phones else None, rules.identity_numbers, rules.card_numbers
        )
        self._patterns = PatternFinder(rules.patterns)
        self._seen: dict[tuple[str, str], str] = {}

    def value(self, value: Any, field_name: str = "") -> Any:
        """Returns any JSON value, redacted. A whole number that is personal becomes a text."""
        if self.is_idle:
            return value
        if isinstance(value, str):
            return self.text(value, field_name)
        if isinstance(value, list):
            return [self.value(item, field_name) for item in value]
        if isinstance(value, dict):
            if _holds_only_counts(field_name, value):
                return value
            return {self._field_name(name): self.value(inner, name) for name, inner in value.items()}
        if type(value) is int:
            redacted = self.text(str(value), field_name)
            return value if redacted == str(value) else redacted
        return value

    def text(self, text: str, field_name: str = "", layers: int = MAX_JSON_LAYERS) -> str:
        """Returns a text, redacted. One that is JSON stays valid, and keeps its layout."""
        if self.is_idle or not text:
            return text
        if (text, field_name) not in self._seen:
            self._seen[text, field_name] = self._redacted(text, field_name, layers)
        return self._seen[text, field_name]

    def _field_name(self, name: str) -> str:
        """A field may be named after a value, as in an object by e-mail address."""
        return name if _PLAIN_NAME.fullmatch(name) else self.text(name, layers=0)

    def _redacted(self, text: str, field_name: str, layers: int) -> str:
        if _is_technical(text, field_name):
            return text
        if layers and (document := parsed(text)) is not text:
            return (
                text if _holds_only_counts(field_name, document) else self._in_json(text, field_name, layers)
            )
        if layers and _is_json_string(text):
            return self._in_json(text, field_name, layers)
        parts = _UNTOUCHED.split(text)
        # The parts at odd positions are what the expression matched.
        parts[::2] = [self._in_prose(part, field_name) for part in parts[::2]]
        return "".join(parts)

    def _in_json(self, text: str, field_name: str, layers: int) -> str:
        """Replaces strings and whole numbers where they stand. Each is taken for a value of the last name."""

        def replaced(token: re.Match[str]) -> str:
            nonlocal field_name
            if token[0] == "}":
                field_name = ""
            if token["text"]:
                original = DECODER.decode(token["text"])
            elif token[0].isdigit():
                original = token[0]
            else:
                return token[0]
            if token["colon"]:
                field_name = original
                redacted = self._field_name(original)
            else:
                redacted = self.text(original, field_name, layers - 1)
            if redacted == original:
                return token[0]
            return json.dumps(redacted, ensure_ascii=token[0].isascii()) + (token["colon"] or "")

        return _JSON_TOKEN.sub(replaced, text)

    def _in_prose(self, text: str, field_name: str) -> str:
        plain = PlainText(text)
        parts = []
        position = 0
        for found in _in_order(self._find(plain, field_name)):
            parts.append(text[position : plain.in_original(found.start)])
            parts.append(stand_in(self._key, found.kind, found.value))
            position = plain.in_original(found.end)
        return "".join(parts) + text[position:]

    def _find(self, plain: PlainText, field_name: str) -> Iterator[FoundValue]:
        if self.rules.emails:
            yield from find_emails(plain.narrow)
        if self.rules.phones or self.rules.identity_numbers or self.rules.card_numbers:
            yield from self._numbers.find(plain.narrow, field_name)
        if plain.narrow:
            yield from self._patterns.find(plain)


def _in_order(values: Iterable[FoundValue]) -> Iterator[FoundValue]:
    """Leaves out each value that lies inside another. Two that overlap are both replaced."""
    end = 0
    for found in sorted(values, key=lambda found: (found.start, -found.end)):
        if found.end > end:
            end = found.end
            yield found


def _is_technical(text: str, field_name: str) -> bool:
    if _SPAN_ID.fullmatch(text) and _SPAN_ID_FIELD.search(field_name):
        return True
    return bool(_TECHNICAL_VALUE.fullmatch(text) and _TECHNICAL_FIELD.search(field_name))


def _is_json_string(text: str) -> bool:
    if not text.startswith('"'):
        return False
    try:
        DECODER.decode(text)
    except ValueError:
        return False
    return True


def _holds_only_counts(field_name: str, value: Any) -> bool:
    if not (isinstance(value, dict) and _COUNTS_FIELD.search(field_name)):
        return False
    return all(isinstance(count, int | float | None) for count in value.values())
