"""Recognises a person's words in another text, whatever their case, width, spacing and punctuation.

A quotation is five words in a row, or eight Chinese characters, or a whole message of three words or more.
An e-mail address, or a long number or code, is one by itself.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from evalplatform.core.text.word_diff import UNSPACED

ERASED = "[erased]"
"""This is stored in place of a text. It is the same for every reader, so it is not translated."""

WORD_WEIGHT = 8
CHARACTER_WEIGHT = 5
PASSAGE_WEIGHT = 40
LEAST_MESSAGE_WEIGHT = 24
SHORTEST_CODE = 6
LONGEST_ORDINARY_WORD = 15
NEARLY_THE_SAME = 0.8
COMPARED_TOKENS = 500

_LETTERS = rf"[^\W_{UNSPACED}]+"
_TOKEN = re.compile(rf"(?P<character>[{UNSPACED}])|{_LETTERS}(?:[-@._+]{_LETTERS})*")


@dataclass(frozen=True, slots=True)
class _Token:
    text: str
    weight: int
    start: int
    end: int


def _tokens_of(text: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        folded = unicodedata.normalize("NFKC", match[0]).casefold()
        weight = CHARACTER_WEIGHT if match["character"] else _weight_of_word(folded)
        tokens.append(_Token(folded, weight, match.start(), match.end()))
    return tokens


def _weight_of_word(word: str) -> int:
    is_code = len(word) >= SHORTEST_CODE and any(character.isdigit() for character in word)
    if is_code or "@" in word or len(word) > LONGEST_ORDINARY_WORD:
        return PASSAGE_WEIGHT
    return WORD_WEIGHT


def _passages_of(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """Yields the shortest quotation that starts at each token."""
    total = sum(token.weight for token in tokens)
    if LEAST_MESSAGE_WEIGHT <= total < PASSAGE_WEIGHT:
        yield tokens
    for start in range(len(tokens)):
        weight = 0
        for end in range(start, len(tokens)):
            weight += tokens[end].weight
            if weight >= PASSAGE_WEIGHT:
                yield tokens[start : end + 1]
                break


def passages_in(text: str) -> list[str]:
    """Returns each shortest part of the text that would count as a quotation of it."""
    return [text[passage[0].start : passage[-1].end] for passage in _passages_of(_tokens_of(text))]


def is_distinctive(text: str) -> bool:
    """Returns whether the text is long enough that two people would hardly write it by chance."""
    return sum(token.weight for token in _tokens_of(text)) >= PASSAGE_WEIGHT


def is_nearly_the_same(first: str, second: str) -> bool:
    first_words = [token.text for token in _tokens_of(first)[:COMPARED_TOKENS]]
    second_words = [token.text for token in _tokens_of(second)[:COMPARED_TOKENS]]
    return SequenceMatcher(None, first_words, second_words, autojunk=False).ratio() >= NEARLY_THE_SAME


def texts_within(value: Any) -> Iterator[str]:
    """Yields every text in JSON data, apart from its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_within(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from texts_within(item)


class Words:
    """The passages of some texts. Only their hashes are kept, since a person may have written a lot."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._hashes: set[int] = set()
        self._lengths: set[int] = set()
        self.add(texts)

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            for passage in _passages_of(_tokens_of(text)):
                self._hashes.add(hash(tuple(token.text for token in passage)))
                self._lengths.add(len(passage))

    def first_quotation(self, value: Any) -> str | None:
        """Takes a text or JSON data, and returns the first part of it that quotes these words."""
        for text in texts_within(value):
            for start, end in self._quotations(text):
                return text[start:end]
        return None

    def removed_from(self, value: Any) -> Any:
        """Returns a text or JSON data with `ERASED` in place of each quotation."""
        if isinstance(value, dict):
            return {name: self.removed_from(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.removed_from(item) for item in value]
        if isinstance(value, str):
            for start, end in reversed(self._quotations(value)):
                value = value[:start] + ERASED + value[end:]
        return value

    def _quotations(self, text: str) -> list[tuple[int, int]]:
        """Returns where each quotation starts and ends. Those that overlap are joined."""
        tokens = _tokens_of(text)
        folded = tuple(token.text for token in tokens)
        places: list[tuple[int, int]] = []
        for first in range(len(tokens)):
            lengths = [length for length in self._lengths if first + length <= len(tokens)]
            matching = [length for length in lengths if hash(folded[first : first + length]) in self._hashes]
            if not matching:
                continue
            start = tokens[first].start
            end = tokens[first + max(matching) - 1].end
            if places and start <= places[-1][1]:
                start, earlier_end = places.pop()
                end = max(end, earlier_end)
            places.append((start, end))
        return places
