"""Erases an end user from core's own tables: the audit trail and the responses kept for repeats."""

from django.db.models import Q

from evalplatform.core.erasure.blanking import blank, remove_quotations
from evalplatform.core.erasure.registry import Erasure, Holder, Stage
from evalplatform.core.erasure.words import ERASED
from evalplatform.core.models import AuditEntry, IdempotentRequest


def _erase_quotations(erasure: Erasure) -> None:
    with_remarks = AuditEntry.objects.filter(Q(detail__has_key="reason") | Q(detail__has_key="note"))
    remove_quotations(erasure.words, with_remarks, "detail")


def _erase_responses(erasure: Erasure) -> None:
    if erasure.size:
        # The responses are encrypted, so there is no telling which of them quote this person.
        answered = IdempotentRequest.objects.exclude(response__in=["", ERASED])
        blank(answered, list(answered.values_list("pk", flat=True)), response=ERASED)


QUOTATIONS = Holder(erase=_erase_quotations, stage=Stage.QUOTATIONS)
RESPONSES = Holder(erase=_erase_responses, stage=Stage.RECORDS)
