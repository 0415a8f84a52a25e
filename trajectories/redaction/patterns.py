"""Finds what a team's own regular expressions match, and keeps a slow one from holding up ingest."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.scoring.assertions.patterns import compiled
from trajectories.redaction.plain_text import FoundValue, PlainText

MAX_PATTERNS = 20
SECONDS_FOR_A_TEXT = 0.5
SECONDS_FOR_A_CHARACTER = 1e-6
# Once a request has spent this long on patterns, each further text gets only the short time.
SECONDS_FOR_A_REQUEST = 10
SHORT_SECONDS = 0.005
TRIAL_LENGTH = 2000


@dataclass(frozen=True)
class NamedPattern:
    name: str
    pattern: str


def check_pattern(named: NamedPattern) -> None:
    """Refuses a pattern that is malformed, that matches an empty text, or that is slow on a trial text."""
    pattern = compiled(named.pattern)
    if pattern.fullmatch("", timeout=SECONDS_FOR_A_TEXT):
        raise Refusal(_("The pattern “%(name)s” matches an empty text.") % {"name": named.name})
    # A pattern backtracks on a long row of something that it takes, which then ends in something else.
    units = {"a", "A", "1", " ", "中", "a ", "a1", *re.findall(r"\w", named.pattern)[:20]}
    for unit in sorted(units):
        try:
            pattern.findall(unit * TRIAL_LENGTH + "\0", timeout=SECONDS_FOR_A_TEXT, concurrent=True)
        except (TimeoutError, MemoryError, RuntimeError):
            detail = _("The pattern “%(name)s” is too slow on some texts. Avoid a repeat inside a repeat.")
            raise Refusal(detail % {"name": named.name}) from None


class PatternFinder:
    """It keeps count of its time, so it serves only one request."""

    def __init__(self, patterns: Sequence[NamedPattern]) -> None:
        self._patterns = patterns
        self._seconds_spent = 0.0

    def find(self, text: PlainText) -> Iterator[FoundValue]:
        for named in self._patterns:
            try:
                places = self._places(named, text)
            except (TimeoutError, MemoryError, RuntimeError):
                # What could not be checked must not be stored.
                yield FoundValue(0, len(text.narrow), "unchecked", text.narrow)
                continue
            for start, end in places:
                yield FoundValue(start, end, named.name, text.narrow[start:end])

    def _places(self, named: NamedPattern, text: PlainText) -> set[tuple[int, int]]:
        seconds = SECONDS_FOR_A_TEXT if self._seconds_spent < SECONDS_FOR_A_REQUEST else SHORT_SECONDS
        seconds += len(text.narrow) * SECONDS_FOR_A_CHARACTER
        places = set()
        started = time.thread_time()
        try:
            # A pattern may be written with either width of punctuation and digits.
            for form in {text.unescaped, text.narrow}:
                for match in compiled(named.pattern).finditer(form, timeout=seconds):
                    if match[0]:
                        places.add(match.span())
        finally:
            self._seconds_spent += time.thread_time() - started
        return places
