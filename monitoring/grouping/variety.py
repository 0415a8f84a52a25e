"""Puts examples in an order in which each is as unlike the earlier ones as can be."""

import re
from collections.abc import Iterator, Sequence

from trajectories.redaction.stand_ins import STAND_IN
from trajectories.search.terms import terms_of

COMPARED_LENGTH = 1000


def most_varied_first(texts: Sequence[str]) -> Iterator[int]:
    """Yields the position of every text, beginning with 0. In a tie, the earlier text comes first."""
    terms = [_words_in(text) for text in texts]
    # For each text that is left, this is its likeness to the nearest one that has been yielded.
    likeness = dict.fromkeys(range(len(texts)), 0.0)
    while likeness:
        chosen = min(likeness, key=likeness.__getitem__)
        del likeness[chosen]
        yield chosen
        for position, so_far in likeness.items():
            likeness[position] = max(so_far, _shared_part(terms[chosen], terms[position]))


def _words_in(text: str) -> set[str]:
    """Two questions that differ only in an order's number are alike, so ids and stand-ins are left out."""
    start = re.sub(STAND_IN, " ", text[:COMPARED_LENGTH])
    return {term for term in terms_of(start) if not any(map(str.isdigit, term))}


def _shared_part(first: set[str], second: set[str]) -> float:
    either = first | second
    return len(first & second) / len(either) if either else 1.0
