"""The one rule for which scores count as negative. It has no Django import.

A score is negative, is not, or cannot be told. A number on a scale that nobody has explained cannot be told:
a 1 is the best thumb and the worst star.
"""

import re
from dataclasses import dataclass

ScoreValue = bool | float | str

NEGATIVE_TEXT = re.compile(
    r"bad|poor|wrong|incorrect|negative|(?:thumbs?)?down|downvote|disliked?|(?:un|not)helpful|(?:un|dis)satisfied"
    r"|unresolved|fail(?:ed|ure)?|rejected|👎|很?差|差评|点?踩|不满意|不好|不喜欢|没用|无用|没帮助|未解决|错误|不通过|失败"
)
POSITIVE_TEXT = re.compile(
    r"good|great|right|correct|positive|(?:thumbs?)?up|upvote|liked?|helpful|satisfied|resolved|pass(?:ed)?"
    r"|success|accepted|👍|很?好|好评|点?赞|满意|喜欢|有用|有帮助|已解决|正确|通过|成功"
)
YES_OR_NO = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}

# A score with such a name asks whether something went wrong, so its yes is the bad answer.
FAULT_NAME = re.compile(
    r"hallucinat|toxic|harmful|unsafe|jailbr|injection|violat|irrelevan|inaccura|impolite|ungrounded|unfaithful|unhappy"
    r"|dissatisf|unsatisf|unresolved|disapprov|unaccept|\b(?:errors?|fail(?:ed|ure)?|flagged|leak(?:ed)?"
    r"|dislike[ds]?|downvoted?|thumbs? ?down|unhelpful|incorrect|wrong|rude|complaint|escalated)\b"
    r"|幻觉|有害|违规|错误|失败|投诉|点踩|差评|不满|不相关|不准确|不正确|未解决"
)
# A name such as `no_hallucination` or `error-free` turns the fault round again.
NEGATION = re.compile(r"\b(?:no|not|non|without|free)\b|\bnon(?=toxic)|无|没有")
# Under such a name the numbers 0 and 1 are taken for no and yes. A count of retries has them too.
APPROVAL_NAME = re.compile(
    r"thumb|feedback|helpful|useful|satisf|correct|resolved|success|\b(?:like[ds]?|(?:up)?voted?|pass(?:ed)?)\b"
    r"|赞|反馈|满意|好评|正确|通过|解决"
)
# Under such a name more is better, but a 1 may be one star. It is a yes only once a 0 or a -1 has been seen.
GRADE_NAME = re.compile(
    r"quality|accura|relevan|faithful|grounded|polite|approv|accept|sentiment|reaction|happy|good|csat"
    r"|\b(?:ratings?|rated|stars?|grade|review|valid|ok)\b|^(?:user |customer )?(?:score|eval|evaluation)$"
    r"|评分|评价|打分|质量|准确|相关|有用|帮助|采纳"
)


@dataclass(frozen=True)
class Scale:
    """What is known of the scores of one name: the numbers that were seen, and what the team says fails."""

    name: str
    lowest: float | None = None
    highest: float | None = None
    has_fractions: bool = False
    fails_at_or_below: float | None = None
    fails_at_or_above: float | None = None
    failing_texts: tuple[str, ...] = ()


def is_negative(value: ScoreValue, scale: Scale) -> bool | None:
    """Returns None if it cannot be told. What the team has said comes before every built-in rule."""
    if isinstance(value, str):
        return _is_negative_text(value, scale)
    if scale.fails_at_or_below is not None or scale.fails_at_or_above is not None:
        is_too_low = scale.fails_at_or_below is not None and value <= scale.fails_at_or_below
        is_too_high = scale.fails_at_or_above is not None and value >= scale.fails_at_or_above
        return is_too_low or is_too_high
    answer = value if isinstance(value, bool) else _as_yes_or_no(value, scale)
    return None if answer is None else answer == _names_a_fault(scale.name)


def _is_negative_text(text: str, scale: Scale) -> bool | None:
    word = _plain(text)
    if scale.failing_texts:
        return word in map(_plain, scale.failing_texts)
    if word in YES_OR_NO:
        return YES_OR_NO[word] == _names_a_fault(scale.name)
    if NEGATIVE_TEXT.fullmatch(word):
        return True
    return False if POSITIVE_TEXT.fullmatch(word) else None


def _as_yes_or_no(number: float, scale: Scale) -> bool | None:
    """Reads a number of a two-valued scale, which is 0 and 1, or -1 and 1."""
    name = _words(scale.name)
    lowest = number if scale.lowest is None else min(number, scale.lowest)
    highest = number if scale.highest is None else max(number, scale.highest)
    asks_yes_or_no = APPROVAL_NAME.search(name) or FAULT_NAME.search(name)
    if not asks_yes_or_no and not (GRADE_NAME.search(name) and lowest < 1):
        return None
    if scale.has_fractions or number % 1 or lowest < -1 or highest > 1:
        return None
    if number == 0 and lowest == -1:
        # Between -1 and 1, a 0 is no opinion.
        return None
    return number == 1


def _names_a_fault(name: str) -> bool:
    words = _words(name)
    if re.search(r"\bup\b.*\bdown\b|\blike\b.*\bdislike\b|\bpass\b.*\bfail\b|赞.*踩", words):
        # A name such as `thumbs_up_down` lists both answers.
        return False
    return bool(FAULT_NAME.search(words)) and not NEGATION.search(words)


def _words(name: str) -> str:
    """Returns `userFeedback` or `user_feedback` as `user feedback`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).casefold()


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", "", text).casefold()
