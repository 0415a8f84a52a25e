"""Finds phone, identity and card numbers, however their digits are grouped."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from trajectories.redaction import checksums
from trajectories.redaction.plain_text import FoundValue

PHONE = "phone"
IDENTITY = "id"
CARD = "card"
MIN_DIGITS = 8
MAX_DIGITS = 19
MAX_GROUPS = 7
# A social security number has 9 digits, and cards and the other identity numbers have 14 or more.
CHECKED_LENGTHS = {9, *range(14, MAX_DIGITS + 1)}
MIN_CARD_GROUP = 3
OLD_ID_GROUPS = {(15,), (6, 6, 3)}
LOOK_BACK = 24

# A run is groups of digits with little between them. UUIDs and times are matched only to be passed over.
_RUN = re.compile(
    r"(?=[\da-fA-F])(?:[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
    r"|(?P<run>\d++(?:(?:\) ?-?| ?\(| - |[ .-])\d++)*+(?:[Xx](?![A-Za-z\d]))?))",
    re.ASCII,
)
_ENOUGH_DIGITS = re.compile(r"\d(?:[ ().-]{0,3}\d){5}", re.ASCII)
_GROUP = re.compile(r"\d+[Xx]?", re.ASCII)
# A plus sign after a letter or a digit is a sum or base64, and opens no phone number.
_OPENING = re.compile(r"(?:\(?(?<![A-Za-z\d])\+\(?|\()\Z", re.ASCII)
_ID_WITH_LETTER = re.compile(
    r"(?<![A-Za-z\d])(?:(?P<taiwan>[A-Z][1289]\d{8})(?![A-Za-z\d])|[A-Z]{1,2}\d{6} ?\([\dA]\))", re.ASCII
)
_PHONE_WORD = re.compile(
    r"(?:phone|mobile|(?<![a-z])(?:tel|cell|fax|call me|whatsapp|wx|vx)|电话|電話|手机|手機|座机|传真)"
    r"(?:[\W_]|number|no|is|at|on|号码|號碼|号|是|为)*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NumberFinder:
    phone_regions: tuple[str, ...] | None
    """This is None if phone numbers are not wanted. One with a country code needs no region."""
    identity_numbers: bool
    card_numbers: bool

    def find(self, text: str, field_name: str = "") -> Iterator[FoundValue]:
        """`field_name` is that of the field whose value the text is."""
        if not _ENOUGH_DIGITS.search(text):
            return
        if self.identity_numbers:
            yield from _ids_with_letters(text)
        for run in _RUN.finditer(text):
            if run["run"] and len(run[0]) >= MIN_DIGITS:
                yield from self._in_run(text, list(_GROUP.finditer(text, *run.span())), field_name)

    def _in_run(self, text: str, groups: list[re.Match[str]], field_name: str) -> Iterator[FoundValue]:
        """A run may hold several numbers, so each of its groups is tried as the start of one."""
        found_up_to = 0
        for first, group in enumerate(groups):
            if group.start() < found_up_to:
                continue
            if found := self._longest_from(text, groups[first : first + MAX_GROUPS], field_name):
                found_up_to = found.end
                yield found

    def _longest_from(self, text: str, groups: list[re.Match[str]], field_name: str) -> FoundValue | None:
        written_groups = [group[0].upper() for group in groups]
        counts = []
        for count, length in enumerate(accumulate(map(len, written_groups)), start=1):
            if MIN_DIGITS <= length <= MAX_DIGITS:
                counts.append(count)
        if not counts:
            return None
        start = groups[0].start()
        opening = _OPENING.search(text, max(start - 4, 0), start)
        opening_start = opening.start() if opening else start
        before = text[max(opening_start - LOOK_BACK, 0) : opening_start]
        # Inside a run there is a digit just before, and so no word.
        is_inside_run = before.rstrip(" ().-")[-1:].isdigit()
        is_called_phone = not is_inside_run and bool(_PHONE_WORD.search(before or field_name))
        if _continues_before(text, start) and not is_called_phone:
            return None
        for count in reversed(counts):
            end = groups[count - 1].end()
            if _continues_after(text, end):
                continue
            if found := self._checked_number(text, start, end, written_groups[:count]):
                return found
            if found := self._phone(text, opening_start, end, is_called_phone):
                return found
        return None

    def _checked_number(self, text: str, start: int, end: int, groups: list[str]) -> FoundValue | None:
        written = text[start:end]
        digits = "".join(groups)
        if "." in written or len(digits) not in CHECKED_LENGTHS:
            return None
        if self.identity_numbers and (
            checksums.is_mainland_id(digits) or checksums.is_social_security_number(written)
        ):
            return FoundValue(start, end, IDENTITY, digits)
        is_grouped_as_card = all(len(group) >= MIN_CARD_GROUP for group in groups[:-1])
        if self.card_numbers and is_grouped_as_card and checksums.is_card_number(digits):
            return FoundValue(start, end, CARD, digits)
        is_grouped_as_old_id = tuple(map(len, groups)) in OLD_ID_GROUPS
        if (
            self.identity_numbers
            and is_grouped_as_old_id
            and (renewed := checksums.renewed_mainland_id(digits))
        ):
            return FoundValue(start, end, IDENTITY, renewed)
        return None

    def _phone(self, text: str, start: int, end: int, is_called_phone: bool) -> FoundValue | None:
        written = text[start:end]
        if self.phone_regions is None or not written[-1].isdigit():
            return None
        number = _phone_reader()(written, self.phone_regions, is_called_phone)
        if number is None:
            return None
        if written.startswith("(") and written.count("(") > written.count(")"):
            # The bracket is around the number, and no part of it.
            start += 1
        return FoundValue(start, end, PHONE, number)


@cache
def _phone_reader() -> Callable[[str, tuple[str, ...], bool], str | None]:
    """The library is slow to load, and most commands never need it."""
    from trajectories.redaction.phones import phone_number

    return phone_number


def _ids_with_letters(text: str) -> Iterator[FoundValue]:
    for match in _ID_WITH_LETTER.finditer(text):
        number = re.sub(r"\W", "", match[0])
        is_valid = checksums.is_taiwan_id if match["taiwan"] else checksums.is_hong_kong_id
        if is_valid(number):
            yield FoundValue(*match.span(), IDENTITY, number)


def _is_word_character(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _continues_before(text: str, start: int) -> bool:
    """Tells whether the digits are the end of an id, or the fraction of a number."""
    before = text[max(start - 2, 0) : start]
    return _is_word_character(before[-1:]) or (before[1:] == "." and before[0].isdigit())


def _continues_after(text: str, end: int) -> bool:
    after = text[end : end + 2]
    return _is_word_character(after[:1]) or (after[:1] == "." and after[1:].isdigit())
