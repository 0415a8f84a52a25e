"""Filters the API's lists. The two backends apply to every list, by the settings."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from django_filters import DateTimeFilter
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import serializers
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request

from evalplatform.core.api.validation import refuse_unknown_names, validated
from evalplatform.core.archiving import Archivable


class StrictFilters(DjangoFilterBackend):
    """A misspelt filter is refused: ignoring it would answer with every row."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        if view.detail:
            return queryset
        filterset = self.get_filterset_class(view, queryset)
        filters = filterset.base_filters if filterset else []
        known = [*filters, "page", "page_size", "format"]
        if _lists_archivable_rows(view, queryset):
            known.append("archived")
        refuse_unknown_names(request.query_params, known)
        return super().filter_queryset(request, queryset, view)


class ArchivedQuerySerializer(serializers.Serializer):
    archived = serializers.BooleanField(default=False)


class ArchivedFilterBackend(BaseFilterBackend):
    """Lists the rows that are in use, unless `?archived=true` asks for the archived ones."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        if not _lists_archivable_rows(view, queryset):
            return queryset
        query = {"archived": request.query_params.get("archived", False)}
        return queryset.filter(**validated(ArchivedQuerySerializer, query))

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        if not _lists_archivable_rows(view, view.queryset):
            return []
        parameter = {
            "name": "archived",
            "in": "query",
            "description": str(_("List the archived ones in place of those in use.")),
            "schema": {"type": "boolean"},
        }
        return [parameter]


def _lists_archivable_rows(view: Any, queryset: Any) -> bool:
    if view.detail:
        return False
    model = getattr(queryset, "model", None)
    return model is not None and issubclass(model, Archivable)


def check_year(moment: Any) -> None:
    """A time near the ends of the calendar would overflow when its zone is changed."""
    if not 1900 < moment.year < 9000:
        raise ValidationError(_("The year is out of range."))


class Since(DateTimeFilter):
    """Keeps the rows from this date or time on."""

    def __init__(self, field_name: str) -> None:
        help_text = _("An ISO 8601 date or time, included.")
        super().__init__(field_name, "gte", validators=[check_year], help_text=help_text)


class Until(DateTimeFilter):
    """Keeps the rows up to this time. It must be declared under the name `until`."""

    def __init__(self, field_name: str) -> None:
        help_text = _("A date, included, or a time, not included.")
        super().__init__(field_name, "lt", validators=[check_year], help_text=help_text)

    def filter(self, rows: Any, moment: Any) -> Any:
        # A date with no time includes its whole day.
        with suppress(ValueError):
            date.fromisoformat(self.parent.data.get("until", ""))
            moment += timedelta(days=1)
        return super().filter(rows, moment)
