"""Stores recounted conversations, and moves the hourly tallies by the difference from their old rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from evalplatform.core.db.bulk_sql import delete_rows, insert_rows, update_rows
from monitoring.alerting.due import note_changes
from monitoring.counting.recounting import Recount
from monitoring.counting.sums import Sums, hour_of, sums_of
from monitoring.models import Checkpoint, CountedConversation, HourlyTally

CONVERSATION_COLUMNS = [field.name for field in CountedConversation._meta.fields]


class AppHour(NamedTuple):
    environment: str
    app: str
    hour: datetime


def store_counts(recounts: Sequence[Recount]) -> None:
    """The caller holds the `CountingLock`."""
    old_rows = [recount.old for recount in recounts if recount.old]
    new_rows = [recount.new for recount in recounts if recount.new]
    delete_rows(CountedConversation, [row.pk for row in old_rows])
    values = ([getattr(row, name) for name in CONVERSATION_COLUMNS] for row in new_rows)
    insert_rows(CountedConversation, CONVERSATION_COLUMNS, values)
    _store_checkpoints(recounts)
    note_changes((row.app, row.environment) for row in [*old_rows, *new_rows])

    differences: dict[AppHour, Sums] = defaultdict(Counter)
    for row in old_rows:
        differences[_app_hour_of(row)].subtract(sums_of(row))
    for row in new_rows:
        differences[_app_hour_of(row)].update(sums_of(row))
    _add_to_tallies(differences)


def _app_hour_of(conversation: CountedConversation) -> AppHour:
    return AppHour(conversation.environment, conversation.app, hour_of(conversation.ended_at))


def _store_checkpoints(recounts: Sequence[Recount]) -> None:
    rows = []
    for recount in recounts:
        if recount.outdates_checkpoints:
            of_trajectory = Checkpoint.objects.filter(trajectory_id=recount.trajectory_id)
            of_trajectory.filter(turn_count__gt=recount.kept_turns).delete()
        for totals in recount.checkpoints:
            rows.append((recount.trajectory_id, totals["calls"], totals))
    insert_rows(Checkpoint, ["trajectory_id", "turn_count", "totals"], rows)


def _add_to_tallies(differences: dict[AppHour, Sums]) -> None:
    # The whole key is named, so that the database can use its index.
    nearby = HourlyTally.objects.filter(
        environment__in={key.environment for key in differences},
        app__in={key.app for key in differences},
        hour__in={key.hour for key in differences},
    )
    stored = {AppHour(tally.environment, tally.app, tally.hour): tally for tally in nearby}
    added = []
    changed = []
    emptied = []
    for key, difference in differences.items():
        tally = stored.get(key)
        if tally:
            difference.update(tally.sums)
        sums = {name: count for name, count in difference.items() if count}
        if not tally:
            added.append((*key, sums))
        elif sums:
            changed.append((sums, tally.pk))
        else:
            emptied.append(tally.pk)
    insert_rows(HourlyTally, [*AppHour._fields, "sums"], added)
    update_rows(HourlyTally, ["sums"], changed)
    delete_rows(HourlyTally, emptied)
