"""Says what one conversation adds to a tally. Sums are whole numbers, so they add and subtract exactly.

| name | counts |
| --- | --- |
| `conversations`, `calls`, `unknown_cost_calls`, `timed_calls`, `duration_ms` | what its row has |
| `input_tokens` and the other counts, `fee` | what is known. A fee is in the units of `usage/money.py` |
| `known:fee`, `known:input_tokens`, … | the conversations for which that figure is known |
| `mark:NAME` | the conversations with that mark |
| `scored:NAME`, `negative:NAME` | those with such a score, and with a negative one |
| `decided:NAME` | those whose score is known to be negative, or known not to be |
| `prompt_version:VALUE`, `model:VALUE`, `release:VALUE` | those that ran under it |
"""

from collections import Counter
from datetime import UTC, datetime, timedelta

from evalplatform.usage.money import PLACES
from monitoring.models import CountedConversation

HOUR = timedelta(hours=1)

Sums = Counter[str]


def hour_of(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def sums_of(conversation: CountedConversation) -> dict[str, int]:
    sums = {
        "conversations": 1,
        "calls": conversation.calls,
        "unknown_cost_calls": conversation.unknown_cost_calls,
        "timed_calls": conversation.timed_calls,
        "duration_ms": conversation.duration_ms,
    }
    for name, count in conversation.tokens.items():
        sums[name] = count
        sums[f"known:{name}"] = 1
    if conversation.fee is not None:
        sums["fee"] = int(conversation.fee.scaleb(PLACES))
        sums["known:fee"] = 1
    for mark in conversation.marks:
        sums[f"mark:{mark}"] = 1
    for name, is_negative in conversation.scores.items():
        sums[f"scored:{name}"] = 1
        sums[f"decided:{name}"] = int(is_negative is not None)
        sums[f"negative:{name}"] = int(is_negative is True)
    for kind, values in conversation.traits.items():
        for value in values:
            sums[f"{kind}:{value}"] = 1
    return sums


def by_suffix(sums: Sums, prefix: str) -> dict[str, int]:
    """Returns the sums whose names are `prefix:…`, by what follows the colon."""
    found = {}
    for name, count in sums.items():
        kind, _colon, suffix = name.partition(":")
        if kind == prefix and suffix:
            found[suffix] = count
    return found
