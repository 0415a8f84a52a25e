"""The cap on a provider's calls in flight, which holds across processes because each call is a row."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta
from typing import Any
from weakref import WeakKeyDictionary

from channels.db import database_sync_to_async
from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone

from evalplatform.gateway.models import Provider, Slot
from evalplatform.jobs.leases import RENEW_SECONDS, lease_end
from evalplatform.usage.models import LedgerEntry, Outcome

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05
RIGHT_OF_WAY = timedelta(seconds=0.3)

_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[tuple[int, bool], asyncio.Lock]] = (
    WeakKeyDictionary()
)


def capacity(provider_id: int) -> int:
    return Provider.objects.filter(pk=provider_id).values_list("max_concurrency", flat=True).first() or 1


async def acquire(slot: Slot, *, interactive: bool) -> None:
    """Wait until `slot` is saved. Of a process's waiting calls, only the first asks the database."""
    queues = _queues.setdefault(asyncio.get_running_loop(), {})
    async with queues.setdefault((slot.provider_id, interactive), asyncio.Lock()):
        while True:
            asking = asyncio.ensure_future(database_sync_to_async(_try_to_take)(slot, interactive))
            try:
                if await asyncio.shield(asking):
                    return
            except asyncio.CancelledError:
                if await asking:
                    await database_sync_to_async(slot.delete)()
                raise
            await asyncio.sleep(POLL_SECONDS)


@transaction.atomic
def _try_to_take(slot: Slot, interactive: bool) -> bool:
    provider = Provider.objects.filter(pk=slot.provider_id)
    cap, wanted_until = (
        provider.select_for_update(no_key=True).values_list("max_concurrency", "wanted_until").get()
    )
    now = timezone.now()
    if not interactive and wanted_until and wanted_until > now:
        return False
    if Slot.objects.filter(provider_id=slot.provider_id, lease_end__gt=now).count() >= cap:
        if interactive:
            provider.update(wanted_until=now + RIGHT_OF_WAY)
        return False
    slot.started_at, slot.lease_end = now, lease_end()
    slot.save()
    return True


async def keep_alive(slot: Slot) -> None:
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        with suppress(DatabaseError):
            await database_sync_to_async(Slot.objects.filter(pk=slot.pk).update)(lease_end=lease_end())


def settle(slot: Slot, **outcome: Any) -> None:
    """Free the slot and write its call's one ledger row, inside the caller's transaction."""
    row = {name: getattr(slot, name) for name in ("user_id", "source", "origin_kind", "origin_id", "model")}
    row["at"] = slot.started_at
    was_in_flight, _ = Slot.objects.filter(pk=slot.pk).delete()
    if was_in_flight:
        LedgerEntry.objects.create(**row, **outcome)
    elif outcome["outcome"] != Outcome.LOST:
        # The process only stalled, and its call was written off meanwhile: now the cost is known.
        LedgerEntry.objects.filter(**row, outcome=Outcome.LOST).update(**outcome)


def write_off_lost_calls() -> None:
    for slot in Slot.objects.filter(lease_end__lte=timezone.now()):
        with transaction.atomic():
            settle(slot, outcome=Outcome.LOST)
