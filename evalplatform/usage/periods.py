"""Days and months in the installation's time zone."""

from datetime import date, datetime, time, timedelta

from django.utils import timezone


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone())


def day_of(moment: datetime) -> date:
    return moment.astimezone(timezone.get_default_timezone()).date()


def bounds(period: str, moment: datetime) -> tuple[datetime, datetime]:
    """The start of the day or month that holds a moment, and the start of the next."""
    day = day_of(moment)
    if period == "day":
        return start_of(day), start_of(day + timedelta(days=1))
    first = day.replace(day=1)
    return start_of(first), start_of((first + timedelta(days=31)).replace(day=1))
