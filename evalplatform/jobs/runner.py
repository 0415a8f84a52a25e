"""Keeps many leased rows of one lane in flight on asyncio."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from channels.db import database_sync_to_async

from evalplatform.core.db.connections import DATABASE_AWAY
from evalplatform.core.errors import MustWait, Refusal
from evalplatform.core.text.phrases import phrase as _
from evalplatform.core.web.languages import for_the_record
from evalplatform.jobs import lanes, leases
from evalplatform.jobs.models import Work
from evalplatform.jobs.registry import WorkKind, work_kinds

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
AWAY_SECONDS = 0.5
# A row that is claimed more often than this, and never settled, is probably what kills its workers.
MAX_CLAIMS = 5


@dataclass(eq=False)
class RunningJob:
    kind: WorkKind
    row: Work
    task: asyncio.Task[None]


@dataclass
class LeaseChanges:
    """It holds what one trip to the database has found."""

    lost: list[Work] = field(default_factory=list)
    claimed: list[tuple[WorkKind, Work]] = field(default_factory=list)


class Runner:
    """Claims a lane's due rows, and performs each in a task of its own.

    It calls `on_claiming` at each poll. After `claim_seconds` it queues a successor, calls `on_draining`,
    and only finishes the rows that it holds.
    """

    def __init__(
        self,
        lane: str,
        *,
        claim_seconds: float = math.inf,
        on_claiming: Callable[[], None] = lambda: None,
        on_draining: Callable[[], None] = lambda: None,
    ) -> None:
        self.lane = lane
        self._on_claiming = on_claiming
        self._on_draining = on_draining
        self._jobs: set[RunningJob] = set()
        # For each kind and resource, so many more jobs may end before it is worth claiming again.
        self._endings_until_claim: Counter[tuple[WorkKind, int]] = Counter()
        self._should_poll = asyncio.Event()
        self._claim_until = time.monotonic() + claim_seconds
        self._renew_at = 0.0
        self._is_claiming = True

    async def run(self) -> None:
        """Returns when nothing is due or running. If it is cancelled, it hands back the rows it holds."""
        try:
            while True:
                self._should_poll.clear()
                was_idle = not self._jobs
                if self._is_claiming:
                    self._on_claiming()
                try:
                    await self._poll()
                    pause = POLL_SECONDS
                except DATABASE_AWAY as error:
                    logger.warning("The database is not answering: %s", error)
                    # The leases are running out meanwhile, so the next poll renews them.
                    self._renew_at = 0
                    pause = AWAY_SECONDS
                if was_idle and not self._jobs:
                    return
                timer = asyncio.get_running_loop().call_later(pause, self._should_poll.set)
                await self._should_poll.wait()
                timer.cancel()
        finally:
            await self._hand_back()

    async def _poll(self) -> None:
        jobs = list(self._jobs)
        changes = await database_sync_to_async(self._update_leases)(jobs)
        # A row that was lost and claimed again equals its old self, so identity is what counts.
        lost = {id(row) for row in changes.lost}
        for job in jobs:
            if id(job.row) in lost and not job.task.cancelling():
                job.task.cancel()
        for kind, row in changes.claimed:
            self._start_job(kind, row)
        running = Counter((job.kind, job.row.resource) for job in self._jobs)
        self._endings_until_claim = Counter({key: count // 3 for key, count in running.items()})

    def _start_job(self, kind: WorkKind, row: Work) -> None:
        task = asyncio.create_task(self._perform_for_the_record(kind, row))
        job = RunningJob(kind, row, task)
        task.add_done_callback(partial(self._on_job_done, job))
        self._jobs.add(job)

    def _on_job_done(self, job: RunningJob, task: asyncio.Task[None]) -> None:
        self._jobs.discard(job)
        key = (job.kind, job.row.resource)
        self._endings_until_claim[key] -= 1
        has_enough_claimed = job.kind.claims_ahead and self._endings_until_claim[key] > 0
        if not has_enough_claimed or not self._jobs:
            self._should_poll.set()

    def _update_leases(self, jobs: list[RunningJob]) -> LeaseChanges:
        """Learns which rows were taken away, renews the rest and claims more, in one trip to the database."""
        now = time.monotonic()
        is_renewal = now >= self._renew_at
        if is_renewal:
            lanes.record_heartbeat(self.lane)
            self._renew_at = now + leases.RENEW_SECONDS
        if self._is_claiming and now >= self._claim_until:
            lanes.wake(self.lane)
            self._is_claiming = False
            self._on_draining()

        changes = LeaseChanges()
        for kind in work_kinds:
            rows = _rows_of(kind, jobs)
            if rows:
                if is_renewal:
                    leases.renew(rows)
                changes.lost += leases.lost(rows)
            if self._is_claiming:
                in_flight = Counter(row.resource for row in rows)
                for row in leases.claim(kind, self.lane, in_flight):
                    changes.claimed.append((kind, row))
        return changes

    async def _perform_for_the_record(self, kind: WorkKind, row: Work) -> None:
        with for_the_record():
            await self._perform(kind, row)

    async def _perform(self, kind: WorkKind, row: Work) -> None:
        """Performs a row, and pauses or fails it if that raises."""
        # A row's own name may need a query.
        name = f"{row._meta.label} {row.pk}"
        lease = row.lease
        try:
            if row.claims > MAX_CLAIMS:
                detail = _("Workers stopped %(count)d times while doing this.") % {"count": MAX_CLAIMS}
                raise Refusal(detail, code="internal")
            await kind.perform(row)
        except leases.LeaseLost:
            pass
        except DATABASE_AWAY as error:
            logger.warning("%s is left to its next lease: %s", name, error)
        except Refusal as refusal:
            if kind.pause and isinstance(refusal, MustWait):
                await database_sync_to_async(kind.pause)(row, refusal)
            else:
                await database_sync_to_async(kind.fail)(row, refusal)
        except Exception:
            logger.exception("%s failed", name)
            # A `finish` that was rolled back has cleared the lease of this object, but not of its row.
            row.lease = lease
            detail = _("An internal error stopped this. The server's log has the cause.")
            await database_sync_to_async(kind.fail)(row, Refusal(detail, code="internal"))

    async def _hand_back(self) -> None:
        jobs = list(self._jobs)
        tasks = [job.task for job in jobs]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for kind in work_kinds:
            rows = _rows_of(kind, jobs)
            if rows:
                await database_sync_to_async(leases.release)(rows)


def _rows_of(kind: WorkKind, jobs: list[RunningJob]) -> list[Work]:
    return [job.row for job in jobs if job.kind is kind]
