"""Keeps track of which servers are running on this database, on any machine."""

import socket
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform import __version__
from evalplatform.core.db.faults import unless_unwritable
from evalplatform.core.errors import Conflict
from evalplatform.jobs.leases import LEASE
from evalplatform.operations.models import Presence

FORGOTTEN_AFTER = timedelta(days=1)


@contextmanager
def present(*, has_web: bool, has_workers: bool) -> Iterator[Callable[[], None]]:
    """Marks this server as running. It yields a heartbeat, which must be called every few seconds."""
    row = Presence(
        id=uuid.uuid4(),
        host=socket.gethostname(),
        version=__version__,
        has_web=has_web,
        has_workers=has_workers,
    )

    def heartbeat() -> None:
        row.seen_at = timezone.now()
        row.save()

    with unless_unwritable():
        # A server that was killed leaves its row behind.
        Presence.objects.filter(seen_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()
        heartbeat()
    try:
        yield heartbeat
    finally:
        with suppress(DatabaseError):
            row.delete()


def running() -> QuerySet[Presence]:
    return Presence.objects.filter(seen_at__gt=timezone.now() - LEASE)


def require_all_stopped() -> None:
    if Presence._meta.db_table not in connection.introspection.table_names():
        return
    hosts = set(running().values_list("host", flat=True))
    if hosts:
        detail = _(
            "A server is using this database, on %(hosts)s. Stop it first. "
            "One that was killed counts for %(seconds)d more seconds."
        )
        raise Conflict(detail % {"hosts": ", ".join(sorted(hosts)), "seconds": LEASE.seconds})
