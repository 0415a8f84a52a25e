from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import django_filters
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from evalplatform.usage.models import UNKNOWN_COST, LedgerEntry


def _within_reason(moment: Any) -> None:
    if not 1900 < moment.year < 9000:
        raise ValidationError(_("The year is out of range."))


class LedgerFilter(django_filters.FilterSet):
    user = django_filters.CharFilter("user__username")
    since = django_filters.DateTimeFilter(
        "at", "gte", validators=[_within_reason], help_text=_("An ISO 8601 date or time, included.")
    )
    until = django_filters.DateTimeFilter(
        method="before",
        validators=[_within_reason],
        help_text=_("A date, included, or a time, not included."),
    )
    cost = django_filters.ChoiceFilter(choices=[("unknown", _("Unknown"))], method="of_unknown_cost")

    class Meta:
        model = LedgerEntry
        fields = ["model", "source", "outcome", "origin_kind", "origin_id"]

    def before(self, entries: QuerySet[LedgerEntry], name: str, moment: Any) -> QuerySet[LedgerEntry]:
        with suppress(ValueError):
            date.fromisoformat(self.data[name])
            moment += timedelta(days=1)
        return entries.filter(at__lt=moment)

    def of_unknown_cost(self, entries: QuerySet[LedgerEntry], name: str, value: str) -> QuerySet[LedgerEntry]:
        return entries.filter(UNKNOWN_COST)
