import django_filters
from django.utils.translation import gettext_lazy as _

from evalplatform.usage.models import LedgerEntry


class LedgerFilter(django_filters.FilterSet):
    user = django_filters.CharFilter("user__username")
    since = django_filters.DateTimeFilter("at", "gte", help_text=_("An ISO 8601 date or time, included."))
    until = django_filters.DateTimeFilter("at", "lt", help_text=_("An ISO 8601 date or time, not included."))

    class Meta:
        model = LedgerEntry
        fields = ["model", "source", "outcome", "origin_kind", "origin_id"]
