"""Folds new ledger rows into daily tallies, so that a report need not read every row."""

import struct
from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.db.models import BigIntegerField
from django.db.models.functions import Cast

from evalplatform.jobs.events import locked_stream
from evalplatform.usage.counts import TOKEN_FIELDS
from evalplatform.usage.models import LedgerEntry, Outcome, Tally
from evalplatform.usage.money import SPLIT
from evalplatform.usage.periods import day_of, start_of

COUNTS = ["calls", "errors", "unknown_cost_calls", "with_input", "with_output", "with_fee"]
SUMS = [*COUNTS, *TOKEN_FIELDS, "money_high", "money_low"]
PACKED_SUMS = struct.Struct(f"<{len(SUMS)}q")
ROWS_AT_ONCE = 2000
LOCK = "tallies"

Key = tuple[date, str, int, str]


def catch_up() -> None:
    while tally_some():
        pass


def tally_some() -> bool:
    """Whether there was anything to do. Each step is short, because it holds SQLite's write lock."""
    if Tally.objects.values_list("time_zone", flat=True).first() not in (None, settings.TIME_ZONE):
        forget()
    new = LedgerEntry.objects.filter(tallied=False).order_by("pk")
    if not new.exists():
        return False
    with locked_stream(LOCK):
        rows = list(
            new.annotate(units=Cast("fee", BigIntegerField())).values(
                "pk",
                "at",
                "model",
                "user_id",
                "source",
                "outcome",
                "broken_attempts",
                "latency_ms",
                "units",
                *TOKEN_FIELDS,
            )[:ROWS_AT_ONCE]
        )
        groups: dict[Key, list[Any]] = defaultdict(list)
        for row in rows:
            groups[day_of(row["at"]), row["model"], row["user_id"], row["source"]].append(row)
        _add(groups)
        LedgerEntry.objects.filter(pk__in=[row["pk"] for row in rows]).update(tallied=True)
    return True


def _add(groups: dict[Key, list[Any]]) -> None:
    stored = Tally.objects.filter(day__in={key[0] for key in groups})
    known = {
        key[:4]: key[4:] for key in stored.values_list("day", "model", "user", "source", "sums", "latencies")
    }
    tallies = []
    for key, rows in groups.items():
        sums, latencies = known.get(key, (bytes(PACKED_SUMS.size), b""))
        columns = zip(PACKED_SUMS.unpack(sums), *map(_contribution, rows), strict=True)
        times = [
            row["latency_ms"]
            for row in rows
            if row["outcome"] == Outcome.OK and row["latency_ms"] is not None
        ]
        tallies.append(
            Tally(
                **dict(zip(("day", "model", "user_id", "source"), key, strict=True)),
                time_zone=settings.TIME_ZONE,
                sums=PACKED_SUMS.pack(*map(sum, columns)),
                latencies=bytes(latencies) + struct.pack(f"<{len(times)}I", *times),
            )
        )
    Tally.objects.bulk_create(
        tallies,
        update_conflicts=True,
        unique_fields=["day", "model", "user", "source"],
        update_fields=["sums", "latencies"],
    )


def _contribution(row: dict[str, Any]) -> tuple[int, ...]:
    return (
        1,
        row["outcome"] == Outcome.ERROR,
        row["units"] is None or row["broken_attempts"] > 0,
        row["input_tokens"] is not None,
        row["output_tokens"] is not None,
        row["units"] is not None,
        *(row[name] or 0 for name in TOKEN_FIELDS),
        *divmod(row["units"] or 0, SPLIT),
    )


def forget(day: date | None = None) -> None:
    """Have one day, or every day, tallied again."""
    tallies, entries = Tally.objects.all(), LedgerEntry.objects.filter(tallied=True)
    if day:
        tallies = tallies.filter(day=day)
        entries = entries.filter(at__gte=start_of(day), at__lt=start_of(day + timedelta(days=1)))
    with locked_stream(LOCK):
        tallies.delete()
        entries.update(tallied=False)
