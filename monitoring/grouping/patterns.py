"""Turns an error's message into its pattern, in which a `*` stands for each id, number and given value."""

import re
import unicodedata
from collections.abc import Iterable

from trajectories.redaction.stand_ins import STAND_IN

BLANK = "*"
MAX_MESSAGE_LENGTH = 1000
MAX_PATTERN_LENGTH = 200

# Chinese has no spaces, so `\b` and `\w` would take a whole sentence for part of an id.
LETTER_OR_DIGIT = "0-9A-Za-z０-９Ａ-Ｚａ-ｚ"
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}"
CHINESE_NUMERAL = "[零〇一二两三四五六七八九十百千万亿]+"

# At each place in a message, the first of these that matches decides. A group named `keep…` is kept.
VARIABLE_PARTS = re.compile(
    rf"""
    # A status or an error code names the cause, though it is a number.
      (?P<keep_status>(?i:(?:http(?:/[\d.]+|\ ?error)?|status(?:[ _]code)?|状态码))
        [\s:：=]{{0,3}}[45]\d\d(?!\d))
    | (?P<keep_code>(?i:(?:error[ _]code|errno|exit[ ]code|mcp[ ]error|错误代?码))
        [\s:：=]{{0,3}}-?\d{{1,6}}(?![{LETTER_OR_DIGIT}_-]))
    | (?P<keep_reason>(?<![\w.-])[45]\d\d\ (?:Bad|Unauthorized|Forbidden|Not\ Found|Too\ Many
        |Internal|Service|Gateway|Client\ Error|Server\ Error)\b)
    # Redaction may have replaced an id.
    | {STAND_IN}
    # An address keeps its host.
    | (?P<keep_host>https?://[A-Za-z][A-Za-z.-]*+(?!\d))(?P<path>[!#-&(-;=?-~]*)
    | https?://[!#-&(-;=?-~]+
    | [{LETTER_OR_DIGIT}_.+-]++@[{LETTER_OR_DIGIT}.-]*[A-Za-z]
    | (?<![{LETTER_OR_DIGIT}])(?:[A-Z]:\\|~?\.{{0,2}}/)[{LETTER_OR_DIGIT}_.-]+
        (?:[/\\][{LETTER_OR_DIGIT}_.-]+)+
    | \b(?:{WEEKDAY},?\ )?(?:\d\d?\ {MONTH}\b|{MONTH}\ \d\d?(?:st|nd|rd|th)?\b)
    # Some ids have no digit: `req_AbCdEfGh`, `#QWERTY`, and whatever follows “id:”.
    | \b[a-z]{{2,10}}_(?=[a-z]*[A-Z])[{LETTER_OR_DIGIT}]{{8,}}
    | \#[{LETTER_OR_DIGIT}][{LETTER_OR_DIGIT}_-]*
    | (?P<keep_label>(?<![A-Za-z])(?i:id)[:=]\ ?)(?P<id>[{LETTER_OR_DIGIT}_-]+)
    | (?<=第){CHINESE_NUMERAL} | {CHINESE_NUMERAL}(?=[个件次条元张位页天秒台份笔名人])
    | (?P<word>-?[{LETTER_OR_DIGIT}]++(?:[-_.]++[{LETTER_OR_DIGIT}]++)*+)
    """,
    re.VERBOSE,
)
# An apostrophe inside a word opens no quotation.
QUOTED = re.compile(
    r"""(?<![A-Za-z])'[^']{1,200}'(?![A-Za-z])|"[^"]{1,200}"|`[^`]{1,200}`"""
    r"|[“‘「『《][^”’」』》]{1,200}[”’」』》]"
)
# These are how programs name a field, a function, a class or a constant.
NAME_IN_CODE = re.compile(r"[a-z_][A-Za-z_.]*|(?:[A-Z][a-z]+){2,}|[A-Z]+(?:_[A-Z]+)+")
STATUS_LINE = re.compile(r"[45]\d\d [A-Z][A-Za-z ]+")
PLAIN_WORDS = re.compile(r"[a-z ]+")
BLANKS_IN_A_ROW = re.compile(r"\*(?:[\s,，、:/+'\"-]*\*)+")
PLURAL_AFTER_BLANK = re.compile(r"(\* [a-z]+?)(?:\(s\)|s\b)")
NOT_A_LETTER = re.compile(r"[\W_]+")


def pattern_of(message: str, given: Iterable[str] = ()) -> str:
    """`given` holds the texts that the failed call was given, which an error often repeats."""
    message = message[:MAX_MESSAGE_LENGTH]
    repeated = {value for value in given if len(value) > 1 and value in message and value != message}
    pattern = QUOTED.sub(lambda quoted: _blank_quoted(quoted[0], repeated), message)
    # A value may be part of a longer one, which must go first.
    for value in sorted(repeated, key=lambda value: (-len(value), value)):
        # A plain word such as “economy” may just as well be part of the error's own sentence.
        if not PLAIN_WORDS.fullmatch(value) and not value.isdigit():
            on_its_own = rf"(?<![{LETTER_OR_DIGIT}_-]){re.escape(value)}(?![{LETTER_OR_DIGIT}_-])"
            pattern = re.sub(on_its_own, BLANK, pattern)
    pattern = VARIABLE_PARTS.sub(_blank_variable, pattern)
    return BLANKS_IN_A_ROW.sub(BLANK, pattern)[:MAX_PATTERN_LENGTH]


def _blank_quoted(quoted: str, repeated: set[str]) -> str:
    """A missing field `'price'` is another cause than `'sku'`. An unknown city `'Paris'` is not."""
    inner = quoted[1:-1]
    names_the_cause = NAME_IN_CODE.fullmatch(inner) or STATUS_LINE.fullmatch(inner)
    if inner not in repeated and (names_the_cause or inner.startswith("http")):
        return quoted
    return quoted[0] + BLANK + quoted[-1]


def _blank_variable(match: re.Match[str]) -> str:
    if word := match["word"]:
        has_digit = any(character.isdigit() for character in word)
        return BLANK if has_digit else word
    if match["keep_host"]:
        return match["keep_host"] + ("/" + BLANK if match["path"] else "")
    if match["keep_label"]:
        return match["keep_label"] + BLANK
    return match["keep_status"] or match["keep_code"] or match["keep_reason"] or BLANK


def comparable(pattern: str) -> str:
    """Returns the same for patterns that differ only in case, spaces, punctuation or a counted plural."""
    folded = unicodedata.normalize("NFKC", pattern).casefold()
    return NOT_A_LETTER.sub("", PLURAL_AFTER_BLANK.sub(r"\1", folded))
