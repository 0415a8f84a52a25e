from typing import Any

from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.request import Request

from evalplatform.core.validation import refuse_unknown_names


class StrictFilters(DjangoFilterBackend):
    """A misspelt filter is refused: ignoring it would answer with every row."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        if view.detail:
            return queryset
        filters = getattr(self.get_filterset_class(view, queryset), "base_filters", [])
        refuse_unknown_names(request.query_params, [*filters, "page", "page_size", "format"])
        return super().filter_queryset(request, queryset, view)
