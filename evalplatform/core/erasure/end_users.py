"""Remembers whose words a copied row held, so that its copies can be erased after it has been deleted."""

import hashlib
from collections.abc import Collection, Iterable

from django.db.models import QuerySet

from evalplatform.core.db.bulk_sql import chunks
from evalplatform.core.models import CopiedSource

UNFINISHED = "erasing:"


def _digest(end_user: str) -> str:
    """It takes no key, so that it still works in a backup that is restored without the server's secret."""
    return hashlib.sha256(end_user.encode()).hexdigest()


def remember(kind: str, source_id: int, end_users: Iterable[str]) -> None:
    digests = ["", *(_digest(end_user) for end_user in end_users)]
    rows = [CopiedSource(kind=kind, source_id=source_id, end_user_digest=digest) for digest in digests]
    CopiedSource.objects.bulk_create(rows, ignore_conflicts=True)


def copied_ids(kind: str) -> "QuerySet[CopiedSource, int]":
    return CopiedSource.objects.filter(kind=kind, end_user_digest="").values_list("source_id", flat=True)


def copied_ids_of(kind: str, end_users: Iterable[str]) -> list[int]:
    digests = [_digest(end_user) for end_user in end_users]
    theirs = CopiedSource.objects.filter(kind=kind, end_user_digest__in=digests)
    return list(theirs.values_list("source_id", flat=True))


def forget(kind: str, source_ids: Collection[int]) -> None:
    """Forgets whose these rows were. That they were copied stays known."""
    named = CopiedSource.objects.filter(kind=kind).exclude(end_user_digest="")
    known = set(named.values_list("source_id", flat=True))
    for chunk in chunks(known.intersection(source_ids)):
        named.filter(source_id__in=chunk).delete()


def note_unfinished(kind: str, ids: Collection[int], end_user: str) -> None:
    """Notes the rows that an erasure is about to blank, for the next one to finish if it is cut short."""
    digest = _digest(end_user)
    for chunk in chunks(ids):
        rows = [CopiedSource(kind=UNFINISHED + kind, source_id=pk, end_user_digest=digest) for pk in chunk]
        CopiedSource.objects.bulk_create(rows, ignore_conflicts=True)


def unfinished_ids(kind: str, end_user: str) -> list[int]:
    return copied_ids_of(UNFINISHED + kind, [end_user])


def forget_unfinished(end_user: str) -> None:
    CopiedSource.objects.filter(kind__startswith=UNFINISHED, end_user_digest=_digest(end_user)).delete()
