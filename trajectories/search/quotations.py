"""Tells whether a text that someone typed quotes any stored conversation."""

import re

from evalplatform.core.erasure.words import passages_in
from trajectories import search
from trajectories.models import Content
from trajectories.search.terms import query_terms

_IN_QUOTATION_MARKS = re.compile(r"[\"“‘「『]([^\"”’」』]+)")


def quotes_a_conversation(text: str) -> bool:
    """What stands in quotation marks is looked for by itself too, since it may be a short message."""
    passages = set(passages_in(text))
    for quoted in _IN_QUOTATION_MARKS.findall(text):
        passages.update(passages_in(quoted))
    for passage in passages:
        terms = query_terms(passage)
        if terms and Content.objects.filter(pk__in=search.backend().matching(terms)).exists():
            return True
    return False
