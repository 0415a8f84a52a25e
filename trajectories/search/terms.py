"""Divides text into the terms of the search index.

SQLite removes an entry by being given its terms again, so a change here needs a migration that indexes anew.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain

from evalplatform.core.text.slices import slices_of
from evalplatform.core.text.word_diff import UNSPACED

MAX_TERM_LENGTH = 40
MIN_BASE64_LENGTH = 256
# The first group is a run of a script that has no spaces. The second is a number, a word or an emoji.
_TERM = re.compile(rf"([{UNSPACED}]+)|(\d+|[^\W\d_{UNSPACED}]+|[\u2600-\u27bf\U0001f300-\U0001faff])")
_BASE64 = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{MIN_BASE64_LENGTH},}}")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt]|(?=[\"/]))")


def unescaped(text: str) -> str:
    """Undoes JSON's escapes, since Chinese is `\\uXXXX` in some JSON and plain in other."""
    may_be_json = "\\" in text and ('"' in text or "\\u" in text)
    if not may_be_json:
        return text
    text = _ESCAPE.sub(_without_escape, text)
    # The round trip joins the two halves of each surrogate pair.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _without_escape(escape: re.Match[str]) -> str:
    if code := escape[1]:
        return chr(int(code, 16))
    is_white_space = escape[0].endswith(("n", "r", "t"))
    return " " if is_white_space else ""


def normalised(text: str) -> str:
    return _folded(unescaped(text))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def terms_of(text: str) -> list[str]:
    """Returns the words and the numbers in a text.

    Chinese has no spaces, so it gives each pair of characters, and the last character of each run.
    """
    return list(chain.from_iterable(terms_by_slice(text)))


def terms_by_slice(text: str) -> Iterator[list[str]]:
    """Yields a text's terms some thousands at a time, so that a huge one need not have them all at once."""
    if len(text) >= MIN_BASE64_LENGTH:
        text = "".join([_BASE64.sub(" ", part) for part in slices_of(text)])
    for part in slices_of(unescaped(text)):
        terms = []
        for run, word in _TERM.findall(_folded(part)):
            if word:
                terms.append(word[:MAX_TERM_LENGTH])
            else:
                terms += _terms_in(run, word)
        yield terms


def _terms_in(run: str, word: str) -> list[str]:
    if word:
        return [word[:MAX_TERM_LENGTH]]
    return [run[start : start + 2] for start in range(len(run))]


def query_terms(query: str) -> list[str]:
    """Returns the terms to match in a row. The last is a prefix, so a lone character finds its pairs."""
    terms = terms_of(query)
    # The last character of a run is in the pair before it already, and the text's run may go on.
    if len(terms) > 1 and re.fullmatch(f"[{UNSPACED}]{{2}}", terms[-2]):
        return terms[:-1]
    return terms


def hex_id_in(query: str) -> str | None:
    """Returns the query as the id of a trace or a span, if it has the form of one."""
    hex_id = query.lower().removeprefix("0x")
    if hex_id.count("-") == 4:
        # Langfuse's older SDKs give a trace a UUID, which is stored without its dashes.
        hex_id = hex_id.replace("-", "")
    return hex_id if re.fullmatch(r"[0-9a-f]{16}|[0-9a-f]{32}", hex_id) else None


def find_terms(wanted: list[str], text: str) -> tuple[int, int] | None:
    """Returns the start and the end of where the index would match these terms in a normalised text."""
    if not wanted or not all(term in text for term in wanted):
        return None
    terms = []
    starts = []
    for match in _TERM.finditer(text):
        run, word = match.groups("")
        for offset, term in enumerate(_terms_in(run, word)):
            terms.append(term)
            starts.append(match.start() + offset)
    *whole, prefix = wanted
    for last in range(len(whole), len(terms)):
        first = last - len(whole)
        if terms[last].startswith(prefix) and terms[first:last] == whole:
            return starts[first], starts[last] + len(prefix)
    return None
