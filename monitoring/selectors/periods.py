"""Defines a period of time, and cuts it into the steps of a chart."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from django.utils import timezone

from monitoring.counting.sums import HOUR, hour_of

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
# A period up to this long is shown hour by hour, and a longer one day by day.
LONGEST_IN_HOURS = timedelta(days=3)
MAX_STEPS = 180
EARLIEST = datetime(1901, 1, 2, tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime | None = None
    """This moment is not included. Without it, the period takes in spans whose clock is ahead of ours too."""

    @classmethod
    def of(cls, since: datetime | None = None, until: datetime | None = None) -> "Period":
        """By default, a period is the last seven days."""
        return cls(since or (until or timezone.now()) - WEEK, until)

    @property
    def length(self) -> timedelta:
        return max((self.until or timezone.now()) - self.since, timedelta(0))

    def previous(self) -> "Period":
        """Returns the period that is as long as this one, and ends where this one begins."""
        length = min(self.length, max(self.since - EARLIEST, timedelta(0)))
        return Period(self.since - length, self.since)

    def steps(self) -> list["Period"]:
        starts = self.step_starts()
        return [Period(start, end) for start, end in zip(starts, [*starts[1:], self.until], strict=True)]

    def step_starts(self) -> list[datetime]:
        """Returns when each step of a chart begins. All but the first begin on a whole hour of UTC."""
        end = self.since + self.length
        starts = [self.since]
        if self.length <= LONGEST_IN_HOURS:
            while (start := hour_of(starts[-1]) + HOUR) < end:
                starts.append(start)
            return starts
        step = DAY * math.ceil(self.length / DAY / MAX_STEPS)
        day = timezone.localdate(self.since) + step
        # Where the zone is half an hour off UTC, a day of the chart begins half an hour after midnight.
        while (start := next_whole_hour(timezone.make_aware(datetime.combine(day, time.min)))) < end:
            starts.append(start)
            day += step
        return starts


def next_whole_hour(moment: datetime) -> datetime:
    """Returns the moment itself if it is a whole hour."""
    hour = hour_of(moment)
    return hour if hour == moment else hour + HOUR
