"""Blanks what a model was asked and what it answered, in any table of completions."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from evalplatform.core.erasure.blanking import blank
from evalplatform.core.erasure.refusals import erased_refusal
from evalplatform.core.erasure.words import ERASED


def blank_completions(rows: QuerySet[Any], ids: Collection[int], **more: Any) -> None:
    """Times, charges and error codes stay. An error's text goes, since a provider may quote the request."""
    blank(rows, ids, output=ERASED, reasoning="", tool_calls=[], raw_output="", request={}, **more)
    blank(rows.exclude(error=""), ids, error=erased_refusal().detail)
