"""The writes by which the apps erase. Each uses short transactions, so that no other writer waits long."""

import time
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from django.contrib.admin.models import LogEntry
from django.db import connection
from django.db.models import Model, QuerySet

from evalplatform.core.db.bulk_sql import chunks
from evalplatform.core.erasure.words import ERASED, Words
from evalplatform.core.models import AuditEntry

Rows = TypeVar("Rows", bound=QuerySet[Any])
ROWS_AT_ONCE = 200
# SQLite's other writers get their turn in this gap.
GAP_SECONDS = 0.003


def in_parts(rows: Rows, ids: Collection[int]) -> Iterator[Rows]:
    """Yields the rows that have these ids, a few at a time."""
    for chunk in chunks(sorted(ids), ROWS_AT_ONCE):
        yield rows.filter(pk__in=chunk)
        if len(chunk) == ROWS_AT_ONCE and not connection.in_atomic_block:
            time.sleep(GAP_SECONDS)


def each_row(rows: QuerySet[Any], ids: Collection[int]) -> Iterator[Any]:
    for part in in_parts(rows, ids):
        yield from part.order_by("pk")


def blank(rows: QuerySet[Any], ids: Collection[int], **fields: Any) -> None:
    for part in in_parts(rows, ids):
        part.update(**fields)


def blank_texts(rows: QuerySet[Any], ids: Collection[int], *names: str) -> None:
    """Puts `ERASED` into each of these fields, except where it is empty."""
    for name in names:
        blank(rows.exclude(**{name: ""}), ids, **{name: ERASED})


def remove_quotations(words: Words, rows: QuerySet[Any], *names: str) -> None:
    """Takes the words out of these fields, which hold text or JSON. What others wrote around them stays."""
    if not words:
        return
    for part in in_parts(rows, list(rows.values_list("pk", flat=True))):
        for pk, *values in part.values_list("pk", *names):
            changes = {}
            for name, value in zip(names, values, strict=True):
                cleaned = words.removed_from(value)
                if cleaned != value:
                    changes[name] = cleaned
            if changes:
                rows.model._default_manager.filter(pk=pk).update(**changes)


def audit_entries(action: str, ids: Collection[int]) -> Iterator[QuerySet[AuditEntry]]:
    """Yields, in parts, the entries about these rows whose action starts with `action`."""
    for chunk in chunks(ids):
        yield AuditEntry.objects.filter(action__startswith=action, target_id__in=chunk)


def blank_names_in_logs(model: type[Model], ids: Collection[int], *, action: str) -> None:
    """Blanks what the audit trail and Django admin's own log call these rows."""
    for entries in audit_entries(action, ids):
        AuditEntry.objects.filter(pk__in=list(entries.values_list("pk", flat=True))).update(target=ERASED)
    logged = LogEntry.objects.filter(
        content_type__app_label=model._meta.app_label, content_type__model=model._meta.model_name
    )
    for chunk in chunks(ids):
        logged.filter(object_id__in=[str(pk) for pk in chunk]).update(object_repr=ERASED)
