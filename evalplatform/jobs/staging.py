"""Makes a large write in many short transactions, while readers still see all of it or none.

New rows are inserted hidden, and one last transaction shows them all. Rows that are to go are marked, one
last transaction hides them all, and they are deleted afterwards. Whatever is hidden when a write ends is
deleted, whether it was finished, was refused or lost its process.
"""

import logging
import math
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connection, models, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.db.bulk_sql import PreparedRows, chunks, delete_rows, update_among
from evalplatform.core.db.connections import release_connection
from evalplatform.core.errors import Conflict
from evalplatform.core.web.stale import final_transaction, run_final_check
from evalplatform.jobs.models import Staged, Staging

logger = logging.getLogger(__name__)

ROWS_PER_STEP = 2000
# A write that has been silent for this long gives way to another that waits for its place.
GIVES_WAY_AFTER = timedelta(minutes=1)
ABANDONED_AFTER = timedelta(minutes=10)
WAIT_SECONDS = 120
POLL_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 0.02
PERIODIC_DISCARD_SECONDS = 1


class ShortTransactions:
    """Leaves a gap between one transaction and the next, in which SQLite's other writers get their turn."""

    def __init__(self) -> None:
        self._next_start = 0.0

    def wait_for_gap(self) -> None:
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(max(0, self._next_start - time.monotonic()))

    @contextmanager
    def next(self) -> Iterator[None]:
        self.wait_for_gap()
        began = time.monotonic()
        with transaction.atomic():
            yield
        ended = time.monotonic()
        self._next_start = ended + min(ended - began, LONGEST_PAUSE_SECONDS)


class StagedWrite:
    """Its last call is `finishing`. Without that call, nothing that it did is ever seen."""

    def __init__(self, staging: Staging) -> None:
        self.id = staging.pk
        self._removes = not staging.is_hiding
        self._transactions = ShortTransactions()

    def _renew(self) -> None:
        """This also locks the row, so that the write cannot be given up in the middle of a transaction."""
        still_held = Staging.objects.filter(pk=self.id, renewed_at__isnull=False)
        if not still_held.update(renewed_at=timezone.now()):
            detail = _("This took too long and gave way to another change, so nothing was done. Try again.")
            raise Conflict(detail, code="busy")

    @contextmanager
    def step(self) -> Iterator[None]:
        """Opens one short transaction. A row that is inserted in it must have this write's id."""
        with self._transactions.next():
            self._renew()
            yield

    def insert(self, model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Inserts hidden rows. Those of a model that is not `Staged` must belong to a hidden row."""
        for chunk in chunks(rows, ROWS_PER_STEP):
            prepared = PreparedRows(model, names, chunk)
            hiding = {"staging_id": [self.id] * len(chunk)} if issubclass(model, Staged) else {}
            with self.step():
                prepared.insert(**hiding)

    def remove(self, model: type[Staged], ids: Iterable[int]) -> None:
        for chunk in chunks(sorted(ids), ROWS_PER_STEP):
            with self.step():
                update_among(model._base_manager.all(), chunk, staging_id=self.id)

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """Opens the transaction in which the write takes effect. Queries within it see that effect."""
        self._transactions.wait_for_gap()
        with final_transaction():
            self._renew()
            staging = Staging.objects.filter(pk=self.id)
            if self._removes:
                staging.update(is_hiding=True)
            else:
                staging.delete()
            yield


@contextmanager
def staged_write(place: str = "", *, removes: bool = False) -> Iterator[StagedWrite]:
    """Starts a write that adds rows, or one that removes them, once no other is writing to the place."""
    staging = _take_place(place, is_hiding=not removes)
    try:
        yield StagedWrite(staging)
    finally:
        try:
            _discard(Staging.objects.filter(pk=staging.pk))
        except DatabaseError as error:
            logger.warning("The hidden rows of a large write will be deleted later: %s", error)


@contextmanager
def taking_turns(place: str) -> Iterator[None]:
    """Keeps other large writes from the place, for a change whose transactions each take effect at once."""
    with staged_write(place, removes=True):
        run_final_check()
        yield


def _take_place(place: str, *, is_hiding: bool) -> Staging:
    own_id = secrets.randbits(63)
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        fields = {"id": own_id, "is_hiding": is_hiding, "renewed_at": timezone.now()}
        staging, is_own = Staging.objects.get_or_create(place=place or str(own_id), defaults=fields)
        if is_own:
            return staging
        _discard(_silent_for(GIVES_WAY_AFTER).filter(pk=staging.pk))
        if connection.in_atomic_block:
            # The other write may need a lock that this transaction holds.
            break
        release_connection()
        time.sleep(POLL_SECONDS)
    raise Conflict(_("Another large change is being made here. Try again when it has ended."), code="busy")


def _silent_for(duration: timedelta) -> models.QuerySet[Staging]:
    return Staging.objects.filter(Q(renewed_at__lt=timezone.now() - duration) | Q(renewed_at=None))


def _discard(stagings: models.QuerySet[Staging], *, deadline: float = math.inf) -> None:
    """Ends these writes, and deletes what they hide. Several processes may do so at once."""
    for staging_id in list(stagings.values_list("pk", flat=True)):
        # The update repeats the condition, so a write that has just been renewed goes on.
        if not stagings.filter(pk=staging_id).update(renewed_at=None):
            continue
        ended = Staging.objects.filter(pk=staging_id)
        if ended.filter(is_hiding=True).exists():
            transactions = ShortTransactions()
            for model, ids in _hidden_rows(staging_id):
                with transactions.next():
                    delete_rows(model, ids)
                if time.monotonic() > deadline:
                    return
        ended.delete()


def _hidden_rows(staging_id: int) -> Iterator[tuple[type[models.Model], list[int]]]:
    """Yields the ids of a write's rows, a step's worth at a time, in the order in which to delete them."""
    for model in apps.get_models():
        if issubclass(model, Staged):
            hidden = model._base_manager.filter(staging_id=staging_id)
            for rows in model.rows_to_discard(hidden):
                for ids in chunks(sorted(rows.order_by().values_list("pk", flat=True)), ROWS_PER_STEP):
                    yield rows.model, ids


def discard_abandoned() -> None:
    """Clears up after a process that died. The supervisor waits for this task, so each call does a little."""
    _discard(_silent_for(ABANDONED_AFTER), deadline=time.monotonic() + PERIODIC_DISCARD_SECONDS)
